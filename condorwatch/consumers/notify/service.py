"""Feeds the dispatcher from the topics of alerts, acknowledgements and runs.

It keeps no offset. Each start reads the whole topic and offers the newest record of each alert;
the delivery log knows which of those were sent already. So a kill at any moment loses none.
"""

import logging
import threading
import time
from collections.abc import Iterable
from contextlib import suppress

from prometheus_client import REGISTRY, Gauge

from condorwatch import clock
from condorwatch.broker.reader import MissingTopicError, Record, TopicReader
from condorwatch.broker.topics import Topics
from condorwatch.broker.workers import WorkerWatch
from condorwatch.consumers.alerts import acknowledgements
from condorwatch.consumers.alerts.filters import AlertDecoder
from condorwatch.consumers.notify.dispatcher import Dispatcher
from condorwatch.consumers.notify.no_worker import NoWorkerAlert
from condorwatch.consumers.notify.optional_topic import OptionalTopicReader
from condorwatch.monitoring.endpoint import serve
from condorwatch.schema.alerts import Alert
from condorwatch.schema.runs import decode_row
from condorwatch.settings import Settings

_CHECK_S = 10  # on a quiet topic, ask this often whether Kafka still answers
_STUCK_S = 60  # the health check fails after this long without an answer

OPEN = Gauge("condorwatch_notify_open_alerts", "Alerts that are firing.")
LAG = Gauge("condorwatch_notify_lag_seconds", "How long the records just read had waited.")

log = logging.getLogger(__name__)


class Notifier:
    """The `notify` service: reads the alerts topic and offers each record to the dispatcher."""

    def __init__(self, settings: Settings, stop: threading.Event) -> None:
        self._settings, self._stop = settings, stop
        self._decoder = AlertDecoder()
        self._open: set[str] = set()
        self._answered = time.monotonic()  # when Kafka last did
        self._dispatcher = Dispatcher(settings)
        self._workers = WorkerWatch(settings.kafka)
        self._no_worker = NoWorkerAlert(settings.kafka, self._dispatcher)
        self._other_topics: list[OptionalTopicReader] = []
        REGISTRY.register(self._workers)

    def run(self) -> None:
        try:
            serve(self._settings.monitoring, self._problem)
            if reader := self._wait_for_topic():
                with reader:
                    self._follow_other_topics()
                    self._catch_up(reader)
                    self._follow(reader)
        finally:
            for topic in self._other_topics:
                topic.stop()
            self._dispatcher.close(flush=False)

    def _problem(self) -> str | None:
        silent = time.monotonic() - self._answered
        if silent > _STUCK_S:
            return f"no answer from Kafka for {silent:.0f} s"
        if stopped := [topic.name for topic in self._other_topics if not topic.is_alive()]:
            return f"reading {stopped[0]} has stopped"
        return self._dispatcher.problem()

    def _follow_other_topics(self) -> None:
        """Returns once the acknowledgements are known, which hold back some of the open alerts."""
        kafka = self._settings.kafka
        topics = Topics(kafka.prefix)
        known = OptionalTopicReader(kafka, topics.acknowledgements, self._acknowledge)
        followed = [known]
        if self._dispatcher.wants_runs:
            since = clock.now() - self._settings.notify.max_age
            followed.append(OptionalTopicReader(kafka, topics.runs, self._offer_runs, since))
        for topic in followed:
            topic.start()
        self._other_topics = followed
        known.tried.wait(kafka.timeout)

    def _acknowledge(self, records: Iterable[Record]) -> None:
        self._dispatcher.acknowledge(acknowledgements.decoded(records))

    def _offer_runs(self, records: Iterable[Record]) -> None:
        rows = []
        for record in records:
            with suppress(ValueError, RecursionError):
                rows.append(decode_row(record.value or b""))
        self._dispatcher.offer_runs(rows)

    def _wait_for_topic(self) -> TopicReader | None:
        kafka = self._settings.kafka
        topic = Topics(kafka.prefix).alerts
        attempts = 0
        while not self._stop.is_set():
            try:
                return TopicReader(kafka, topic)
            except MissingTopicError:
                if attempts % 600 == 0:
                    log.warning("Waiting for the topic %s; a worker creates it.", topic)
                attempts += 1
                self._answered = time.monotonic()
                self._no_worker.update(self._workers.state)
                self._stop.wait(1)
        return None

    def _catch_up(self, reader: TopicReader) -> None:
        known = self._dispatcher.known()
        newest: dict[str, tuple[Alert, float]] = {}
        for alert, published in self._alerts(reader.backlog()):
            if self._stop.is_set():
                return
            newest.pop(alert.id, None)
            if alert.status == "firing" or alert.id in known:
                newest[alert.id] = alert, published
        self._dispatcher.offer_all(newest.values())
        log.info("Caught up with the topic; open alerts: %d.", len(self._open))

    def _follow(self, reader: TopicReader) -> None:
        reachable = True
        while not self._stop.is_set():
            records = reader.poll()
            LAG.set(max(0, clock.now() - records[0].timestamp / 1000) if records else 0)
            self._dispatcher.offer_all(self._alerts(records))
            self._no_worker.update(self._workers.state)
            if time.monotonic() - self._answered > _CHECK_S:
                was_reachable, reachable = reachable, reader.reachable()
                if reachable:
                    self._answered = time.monotonic()
                if reachable != was_reachable:
                    log.warning("Kafka is back." if reachable else "Lost Kafka; waiting for it.")

    def _alerts(self, records: Iterable[Record]) -> Iterable[tuple[Alert, float]]:
        for record in records:
            self._answered = time.monotonic()
            if alert := self._decoder.decode(record):
                (self._open.add if alert.status == "firing" else self._open.discard)(alert.id)
                yield alert, record.timestamp / 1000
        OPEN.set(len(self._open))
