import pytest

from condorwatch.models.engine import Engine
from condorwatch.schema.transitions import Diagnosis, JobFacts
from condorwatch.settings.detection import DetectionSettings

POST = JobFacts("align", post=True)


def counts(run):
    engine = Engine("ap1", DetectionSettings())
    engine.process(run.transitions())
    return engine.take_statuses()[0].counts


def test_one_event_in_three_logs_counts_once(run):
    for role, late in (("nodes", 0), ("job", 0), ("global", 0), ("dagman", 3)):
        for time, event in ((0, "submitted"), (1, "started"), (5, "evicted"), (5, "started")):
            run.add(time + late, event, role=role, job="1.0", node="a")
        run.add(9 + late, "failed", role=role, job="1.0", node="a", exit_code=1)
    assert (counts(run).failed, counts(run).running, counts(run).idle) == (1, 0, 0)
    assert [(each.kind, each.count) for each in run.alerts(until=100)] == [("job_failed", 1)]


def test_a_finished_job_stays_finished(run):
    job = run.job("a", 0, 5)
    for event in ("evicted", "started", "held", "removed", "failed"):
        run.add(8, event, job=job, node="a", diagnosis="other")
    assert (counts(run).succeeded, counts(run).idle, counts(run).held) == (1, 0, 0)
    assert run.alerts() == []


def test_an_end_without_a_start_still_fails(run):
    run.job("a", 0, 5, "failed", wait=None)
    assert run.alarms() == {"job_failed"}


def test_a_post_script_overrules_a_failure(run):
    job = run.job("a", 0, 5, "failed", facts=POST)
    run.add(9, "post_succeeded", job=job, node="a")
    assert run.alerts() == []


def test_a_post_script_overrules_a_success(run):
    job = run.job("a", 0, 5, facts=POST)
    run.add(9, "post_failed", job=job, node="a", signal=9, diagnosis="script")
    (alert,) = run.alerts()
    assert alert.summary == "Node a failed: the POST script was killed by signal 9"


def test_a_failed_post_script_leaves_the_jobs_own_cause(run):
    job = run.job("a", 0, 5, "failed", facts=POST, diagnosis="out_of_space")
    run.add(9, "post_failed", job=job, node="a", exit_code=1, diagnosis="script")
    assert [each.cause for each in run.alerts()] == ["out_of_space"]


def test_a_slow_post_script_does_not_hide_a_failure(run):
    job = run.job("a", 0, 5, "failed", facts=POST)
    run.add(900, "post_succeeded", job=job, node="a")
    assert [each.status for each in run.records("job_failed")] == ["firing", "resolved"]


def test_a_post_script_does_not_overrule_kickstart(run):
    job = run.job("a", 0, 5, facts=POST, diagnosis=Diagnosis("exit_code", exit_code=2))
    run.add(9, "post_succeeded", job=job, node="a")
    assert [(each.status, each.evidence["exit_code"]) for each in run.alerts()] == [("firing", 2)]


def test_a_siblings_success_does_not_mend_a_failure(run):
    for proc, end in enumerate(("failed", "succeeded")):
        run.add(0, "submitted", job=f"5.{proc}", node="a")
        run.add(5 + proc, end, job=f"5.{proc}", node="a")
    assert [(each.kind, each.status) for each in run.alerts()] == [("job_failed", "firing")]


def test_policy_that_removes_a_held_job_reports_the_holds_cause(run):
    job = run.job("a", 0)
    run.add(5, "held", job=job, node="a", diagnosis="missing_input")
    run.add(99, "removed", job=job, node="a", diagnosis="other")
    found = {each.kind: (each.status, each.cause) for each in run.alerts()}
    assert found["job_held"] == ("resolved", "missing_input")
    assert found["job_failed"] == ("firing", "missing_input")


def test_removal_by_a_user_or_by_dagman_is_no_failure(run):
    run.job("a", 0, 5, "removed", diagnosis="user")
    run.job("b", 0, 5, "removed")
    assert run.alerts() == []


@pytest.mark.parametrize(
    ("detail", "state", "words"),
    [({"halted": True}, "halted", "was halted"), (None, "removed", "A user stopped")],
)
def test_a_halted_dag_is_told_from_a_removed_one(run, detail, state, words):
    run.job("a", 0, 5)
    run.add(9, "workflow_ended", role="dagman", exit_code=1, diagnosis="user", detail=detail)
    run.add(9, "workflow_ended", role="job", exit_code=1)
    engine = Engine("ap1", DetectionSettings())
    (alert,) = engine.process(run.transitions())
    assert (alert.severity, engine.take_statuses()[0].state) == ("info", state)
    assert words in alert.summary
