"""What every kind of receiver offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Final, NamedTuple

from condorwatch.schema.alerts import Alert

NO_WORKER: Final = "no_worker"  # the kind of the notifier's own alert, which is not on the topic


class DeliveryError(Exception):
    """A delivery failed and will be retried. The text is logged, so it must not quote the URL."""


class Change(NamedTuple):
    """An alert record to deliver, with the one that was delivered before it."""

    alert: Alert
    told: Alert | None  # the record of this alert that the receiver got last


class Receiver(ABC):
    """The base class of everything that alerts can be sent to."""

    # If true, it gets every change, and reminders. Otherwise only what a person would want to read.
    mirrors_state: ClassVar[bool] = False

    def address(self, alert: Alert) -> str | None:
        """Whom this receiver would tell, if it serves several. None if there is nobody."""
        return ""

    @abstractmethod
    def send(self, address: str, changes: Sequence[Change]) -> None:
        """Sends one message, or raises `DeliveryError`."""
