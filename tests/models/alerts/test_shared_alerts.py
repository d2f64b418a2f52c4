"""Past a limit, problems share an alert. It stays true, it resolves, and it is one owner's."""

import pytest

from condorwatch.models.engine import Engine
from condorwatch.schema.transitions import JobFacts, Transition
from condorwatch.settings.detection import DetectionSettings
from tests.support.script import EPOCH, at


def fault(run, time, problem, path, owner=None, event="fault", **more):
    detail = {"problem": problem, "subject": path, **more} | ({"owner": owner} if owner else {})
    run.events.append(Transition(EPOCH + time, event, reason=f"{path}: {problem}", detail=detail))


def duplicate(run, nodes):
    """Node n's two jobs leave at 100 + 20 n. Gives each node's jobs."""
    return {
        f"n{n}": (run.job(f"n{n}", 0, 99 + 20 * n), run.job(f"n{n}", 5, 94 + 20 * n))
        for n in range(nodes)
    }


def two_failing_hosts(run):
    for n in range(60):
        run.job(f"good{n}", 10 + n, 5, host="fine")
    for n in range(20):
        run.job(f"bad{n}", 10 + 2 * n, 2, "failed", host=f"hole{n % 2}")


def test_torn_logs_leave_each_failing_host_its_own_alert(run):
    for n in range(1000):
        fault(run, 1, "damaged", f"/home/bob/{n}.log", count=1)
    two_failing_hosts(run)
    alerts = run.alerts("host_failing", until=3 * 3600)
    assert sorted((each.host, each.status) for each in alerts) == [
        ("hole0", "resolved"),
        ("hole1", "resolved"),
    ]
    assert {each.status for each in run.alerts("source_fault", until=2 * 86400)} == {"resolved"}


def test_one_owners_faults_leave_another_theirs(run):
    for n in range(1500):
        fault(run, 1, "unreadable", f"/home/bob/{n}.log", "bob")
    fault(run, 2, "unreadable", "/home/eve/a.log", "eve")
    *bobs, eves = run.alerts("source_fault")
    assert (eves.owner, eves.summary) == ("eve", "/home/eve/a.log: unreadable")
    assert [each.owner for each in bobs] == ["bob"] * 11


def test_a_deleted_run_is_one_warning_with_its_owner_until_every_log_is_back(run):
    for n in range(1200):
        fault(run, 1, "deleted", f"/run/{n}.log", "bob")
    (alert,) = run.alerts("source_fault")
    assert (alert.owner, alert.severity) == ("bob", "warning")
    assert alert.summary == "/run/0.log: deleted (and 1,199 more problems of this kind)"
    for n in range(1199):
        fault(run, 50, "deleted", f"/run/{n}.log", event="fault_cleared")
    (alert,) = run.alerts("source_fault")
    assert (alert.status, alert.summary) == ("firing", "/run/1199.log: deleted")
    fault(run, 90, "deleted", "/run/1199.log", event="fault_cleared")
    (alert,) = run.alerts("source_fault")
    assert (alert.status, at(alert)) == ("resolved", 90)


def test_a_shared_alert_names_a_job_of_its_own_node_and_resolves(run):
    jobs = duplicate(run, 105)
    for record in run.records("job_duplicated"):
        node = record.summary.split()[1]
        command = f"condor_rm {jobs[node][0]}" if record.status == "firing" else None
        assert record.evidence.get("command") == command
        assert node in {job.node for job in record.jobs}
    alerts = run.alerts("job_duplicated")
    assert [each.status for each in alerts] == ["resolved"] * 101
    assert at(alerts[-1]) == 100 + 20 * 104


def test_a_shared_alert_follows_its_jobs_and_keeps_its_id_when_it_returns(run):
    jobs = [run.job(f"n{n}", 0, facts=JobFacts(f"t{n}")) for n in range(103)]
    for n, job in enumerate(jobs):
        run.add(10, "held", job=job, diagnosis="user" if n < 101 else "out_of_memory")
    for n, job in enumerate(jobs[100:]):
        run.add(100 + 50 * n, "released", job=job)
    run.add(300, "held", job=jobs[102], diagnosis="user")
    shared = run.alerts("job_held")[-1].id
    reported = [
        (each.status, each.severity, each.count, each.cause, each.evidence.get("command"))
        for each in run.records("job_held")
        if each.id == shared and at(each) >= 100
    ]
    assert reported == [
        ("firing", "warning", 2, "out_of_memory", f"condor_release {jobs[101]}"),
        ("firing", "warning", 1, "out_of_memory", f"condor_release {jobs[102]}"),
        ("resolved", "warning", 1, "out_of_memory", None),
        ("firing", "info", 1, "user", f"condor_release {jobs[102]}"),
    ]


@pytest.mark.parametrize("cut", [300, 700, 1000])
def test_a_restore_changes_nothing_of_a_shared_alert(run, cut):
    duplicate(run, 150)
    for n in range(150):
        run.job(f"f{n}", n, 5, "failed", facts=JobFacts(f"t{n}"))
    events, settings = run.transitions(until=40 * 86400), DetectionSettings()
    engine = Engine("ap1", settings)
    records = engine.process(events[:cut])
    records += Engine.restore("ap1", settings, engine.dump_changes()).process(events[cut:])
    assert records == Engine("ap1", settings).process(events)
    assert {each.status for each in {each.id: each for each in records}.values()} == {"resolved"}
