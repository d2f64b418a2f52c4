"""Chooses which of a source's records a replay needs, and the snapshots to start from."""

from itertools import pairwise, takewhile
from math import inf
from typing import NamedTuple

from condorwatch.broker.snapshots import SnapshotHeader
from condorwatch.consumers.alerts.filters import Period


class Stretch(NamedTuple):
    """The records of one source from `start` up to `end`, which one engine reads in a row."""

    start: int
    end: float
    snapshot: SnapshotHeader | None  # without one, the engine begins with no state


def plan_stretches(
    snapshots: list[SnapshotHeader], first_offset: int, period: Period
) -> list[Stretch]:
    """`snapshots` are one source's, and `first_offset` is the oldest that its partition has."""
    by_offset = {each.offset: each for each in snapshots if each.offset >= first_offset}
    usable = [by_offset[offset] for offset in sorted(by_offset)]
    start = _start(usable, first_offset, period)
    stretches = [Stretch(start.offset, inf, start) if start else Stretch(first_offset, inf, None)]
    # A log that was found late has old events, so the period's end alone does not end the replay.
    later = [each for each in usable if each.offset >= stretches[0].start]
    for this, following in pairwise([*later, None]):
        assert this is not None
        needed = this.clock <= period.end or _may_reach_back(this, following, period.end)
        if needed and stretches[-1].end < inf:
            stretches.append(Stretch(this.offset, inf, this))
        elif not needed and stretches[-1].end == inf:
            stretches[-1] = stretches[-1]._replace(end=this.offset)
    return stretches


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
