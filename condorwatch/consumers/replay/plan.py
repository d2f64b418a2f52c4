"""Chooses which of a source's records a replay needs, and the snapshots to start from."""

import sys
from collections.abc import Iterable
from itertools import takewhile, zip_longest
from typing import Final, NamedTuple

from condorwatch.broker.snapshots import SnapshotHeader
from condorwatch.consumers.alerts.filters import Period

OPEN_END: Final = sys.maxsize


class Stretch(NamedTuple):
    """The records of one source from `start` up to `end`, which one engine reads in a row."""

    start: int
    end: int
    snapshot: SnapshotHeader | None = None  # without one, the engine begins with no state


def plan_stretches(
    snapshots: list[SnapshotHeader], first_offset: int, period: Period
) -> list[Stretch]:
    """`snapshots` are one source's, and `first_offset` is the oldest that its partition has."""
    by_offset = {each.offset: each for each in snapshots if each.offset >= first_offset}
    usable = [by_offset[offset] for offset in sorted(by_offset)]
    start = _start(usable, first_offset, period)
    stretches = [
        Stretch(start.offset, OPEN_END, start) if start else Stretch(first_offset, OPEN_END)
    ]
    # A log that was found late has old events, so the period's end alone does not end the replay.
    later = [each for each in usable if each.offset >= stretches[0].start]
    for this, following in zip_longest(later, later[1:]):
        needed = this.clock <= period.end or _may_reach_back(this, following, period.end)
        if needed and stretches[-1].end < OPEN_END:
            stretches.append(Stretch(this.offset, OPEN_END, this))
        elif not needed and stretches[-1].end == OPEN_END:
            stretches[-1] = stretches[-1]._replace(end=this.offset)
    return stretches


def merged(stretches: Iterable[Stretch]) -> list[Stretch]:
    """The ranges of offsets that hold all of one partition's stretches, in order."""
    ranges: list[Stretch] = []
    for start, end in sorted(each[:2] for each in stretches):
        if ranges and start <= ranges[-1].end:
            ranges[-1] = Stretch(ranges[-1].start, max(end, ranges[-1].end))
        else:
            ranges.append(Stretch(start, end))
    return ranges


def _start(
    usable: list[SnapshotHeader], first_offset: int, period: Period
) -> SnapshotHeader | None:
    if before := list(takewhile(lambda each: each.clock <= period.start, usable)):
        return before[-1]
    # With no state in reach, a cold start is better than no alerts for the period at all.
    if usable and first_offset and (usable[0].seen is None or usable[0].clock <= period.end):
        return usable[0]
    return None


def _may_reach_back(this: SnapshotHeader, following: SnapshotHeader | None, end: float) -> bool:
    """Whether the records between two snapshots may hold an event from before `end`."""
    if following is None or following.previous != this.offset:
        return True
    return following.oldest_event is not None and following.oldest_event <= end
