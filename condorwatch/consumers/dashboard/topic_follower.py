"""Keeps a snapshot up to date from the topics."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

import msgspec

from condorwatch.broker.reader import MissingTopicError, Record, TopicReader
from condorwatch.broker.topics import Topics
from condorwatch.broker.workers import WorkerWatch
from condorwatch.consumers.alerts.acknowledgements import decoded
from condorwatch.consumers.live_state.snapshot import SiteSnapshot
from condorwatch.consumers.statuses import source_status, workers_are
from condorwatch.errors import CondorwatchError
from condorwatch.schema.alerts import decode_alert
from condorwatch.schema.status import WorkflowStatus
from condorwatch.settings.kafka import KafkaSettings

_RETRY_S = 2  # after an error, so that a page recovers soon
_CHECK_S = 10  # how often to ask whether Kafka still answers
_WORKERS_S = 0.5  # how often to copy the workers' state, which needs no request
_LOADING = "Still reading the topics, so this page is not complete yet."
_OUTAGE = "Kafka does not answer, so this page may be out of date."

log = logging.getLogger(__name__)


class TopicFollower:
    """Reads each topic in a thread that survives outages and waits for a missing topic."""

    def __init__(self, kafka: KafkaSettings, snapshot: SiteSnapshot, workers: WorkerWatch) -> None:
        self._kafka = kafka
        self._snapshot = snapshot
        topics = Topics(kafka.prefix)
        takers = {
            topics.alerts: self._take_alert,
            topics.workflows: self._take_workflow,
            topics.sources: self._take_source,
        }
        self._note_workers(workers)
        self._threads = [
            threading.Thread(target=self._follow_workers, args=(workers,), daemon=True),
            threading.Thread(
                target=self._follow_known, args=(topics.acknowledgements,), daemon=True
            ),
        ]
        for topic, take in takers.items():
            snapshot.set_notice(topic, _LOADING)
            thread = threading.Thread(target=self._follow, args=(topic, take), daemon=True)
            self._threads.append(thread)
        for thread in self._threads:
            thread.start()

    @property
    def alive(self) -> bool:
        return all(thread.is_alive() for thread in self._threads)

    def _follow_workers(self, workers: WorkerWatch) -> None:
        while True:
            time.sleep(_WORKERS_S)
            self._note_workers(workers)

    def _note_workers(self, workers: WorkerWatch) -> None:
        state = workers.state
        self._snapshot.set_workers(workers_are(state), state.notice(self._kafka))

    def _follow(self, topic: str, take: Callable[[Record], None]) -> None:
        while True:
            try:
                with TopicReader(self._kafka, topic) as reader:
                    self._snapshot.set_notice(topic, _LOADING)
                    _take_all(topic, reader.backlog(), take)
                    while True:
                        self._snapshot.set_notice(topic, problem := _problem(topic, reader))
                        next_check = time.monotonic() + (_RETRY_S if problem else _CHECK_S)
                        while time.monotonic() < next_check:
                            _take_all(topic, reader.poll(), take)
            except CondorwatchError as error:
                self._snapshot.set_notice(topic, str(error))
                time.sleep(_RETRY_S)

    def _follow_known(self, topic: str) -> None:
        """Without the acknowledgements, or the right to read them, no alert is set apart."""
        while True:
            with suppress(CondorwatchError), TopicReader(self._kafka, topic) as reader:
                self._snapshot.add_acknowledgements(list(decoded(reader.backlog())))
                while True:
                    self._snapshot.add_acknowledgements(list(decoded(reader.poll())))
            time.sleep(_CHECK_S)

    def _take_alert(self, record: Record) -> None:
        self._snapshot.add_alerts([decode_alert(record.value or b"")])

    def _take_workflow(self, record: Record) -> None:
        if record.value is None:
            source, _, workflow = (record.key or b"").decode().rpartition("/")
            self._snapshot.drop_workflow((source, workflow))
        else:
            self._snapshot.put_workflows([msgspec.json.decode(record.value, type=WorkflowStatus)])

    def _take_source(self, record: Record) -> None:
        name = (record.key or b"").decode()
        self._snapshot.put_source(name, source_status(record), record.timestamp / 1000)


def _problem(topic: str, reader: TopicReader) -> str:
    if reader.exists() and reader.reachable():
        return ""
    return _OUTAGE if reader.exists() else str(MissingTopicError(topic))


def _take_all(topic: str, records: Iterable[Record], take: Callable[[Record], None]) -> None:
    for record in records:
        try:
            take(record)
        except (ValueError, RecursionError) as error:
            log.warning("Skipped record %d of %s: %.200s", record.offset, topic, error)
