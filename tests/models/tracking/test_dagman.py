"""A DAG's runs and outcome, by DAGMan's own rules and from logs that come in any order."""

import pytest

from condorwatch.models.alerts.resubmit import rescue_prefix, resubmit_command
from condorwatch.models.state.structs import Workflow
from condorwatch.schema.status import Counts
from condorwatch.schema.transitions import Diagnosis, JobFacts, WorkflowFacts
from tests.support.script import Script

BOTH_ORDERS = pytest.mark.parametrize("order", [1, -1], ids=["dagman.out first", "job log first"])


@pytest.fixture
def run():
    script = Script()
    script.dag(managed=False)
    script.add(0, "workflow_started", role="dagman", job="7.0")
    return script


def table(run, time, done, total, job="7.0"):
    run.add(time, "progress", role="dagman", job=job, detail={"done": done, "total": total})


def end(run, time, exit_code, job="7.0", role="dagman", **fields):
    run.add(time, "workflow_ended", role=role, job=job, exit_code=exit_code, **fields)


def firing(run, until=1000):
    return [each for each in run.alerts(until=until) if each.status == "firing"]


def test_counts_after_a_rescue_show_the_nodes_as_they_are_now(run):
    for n in range(9):
        run.job(f"n{n}", 1, 5, "failed" if n < 6 else "succeeded")
    end(run, 20, 1)
    run.add(100, "workflow_started", role="dagman", job="8.0")
    table(run, 101, 3, 9, job="8.0")
    for n in range(6):
        run.job(f"n{n}", 102, 300 if n else 5)
    run.events = [each for each in run.events if each.time < run.events[0].time + 250]
    status = run.status(until=250)
    assert (status.counts, status.earlier_attempts) == (Counts(running=5, succeeded=4), 6)
    assert {each.kind for each in firing(run, 250)} == {"job_failed"}


def test_a_retry_replaces_the_attempt_before_it_in_the_counts(run):
    for n, ending in enumerate(("failed", "failed", "succeeded")):
        run.job("a", 10 * n + 1, 5, ending)
    status = run.status()
    assert (status.counts, status.earlier_attempts) == (Counts(succeeded=1), 2)


@pytest.mark.parametrize("refusal", ["workflow_refused", "workflow_ended"])
def test_a_second_dagman_changes_nothing(run, refusal):
    run.job("a", 1)
    run.add(60, "workflow_started", role="dagman", job="13.0")
    run.add(61, refusal, role="dagman", job="13.0", exit_code=1)
    run.add(61, "workflow_started", role="job", job="13.0")
    end(run, 62, 1, job="13.0", role="job")
    status = run.status(until=300)
    assert (status.state, status.counts, status.alerts) == ("running", Counts(running=1), [])
    end(run, 400, 1)
    assert run.status(until=500).state == "failed"


@pytest.mark.parametrize("job_log", [True, False], ids=["with its job log", "dagman.out alone"])
def test_the_first_dagman_decides_when_a_second_gets_past_the_lock_file(run, job_log):
    if job_log:
        run.add(0, "workflow_started", role="job", job="7.0")
    run.job("a", 1, 25)
    run.add(10, "workflow_started", role="dagman", job="13.0")
    table(run, 10, 0, 1, job="13.0")
    end(run, 10, 1, job="13.0", reason="DAGMan lost track of node a")
    end(run, 30, 0)
    assert (run.status().state, firing(run)) == ("succeeded", [])
    assert bool(run.records()) != job_log


def test_a_dagman_that_follows_one_that_died_unseen_takes_over(run):
    run.add(60, "workflow_started", role="dagman", job="13.0")
    table(run, 61, 0, 2, job="13.0")
    end(run, 70, 1, job="13.0")
    assert run.status().state == "failed"


@BOTH_ORDERS
def test_a_removal_by_policy_is_a_failure(run, order):
    reports = [
        {"exit_code": 2, "reason": "DAGMan was removed", "diagnosis": "user"},
        {"exit_code": None, "role": "job", "reason": "PERIODIC_REMOVE", "diagnosis": "policy"},
    ]
    for report in reports[::order]:
        end(run, 50, **report)
    [alert] = firing(run)
    assert (alert.severity, alert.cause, run.status().state) == ("critical", "policy", "failed")
    assert "PERIODIC_REMOVE" in alert.summary


@BOTH_ORDERS
def test_the_report_of_an_exit_that_has_a_reason_wins(run, order):
    for report in [{"reason": "p.dag (line 2): Unknown Job"}, {"role": "job"}][::order]:
        end(run, 1, 1, **report)
    [alert] = firing(run)
    assert "p.dag (line 2)" in alert.summary


@pytest.mark.parametrize(("failures", "reported"), [(2, []), (3, [3])])
def test_tolerated_failures_are_reported_only_once_there_are_too_many(run, failures, reported):
    for n in range(8):
        ending = "failed" if n >= 8 - failures else "succeeded"
        run.job("sweep", 1, 10 + n, ending, job=f"50.{n}", facts=JobFacts(tolerance=2))
    assert [each.count for each in run.alerts("job_failed", until=100)] == reported
    assert run.status().done == (not reported)


def test_an_abort_that_returns_0_never_warns(run):
    run.job("converged", 1, 5, "failed", facts=JobFacts(success_abort=1))
    end(run, 10, 0)
    assert run.records(until=100) == []


@pytest.mark.parametrize(("done", "left_open"), [(2, 0), (1, 1)], ids=["tolerated", "FINAL node"])
def test_exit_code_0_resolves_a_failure_only_if_its_node_is_done(run, done, left_open):
    run.job("a", 1, 5, "failed")
    run.job("b", 10, 5)
    table(run, 20, done, 2)
    end(run, 21, 0)
    assert len(firing(run)) == left_open


def test_a_crash_that_dagman_did_not_see_outlasts_its_success(run):
    run.job("a", 1, 5, diagnosis=Diagnosis("signal", line="Segmentation fault", crashed=True))
    table(run, 20, 1, 1)
    end(run, 21, 0)
    assert [each.kind for each in firing(run)] == ["job_failed"]


@pytest.mark.parametrize(
    ("words", "command", "rescue"),
    [
        ("", "cd /d && condor_submit_dag -update_submit ./a.dag", "/d/a.dag"),
        (
            "condor_submit_dag -maxjobs 10 d/a.dag d/b.dag",
            "cd / && condor_submit_dag -update_submit -maxjobs 10 d/a.dag d/b.dag",
            "/d/a.dag_multi",
        ),
        ("pegasus-run /d", "cd / && pegasus-run /d", "/d/a.dag"),
    ],
)
def test_the_resubmit_command(words, command, rescue):
    given = {"resubmit": tuple(words.split()), "resubmit_in": "/"} if words else {}
    workflow = Workflow("w", WorkflowFacts("w", "a.dag", "/d", dag=True, **given))
    assert (resubmit_command(workflow), rescue_prefix(workflow)) == (command, rescue)
