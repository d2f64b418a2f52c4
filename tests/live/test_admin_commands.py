"""Runs the commands that advice gives to administrators, as root on a real pool.

The alerts come from written events, since the pool has one access point and no slow host. They
name ep0, which runs no job of another test unless that asks for it, and which is turned on again.
"""

import re

import pytest

from condorwatch.producers.formats.daemon_rules import RULES
from tests.live.cases import plain
from tests.live.command_kinds import covers
from tests.models.detectors.test_host_failing import BROKEN
from tests.models.detectors.test_scoring import spread
from tests.streams.test_site import Harness
from tests.support.processes import wait_until
from tests.support.script import Script
from tests.support.simulated_runs import DAY, Runs, usual

HOST = "ep0.example.org"
# HTCondor-CE is packaged for neither Debian nor conda-forge. Each of its commands only sets
# CONDOR_CONFIG and runs HTCondor's command of the same name.
CE_COMMANDS = "".join(
    f'condor_ce_{tool}() {{ condor_{tool} "$@"; }}; '
    for tool in ("config_val", "job_router_info", "ping", "q")
)


def slots(pool):
    return pool.run("condor_status", HOST, "-af", "Activity").split()


@pytest.fixture
def host(pool):
    """Its startd is running before the test, and after it."""
    wait_until(lambda: slots(pool), interval=0.3)
    yield HOST
    on = "condor_on", "-startd", "-name", HOST
    wait_until(lambda: pool.run(*on, user="root") and slots(pool), interval=1)


def advised(start):
    """The command that begins so, from the advice of the daemon logs' rules."""
    commands = (re.search(rf"{start}.*?(?=\.?$|\. | (?!-)[a-z]+ )", each.advice) for each in RULES)
    return next(filter(None, commands))[0]


@covers("condor_status -long")
def test_a_slow_hosts_load_is_shown(pool, host):
    def jobs(seconds):
        return [*usual(20, seconds, host=host), *spread(usual(90, 300))]

    alert, _ = Runs().add(jobs(300)).add(jobs(900), at=3600).play("host_failing", until=DAY)
    printed = pool.shell(alert.evidence["command"])
    assert set(re.findall(r'^Machine = "(.*)"', printed, re.M)) == {host}
    assert "\nTotalLoadAvg = " in printed


@covers("condor_off -peaceful -startd")
def test_a_failing_host_is_drained_and_its_running_job_finishes(pool, host):
    run = Script()
    run.dag()
    for n in range(3):
        job = run.job(f"n{n}", n, 5, "failed", wait=60, host=f"wn{n}")
        run.add(n + 1, "evicted", job=job, reason=BROKEN.replace("wn9", host))
    [alert] = run.alerts("host_failing", until=100)
    # The host's wrapper ends every program at once, so the job waits in its PreCmd.
    files = plain(
        "touch began; until [ -e go ]; do sleep 0.2; done",
        '+PreCmd = "$ENV(PWD)/job.sh"',
        "should_transfer_files = NO",
        "+WantsBrokenHost = True",
        f'requirements = Machine == "{host}"',
    )
    directory = pool.folder(files, "drained")
    try:
        pool.shell("condor_submit job.sub", cwd=directory)
        wait_until((directory / "began").exists)
        pool.shell(alert.evidence["command"], user="root")
        wait_until(lambda: "Retiring" in slots(pool), interval=0.3)
    finally:
        (directory / "go").touch()
    wait_until(lambda: not slots(pool), interval=0.3)
    log = directory / "job.log"
    wait_until(lambda: "Job terminated" in log.read_text())
    assert "evicted" not in log.read_text()


@covers("condor_off -startd")
def test_a_host_that_fails_at_several_access_points_is_taken_out_of_service(pool, host):
    site = Harness(restarting=False)
    for source, owner in (("ap1", "alice"), ("ap2", "bob"), ("ap3", "carol")):
        site.see(source, owner, "host_failing", host=host)
    pool.shell(site.alerts[-1].advice.partition(": ")[2], user="root")
    wait_until(lambda: not slots(pool), interval=0.3)
    assert "ep1.example.org" in pool.run("condor_status", "-af", "Machine")


@covers("condor_ce_ping -verbose")
def test_a_refused_user_sees_how_they_are_mapped(pool):
    ping = advised("condor_ce_ping").replace("CE:9619", "127.0.0.1:9618")
    command = f"{CE_COMMANDS}{ping.replace('CE', 'ap1.example.org')} 2>&1 || true"
    assert re.search(r"Remote Mapping: +alice@", pool.shell(command))
    assert "carol@" in pool.shell(command, user="carol")


@covers("condor_ce_config_val", "condor_config_val")
def test_the_two_spools_can_be_compared(pool):
    setting = "export _CONDOR_JOB_ROUTER_SCHEDD2_SPOOL=/elsewhere; "
    assert pool.shell(setting + CE_COMMANDS + advised("condor_ce_config_val J")) == "/elsewhere\n"
    assert pool.shell(advised("condor_config_val SPOOL")) == "/var/spool/condor\n"


@covers(
    "condor_ce_job_router_info -diagnostic -match-jobs -ignore-prior-routing -jobads",
    "condor_ce_q -l",
)
def test_the_routes_are_tried_on_one_job(pool):
    routes = (
        "include : /etc/condor/condor_config\n"
        "JOB_ROUTER_ROUTE_NAMES = Small Big\nJOB_ROUTER_SOURCE_JOB_CONSTRAINT = true\n"
        "JOB_ROUTER_ROUTE_Small @=end\nUNIVERSE VANILLA\nREQUIREMENTS RequestMemory < 99\n@end\n"
        "JOB_ROUTER_ROUTE_Big @=end\nUNIVERSE VANILLA\nREQUIREMENTS RequestMemory > 99\n@end\n"
    )
    directory = pool.folder(plain("true", "requirements = False") | {"routes": routes}, "routed")
    try:
        job = pool.run("condor_submit", "-terse", "job.sub", cwd=directory).split()[0]
        setting = f"export CONDOR_CONFIG={directory}/routes; "
        command = advised("condor_ce_q").replace("JOB", job)  # the reader fills this in
        printed = pool.shell(f"{setting}{CE_COMMANDS}{command} 2>&1", user="root")
    finally:
        pool.clear(directory)
    assert re.findall(r"Route Matches: (\w+)", printed) == ["Small"], printed


@covers("condor_reconfig")
def test_a_reconfiguration_is_accepted(pool):
    """It goes to ep0 alone, so that the daemons that other tests use are not disturbed."""
    printed = pool.shell(f"condor_reconfig -name {HOST}", user="root")
    assert printed.startswith('Sent "Reconfig"')
