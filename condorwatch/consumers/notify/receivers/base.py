"""What every kind of receiver offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Final, NamedTuple

from condorwatch.schema.alerts import Alert
from condorwatch.schema.runs import RunRow

NO_WORKER: Final = "no_worker"  # the kind of the notifier's own alert, which is not on the topic


class DeliveryError(Exception):
    """A delivery failed and will be retried. The text is logged, so it must not quote the URL."""


class Change(NamedTuple):
    """An alert record to deliver, with the one that was delivered before it."""

    alert: Alert
    told: Alert | None  # the record of this alert that the receiver got last


class EndedRun(NamedTuple):
    """A run to tell of, with those of its open alerts that the receiver's routes chose."""

    row: RunRow
    alerts: Sequence[Alert]


class Receiver(ABC):
    """The base class of everything that alerts can be sent to."""

    # If true, it gets every change, and reminders. Otherwise only what a person would want to read.
    mirrors_state: ClassVar[bool] = False

    def address(self, about: Alert | RunRow) -> str | None:
        """Whom this receiver would tell, if it serves several. None if there is nobody."""
        return ""

    @abstractmethod
    def send(self, address: str, changes: Sequence[Change]) -> None:
        """Sends one message, or raises `DeliveryError`."""

    def send_runs(self, address: str, runs: Sequence[EndedRun]) -> None:
        """Sends one message about ended runs. A receiver that mirrors the state is given none."""
        raise NotImplementedError
