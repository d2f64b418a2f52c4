import shlex

import pytest

from condorwatch.models.engine import Engine
from condorwatch.schema.transitions import Diagnosis, JobFacts
from condorwatch.settings.detection import DetectionSettings
from tests.support.script import Script, at


def test_mass_holds_name_the_file_and_the_command_and_explain_the_stall(run):
    missing = Diagnosis("missing_input", True, subject="ref.fa")
    run.job("first", 0, 2)
    for n in range(412):
        run.job(f"n{n}", 0, 5, "held", wait=None, diagnosis=missing, code=13, subcode=2)
    (held,) = run.alerts("job_held", until=3600)
    assert held.summary == "412 jobs of type align are held: ref.fa does not exist"
    assert shlex.split(held.evidence["command"]) == [
        *("condor_release", "-constraint", "ClusterId >= 101 && ClusterId <= 512 && ProcId == 0")
    ]
    assert run.alarms(until=3600) == {"job_held"}
    assert run.alerts("workflow_stalled", until=3600)[0].evidence["caused_by"] == [held.id]


def test_a_users_hold_is_info_until_it_blocks_for_long(run):
    run.job("a", 0, 5, "held", diagnosis="user")
    assert run.alarms(until=3600) == set()
    assert run.alarms(until=5 * 3600) == {"job_held"}


def test_spooling_is_no_fault(run):
    run.job("a", 0, 0, "held", wait=None, diagnosis=Diagnosis("user", expected=True))
    assert run.alerts(until=3600) == []


def test_the_advice_for_a_signal_names_what_differs_from_a_shell(run):
    run.job("a", 0, 5, "failed", exit_code=None, signal=11, diagnosis="signal")
    (alert,) = run.alerts()
    assert "SIGSEGV" in alert.summary
    assert all(word in alert.advice for word in ("descriptors", "stack", "umask", "environment"))


def test_a_childs_missing_input_names_the_parent(run):
    run.job("make", 0, 5, diagnosis=Diagnosis("missing_output", missing_outputs=("out/a.bam",)))
    run.job("use", 9, 5, "failed", diagnosis=Diagnosis("missing_input", subject="/x/a.bam"))
    parent, child = run.alerts()
    assert (child.evidence["producer"], child.evidence["caused_by"]) == ("make", [parent.id])


def test_retries_are_one_alert_and_no_change_of_rate(run):
    for n in range(20):
        run.job(f"ok{n}", 0, 5, host="wn2")
    for n in range(12):
        run.job("a", 10 + 10 * n, 5, "failed")
    assert run.alarms() == {"job_failed", "job_retrying"}
    (alert,) = run.alerts("job_retrying")
    assert (alert.count, alert.evidence["tries"]) == (1, 12)


def bounce(run, job, times, length, **fields):
    for n in range(times):
        start = 1 + n * (length + 5)
        run.add(start, "started", job=job, node="a", host="wn3", slot="slot2@wn3")
        run.add(start + length, "evicted", job=job, node="a", **fields)


def test_bouncing_names_the_slot_its_log_and_the_error(run):
    job = run.job("a", 0, wait=None)
    bounce(run, job, 5, 3, reason="no software stack")
    (alert,) = run.alerts("job_bouncing", until=100)
    assert alert.evidence["command"] == "condor_fetchlog wn3 STARTER.slot2"
    assert alert.evidence["line"] == "no software stack"


def test_the_eviction_before_a_hold_is_not_bouncing(run):
    job = run.job("a", 0, wait=None)
    for n in range(6):
        for after, event in ((1, "started"), (5, "evicted"), (5, "held"), (9, "released")):
            run.add(20 * n + after, event, job=job, node="a", diagnosis="transfer")
    assert run.alarms(until=150) == {"job_held"}
    assert len(run.alerts("job_held")) == 1


def test_dagman_that_keeps_dying_is_bouncing(run):
    for n in range(3):
        run.add(10 * n, "workflow_interrupted", role="dagman", job="7.0", exit_code=44)
    assert run.alarms() == {"job_bouncing"}


@pytest.mark.parametrize(("dagman_sees_it", "alarms"), [(True, set()), (False, {"job_lost"})])
def test_an_end_that_only_the_jobs_own_log_has_is_a_lost_job(run, dagman_sees_it, alarms):
    job = run.job("a", 0)
    run.add(9, "succeeded", role="job", job=job, node="a")
    if dagman_sees_it:
        run.add(12, "succeeded", job=job, node="a")
    assert run.alarms(until=200) == alarms


def test_a_second_submission_of_a_node_is_a_duplicate(run):
    run.job("a", 0, 20)
    run.job("a", 5, 20)
    first, *_, last = run.records("job_duplicated")
    assert (at(first), last.count, last.status) == (5, 2, "resolved")


def test_mass_failure_is_told_early_and_names_its_cause(run):
    for n in range(1000):
        run.job(f"n{n}", n, 5, "succeeded" if n < 30 else "failed")
    cause = run.alerts("job_failed")[0].id
    for kind in ("workflow_failing", "rate_shift"):
        first = next(each for each in run.records(kind, min_delay=0) if each.severity != "info")
        assert at(first) < 60
        assert first.evidence["caused_by"] == [cause]


def test_a_few_quick_failures_among_running_jobs_are_not_mass_failure(run):
    for n in range(200):
        run.job(f"n{n}", 0, *((2, "failed") if n < 6 else (100,)), host=f"wn{n}")
    assert run.alarms() == {"job_failed"}


def test_a_rescue_run_resolves_the_failure(run):
    run.job("a", 0, 5, "failed")
    run.add(9, "workflow_ended", role="dagman", exit_code=1)
    run.add(500, "workflow_started", role="dagman")
    run.job("a", 501, 5)
    run.add(510, "workflow_ended", role="dagman", exit_code=0)
    assert [each.status for each in run.alerts()] == ["resolved", "resolved"]


@pytest.mark.parametrize(("waiting", "severity"), [(0, "info"), (40, "warning")])
def test_a_fall_in_starts_is_a_fault_only_while_jobs_wait(run, waiting, severity):
    for n in range(600):
        run.job(f"n{n}", n, 20)
    for n in range(20):
        run.job(f"slow{n}", 600 + 20 * n, 19)
    for n in range(waiting):
        run.job(f"idle{n}", 600, wait=None, facts=JobFacts("merge"))
    assert run.alerts("rate_shift", min_delay=0)[-1].severity == severity


def finding(run, until):
    alert = run.alerts("workflow_stalled", until)[-1]
    return alert.severity, alert.evidence["finding"]


def test_a_stall_is_info_without_history_until_the_long_limit(run):
    run.job("a", 0)
    assert run.alerts(until=1800) == []
    assert finding(run, 5000) == ("info", "unknown")
    assert finding(run, 90_000) == ("warning", "long_limit")


def test_a_stall_is_a_warning_when_nothing_runs(run):
    run.job("a", 0, 5)
    assert finding(run, 600) == ("info", "nothing_queued")
    assert finding(run, 1300) == ("warning", "nothing_queued")
    run.job("b", 7, wait=None, facts=JobFacts("merge"))
    assert finding(run, 1500) == ("info", "nothing_running")
    assert finding(run, 3 * 3600) == ("warning", "nothing_running")


def test_a_stall_that_repeats_a_slow_job_is_its_consequence(run):
    for n in range(20):
        run.job(f"n{n}", 0, 10)
    run.job("hung", 20)
    for until in (600, 6000, 200_000):
        (slow,), (stall,) = run.alerts("job_slow", until), run.alerts("workflow_stalled", until)
        assert (stall.severity, stall.evidence["caused_by"]) == ("info", [slow.id])


@pytest.mark.parametrize(("share", "found"), [(0, "no_cpu"), (0.9, "unknown")])
def test_a_stall_is_a_warning_when_jobs_use_no_cpu(run, share, found):
    job = run.job("a", 0)
    for time in range(1200, 6000, 1200):
        run.add(time, "observed", role="queue", job=job, cpu=5.0 + share * time)
    assert finding(run, 6000)[1] == found


@pytest.mark.parametrize("found_late", [False, True])
def test_a_node_is_put_down_to_its_sub_dags_failure(run, found_late):
    run.job("part", 0, 10, "failed", facts=JobFacts("dag", subdag="inner"))
    run.dag("inner", at=2, parent="w")
    run.job("a", 3, 2, "failed", workflow="inner")
    *events, tick, closed = run.transitions()
    if found_late:
        events.sort(key=lambda each: "inner" in (each.workflow, each.about and each.about.id))
    records = Engine("ap1", DetectionSettings()).process([*events, tick, closed])
    last = {each.workflow.id: each for each in records if each.kind == "job_failed"}
    assert (last["inner"].severity, last["w"].severity) == ("warning", "info")
    assert last["w"].evidence["caused_by"] == [last["inner"].id]


def test_a_parent_whose_sub_dag_moves_is_not_stalled(run):
    run.job("inner", 0, facts=JobFacts("dag", subdag="inner"))
    run.dag("inner", at=2, parent="w")
    for n in range(100):
        run.job(f"n{n}", 5 + 30 * n, 25, workflow="inner")
    assert run.alerts() == []


@pytest.mark.parametrize(
    ("broken", "hosts"), [({3}, ["wn3"]), ({0, 1, 2, 3}, []), ({2, 3}, ["wn2", "wn3"])]
)
def test_a_black_hole_is_named_and_a_broken_job_blames_no_host(broken, hosts):
    script = Script()
    script.dag()
    for n in range(20):  # it did work yesterday
        script.job(f"old{n}", 0, 30, host=f"wn{n % 4}")
    for n in range(40):
        host = 3 - n // 10
        outcome = (2, "failed") if host in broken else (30,)
        script.job(f"n{n}", 100 + n, *outcome, host=f"wn{host}")
    assert sorted(each.host for each in script.alerts("host_failing", until=200)) == hosts


def test_a_grid_resource_goes_down_and_returns(run):
    job = run.job("a", 0, wait=None)
    for time, event in ((5, "resource_down"), (90, "resource_up")):
        run.add(time, event, role="job", job=job, detail={"resource": "batch slurm"})
    assert [each.status for each in run.records("resource_down")] == ["firing", "resolved"]


def test_an_unreadable_log_is_a_fault_until_it_is_cleared():
    script = Script()
    detail = {"problem": "unreadable", "subject": "/runs/a.log"}
    script.add(0, "fault", "", reason="Cannot read /runs/a.log", detail=detail)
    script.add(60, "fault_cleared", "", detail=detail)
    assert [(each.status, each.workflow) for each in script.records()] == [
        ("firing", None),
        ("resolved", None),
    ]
