"""Faults of other sizes and shapes than the recorded runs have, and their healthy neighbours."""

import random

import pytest

from condorwatch.schema.transitions import Diagnosis, JobFacts
from tests.support.script import Script, at


def lanes(run, start, count, steps, seconds=10):
    for step in range(steps):
        for slot in range(count):
            run.job(f"n{start}_{step}_{slot}", start + step * (seconds + 2), seconds)
    return start + steps * (seconds + 2)


@pytest.mark.parametrize("setup", [1, 100, 600])
@pytest.mark.parametrize("width", [6, 20])
def test_a_collapse_is_seen_whatever_came_before_the_steady_flow(run, setup, width):
    run.job("setup", 0, setup, facts=JobFacts("setup"))
    collapse = lanes(run, setup + 3, width, 15)
    for n in range(width - 1):
        run.job(f"idle{n}", collapse, wait=None, facts=JobFacts("merge"))
    end = lanes(run, collapse, 1, 25)
    assert run.alerts("rate_shift", end, min_delay=0)[-1].severity == "warning"


@pytest.mark.parametrize(("links", "seconds"), [(6, 15), (8, 200), (30, 5)])
def test_a_chain_of_any_length_that_opens_wide_is_info(run, links, seconds):
    opens = lanes(run, 0, 1, links, seconds)
    for n in range(30):
        run.job(f"wide{n}", opens + n // 5, 3, facts=JobFacts("wide"))
    run.add(opens + 11, "workflow_ended", role="dagman", exit_code=0)
    first = run.records("rate_shift")[0]
    assert (first.severity, first.evidence["direction"]) == ("info", "up")


@pytest.mark.parametrize("top", [3, 2000])
def test_a_level_that_fails_whole_is_told_early_however_many_succeeded(run, top):
    for n in range(top):
        run.job(f"top{n}", 0, 5)
    for n in range(100):
        run.job(f"low{n}", 10 + n, 3, "failed")
    assert run.alarms() == {"job_failed", "workflow_failing"}
    records = run.records("workflow_failing", until=200)
    assert at(records[0]) < 30
    assert {each.status for each in records} == {"firing"}


def test_the_procs_of_one_node_are_no_rise_in_failures(run):
    for n in range(20):
        run.job(f"ok{n}", 0, 5)
    for event, time, fields in (("submitted", 10, {}), ("failed", 15, {"exit_code": 1})):
        for proc in range(12):
            run.add(time, event, job=f"900.{proc}", node="wide", **fields)
    assert run.alarms() == {"job_failed"}


def test_a_streak_of_jobs_that_always_failed_often_blames_no_host(run):
    chance = random.Random(1)
    for n in range(200):
        end = "failed" if chance.random() < 0.6 else "succeeded"
        run.job(f"old{n}", 10 * n, 5, end, host=f"wn{n % 4}")
    run.job("other", 2000, 5, "failed", host="wn7")
    for n in range(5):
        run.job(f"here{n}", 2010 + n, 2, "failed", host="wn9")
        run.job(f"there{n}", 2010 + n, 5, host="wn8")
    assert run.alerts("host_failing", until=2100) == []


def test_the_duplicate_to_remove_is_the_one_that_dagman_never_saw(run):
    run.job("a", 0)
    run.add(5, "submitted", role="job", job="900.0", node="a")
    assert run.alerts("job_duplicated")[0].evidence["command"] == "condor_rm 900.0"


def test_a_node_that_will_be_retried_needs_no_new_submission(run):
    for time in (0, 20):
        run.job("a", time, 5, "failed", facts=JobFacts("align", retries=1))
    first, last = run.records("job_failed")
    assert "submit" not in first.advice
    assert "submit the DAG again" in last.advice


def test_a_dag_that_fails_for_a_removed_node_says_so(run):
    run.job("a", 0, 5, "removed", diagnosis="user")
    run.add(9, "workflow_ended", role="dagman", exit_code=1)
    (alert,) = run.alerts()
    assert "a user removed node a" in alert.summary


def test_dagmans_own_reason_counts_though_another_log_told_of_its_exit_first(run):
    run.add(9, "workflow_ended", role="job", exit_code=1)
    run.add(9, "workflow_ended", role="dagman", exit_code=1, reason="a cycle exists")
    (alert,) = run.alerts()
    assert "a cycle exists" in alert.summary


def test_a_post_scripts_approval_may_come_just_after_dagmans_exit(run):
    job = run.job("a", 0, 5, "failed", facts=JobFacts("align", post=True))
    run.add(9, "workflow_ended", role="job", exit_code=0)
    run.add(9, "post_succeeded", job=job, node="a")
    assert run.records(until=600) == []


def test_a_long_post_script_is_no_alarm(run):
    run.job("first", 0, 5)
    run.job("a", 0, 5, facts=JobFacts("align", post=True))
    assert run.alarms(until=1200) == set()


def test_a_job_that_the_queue_shows_as_submitted_on_hold_is_not_waiting(run):
    job = run.job("late", 0, wait=None)
    on_hold = Diagnosis("other", expected=True)
    run.add(0, "held", role="queue", job=job, node="late", code=15, diagnosis=on_hold)
    for n in range(10):
        run.job(f"n{n}", 60, 5)
    assert run.alarms(until=1200) == set()


def test_a_stall_resolves_soon_after_a_long_silence_ends(run):
    run.job("a", 0, 5)
    run.job("b", 7000)
    resolved = run.records("workflow_stalled", until=7100)[-1]
    assert resolved.status == "resolved"


def test_a_script_that_could_not_be_run_did_not_exit(run):
    run.add(5, "pre_failed", node="a", exit_code=1, reason="Failed to execute", diagnosis="script")
    assert run.alerts()[0].summary == "Node a failed: the PRE script could not be run"


def test_a_black_hole_is_found_after_it_has_failed_very_many_types(run):
    for n in range(300):
        run.job(f"once{n}", n, 1, "failed", host="wn9", facts=JobFacts(f"type{n}"))
    for n in range(10):
        run.job(f"here{n}", 400 + n, 1, "failed", host="wn9")
        run.job(f"there{n}", 400 + n, 5)
    assert [each.host for each in run.alerts("host_failing", until=500)] == ["wn9"]


@pytest.mark.parametrize(("managed", "limit"), [(True, 30), (False, 600)])
def test_a_short_stall_limit_is_kept(managed, limit):
    run = Script()
    run.dag(managed=managed)
    run.job("a", 0)
    first = run.records("workflow_stalled", until=2 * limit, stall_limit=limit)[0]
    assert (first.severity, first.evidence["finding"]) == ("warning", "long_limit")


@pytest.mark.parametrize("limit", [40, 40.1])
def test_a_small_dag_is_checked_at_its_stall_limit(limit):
    run = Script()
    run.dag(nodes=2)
    run.job("a", 0)
    first = run.records("workflow_stalled", until=300, stall_limit=limit)[0]
    assert 1 + limit <= at(first) < 2 + limit


def test_one_nodes_retries_and_a_broken_type_do_not_add_up_to_a_black_hole(run):
    for n in range(8):
        run.job("stubborn", 3 * n, 1, "failed", host="wn1")
        run.job(f"broken{n}", 3 * n, 1, "failed", host="wn1", facts=JobFacts("plot"))
        run.job(f"good{n}", 3 * n, 2, host="wn2")
    assert "host_failing" not in run.alarms(until=100)
