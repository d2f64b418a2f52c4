"""DAGMan inherits the user's TZ, so its dagman.out may be in another zone than the event logs."""

import re
import shutil
from datetime import datetime, timedelta

import pytest

from tests.support.log_writing import scan
from tests.support.runs import RUNS

FORM = "%m/%d/%y %H:%M:%S"
LINE_TIMESTAMP = re.compile(r"^\d\d/\d\d/\d\d \d\d:\d\d:\d\d", re.MULTILINE)


def shift(dagman_out, **gap):
    def moved(timestamp):
        return (datetime.strptime(timestamp[0], FORM) + timedelta(**gap)).strftime(FORM)

    dagman_out.write_text(LINE_TIMESTAMP.sub(moved, dagman_out.read_text()))


def times(folder):
    return [(each.time, each.event, each.role, each.job) for each in scan(folder)]


@pytest.mark.parametrize("hours", [-5.5, 0.75, 13])
@pytest.mark.parametrize("name", ["rescue-rerun", "duplicate-wrapper", "post-script"])
def test_the_transitions_are_those_of_a_run_in_one_zone(tmp_path, name, hours):
    folder = shutil.copytree(RUNS / "recorded" / name, tmp_path / "run")
    expected = times(folder)
    shift(next(folder.glob("*.dagman.out")), hours=hours)
    assert times(folder) == expected


def test_a_gap_that_no_zone_explains_is_left_alone(tmp_path):
    folder = shutil.copytree(RUNS / "recorded" / "post-script", tmp_path / "run")
    before = [each.time for each in scan(folder) if each.role == "dagman"]
    shift(next(folder.glob("*.dagman.out")), seconds=1000)
    assert [each.time - 1000 for each in scan(folder) if each.role == "dagman"] == before
