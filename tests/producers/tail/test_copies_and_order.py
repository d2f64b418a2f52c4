"""Logs whose events must count once, and in the order in which they were written."""

import time

import pytest

from condorwatch.producers.collector import Collector
from tests.support.log_writing import (
    SETTINGS,
    START,
    event,
    life,
    scan,
    timestamp,
    told,
    workflows,
    write,
)
from tests.support.runs import RUNS


@pytest.mark.parametrize(
    "copy",
    ["p/fit.log~", "p/fit.log.bak", "p/fit (1).log", "p/monday/fit.log", "p_backup/fit.log"],
)
@pytest.mark.parametrize(
    "text", [event("submit", "1.0", 0), life("1.0", 0)], ids=["early", "whole"]
)
def test_a_copy_of_a_log_is_not_a_second_run(copy, text, tmp_path):
    write(tmp_path, {"p/fit.log": life("1.0", 0), copy: text})
    found = scan(tmp_path)
    assert told(found) == [("submitted", "1.0"), ("started", "1.0"), ("succeeded", "1.0")]
    assert [each.path for each in workflows(found).values()] == [str(tmp_path / "p")]


def test_a_backup_of_a_dag_is_not_a_second_run(tmp_path):
    files = {"w.dag.nodes.log": life("2.0", 1, "a"), "w.dag.dagman.log": life("1.0", 0)}
    write(tmp_path, files | {f"backup/{name}": text for name, text in files.items()})
    assert [each.path for each in workflows(scan(tmp_path)).values()] == [str(tmp_path)]


def test_rotated_files_come_before_their_successor_whatever_their_timestamps(tmp_path):
    future = time.time() - START + 3000
    write(tmp_path, {
        "a.log.2": event("submit", "1.0", 0) + event("submit", "2.0", future),
        "a.log.1": event("run", "2.0", 5),
        "a.log": event("end", "2.0", 9),
    })  # fmt: skip
    events = [what for what, job in told(scan(tmp_path)) if job == "2.0"]
    assert events == ["submitted", "started", "succeeded"]


def test_at_includes_its_whole_second(tmp_path):
    log = life("1.0", 0).replace(f"{timestamp(1)} ", f"{timestamp(1)}.530 ")
    write(tmp_path, {"a.log": log})
    assert told(scan(tmp_path, at=START + 1)) == [("submitted", "1.0"), ("started", "1.0")]


def test_watch_knows_the_parent_of_a_sub_dag_that_was_rescued_before_it_began():
    collector = Collector([RUNS / "written/subdag-rescue"], SETTINGS)
    declared = [each.about for part in collector.poll() for each in part if each.about]
    collector.close()
    [outer] = {each.id for each in declared if each.name == "outer.dag"}
    assert {each.parent for each in declared if each.name == "inner.dag"} == {outer}
