"""The hours that a run's attempts used and lost."""

import msgspec
import pytest

from condorwatch.consumers.attempts import AttemptHistory
from condorwatch.models.engine import Engine
from condorwatch.models.state.shares import MOST_NAMES
from condorwatch.schema.transitions import JobFacts, Plan, PolicyVerdict, Resources, Usage
from condorwatch.settings.detection import DetectionSettings
from tests.support.script import Script

HOUR = 3600
REQUESTS = Resources(memory_mb=4096, cpus=2, gpus=1)
USAGE = Usage(memory_mb=1024, gpus=0.25, requested=REQUESTS)


@pytest.fixture
def run():
    run = Script()
    run.dag()
    return run


def status_of(run, until=10 * HOUR):
    """The engine is restored before each transition, which must make no difference."""
    events, parts = run.transitions(until), {}
    engine, whole = (Engine("ap1", DetectionSettings()) for _ in range(2))
    whole.process(events)
    for event in events:
        engine = Engine.restore("ap1", DetectionSettings(), parts) if parts else engine
        engine.process([event])
        parts = engine.dump_all()
    status, expected = engine.take_statuses()[-1], whole.take_statuses()[-1]
    assert (status.totals, status.by) == (expected.totals, expected.by)
    return status


def test_hours_used_requested_and_lost(run):
    run.job("a", 0, HOUR, cpu=HOUR, usage=USAGE)
    failed = run.job("b", 0, 2 * HOUR, "failed", cpu=HOUR, usage=USAGE, host="wn2")
    run.job("c", 0, HOUR, facts=JobFacts("merge", requests=REQUESTS))  # its use is unknown
    status = status_of(run)
    assert msgspec.to_builtins(status.totals) == {
        "succeeded": 2,
        "failed": 1,
        "slot_hours": 4,
        "slot_hours_lost": 2,
        "lost_to_failures": 2,
        "cpu_hours_used": 2,
        "cpu_hours_requested": 6,
        "cpu_hours_lost": 4,
        "gpu_hours_used": 0.75,
        "gpu_hours_requested": 3,
        "gpu_hours_lost": 2,
        "memory_gb_hours_used": 3,
        "memory_gb_hours_requested": 12,
        "memory_gb_hours_lost": 8,
    }
    assert [(each.name, each.slot_hours) for each in status.by.type] == [("align", 3), ("merge", 1)]
    assert [(each.name, each.example) for each in status.by.host] == [
        ("wn2", failed),
        ("wn1", None),
    ]
    assert [(each.name, each.failed) for each in status.by.cause] == [("exit_code", 1)]


def test_a_hold_that_is_logged_as_an_eviction_first_counts_once(run):
    job = run.job("a", 0, HOUR, "evicted", cpu=HOUR, usage=USAGE)
    run.add(HOUR + 2, "held", job=job, diagnosis="memory", usage=USAGE)
    run.add(5 * HOUR, "removed", job=job, diagnosis="user")
    (cause,) = status_of(run).by.cause
    assert (cause.name, cause.held, cause.evicted, cause.removed) == ("memory", 1, 0, 1)
    assert (cause.slot_hours, cause.lost_to_holds, cause.cpu_hours_used) == (1, 1, 1)


def test_a_checkpoint_loses_nothing_and_a_preemption_does(run):
    run.job("a", 0, HOUR, "evicted", policy=PolicyVerdict(Plan.CONTINUE))
    run.job("b", 0, 2 * HOUR, "evicted")
    totals = status_of(run).totals
    assert (totals.evicted, totals.slot_hours, totals.lost_to_evictions) == (2, 3, 2)


def test_a_script_that_fails_is_a_cause_without_hours(run):
    run.add(5, "pre_failed", node="a", exit_code=1, diagnosis="script")
    (cause,) = status_of(run).by.cause
    assert (cause.name, cause.script_failures, cause.slot_hours) == ("script", 1, 0)


def test_a_failing_host_is_named_among_many_and_the_hosts_add_up(run):
    for number in range(3 * MOST_NAMES):
        run.job(f"n{number}", 0, HOUR, host=f"wn{number}")
    run.job("late", HOUR, HOUR, "failed", host="sick")
    engine = Engine("ap1", DetectionSettings())
    engine.process(run.transitions())
    hosts = engine.take_statuses()[-1].by.host
    assert (hosts[0].name, hosts[-1].name, len(hosts)) == ("sick", "", 13)
    assert sum(each.slot_hours for each in hosts) == 3 * MOST_NAMES + 1


def test_more_cpu_time_than_any_machine_could_give_is_unknown(run):
    run.job("a", 0, 15, cpu=36 * HOUR)
    run.job("b", 0, HOUR, cpu=8 * HOUR)
    totals = status_of(run).totals
    assert (totals.cpu_hours_used, totals.cpu_hours_requested) == (8, 1)


def test_a_sub_dag_s_dagman_takes_no_slot(run):
    run.job("a", 0, HOUR)
    run.job("inner", 0, 2 * HOUR, "failed", facts=JobFacts(subdag=""))
    totals = status_of(run).totals
    assert (totals.succeeded, totals.failed, totals.slot_hours) == (1, 0, 1)


def test_an_attempt_whose_end_is_in_no_log_adds_no_hours(run):
    job = run.job("a", 0)
    run.add(8 * HOUR, "started", job=job, host="wn2")
    run.add(9 * HOUR, "failed", job=job, exit_code=1, diagnosis="exit_code")
    totals = status_of(run).totals
    assert (totals.evicted, totals.slot_hours, totals.slot_hours_lost) == (1, 1, 1)
    history = AttemptHistory()
    history.add(run.transitions())
    assert history.by_job()["w", job].lost_to_failures == HOUR
