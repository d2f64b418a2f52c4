"""A held job's alert expires only when nothing shows the job any more."""

from condorwatch.schema.transitions import JobFacts
from tests.support.script import Script, at

DAY = 86400
HOLD = {"diagnosis": "out_of_memory", "code": 34, "node": "a"}


def sight(run, job, day):
    run.dag(at=day * DAY, managed=False)
    run.add(day * DAY, "observed", role="queue", job=job, detail={"held": True}, **HOLD)


def test_a_hold_stays_open_while_the_queue_shows_it(run):
    job = run.job("a", 0)
    run.add(5, "held", job=job, **HOLD)
    for day in range(1, 101):
        sight(run, job, day)
    first, last = run.records("job_held", until=140 * DAY)
    assert (first.status, last.evidence["resolution"]) == ("firing", "expired")
    assert 130 * DAY <= at(last) <= 140 * DAY


def test_the_queue_brings_back_a_hold_that_had_expired(run):
    job = run.job("a", 0)
    run.add(5, "held", job=job, **HOLD)
    sight(run, job, 100)
    last = run.records("job_held", until=101 * DAY)[-1]
    assert (last.status, last.cause, last.owner) == ("firing", "out_of_memory", "alice")
    run.add(102 * DAY, "released", job=job)
    assert run.records("job_held")[-1].evidence["resolution"] == "released"


def test_a_late_sighting_does_not_bring_back_a_job_that_has_left(run):
    job = run.job("a", 0)
    run.add(5, "held", job=job, **HOLD)
    run.add(DAY - 1, "removed", job=job, diagnosis="user")
    sight(run, job, 1)
    assert [each.status for each in run.records("job_held")] == ["firing", "resolved"]


def test_a_hold_in_a_sub_dag_keeps_its_parent_too(run):
    run.dag("outer")
    run.job("inner", 0, workflow="outer", facts=JobFacts("dagman", subdag="w"))
    run.job("b", 0, 5, "failed", workflow="outer")
    run.dag(managed=False, parent="outer")
    job = run.job("a", 0)
    run.add(5, "held", job=job, **HOLD)
    for day in range(1, 41):
        run.add(day * DAY, "observed", role="queue", job=job, detail={"held": True}, **HOLD)
    assert [each.status for each in run.records("job_failed")] == ["firing"]


def test_a_cluster_that_is_held_from_the_start_has_no_stall_beside_its_hold():
    run = Script()
    run.plain()
    run.add(5, "held", job=run.job(None, 0), diagnosis="out_of_memory", code=34)
    assert {each.kind for each in run.records(until=3 * DAY)} == {"job_held"}


def test_a_stall_ends_within_a_minute_of_a_release_after_days(run):
    run.job("b", 0, 5)
    job = run.job("a", 0)
    run.add(10, "held", job=job, **HOLD)
    for day in range(1, 4):
        sight(run, job, day)
    run.add(3 * DAY + 100, "released", job=job)
    stalls = run.records("workflow_stalled", until=3 * DAY + 160)
    assert [stalls[0].status, stalls[-1].status] == ["firing", "resolved"]


def test_a_users_hold_becomes_a_warning_at_its_limit(run):
    run.add(10, "held", job=run.job("a", 0), node="a", diagnosis="user", code=1)
    last = run.records("job_held", until=DAY, user_hold_limit=20_000)[-1]
    assert (last.severity, at(last)) == ("warning", 20_010)


def test_a_limit_with_a_fraction_of_a_second_is_reached(run):
    run.add(10, "held", job=run.job("a", 0), node="a", diagnosis="user", code=1)
    last = run.records("job_held", until=DAY, user_hold_limit=20_000.1)[-1]
    assert (last.severity, at(last)) == ("warning", 20_011)
