"""Decides when a source's state is copied for replay."""

from typing import NamedTuple

from msgspec import Struct

from condorwatch.broker.snapshots import SnapshotHeader
from condorwatch.models.isolation import IsolatedEngine
from condorwatch.schema.transitions import FUTURE_SLACK_S
from condorwatch.streams.checkpoints import pack
from condorwatch.streams.processor import InputRecord


class Snapshot(NamedTuple):
    """A header that lacks its place in Kafka, and the engine's compressed parts."""

    header: SnapshotHeader
    parts: dict[str, bytes]


class LastSnapshot(Struct, frozen=True):
    """The record before which a source's state was last copied."""

    offset: int
    sent_at: float

    def covers(self, sent_at: float, interval: float) -> bool:
        """Whether a record needs no snapshot, because it is not the first of its interval.

        The records' own timestamps decide, so a source that is silent costs nothing, and a worker
        that reads a backlog makes the same snapshots as one that kept up.
        """
        same_interval = sent_at // interval <= self.sent_at // interval
        # A shipper's clock may once have been far ahead, which must not put an end to snapshots.
        return same_interval and self.sent_at <= sent_at + interval + FUTURE_SLACK_S


def snapshot_before(
    record: InputRecord, isolated: IsolatedEngine, last: LastSnapshot | None
) -> Snapshot | None:
    """Copies a source's state. None means that this has parked the source."""
    parts = isolated.guarded(lambda: isolated.engine.dump_all(pack))
    if parts is None:
        return None
    status = isolated.engine.source_status()
    ended = status.retired or status.expired  # then its alerts were resolved after its clock
    header = SnapshotHeader(
        source=isolated.source,
        offset=record.offset,
        sent_at=record.sent_at,
        clock=record.sent_at if ended else status.clock.timestamp() + 1,  # that drops fractions
        seen=isolated.counts.seen,
        engine=isolated.tag,
        previous=last.offset if last else None,
        oldest_event=isolated.take_oldest_event(),
    )
    return Snapshot(header, parts)
