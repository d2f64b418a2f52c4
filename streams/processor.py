"""The interface between a partition and the code that processes its records."""

from collections.abc import AsyncGenerator, Callable
from typing import NamedTuple

from msgspec import Struct

from condorwatch.schema.status import SourceStatus
from condorwatch.streams.checkpoints import Parts, StoredParts
from condorwatch.streams.figures import AlertCounts, WorkFigures


class InputRecord(Struct, gc=False):
    """A Kafka record, with its timestamp in seconds."""

    offset: int
    key: bytes | None
    value: bytes | None
    sent_at: float


class MissedRecords(NamedTuple):
    """Records that Kafka deleted before they were read."""

    records: int


class AlertsTopicVersion(Struct, frozen=True):
    """The alerts topic as it is now. Whenever this changes, open alerts are written again."""

    topic_id: str
    deleted: int  # records, by retention or by hand
    period: int  # goes up with time, several times within the topic's retention


# Reads the partition again, from an offset up to the checkpoint's.
Read = Callable[[int], AsyncGenerator[InputRecord | MissedRecords, None]]
Send = Callable[[str, str, bytes], None]  # topic, key, value; never blocks


class PartitionProcessor:
    """Gets each record once and in order. The same records must make it send the same alerts."""

    def restore(self, parts: StoredParts, offset: int) -> None:
        """Loads the state that `dump_changes` gave, before any record is fed."""
        raise NotImplementedError

    def feed(self, record: InputRecord) -> None:
        raise NotImplementedError

    def dump_changes(self, offset: int) -> Parts:
        """The parts that changed since the last call. `offset` is the next record's."""
        raise NotImplementedError

    async def resume(self, read: Read) -> None:
        """Follows `restore`, and may read again what the checkpoint had passed over."""

    def miss(self, gap: MissedRecords) -> None:
        """Called in place of `feed` for records that Kafka has deleted."""

    def repeat_alerts(self, version: AlertsTopicVersion) -> None:
        """Sends the open alerts again, unless this version of the alerts topic has had them."""

    async def delivered(self) -> None:
        """Returns once Kafka has what this has written by other means than `Send`."""

    def send_statuses(self) -> None:
        """Called about once a second, and before each checkpoint."""

    def repeat_statuses(self) -> None:
        """Makes the next `send_statuses` send the unchanged ones too."""

    def caught_up(self, at: float) -> None:
        """All that the broker had at this wall-clock time has been fed."""

    def statuses(self) -> list[SourceStatus]:
        """The newest statuses, for the metrics. Safe to call from another thread."""
        return []

    def figures(self) -> dict[str, WorkFigures]:
        """By source. Like `alert_counts`, it is for the metrics and safe in another thread."""
        return {}

    def alert_counts(self) -> AlertCounts:
        raise NotImplementedError
