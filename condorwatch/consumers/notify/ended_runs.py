"""Decides which ended runs one receiver hears of, and when."""

from collections.abc import Iterable, Sequence

from condorwatch.consumers.alerts.filters import worst_first
from condorwatch.consumers.notify.delivery_log import DeliveryLog
from condorwatch.consumers.notify.receivers.base import EndedRun
from condorwatch.consumers.notify.routing import Destination
from condorwatch.schema.alerts import Alert
from condorwatch.schema.runs import RunRow
from condorwatch.settings.notify import NotifySettings

_BEFORE_START_S = 3600  # a run that ended this long before its route was set up is history


class EndedRunPolicy:
    """Each run is told once. An address gets one such message in a `digest_window`."""

    def __init__(
        self, destination: Destination, deliveries: DeliveryLog, settings: NotifySettings
    ) -> None:
        self._destination, self._deliveries, self._settings = destination, deliveries, settings
        with deliveries.transaction():
            self._since = deliveries.told_of_runs_since() - _BEFORE_START_S

    def offer_all(self, rows: Iterable[RunRow], now: float) -> None:
        oldest = max(self._since, now - self._settings.max_age)
        with self._deliveries.transaction():
            for row in rows:
                if row.parent or row.time.timestamp() < oldest:
                    continue
                address = self._destination.receiver.address(row)
                if address is not None and self._destination.wants_run(row):
                    self._deliveries.queue_run(row, address, now + self._settings.wait)

    def due(self, until: float) -> list[str]:
        """The addresses that should get a message by then."""
        with self._deliveries.transaction():
            return self._deliveries.run_queues(until, until - self._settings.digest_window)

    def take(self, address: str) -> list[EndedRun]:
        """All that wait, failures first. They go on waiting until they are `delivered`."""
        with self._deliveries.transaction():
            rows = self._deliveries.queued_runs(address)
            rows.sort(key=lambda row: (row.state == "succeeded", row.time))
            return [EndedRun(row, self._known_alerts(row)) for row in rows]

    def _known_alerts(self, row: RunRow) -> list[Alert]:
        notices = (self._deliveries.get(each.id) for each in row.alerts)
        return sorted((notice.alert for notice in notices if notice), key=worst_first)

    def delivered(self, address: str, runs: Sequence[EndedRun], now: float) -> None:
        with self._deliveries.transaction():
            for run in runs:
                self._deliveries.note_run_sent(run.row, address, now)
