"""Hands each alert record to the receivers that should hear of it."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from condorwatch import clock
from condorwatch.schema.acknowledgements import Acknowledgement
from condorwatch.schema.alerts import Alert
from condorwatch.schema.runs import RunRow
from condorwatch.settings import Settings
from condorwatch.settings.notify import NotifySettings

if TYPE_CHECKING:
    from condorwatch.consumers.notify.sender import Sender

_FLUSH_S = 20  # the longest wait at exit for all that is due; one HTTP request's timeouts
_FINISH_S = 5  # the longest wait at exit for a delivery that is under way


def has_routes(settings: NotifySettings) -> bool:
    return settings.has_receivers or bool(settings.routes)


class Dispatcher:
    """Runs a sender for each receiver. With no receivers it imports and does nothing."""

    def __init__(self, settings: Settings) -> None:
        # Every wait here is an interval, which no step of the machine's clock may change.
        origin = clock.now() - time.monotonic()
        self._now: Callable[[], float] = lambda: origin + time.monotonic()
        self._senders = list(_senders(settings, self._now)) if has_routes(settings.notify) else []
        for sender in self._senders:
            sender.start()

    def offer(self, alert: Alert, published: float | None = None) -> None:
        """`published` is when the record was raised, if not now."""
        self.offer_all([(alert, published or clock.now())])

    def offer_all(self, records: Iterable[tuple[Alert, float]]) -> None:
        """Returns once the records are on disk, if the disk has room."""
        # A writer whose clock is ahead must not make its alerts look old.
        dated = [(alert, min(published, clock.now())) for alert, published in records]
        for sender in self._senders if dated else ():
            sender.policy.offer_all(dated, self._now())

    @property
    def wants_runs(self) -> bool:
        return any(sender.runs for sender in self._senders)

    def offer_runs(self, rows: Sequence[RunRow]) -> None:
        """A run may be offered any number of times."""
        for sender in self._senders:
            if sender.runs and rows:
                sender.runs.offer_all(rows, self._now())

    def acknowledge(self, acknowledgements: Iterable[Acknowledgement]) -> None:
        """They must come in the topic's order."""
        newest = list({each.alert: each for each in acknowledgements}.values())
        for sender in self._senders if newest else ():
            sender.policy.acknowledge(newest, self._now())

    def firing_like(self, alert: Alert) -> list[Alert]:
        """The open alerts of the same problem that any receiver knows."""
        found: dict[str, Alert] = {}
        for sender in self._senders:
            with sender.policy.deliveries.transaction():
                notices = sender.policy.deliveries.firing_like(alert)
            found |= {notice.alert.id: notice.alert for notice in notices}
        return list(found.values())

    def known(self) -> set[str]:
        """The ids of alerts whose resolution some receiver may need."""
        ids: set[str] = set()
        for sender in self._senders:
            with sender.policy.deliveries.transaction():
                ids |= sender.policy.deliveries.ids()
        return ids

    def problem(self) -> str | None:
        stopped = [sender.name for sender in self._senders if not sender.is_alive()]
        return f"delivery to {', '.join(stopped)} has stopped" if stopped else None

    def close(self, flush: bool = True) -> None:
        """`flush` tries once to send all that is waiting. What is left goes at the next start."""
        deadline = time.monotonic() + (_FLUSH_S if flush else _FINISH_S)
        for sender in self._senders:
            sender.stop(flush)
        for sender in self._senders:
            sender.join(max(0, deadline - time.monotonic()))
            if not sender.is_alive():
                sender.policy.deliveries.close()


def _senders(settings: Settings, now: Callable[[], float]) -> "Iterator[Sender]":
    from condorwatch.consumers.notify.delivery_log import DeliveryLog
    from condorwatch.consumers.notify.policy import NotificationPolicy
    from condorwatch.consumers.notify.routing import destinations
    from condorwatch.consumers.notify.sender import Sender

    notify, directory = settings.notify, settings.state_path
    for each in destinations(notify):
        policy = NotificationPolicy(each, DeliveryLog(directory, each.key, now()), notify)
        yield Sender(policy, notify, directory, now)
