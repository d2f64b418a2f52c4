"""The runs of a workflow of many clusters: pauses, resubmissions, factories and silence."""

import pytest

from condorwatch.models.detectors.base import Detector
from condorwatch.models.engine import Engine
from condorwatch.models.tracking.runs import PAUSE_S
from condorwatch.schema.status import Counts
from condorwatch.schema.transitions import Diagnosis, JobFacts
from condorwatch.settings.detection import DetectionSettings
from tests.support.script import EPOCH, Script, at

DAY = 86400


@pytest.fixture
def run():
    script = Script()
    script.plain()
    return script


@pytest.fixture
def seen(monkeypatch):
    """The calls of the two run hooks, with their time and the workflow's outcome."""
    calls = []

    class Listener(Detector):
        name = kind = "listener"

        def on_run_began(self, workflow):
            calls.append(("began", workflow.started - EPOCH))

        def on_run_ended(self, workflow):
            calls.append(("over", workflow.now - EPOCH, workflow.outcome, workflow.done))

    monkeypatch.setattr("condorwatch.models.engine.DETECTORS", (Listener,))
    return calls


def work(name):
    return JobFacts("fit", work=name)


def open_jobs(run, until=None):
    alerts = run.alerts("job_failed", until)
    return sorted(job.job for each in alerts if each.status == "firing" for job in each.jobs)


def test_a_pause_does_not_end_a_run_but_a_long_one_does(run, seen):
    for time in (0, 300, 600, 2000):
        run.job(None, time, 9)
    status = run.status(until=3000)
    assert seen == [
        ("began", 0),
        ("over", 610 + PAUSE_S, "succeeded", 3),
        ("began", 2000),
        ("over", 2010 + PAUSE_S, "succeeded", 1),
    ]
    assert (status.done, status.total, status.clusters) == (1, 1, [(100, 103)])


def test_each_run_of_a_dag_begins_and_ends_once_though_two_logs_report_it(seen):
    run = Script()
    run.dag(managed=False)
    for time, job, code in ((0, "7.0", 1), (20, "8.0", 0)):
        for role in ("dagman", "job"):  # the second log's start comes after the first one's end
            run.add(time, "workflow_started", role=role, job=job)
            run.add(time, "workflow_ended", role=role, job=job, exit_code=code)
    run.records(until=500)
    assert seen == [
        ("began", 0),
        ("over", 20, "failed", 0),
        ("began", 20),
        ("over", 80, "succeeded", 0),
    ]


def test_a_log_that_is_found_late_belongs_to_the_same_run(run, seen):
    run.job(None, 0, 9)
    late = Script()
    late.job(None, 5, 9, job="300.0")
    for offset, event in enumerate(late.events):
        event.log, event.offset = "late", offset
    engine = Engine("ap1", DetectionSettings())
    engine.process([*run.transitions(until=2000)[:-1], *late.events])
    assert engine.take_statuses()[0].done == 2
    assert [call for call in seen if call[0] == "began"] == [("began", 0)]


@pytest.mark.parametrize("again", [100, 5000], ids=["in the same run", "in a later run"])
def test_only_the_same_work_resolves_a_failure(run, again):
    run.job(None, 0, 5, "failed", facts=work("muon"))
    electron = run.job(None, 0, 5, "failed", facts=work("electron"))
    unknown = run.job(None, 0, 5, "failed", facts=work(None))
    run.job(None, again, 5, "failed", facts=work("muon"))
    for name in ("muon", "tau", None):
        run.job(None, again + 20, 5, facts=work(name))
    assert open_jobs(run) == [electron, unknown]


def test_one_success_answers_one_of_several_identical_failures(run):
    for proc in range(3):
        run.job(None, 0, 5, "failed", job=f"12.{proc}", facts=work("same"))
    run.job(None, 1, 50, facts=work("same"))  # it was submitted before they failed
    run.job(None, 30, 5, job="12.3", facts=work("same"))  # materialized late
    run.job(None, 100, 5, facts=work("same"))
    assert open_jobs(run) == ["12.1", "12.2"]
    status = run.status()
    assert (status.counts, status.earlier_attempts) == (Counts(succeeded=3, failed=2), 1)
    assert (status.state, status.done, status.total) == ("failed", 3, 5)


def test_a_resubmission_that_is_removed_leaves_the_failure_for_the_next(run):
    failed = run.job(None, 0, 5, "failed", facts=work("a"))
    run.job(None, 20, 5, "removed", facts=work("a"), diagnosis="user")
    assert open_jobs(run) == [failed]
    run.job(None, 40, 5, facts=work("a"))
    assert open_jobs(run) == []


def test_a_fixed_resubmission_is_not_told_to_stop(run):
    for n in range(20):
        run.job(None, 0, 5, "failed", facts=work(f"w{n}"))
        run.job(None, 100, 500, facts=work(f"w{n}"))
    last = run.records("workflow_failing")[-1]
    assert (last.status, at(last) < 300) == ("resolved", True)
    assert run.status().state == "succeeded"


def test_a_loop_that_fails_one_job_at_a_time_has_one_steady_alert(run):
    for n in range(20):
        run.job(None, 100 * n, 30, "failed")
    statuses = [each.status for each in run.records("workflow_failing", until=5000)]
    assert statuses == ["firing"] * (len(statuses) - 1) + ["resolved"]


@pytest.mark.parametrize(("waiting", "severity"), [(0, "info"), (20, "warning")])
def test_a_failing_workflow_warns_only_while_work_is_left_to_stop(run, waiting, severity):
    for _ in range(waiting):
        run.job(None, 0, wait=None)
    for n in range(6):
        run.job(None, 7 * n, 5, "failed")
    [alert] = run.alerts("workflow_failing", until=60)
    assert alert.severity == severity


def test_a_failure_of_a_much_later_submission_is_news(run):
    run.job(None, 0)  # it keeps the run going
    run.job(None, 0, 5, "failed")
    run.job(None, 10 * DAY, 5, "failed")
    records = run.records("job_failed", until=10 * DAY + 60)
    assert [each.status for each in records] == ["firing", "resolved", "firing"]
    assert records[-1].count == 1


def test_stopping_a_failing_workflow_names_all_of_its_live_clusters(run):
    live = [run.job(None, 0).partition(".")[0] for _ in range(2)]
    for _ in range(6):
        run.job(None, 0, 5, "failed")
    [alert] = run.alerts("workflow_failing", until=60)
    assert alert.evidence["command"] == f"condor_rm {' '.join(live)}"


def test_old_failures_expire_in_a_workflow_that_is_used_every_day(run):
    jobs = [run.job(None, n * DAY // 2, 5, "failed") for n in range(6)]
    assert open_jobs(run, until=3 * DAY - 100) == jobs[-2:]


def test_a_crash_behind_exit_code_0_counts_as_a_failure(run):
    run.job(None, 0, 5, diagnosis=Diagnosis("signal", line="Segmentation fault", crashed=True))
    run.job(None, 0, 5)
    status = run.status()
    assert (status.state, status.done, status.total) == ("failed", 1, 2)
    assert status.counts == Counts(succeeded=1, failed=1)


def test_a_factory_runs_on_while_it_has_no_job(run):
    run.job(None, 0, 5, job="5.0", facts=JobFacts(cluster_size=90))
    status = run.status(until=60)
    assert (status.state, status.done, status.total) == ("running", 1, 90)
    run.add(70, "factory_ended", job="5.0")
    status = run.status(until=80)
    assert (status.state, status.total) == ("succeeded", 1)


@pytest.mark.parametrize(("cause", "severity"), [(None, "warning"), ("user", "info")])
def test_a_paused_factory_is_open_until_it_is_resumed(run, cause, severity):
    run.job(None, 0, 5, job="5.0")
    run.add(7, "factory_paused", job="5.0", reason="Parse error", diagnosis=cause)
    [alert] = run.alerts("factory_paused", until=3 * DAY)
    assert (alert.status, alert.severity) == ("firing", severity)
    assert run.alarms(until=3 * DAY) <= {"factory_paused"}
    run.add(3 * DAY, "factory_resumed", job="5.0")
    assert run.alerts("factory_paused", until=3 * DAY + 60)[0].status == "resolved"


def test_a_workflow_whose_logs_stop_is_neither_removed_nor_a_success(run):
    run.job(None, 0)
    assert run.status(until=40 * DAY).state == "unknown"
    run.add(100, "vanished", role="queue", job="100.0")
    assert run.status(until=200).state == "unknown"
    dag = Script()
    dag.dag(managed=False, nodes=5)
    dag.job("a", 0, 5)
    assert dag.status(until=7200).state == "unknown"


@pytest.mark.parametrize(("owner", "state"), [("alice", "succeeded"), ("bob", "running")])
def test_a_job_ends_where_it_began_after_its_shipper_was_upgraded(run, owner, state):
    job = run.job(None, 0)
    run.plain("new", at=50, owner=owner)
    run.add(60, "succeeded", "new", job=job)
    *before, declared, ended, tick, _ = run.transitions()
    engine = Engine("ap1", DetectionSettings())
    engine.process(before)
    engine = Engine.restore("ap1", DetectionSettings(), engine.dump_changes())
    engine.process([declared, ended, tick])
    assert {each.id: each.state for each in engine.take_statuses()}["w"] == state


def test_a_restore_after_any_event_changes_nothing(run):
    for n in range(12):
        run.job(None, 400 * n, 5, "failed" if n < 8 else "succeeded", facts=work(f"w{n % 6}"))
    run.job(None, 9000, 5, facts=JobFacts(cluster_size=3))
    events, settings = run.transitions(until=2 * DAY), DetectionSettings()
    engine, parts, records = Engine("ap1", settings), {}, []
    for event in events:
        records += engine.process([event])
        parts = {name: part for name, part in (parts | engine.dump_changes()).items() if part}
        engine = Engine.restore("ap1", settings, parts)
    assert records == Engine("ap1", settings).process(events)
