"""Which records a replay reads, and from which snapshots."""

from datetime import datetime

import pytest
from msgspec.structs import replace

from condorwatch.broker.snapshots import SnapshotHeader
from condorwatch.cli.options import parse_end, parse_moment
from condorwatch.consumers.alerts.filters import Period
from condorwatch.consumers.replay.plan import OPEN_END as END
from condorwatch.consumers.replay.plan import Stretch, merged, plan_stretches


def snapshot(offset):
    """Offsets, clocks and timestamps all advance together."""
    return SnapshotHeader(
        source="ap1",
        offset=offset,
        sent_at=offset,
        clock=offset,
        seen=offset - 1,
        engine="",
        previous=offset - 10,
        oldest_event=offset - 10,
    )


DAYS = [snapshot(offset) for offset in range(10, 70, 10)]


def plan(first_offset=0, snapshots=DAYS, **period):
    stretches = plan_stretches(snapshots, first_offset, Period(**period))
    return [(each.start, each.end, each.snapshot is not None) for each in stretches]


def test_where_it_starts():
    assert plan() == plan(start=5) == plan(snapshots=[], start=35) == [(0, END, False)]
    assert plan(start=35) == plan(15, start=35) == [(30, END, True)]
    assert plan(15) == plan(15, start=12) == plan(20) == [(20, END, True)]
    assert plan(65) == [(65, END, False)]
    assert plan(15, end=18)[0] == (15, 20, False)


def test_it_passes_over_later_days_unless_they_may_hold_old_events():
    assert plan(start=12, end=18) == [(10, 20, True), (60, END, True)]
    late_log = [replace(each, oldest_event=15) if each.offset == 50 else each for each in DAYS]
    one_missing = [each for each in DAYS if each.offset != 40]
    assert plan(0, late_log, start=12, end=18)[1] == (40, 50, True)
    assert plan(0, one_missing, start=12, end=18)[1] == (30, 50, True)


@pytest.mark.parametrize("day", ["2026-03-02", " 2026-03-02 ", "20260302"])
def test_a_date_as_the_end_includes_that_day(day):
    assert parse_end(day) == datetime(2026, 3, 2, 23, 59, 59, 999999).astimezone()
    assert parse_end("2026-03-02T00:00") == parse_moment(day)


def test_the_stretches_of_several_sources_are_fetched_once():
    stretches = [Stretch(50, END), Stretch(10, 30, DAYS[0]), Stretch(12, 20), Stretch(30, 35)]
    assert merged(stretches) == [Stretch(10, 35), Stretch(50, END)]
