"""What every kind of receiver offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Final, NamedTuple

from condorwatch.schema.alerts import Alert

NO_WORKER: Final = "no_worker"  # the kind of the notifier's own alert, which is not on the topic


class DeliveryError(Exception):
    """It will be tried again. The text is logged, so it must hold no part of the URL."""


class Change(NamedTuple):
    alert: Alert
    told: Alert | None  # the record of this alert that the receiver got last


class Receiver(ABC):
    # A mirror gets every change, and reminders. Others get only what a person would want to read.
    mirror: ClassVar[bool] = False

    def address(self, alert: Alert) -> str | None:
        """Whom this receiver would tell, if it serves several. None if there is nobody."""
        return ""

    @abstractmethod
    def send(self, address: str, changes: Sequence[Change]) -> None:
        """Sends one message, or raises `DeliveryError`."""
