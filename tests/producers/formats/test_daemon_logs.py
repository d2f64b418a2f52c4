import pytest

from condorwatch.models.engine import Engine
from condorwatch.producers.formats.daemon import DaemonLogReader
from condorwatch.schema.transitions import Event, Transition
from condorwatch.settings.detection import DetectionSettings
from tests.support.lines import NOON, assert_any_cut_reads_alike, read, timestamped
from tests.support.runs import RUNS

DAY = 86400
REFUSED = "DC_AUTHENTICATE: required authentication of {} failed: AUTHENTICATE:1003:no method"
DIED = "The SCHEDD (pid 7) died due to signal 11 (Segmentation fault)"
STARTED = 'Started DaemonCore process "/usr/sbin/condor_schedd", pid and pgroup = 8'


def transitions(logs, later=60):
    found = [t for name, data in logs.items() for t in read(DaemonLogReader, data, name=name)]
    found.sort(key=lambda t: t.time)
    end = max([t.time for t in found], default=NOON) + later
    return [*found, Transition(end, Event.TICK), Transition(end, Event.CLOSED)]


def records(later=60, **logs):
    data = {name.replace("_", "."): timestamped(text) for name, text in logs.items()}
    return Engine("ce", DetectionSettings()).process(transitions(data, later))


def run_logs(run):
    return {path.name: path.read_bytes() for path in sorted((RUNS / run).glob("*Log*"))}


def last_of_each(alerts):
    return list({alert.id: alert for alert in alerts}.values())


def matched(seconds, job="9.0", slot="slot2@wn4.example.org", user="ada@example.org"):
    addresses = "<192.0.2.1:9618> preempting none <192.0.2.4:9618?alias=wn4>"
    return f"{seconds}       Matched {job} {user} {addresses} {slot}\n"


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        ("recorded/healthy-daemon-logs", []),
        ("written/ce-benign", []),
        ("recorded/daemon-killed", [("daemon_exit", "warning")]),
        ("recorded/daemon-corrupt-queue", [("queue_corrupt", "critical")]),
        ("recorded/daemon-submit-denied", [("authentication", "warning")]),
        ("written/ce-routing", [("routing", "warning")]),
        ("written/ce-auth-batch", [("authentication", "warning"), ("batch_submit", "warning")]),
    ],
)
def test_each_fault_is_one_alert_that_ends(run, expected):
    engine = Engine("ce", DetectionSettings())
    alerts = last_of_each(engine.process(transitions(run_logs(run), later=DAY)))
    assert sorted((alert.cause, alert.severity) for alert in alerts) == expected
    assert all(a.kind == "daemon_fault" and a.status == "resolved" and a.advice for a in alerts)


@pytest.mark.parametrize("run", ["written/ce-auth-batch", "recorded/daemon-corrupt-queue"])
def test_a_restore_at_any_point_changes_nothing(run):
    stream, settings = transitions(run_logs(run), later=DAY), DetectionSettings()
    engine, alerts, parts = Engine("ce", settings), [], {}
    for transition in stream:
        alerts += engine.process([transition])
        parts |= engine.dump_changes()
        engine = Engine.restore("ce", settings, {k: v for k, v in parts.items() if v})
    assert alerts == Engine("ce", settings).process(stream)


@pytest.mark.parametrize(
    ("log", "line", "cause"),
    [
        ("MasterLog", "The JOB_ROUTER (pid 5) exited with status 4", "daemon_exit"),
        ("MasterLog", "The SCHEDD (pid 5) was killed because it was no longer", "daemon_exit"),
        ("MasterLog", "/usr/sbin/condor_schedd: Cannot execute (errno=2, missing)", "daemon_exit"),
        ("MasterLog", "ERROR: Create_Process failed trying to start /opt/x", "daemon_exit"),
        ("SchedLog", 'ERROR "write to job_queue.log failed, errno = 28" at line 3', "daemon_exit"),
        ("SchedLog", "PERMISSION DENIED to <ssl@unmapped> from host 192.0.2.9 ", "authentication"),
        ("SchedLog", 'ERROR "Failed to initialize job queue log!" at line 3', "daemon_exit"),
        ("renamed", "JobRouter failure (src=3.0,route=Big Jobs): failed to submit job", "routing"),
        ("renamed", "[9] (4.0) blah_job_submit() failed: qsub: no such queue", "batch_submit"),
    ],
)
def test_one_line_is_enough(log, line, cause):
    (alert,) = records(**{log: f"0 {line}"})
    assert (alert.cause, alert.severity) == (cause, "warning")
    assert alert.evidence["line"] in line


@pytest.mark.parametrize(
    ("line", "cause", "advice"),
    [
        (
            "(D_ALWAYS) DC_AUTHENTICATE: authentication of <192.0.2.3:4048> was successful but"
            " resulted in a limited authorization which did not include this command",
            "authentication",
            "condor:/WRITE",
        ),
        ("(3.0) Failed to chown /spool/3/0 from 99 to 500.500.", "permission", "SPOOL"),
        ("Error: Unable to chown '/spool/3/0/env' from 99 to 500", "permission", "SPOOL"),
        ("JobRouter CONFIGURATION ERROR: Missing Requirements in job route.", "routing", "Correct"),
        ("JOB_ROUTER_TRANSFORM_Cpus load error: bad line", "routing", "Correct"),
        ("JobRouter failure (src=3.0,route=A): failed to submit job", "routing", "IMPERSONATE"),
        ("JobRouter failure (route=A): could not evaluate.", "routing", "condor_ce_q -l"),
    ],
)
def test_a_fault_of_a_ce_has_its_own_advice(line, cause, advice):
    (alert,) = records(JobRouterLog=f"0 {line}")
    assert (alert.cause, alert.severity) == (cause, "warning")
    assert advice in alert.advice


def test_a_sandbox_that_only_stays_with_its_owner_is_no_fault():
    line = "(3.0) Failed to chown /spool/3/0 from 500 to 99.99.  User may run into permissions"
    assert not records(SchedLog=f"0 {line}")


def test_an_orderly_restart_raises_nothing():
    master = f"0 The SCHEDD (pid 7) exited with status 0\n10 {STARTED}"
    refusal = "SharedPortServer: failed to connect to schedd_7_ab as requested by TOOL"
    port = "\n".join(f"{second} {refusal}" for second in range(10))
    assert not records(MasterLog=master, SharedPortLog=port)


def test_a_daemon_that_stays_out_of_reach_is_a_fault():
    refusal = "SharedPortServer: server was busy, failed to connect to schedd_7_ab"
    alerts = records(SharedPortLog="\n".join(f"{40 * n} {refusal}" for n in range(4)))
    assert alerts[0].severity == "warning"


@pytest.mark.parametrize(
    "line",
    [
        "Failed to send non-blocking update to <192.0.2.1:9618>.",
        "Failed to send update to collector cm.example.org.",
        "JobRouter failure (src=3.0,dest=4.0,route=A): Failed to update routed job status.",
        "JobRouter failure (src=3.0,dest=4.0,route=A): failed to finalize job",
        "JobRouter failure (3.0): failed to remove job.",
        "ERROR: SECMAN:2003:TCP connection to collector ce.example.org:9619 failed.",
        "JobRouter failure (3.0): Unable to retrieve current job status.",
    ],
)
def test_a_line_that_healthy_pools_write_counts_only_when_it_repeats(line):
    assert not records(JobRouterLog=f"0 {line}")
    assert records(JobRouterLog="\n".join(f"{40 * n} {line}" for n in range(4)))


def test_a_shadows_exception_is_not_a_daemons_fault():
    assert not records(ShadowLog='0 ERROR "Can no longer talk to condor_starter" at line 1')


def test_stray_clients_page_nobody_but_one_that_keeps_failing_does():
    strays = "\n".join(f"{n} {REFUSED.format(f'203.0.113.{n}')}" for n in range(30))
    assert {alert.severity for alert in records(SchedLog=strays)} == {"info"}
    factory = "\n".join(f"{60 * n} {REFUSED.format('203.0.113.5')}" for n in range(3))
    assert records(SchedLog=factory)[-1].severity == "warning"


def test_a_death_resolves_once_the_daemon_has_stayed_up():
    first, last = records(later=600, MasterLog=f"0 {DIED}\n10 {STARTED}")
    assert (first.status, last.evidence["resolution"]) == ("firing", "the daemon recovered")
    assert last.time.timestamp() == NOON + 130


def test_a_crash_loop_is_one_critical_alert():
    alerts = records(
        MasterLog="".join(f"{30 * n} {DIED}\n{30 * n + 20} {STARTED}\n" for n in range(5))
    )
    assert {(alert.id, alert.status) for alert in alerts} == {(alerts[0].id, "firing")}
    assert alerts[-1].severity == "critical"


def test_the_evidence_follows_a_ce_job_to_the_batch_system():
    grid = """
        5 [30] (70.0) gm state change: GM_SUBMITTED -> GM_POLL_ACTIVE
        5 [30] GAHP[31] <- 'BLAH_JOB_STATUS 2 slurm/20260302/555'
        60 [30] (70.0) blah_job_status() failed: squeue timed out
        120 [30] (70.0) blah_job_status() failed: squeue timed out
        180 [30] (70.0) blah_job_status() failed: squeue timed out"""
    router = "0 JobRouter (src=7.0,dest=70.0,route=Slurm): submitted job"
    (alert,) = records(JobRouterLog=router, GridmanagerLog_pilot=grid)
    assert alert.evidence["chains"] == [
        {"ce_job": "7.0", "route": "Slurm", "routed_job": "70.0", "batch_id": "slurm/20260302/555"}
    ]


def test_secrets_are_masked():
    line = "0 (4.0) blah_job_submit() failed: bad token=hunter2hunter2 \x1b[2J"
    (alert,) = records(GridmanagerLog=line)
    assert "hunter2" not in repr(alert) and "\x1b" not in alert.summary


def test_repeated_matches_name_the_slots_and_the_starters_error():
    starter = """
        1 Starting a VANILLA universe job with ID: 9.0
        1 ERROR "The scratch folder cannot be made" at line 5 in file starter.cpp"""
    matches = matched(0) + matched(300, slot="slot1_3@wn5.example.org") + matched(600)
    alerts = records(later=DAY, MatchLog=matches, NegotiatorLog=matches, StarterLog_slot2=starter)
    first, last = [alert for alert in alerts if alert.kind == "job_bouncing"]
    assert (first.time.timestamp(), first.jobs[0].job) == (NOON + 600, "9.0")
    assert first.evidence["matches"] == 3
    assert "scratch folder cannot be made" in first.summary
    assert "condor_fetchlog wn4.example.org STARTER.slot2" in first.advice
    assert "condor_fetchlog wn5.example.org STARTER.slot1_3" in first.advice
    assert last.status == "resolved"


@pytest.mark.parametrize(
    "log",
    [
        "".join(matched(n // 10 + n // 50 * 10, slot=f"slot{n}@wn1") for n in range(200)),
        "0 ---------- Started Negotiation Cycle\n" + matched(0) + matched(40) + matched(80),
        matched(0) + matched(7200) + matched(14400),
        matched(0, user="a@x") + matched(60, user="b@x") + matched(120, user="c@x"),
    ],
    ids=["autocluster", "long cycle", "preempted", "other schedds"],
)
def test_matches_that_are_not_bouncing(log):
    assert not records(NegotiatorLog=log)


def test_matches_give_way_to_an_event_log_that_shows_the_starts():
    matches = transitions({"MatchLog": timestamped(matched(0) + matched(60) + matched(120))})
    start = Transition(NOON - 1, Event.STARTED, job="9.0", workflow="w", role="job")
    assert not Engine("ap", DetectionSettings()).process([start, *matches])


@pytest.mark.parametrize("run", ["written/ce-auth-batch", "recorded/daemon-corrupt-queue"])
def test_any_cut_reads_alike(run):
    assert_any_cut_reads_alike(DaemonLogReader, b"".join(run_logs(run).values()))


def test_they_are_known_by_their_content():
    assert all(map(DaemonLogReader.recognises, run_logs("written/ce-auth-batch").values()))
    assert not DaemonLogReader.recognises(b"2026-03-02 12:00:00 ERROR my program failed\n")
    for path in (RUNS / "recorded/exit-code").glob("*.dag*"):
        assert not DaemonLogReader.recognises(path.read_bytes()[:8192])
