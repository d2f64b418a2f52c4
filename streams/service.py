"""The worker as a process: its checks at the start, its health, and how it ends."""

import asyncio
import logging
import os
import threading
from typing import Final, NoReturn

from aiokafka.errors import KafkaError
from faust.exceptions import ProducerSendError
from prometheus_client import REGISTRY

from condorwatch.broker.clients import admin
from condorwatch.broker.errors import RefusedError, explained
from condorwatch.broker.topics import Topics, describe, ensure_topics
from condorwatch.errors import CondorwatchError, InputError, UnreachableError
from condorwatch.gc_tuning import collect_rarely
from condorwatch.monitoring.endpoint import serve
from condorwatch.settings import Settings
from condorwatch.settings.kafka import KafkaSettings
from condorwatch.streams.app import Worker
from condorwatch.streams.checkpoints import TopicIdentity
from condorwatch.streams.metrics import WorkerMetrics
from condorwatch.streams.partition import partitions_changed
from condorwatch.streams.watchdog import StalledError, Watchdog, was_restarted
from condorwatch.streams.work_metrics import WorkMetrics
from condorwatch.text import printable

log = logging.getLogger(__name__)

UNHEALTHY_SHARE: Final = 1 / 3  # of the time after which a stuck worker starts again
RETRY_S: Final = 2
REFUSED_RETRY_S: Final = 10  # longer, since a person has to fix a refusal
FIRST_ATTEMPTS: Final = 8  # together long enough for a cluster to replace a dead leader


class Service:
    """Waits for Kafka, runs a `Worker`, and exits or restarts when that ends."""

    def __init__(self, settings: Settings, stop: threading.Event) -> None:
        self._settings = settings
        self._stop = stop
        self._watchdog = Watchdog(settings.worker, stop)
        self._worker: Worker | None = None
        self._outage: str | None = None

    def run(self) -> None:
        identities = None if was_restarted() else self._first_contact()
        serve(self._settings.monitoring, self._health)
        if identities := identities or self._wait_for_kafka():
            asyncio.run(self._work(identities))

    def _health(self) -> str | None:
        if not (self._worker and self._worker.ready):
            return self._outage or "starting"
        return self._watchdog.stalled(UNHEALTHY_SHARE)

    def _first_contact(self) -> dict[str, TopicIdentity]:
        """An outage ends a worker only at its start, when a wrong address is the likely cause."""
        for _ in range(FIRST_ATTEMPTS - 1):
            try:
                return _prepare_topics(self._settings.kafka)
            except RefusedError:
                raise
            except UnreachableError:
                # If any broker answers, the cluster needs a moment to pass over a dead one.
                admin(self._settings.kafka).close()
                self._stop.wait(RETRY_S)
        return _prepare_topics(self._settings.kafka)

    def _wait_for_kafka(self) -> dict[str, TopicIdentity] | None:
        while not self._stop.is_set():
            try:
                identities = _prepare_topics(self._settings.kafka)
            except UnreachableError as error:
                if not self._outage:
                    log.warning("%s Waiting for it.", error)
                self._outage = str(error)
                self._stop.wait(REFUSED_RETRY_S if isinstance(error, RefusedError) else RETRY_S)
            else:
                self._outage = None
                return identities
        return None

    async def _work(self, identities: dict[str, TopicIdentity]) -> NoReturn:
        """Ends the process itself, as Faust can take minutes to stop when Kafka is away."""
        self._worker = Worker(self._settings, identities, self._watchdog)
        REGISTRY.register(WorkerMetrics(self._worker.partitions))
        REGISTRY.register(WorkMetrics(self._worker.partitions))
        collect_rarely()
        self._watchdog.start()
        try:
            await self._worker.run(self._stop)
        except CondorwatchError as error:
            _exit(error)
        except Exception as error:
            if "Authorization" in repr(error) + repr(error.__cause__):
                _exit(
                    UnreachableError(
                        f"Kafka at {self._settings.kafka.brokers} does not allow this worker what "
                        f"it needs ({error}); grant the ACLs in docs/security.md."
                    )
                )
            if not isinstance(error, KafkaError | ProducerSendError | TimeoutError | StalledError):
                log.exception("The worker failed.")
            self._stop.wait(0 if self._worker.ready else RETRY_S)
            self._watchdog.give_up(
                str(error) if isinstance(error, StalledError) else f"of {error!r}"
            )
        log.info("Stopped.")
        os._exit(0)


def _prepare_topics(kafka: KafkaSettings) -> dict[str, TopicIdentity]:
    topics = Topics(kafka.prefix)
    names = [topics.transitions, topics.checkpoints, topics.site, topics.site_checkpoints]
    ensure_topics(kafka, *names, topics.alerts, topics.workflows, topics.sources)
    for optional in (topics.runs, topics.snapshots, topics.acknowledgements):
        _create_if_allowed(kafka, optional)
    with explained(kafka), admin(kafka) as client:
        identities = {
            name: TopicIdentity(str(topic["topic_id"]), len(topic["partitions"]))
            for name, topic in describe(client, names).items()
        }
    if len(identities) < len(names):
        raise UnreachableError(f"Kafka at {kafka.brokers} does not yet show all our topics.")
    for topic, changelog in (names[:2], names[2:]):
        if identities[topic].partitions != identities[changelog].partitions:
            raise partitions_changed(
                topic, identities[changelog].partitions, identities[topic].partitions
            )
    return identities


def _create_if_allowed(kafka: KafkaSettings, topic: str) -> None:
    try:
        ensure_topics(kafka, topic)
    except (RefusedError, InputError) as error:
        # The worker never uses the acknowledgements, so its login need not see them.
        if topic != Topics(kafka.prefix).acknowledgements:
            log.warning("Starting without %s. %s", topic, error)


def _exit(error: CondorwatchError) -> NoReturn:
    os.write(2, f"condorwatch: {printable(str(error))}\n".encode())
    os._exit(error.exit_status)
