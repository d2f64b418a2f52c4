import pytest

from condorwatch.models.detectors.host_failing.slowness import MOST_HOSTS, SlowHosts
from condorwatch.models.detectors.job_slow.allowances import HostPaces
from condorwatch.schema.transitions import Diagnosis

BROKEN = "Error from slot1_4@wn9: Assertion ERROR on (lvm_setup_successful)"


def alerts(run):
    return run.alerts("host_failing", until=1000, min_delay=30)


@pytest.mark.parametrize(
    ("events", "severity"),
    [
        (["evicted"], "warning"),
        (["error", "evicted"], "warning"),
        (["evicted", "held"], "critical"),
    ],
)
def test_failed_starts_in_several_workflows_name_the_host(run, events, severity):
    for n in range(6):
        run.plain(f"w{n}")
        job = run.job(None, 10 * n, wait=None, workflow=f"w{n}")
        for event in events:
            host = "wn9" if event == "error" else None
            run.add(10 * n + 1, event, f"w{n}", job=job, reason=BROKEN, host=host)
        run.job(None, 10 * n, 30, workflow=f"w{n}")
    [alert] = alerts(run)
    assert (alert.host, alert.severity, alert.evidence["failed_here"]) == ("wn9", severity, 6)
    assert "lvm_setup_successful" in alert.evidence["line"]


@pytest.mark.parametrize(("gap", "severity"), [(1, "info"), (1800, "warning")])
def test_jobs_that_start_only_elsewhere_name_the_host_until_one_starts_there(run, gap, severity):
    for n in range(3):
        job = run.job(f"n{n}", gap * n, 5, "failed", wait=60, host=f"wn{n}")
        run.add(gap * n + 1, "evicted", job=job, reason=BROKEN)
    run.job("repaired", 4000, host="wn9")
    [alert] = run.alerts("host_failing", until=4100)
    assert (alert.severity, alert.evidence["resolution"]) == (severity, "jobs start there again")
    assert alert.summary == (
        "wn9 has sent 3 jobs in a row back to the queue; 3 of them then started on other hosts"
    )


def test_a_failed_start_is_not_blamed_on_the_host_of_an_earlier_attempt(run):
    for n in range(8):
        job = run.job(f"n{n}", n, host="earlier")
        run.add(20, "evicted", job=job)
        run.add(30 + n, "evicted", job=job, reason=BROKEN)
        run.job(f"ok{n}", 30 + n, 30)
    assert [each.host for each in alerts(run)] == ["wn9"]


def test_one_job_that_keeps_failing_to_start_blames_no_host(run):
    job = run.job("n", 0, wait=None)
    for n in range(20):
        run.add(10 * n + 1, "evicted", job=job, reason=BROKEN)
        run.job(f"ok{n}", 10 * n, 5)
    assert alerts(run) == []


def test_holds_that_are_the_jobs_own_fault_blame_no_host(run):
    missing = Diagnosis("missing_input", permanent=True)
    for n in range(10):
        run.add(n + 1, "held", job=run.job(f"n{n}", n, wait=None), reason=BROKEN, diagnosis=missing)
        run.job(f"ok{n}", n, 5)
    assert alerts(run) == []


def glidein_job(run, n, site, host, end):
    job = run.job(f"{site}{n}", 10 * n, 5, end, wait=None)
    run.add(10 * n + 1, "started", job=job, host=host, site=site)


@pytest.mark.parametrize(
    ("hosts", "elsewhere", "named"),
    [(12, "succeeded", [(None, "North")]), (1, "succeeded", [("g0", "North")]), (12, "failed", [])],
    ids=["short-lived hosts", "one host", "a broken job"],
)
def test_a_site_is_named_where_no_one_host_explains_its_failures(run, hosts, elsewhere, named):
    for n in range(12):
        glidein_job(run, n, "North", f"g{n % hosts}", "failed")
        glidein_job(run, n, "South", f"s{n}", elsewhere)
    assert [(each.host, each.evidence["site"]) for each in alerts(run)] == named


def test_a_sites_alert_covers_its_hosts_and_resolves_with_a_success_there(run):
    for n in range(40):
        glidein_job(run, n, "North", f"g{n % 4}", "failed")
        glidein_job(run, n, "South", f"s{n}", "succeeded")
    glidein_job(run, 50, "North", "new", "succeeded")
    [alert] = alerts(run)
    assert alert.summary.startswith("Site North has failed 40 jobs in a row on 4 hosts")
    assert alert.status == "resolved"


def test_one_users_host_names_do_not_push_out_what_was_learned_of_others():
    paces, slow = HostPaces(), SlowHosts()
    names = [("alice", "wn1"), ("alice", "wn2"), ("bob", "wn2"), ("bob", "wn1")]
    for owner, host in [*names, ("alice", "wn3"), *(("bob", f"x{n}") for n in range(20_000))]:
        paces.learn(host, owner, 2.0)
        slow.extend(host, owner, 0.0)
    assert {"wn1", "wn2", "wn3"} <= paces.paces.recent.keys() & slow.streaks.keys()
    assert max(len(slow.streaks), len(slow.owners)) <= MOST_HOSTS
    assert len(paces.owners) <= paces.paces.capacity
