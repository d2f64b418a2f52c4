"""The finish, what blocks it and the last good run, as the engine reports them."""

import pytest

from condorwatch.models.engine import Engine
from condorwatch.models.forecast import good_runs
from condorwatch.models.forecast.counting import PROGRESS
from condorwatch.schema.forecast import Blocked
from condorwatch.schema.shape import Shape, Stage
from condorwatch.schema.transitions import JobFacts, PolicyVerdict, Usage
from condorwatch.settings.detection import DetectionSettings
from tests.support.script import EPOCH, Script

CHAIN = Shape((Stage("align", jobs=20, chain=20),))


def end_of(status):
    return status.finish.expected.timestamp() - EPOCH


def chain(nodes, workflow="w", at=0, **facts):
    """A DAG of twenty nodes of ten minutes, one after another, of which so many have run."""
    run = Script()
    run.dag(workflow, at, nodes=20, shape=CHAIN, **facts)
    for n in range(nodes):
        run.job(f"n{n}", at + 610 * n, 600, workflow=workflow)
    return run


def test_a_dag_counts_the_nodes_that_it_has_not_submitted():
    status = chain(5).status()
    assert end_of(status) == pytest.approx(20 * 610, rel=0.05)
    assert not status.finish.submitted_only


def test_a_rescue_run_leaves_out_the_nodes_that_are_done():
    run = chain(2)
    run.add(0, "progress", role="dagman", detail={"total": 20, "done": 15})
    assert end_of(run.status()) == pytest.approx(5 * 610, rel=0.15)


def test_a_type_that_the_shape_had_only_guessed_is_not_counted_twice():
    run = Script()
    run.dag(nodes=20, shape=Shape((Stage("guess", jobs=20, chain=20),)))
    run.job("n0", 0, 600)
    assert end_of(run.status()) == pytest.approx(20 * 610, rel=0.05)


def test_a_parent_takes_its_sub_dags_forecast_and_blockers():
    run = chain(2, "inner", parent="w")
    run.dag(nodes=1, shape=Shape((Stage("inner", jobs=1),)))
    run.job("sub", 0, facts=JobFacts("inner", subdag="inner"))
    assert end_of(run.status()) == pytest.approx(20 * 610, rel=0.05)
    run.add(1300, "held", "inner", job=run.job("n2", 1220, workflow="inner"), diagnosis="other")
    assert run.status().blocked == Blocked(held=1)


def test_a_factory_counts_its_total_and_keeps_its_throttle():
    run = Script()
    run.plain()
    for n in range(15):
        facts = JobFacts("align", cluster_size=500)
        run.job(None, 600 * (n // 5), 599 if n < 10 else None, job=f"9.{n}", facts=facts)
    status = run.status()
    assert end_of(status) == pytest.approx(100 * 600, rel=0.05)
    assert not status.finish.submitted_only


def test_a_front_end_is_forecast_for_what_it_has_submitted():
    run = Script()
    run.plain()
    for n in range(3):
        run.job(None, n, wait=None)
    finish = run.status(until=60).finish
    assert (finish.submitted_only, finish.basis) == (True, "wait")


@pytest.mark.parametrize(("plan", "blocked"), [("release", None), ("no_release", Blocked(held=1))])
def test_a_hold_blocks_unless_a_policy_will_release_it(plan, blocked):
    run = chain(1)
    run.add(700, "held", job=run.job("n1", 610), diagnosis="other", policy=PolicyVerdict(plan))
    status = run.status()
    assert status.blocked == blocked
    assert (status.finish is None) == bool(blocked)


def test_a_failed_node_blocks_once_it_has_no_attempt_left():
    run = chain(1)
    run.job("n1", 610, 10, "failed", facts=JobFacts("align", retries=1))
    assert run.status().blocked is None
    run.job("n1", 630, 10, "failed", facts=JobFacts("align", retries=1))
    assert run.status().blocked.describe() == "blocked by 1 failed node"


def sweeps(*runs):
    """Each run has ten jobs, with this run time, memory and end."""
    run = Script()
    for number, (seconds, memory, end) in enumerate(runs):
        name = "w" if number == len(runs) - 1 else f"earlier{number}"
        run.plain(name, 10_000 * number)
        for _ in range(10):
            run.job(None, 10_000 * number, seconds, end, workflow=name, usage=Usage(memory))
    return run


def test_a_run_is_compared_with_the_last_that_succeeded():
    run = sweeps((600, 1000, "succeeded"), (50, 10, "failed"), (1500, 1050, "succeeded"))
    last = run.status().last_good_run
    assert last.started.timestamp() == EPOCH
    assert [each.describe() for each in last.differences] == ["runs for 25 min, against 10 min"]


def test_failures_and_memory_are_compared_too():
    last = sweeps((600, 1000, "succeeded"), (600, 4000, "failed")).status().last_good_run
    found = [(each.measure, each.now) for each in last.differences]
    assert found == [("failures", 10), ("memory_mb", 4000)]


def test_an_owner_keeps_few_runs_of_few_workflows(monkeypatch):
    engine = Engine("ap1", DetectionSettings())
    run = sweeps(*[(600, 1000, "succeeded")] * 8)
    run.dag("other", 90_000, managed=False, nodes=1)
    run.job("n", 90_000, 5, workflow="other")
    events, kept = run.transitions(), engine._store.owners
    engine.process([event for event in events if event.time < EPOCH + 90_000])
    assert len(good_runs.GOOD_RUNS.of(kept["alice"]).by_name["fit"]) == good_runs.KEPT_RUNS
    monkeypatch.setattr(good_runs, "MOST_NAMES", 1)
    engine.process(events[-6:])
    assert list(good_runs.GOOD_RUNS.of(kept["alice"]).by_name) == ["survey.dag"]


def test_the_counts_follow_jobs_whose_events_are_missing_or_late():
    run = chain(0)
    run.add(1, "started", job="1.0")
    run.add(2, "submitted", job="1.0", node="late", facts=JobFacts("align"))
    run.job("no start", 0, 50, wait=None)
    run.add(9, "started", job=run.job("no eviction", 0))
    run.add(9, "held", job=(job := run.job("no release", 0)), diagnosis="other")
    run.add(20, "succeeded", job=job)
    run.add(5, "held", job="7.0", diagnosis="user")  # DAGMan itself
    run.add(6, "released", job="7.0")
    engine = Engine("ap1", DetectionSettings())
    engine.process(run.transitions())
    stages = PROGRESS.of(engine._store.workflows["w"]).stages.values()
    counts = {each.type: (each.idle, each.running, each.held, each.done) for each in stages}
    assert counts == {"job": (0, 0, 0, 0), "align": (0, 2, 0, 2)}


def test_a_cluster_whose_start_is_logged_before_its_submission_counts_once():
    run = Script()
    run.plain()
    run.add(0, "started", job="7.0", host="wn1")
    for n in range(5):
        run.job(None, 1, 600 if n < 4 else None, job=f"7.{n}", wait=1 if n else None)
    assert not run.status().finish.submitted_only
