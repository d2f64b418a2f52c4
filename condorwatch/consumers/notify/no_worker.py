"""The one alert that the notifier raises itself, since no worker is there to do it."""

import logging
import time

from msgspec.structs import replace

from condorwatch import clock
from condorwatch.broker.workers import Workers
from condorwatch.consumers.notify.dispatcher import Dispatcher
from condorwatch.consumers.notify.receivers.base import NO_WORKER
from condorwatch.schema.alerts import Alert, to_datetime
from condorwatch.schema.ids import stable_id
from condorwatch.settings.kafka import KafkaSettings
from condorwatch.version import VERSION

_FIRST_WORKER_S = 120  # the parts of a new site start in any order

log = logging.getLogger(__name__)


class NoWorkerAlert:
    """Raises and resolves that alert. It is saved, so that a restart does not repeat it."""

    def __init__(self, kafka: KafkaSettings, dispatcher: Dispatcher) -> None:
        self._kafka, self._dispatcher = kafka, dispatcher
        self._started = time.monotonic()
        self._state = Workers.UNKNOWN

    def update(self, state: Workers) -> None:
        early = state is Workers.NEVER_SEEN and time.monotonic() - self._started < _FIRST_WORKER_S
        if early or state in (self._state, Workers.UNKNOWN):
            return
        self._state = state
        if notice := state.notice(self._kafka):
            log.warning("%s", notice)
        new = self._new_alert()
        earlier = self._dispatcher.firing_like(new)
        if state.absent:
            for alert in earlier or [new]:
                self._dispatcher.offer(alert, alert.time.timestamp())
        elif state is Workers.RUNNING:
            for alert in earlier:
                log.info("A worker is running again.")
                evidence = {"resolution": "a worker is running again"}
                ended = replace(alert, status="resolved", evidence=evidence)
                when = max(alert.time, new.time)
                self._dispatcher.offer(replace(ended, revision=alert.revision + 1, time=when))

    def _new_alert(self) -> Alert:
        now = clock.now()
        return Alert(
            id=stable_id(NO_WORKER, self._kafka.prefix, now),
            revision=1,
            status="firing",
            severity="critical",
            kind=NO_WORKER,
            started=to_datetime(now),
            time=to_datetime(now),
            source=self._kafka.prefix,
            summary="No worker is running, so no alert is raised or resolved",
            advice="Read the last lines of the workers' logs, then start one: condorwatch worker",
            engine=VERSION,
        )
