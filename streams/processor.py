"""What a partition's records drive. The worker supplies order, delivery and checkpoints."""

from collections.abc import AsyncGenerator, Callable
from typing import NamedTuple

from msgspec import Struct

from condorwatch.schema.status import SourceStatus
from condorwatch.streams.checkpoints import Parts, Stored


class InputRecord(Struct, gc=False):
    offset: int
    key: bytes | None
    value: bytes | None
    sent_at: float


class Missed(NamedTuple):
    """Records that Kafka deleted before they were read."""

    records: int


class Edition(Struct, frozen=True):
    """The alerts topic as it is now. Whenever this changes, open alerts are written again."""

    topic_id: str
    deleted: int  # records, by retention or by hand
    period: int  # counts stretches of time that are well within the retention


Read = Callable[
    [int], AsyncGenerator[InputRecord | Missed, None]
]  # from an offset to the checkpoint's
Send = Callable[[str, str, bytes], None]  # topic, key, value; never blocks


class PartitionProcessor:
    """Sees each record once and in order. The same records must make it send the same alerts."""

    def restore(self, parts: Stored, offset: int) -> None:
        """Takes up the state that `dump_changes` gave, before any record is fed."""
        raise NotImplementedError

    def feed(self, record: InputRecord) -> None:
        raise NotImplementedError

    def dump_changes(self, offset: int) -> Parts:
        """The parts that changed since the last call. `offset` is the next record's."""
        raise NotImplementedError

    async def resume(self, read: Read) -> None:
        """Follows `restore`, and may read again what the checkpoint had passed over."""

    def miss(self, gap: Missed) -> None:
        """Comes in place of records that are gone."""

    def repeat_alerts(self, edition: Edition) -> None:
        """Sends the open alerts again, unless this edition of the alerts topic has had them."""

    def send_statuses(self) -> None:
        """Called about once a second, and before each checkpoint."""

    def caught_up(self, at: float) -> None:
        """All that the broker had at this wall-clock time has been fed."""

    def statuses(self) -> list[SourceStatus]:
        """The newest that were sent, for the metrics. Safe to call from another thread."""
        return []
