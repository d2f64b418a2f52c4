"""Hands each alert record to the receivers that should hear of it."""

import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from condorwatch import clock
from condorwatch.schema.alerts import Alert
from condorwatch.settings import Settings
from condorwatch.settings.notify import NotifySettings

if TYPE_CHECKING:
    from condorwatch.consumers.notify.sender import Sender

_FLUSH_S = 20
_FINISH_S = 5


def has_routes(settings: NotifySettings) -> bool:
    return settings.has_receivers or bool(settings.routes)


class Dispatcher:
    """Does nothing, and loads nothing, if the settings name no receiver."""

    def __init__(self, settings: Settings) -> None:
        # Every wait here is an interval, which no step of the machine's clock may change.
        origin = clock.now() - time.monotonic()
        self._now: Callable[[], float] = lambda: origin + time.monotonic()
        self._couriers = _couriers(settings, self._now) if has_routes(settings.notify) else []
        for courier in self._couriers:
            courier.start()

    def offer(self, alert: Alert, published: float | None = None) -> None:
        """`published` is when the record was raised, if not now."""
        self.offer_all([(alert, published or clock.now())])

    def offer_all(self, records: Iterable[tuple[Alert, float]]) -> None:
        """Returns once the records are on disk, if the disk has room."""
        # A writer whose clock is ahead must not make its alerts look old.
        stamped = [(alert, min(published, clock.now())) for alert, published in records]
        for courier in self._couriers if stamped else ():
            courier.outbox.offer_all(stamped, self._now())

    def firing_like(self, alert: Alert) -> list[Alert]:
        """The open alerts of the same problem that any receiver knows."""
        found: dict[str, Alert] = {}
        for courier in self._couriers:
            with courier.outbox.ledger.transaction():
                notices = courier.outbox.ledger.firing_like(alert)
            found |= {notice.alert.id: notice.alert for notice in notices}
        return list(found.values())

    def known(self) -> set[str]:
        """The ids of alerts whose resolution some receiver may need."""
        ids: set[str] = set()
        for courier in self._couriers:
            with courier.outbox.ledger.transaction():
                ids |= courier.outbox.ledger.ids()
        return ids

    def trouble(self) -> str | None:
        stopped = [courier.name for courier in self._couriers if not courier.is_alive()]
        return f"delivery to {', '.join(stopped)} has stopped" if stopped else None

    def close(self, flush: bool = True) -> None:
        """`flush` tries once to send all that is waiting. What is left goes at the next start."""
        deadline = time.monotonic() + (_FLUSH_S if flush else _FINISH_S)
        for courier in self._couriers:
            courier.stop(flush)
        for courier in self._couriers:
            courier.join(max(0, deadline - time.monotonic()))
            if not courier.is_alive():
                courier.outbox.ledger.close()


def _couriers(settings: Settings, now: Callable[[], float]) -> "list[Sender]":
    from condorwatch.consumers.notify.delivery_log import DeliveryLog
    from condorwatch.consumers.notify.policy import NotificationPolicy
    from condorwatch.consumers.notify.routing import destinations
    from condorwatch.consumers.notify.sender import Sender

    notify, folder = settings.notify, settings.state_path
    return [
        Sender(
            NotificationPolicy(each, DeliveryLog(folder, each.key, now()), notify),
            notify,
            folder,
            now,
        )
        for each in destinations(notify)
    ]
