"""Runs the commands that alerts print, exactly as printed, on a real pool.

All runs are submitted at once, and each test waits for its own. Each alert must be the same from
`watch` and from `scan`. `test_admin_commands.py` has the commands that act on a host or a daemon.
"""

import json
import re
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from condorwatch.models.alerts.causes import CAUSES
from condorwatch.schema.usage import Advice, TypeUsage, Use
from condorwatch.settings.detection import Limit
from condorwatch.usage_text import submit_lines
from tests.live.cases import LOCAL, NUMBERED, TRANSFER, dag, plain, shell
from tests.live.command_kinds import covers
from tests.support.needs import need
from tests.support.pool import SCRIPT
from tests.support.processes import Process, wait_until
from tests.support.script import Script

SETTINGS = """
[detection]
limits = [{type = "stuck", run = 3, queue = 3}]
[discovery]
look_back = 0
grace = 5
"""
SCANS = 4  # one second apart
STUCK = '+JobType = "stuck"'
KILLED_ONCE = TypeUsage(0, 1, Use(requested=64, killed=1), Use(), Use(), Use())
FIRST_TIME = "[ -e ran ] || { touch ran; sleep 600; }"


def too_small(attribute, least, reason):
    """A job that its policy holds until it requests enough."""
    return plain(
        "true",
        "request_disk = 1024",
        f"requirements = {attribute} >= {least}",
        f"periodic_hold = {attribute} < {least}",
        f'periodic_hold_reason = "{reason}"',
    )


def with_bad_item(script, at_once):
    """A factory that cannot make its third job."""
    commands = LOCAL, "request_memory = $(memory)", f"max_materialize = {at_once}"
    return plain(script, *commands, queue="memory from (\n64\n64\n1.5 gigs\n64\n)")


def planned_by_pegasus(home):
    """The files of a planned run that pegasus-run, pegasus-dagman and pegasus-monitord read."""
    return dag(
        good=shell("echo ran >> once.txt", LOCAL),
        bad=shell("[ -e fixed ] || python3 -c '1/0'", LOCAL),
    ) | {
        "braindump.yml": "dag: run.dag\ntype: dag\ncondor_log: run.log\njsd: jobstate.log\n"
        "notify: run.notify\n"
        "wf_uuid: 5f2b\nroot_wf_uuid: 5f2b\nproperties: pegasus.properties\n",
        "run.notify": "",
        "pegasus.properties": "pegasus.monitord.events = false\n",
        "run.dag.condor.sub": f"""universe = scheduler
executable = {home}/bin/pegasus-dagman
arguments = "-p 0 -f -l . -Lockfile run.dag.lock -Dag run.dag -AutoRescue 1 -AllowVersionMismatch"
environment = "_CONDOR_DAGMAN_LOG=run.dag.dagman.out PEGASUS_HOME={home} PATH=/usr/bin"
getenv = HOME
log = run.dag.dagman.log
output = run.dag.lib.out
error = run.dag.lib.err
remove_kill_sig = SIGUSR1
queue
""",
    }


RUNS = {
    "retry": dag(
        "RETRY a 1",
        "RETRY b 1",
        a=shell("[ -e tried ] || { touch tried; python3 -c '{}[1]'; }", LOCAL),
        b=shell("[ -e fixed ] || python3 -c '1/0'", LOCAL),
    ),
    "unwritten": dag(
        "PARENT make CHILD use",
        "PARENT once CHILD make",
        once=shell("echo ran >> once.txt", LOCAL),
        make=shell(
            "[ -e fixed ] && echo ACGT > ref.fa; true", LOCAL, "transfer_output_files = ref.fa"
        ),
        use=shell("cat ref.fa", LOCAL, "transfer_input_files = ref.fa"),
    ),
    "nested": dag(
        good=shell("echo ran >> once.txt", LOCAL),
        bad=shell("[ -e fixed ] || python3 -c '1/0'", LOCAL),
    ),
    "hidden": dag(
        a=shell(
            "echo ran >> ran.txt; [ -e fixed ] || python3 -c 1/0 2>&1; :", LOCAL, "output = out"
        )
    ),
    "some-failed": plain(
        "echo $1 >> ran.txt; [ $1 != 1 -o -e fixed ] || python3 -c '1/0'", LOCAL, NUMBERED, queue=3
    ),
    "holds": plain(
        "true",
        LOCAL,
        "periodic_hold = NumHolds =?= undefined",
        "requirements = NumHolds =!= undefined",
        'periodic_hold_reason = ProcId == 9 ? "no licence" : "the database is closed"',
        queue=23,
    ),
    "memory": too_small("RequestMemory", 100, "Job has gone over memory limit of 64 megabytes"),
    "hungry": plain(
        "python3 -c 'import sys, time; kept = b\"x\" * 99_000_000; time.sleep(int(sys.argv[1]))'"
        " $(grep -q '^RequestMemory = 64$' $_CONDOR_JOB_AD && echo 600 || echo 1)",
        "periodic_hold = MemoryUsage > RequestMemory",
    ),
    "idle-too": plain(
        "true",
        "requirements = RequestMemory >= 100",
        "periodic_hold = ProcId == 0 && RequestMemory < 100",
        'periodic_hold_reason = "Job has gone over memory limit of 64 megabytes"',
        queue=3,
    ),
    "ladder": plain(
        "true",
        *submit_lines(KILLED_ONCE, Advice(128, (256, 512), has_retry_command=False)),
        "requirements = RequestMemory == 512",
        "periodic_hold = RequestMemory < 512",
        'periodic_hold_reason = "memory usage exceeded request_memory"',
    ),
    "disk": too_small("RequestDisk", 1500, "Job has exceeded allocated disk (1.00 MB)"),
    "duration": plain(FIRST_TIME, "should_transfer_files = NO", "allowed_job_duration = 5"),
    "failing": plain("[ $1 -lt 5 ] && exit 1; sleep 600", LOCAL, NUMBERED, queue=6),
    "slow": plain(FIRST_TIME, "should_transfer_files = NO", STUCK),
    "waiting": plain("true", TRANSFER, "requirements = Memory < 0", STUCK),
    "duplicated": dag(a=shell("sleep 600", LOCAL)),
    "lost": dag(a=shell("true", "requirements = Memory < 0")),
    "paused": plain("sleep 3", "max_materialize = 1", queue=3),
    "bad-item": with_bad_item("true", at_once=2),
    "dropped": with_bad_item("true", at_once=1),
    "looked-at": plain("echo step 7; touch began; sleep 600", TRANSFER, "output = job.out"),
    "unmatchable": plain("true", "requirements = False"),
    "bouncing": plain(
        "true",
        "environment = WRAPPER_ERROR=no-scratch-disk",
        "+WantsBrokenHost = True",
        'requirements = Machine == "ep0.example.org" && NumShadowStarts =!= 4',
    ),
}
RUNS["nested"] |= {
    "inner.dag": RUNS["nested"]["run.dag"],
    "run.dag": "SUBDAG EXTERNAL in inner.dag\n",
}


def quoted(alert):
    """Only the queue gives the schedd's name, so the commands are compared without it."""
    evidence = alert["evidence"]
    command = re.sub(r" -name \S+", "", evidence.get("command", ""))
    keys = "line", "file", "subjects", "exit_codes"
    work = {job["node"] or job["job"] for job in alert["jobs"]}
    return [alert["cause"], work, command, *map(evidence.get, keys)]


class Watched:
    """The runs on the pool, and what `watch` has said of them."""

    def __init__(self, pool, watch, settings):
        self.pool, self.watch, self.settings, self.folders = pool, watch, settings, {}
        self.pegasus = None  # where it is installed
        self.pegasus_started = ThreadPoolExecutor().submit(self.start_pegasus_run)

    def submit(self, name, files):
        directory = self.folders[name] = self.pool.folder(files, name)
        command = (
            ("condor_submit_dag", "run.dag") if "run.dag" in files else ("condor_submit", "job.sub")
        )
        return self.pool.run(*command, cwd=directory)

    def start_pegasus_run(self):
        command = [SCRIPT.with_name("pegasus"), self.pool.directory, sys.executable]
        installed = subprocess.run(command, capture_output=True, text=True)
        need(installed.returncode == 0, f"Pegasus: {installed.stderr[-2000:]}")
        self.pegasus = home = installed.stdout.strip()
        directory = self.folders["pegasus"] = self.pool.folder(planned_by_pegasus(home), "pegasus")
        with (directory / "braindump.yml").open("a") as braindump:
            braindump.write(f"submit_dir: {directory}\n")
        self.pool.run(f"{home}/bin/pegasus-run", directory)

    def open_alerts(self, name, kind, text=None):
        lines = (self.watch.output if text is None else text).split("\n")[:-1]
        last = {each["id"]: each for each in (json.loads(x) for x in lines if x.startswith("{"))}
        return [
            each
            for each in last.values()
            if (each["kind"], each["status"]) == (kind, "firing")
            and (each["workflow"] or {}).get("path") == str(self.folders[name])
        ]

    def alert(self, name, kind, in_logs=True, **fields):
        """Waits for an alert with a command. Unless only the queue shows it, `scan` must agree."""

        def found():
            with_command = (a for a in self.open_alerts(name, kind) if "command" in a["evidence"])
            return next((a for a in with_command if fields.items() <= a.items()), None)

        try:
            alert = wait_until(found, interval=0.3)
        except AssertionError:
            pytest.fail(f"no {kind} with {fields} and a command: {self.open_alerts(name, kind)}")
        # A job may have joined the alert since, so a difference counts only if it lasts.
        for _ in range(SCANS if in_logs else 0):
            if quoted(alert := wait_until(found)) in (scanned := self.scanned(name, kind)):
                break
            time.sleep(1)
        assert not in_logs or quoted(alert) in scanned
        return alert

    def scanned(self, name, kind):
        scan = [sys.executable, "-m", "condorwatch", "scan", "--json", "--timezone", "UTC"]
        scan += ["--at", "now", "--config", self.settings, self.folders[name]]
        text = subprocess.run(scan, capture_output=True, text=True).stdout
        return list(map(quoted, self.open_alerts(name, kind, text)))

    def run(self, alert, **options):
        path = f"PATH={self.pegasus}/bin:$PATH; " if self.pegasus else ""
        return self.pool.shell(path + alert["evidence"]["command"], **options)

    def job(self, name):
        ours = f'Iwd == "{self.folders[name]}"'
        return self.pool.run("condor_q", "-constraint", ours, "-af:j", "ProcId").split()[0]

    def queue(self, name):
        ours = f'Iwd == "{self.folders[name]}"'
        return self.pool.run("condor_q", "-constraint", ours, "-af", "ProcId").split()

    def node_job(self, name):
        """The ids of the DAG's node jobs, each followed by its DAGMan's cluster."""
        ours = f'Iwd == "{self.folders[name]}" && DAGNodeName =!= undefined'
        query = "condor_q", "-constraint", ours, "-af:j", "DAGManJobId"
        return wait_until(lambda: self.pool.run(*query), interval=0.3).split()

    def wait_for_success(self, name, jobs=1):
        log = self.folders[name] / "job.log"
        wait_until(lambda: log.read_text().count("(return value 0)") == jobs)

    def fix_and_resume(self, name, alert):
        directory = self.folders[name]
        (directory / "fixed").touch()
        wait_until(lambda: not self.queue(name), interval=0.5)
        self.run(alert)


@pytest.fixture(scope="module")
def runs(pool, tmp_path_factory):
    state = tmp_path_factory.mktemp("watch")
    (state / "settings.toml").write_text(SETTINGS)
    options = ["--json", "--config", state / "settings.toml", "--state-dir", state]
    watch = Process(["watch", *options], state / "watch.log", pool.env)
    runs = Watched(pool, watch, state / "settings.toml")
    silent = socket.create_server(("127.0.0.1", 0))  # it never answers
    try:
        for name, files in RUNS.items():
            printed = runs.submit(name, files)
            if name == "paused":
                pool.run("condor_hold", printed.split()[-1].rstrip("."))
        lost, _ = runs.node_job("lost")  # it will run and leave, and the node log never hears
        pool.run("condor_qedit", lost, "DAGManNodesLog", '"/dev/null"', "Requirements", "true")
        # HTCondor gives up on the transfer after 30 s, so its test comes first.
        to = f"output_destination = http://127.0.0.1:{silent.getsockname()[1]}/"
        runs.submit("transferring", plain("echo ACGT > ref.fa", TRANSFER, STUCK, to))
        yield runs
    finally:
        silent.close()
        runs.pegasus_started.exception()  # waits, so that its run is cleared too
        pool.clear(*runs.folders.values())
        runs.watch.kill()
        runs.watch.wait()


@covers("condor_q -io", "condor_q -allusers -io")
def test_a_transfer_is_shown_to_its_owner_and_to_a_user_who_waits_behind_it(runs):
    job = runs.job("transferring")
    shown = re.compile(rf"^ *{re.escape(job)} +alice +1 +> ", re.M)  # ">" is an output transfer
    assert shown.search(printed := runs.run(runs.alert("transferring", "job_slow"))), printed
    waiting = Script()  # it takes a hundred transfers to fill the pool's transfer queue
    waiting.plain(owner="bob")
    waiting.add(2, "queued_out", job=waiting.job(None, 0))
    [alert] = waiting.alerts("job_slow", until=600, limits=(Limit(type="align", run=3),))
    assert shown.search(runs.pool.shell(alert.evidence["command"], user="bob"))


@covers("condor_release")
def test_a_release_leaves_the_jobs_of_another_alert_held(runs):
    alert = runs.alert("holds", "job_held", count=22)
    assert "-constraint" in alert["evidence"]["command"]
    runs.run(alert)
    runs.wait_for_success("holds", 22)
    wait_until(lambda: runs.queue("holds") == ["9"], interval=0.5)


@pytest.mark.parametrize("name", ["memory", "disk", "duration"])
def test_a_raised_limit_lets_the_job_finish(runs, name):
    alert = runs.alert(name, "job_held")
    assert runs.run(alert).startswith("Set attribute")
    runs.wait_for_success(name)


@covers("condor_qedit")
def test_a_job_that_outgrew_its_memory_gets_enough(runs):
    alert = runs.alert("hungry", "job_held")
    assert "requested 64 MB" in alert["summary"]
    runs.run(alert)
    runs.wait_for_success("hungry")


def test_idle_jobs_are_raised_with_the_one_that_was_held(runs):
    runs.run(runs.alert("idle-too", "job_held"))
    runs.wait_for_success("idle-too", jobs=3)


def test_the_ladder_for_an_older_schedd_climbs_by_itself(runs):
    runs.wait_for_success("ladder")
    assert (runs.folders["ladder"] / "job.log").read_text().count("Job was held") == 2


@covers("condor_rm")
def test_a_failing_workflow_is_stopped(runs):
    runs.run(runs.alert("failing", "workflow_failing"))
    wait_until(lambda: not runs.queue("failing"), interval=0.5)


@covers("condor_vacate_job")
def test_a_stuck_job_starts_again(runs):
    runs.run(runs.alert("slow", "job_slow"))
    runs.wait_for_success("slow")


@covers("condor_q -better-analyze")
def test_a_waiting_job_is_analysed(runs):
    assert "Memory < 0" in runs.run(runs.alert("waiting", "job_waiting"))


def test_requirements_are_replaced(runs):
    command = runs.alert("unmatchable", "job_waiting")["evidence"]["command"]
    runs.pool.shell(command.replace("EXPRESSION", "true"))  # the reader fills this in
    runs.wait_for_success("unmatchable")


@covers("condor_fetchlog")
def test_the_starters_log_is_left_to_an_administrator(runs):
    alert = runs.alert("bouncing", "job_bouncing")
    assert alert["evidence"]["command"].startswith("condor_fetchlog ep0.example.org STARTER.slot")
    assert "administrator" in alert["advice"]
    assert "no-scratch-disk" in runs.run(alert, user="root")


def test_a_stray_job_is_removed_and_dagmans_own_is_not(runs):
    first, manager = runs.node_job("duplicated")
    marks = ["-a", f"+DAGManJobId = {manager}", "-a", '+DAGNodeName = "a"']
    runs.pool.run("condor_submit", *marks, "a.sub", cwd=runs.folders["duplicated"])
    runs.run(runs.alert("duplicated", "job_duplicated", in_logs=False))
    wait_until(lambda: runs.node_job("duplicated") == [first, manager], interval=0.5)


def test_a_paused_cluster_goes_on(runs):
    runs.run(runs.alert("paused", "factory_paused"))
    runs.wait_for_success("paused", 3)


def test_a_cluster_that_an_error_paused_is_removed(runs):
    runs.wait_for_success("bad-item", 2)
    runs.run(runs.alert("bad-item", "factory_paused"))
    wait_until(lambda: "Cluster removed" in (runs.folders["bad-item"] / "job.log").read_text())
    wait_until(lambda: not runs.open_alerts("bad-item", "factory_paused"), interval=0.3)


def test_a_cluster_that_the_schedd_gave_up_stays_a_problem_and_has_no_command(runs):
    def gone():
        alerts = runs.open_alerts("dropped", "factory_paused")
        return [quoted(each) for each in alerts if "command" not in each["evidence"]]

    assert wait_until(gone, interval=0.3) == runs.scanned("dropped", "factory_paused")


@covers("condor_q", "condor_tail", "condor_ssh_to_job", "condor_userprio", "condor_history")
def test_the_commands_that_advice_only_names_show_what_it_says(runs):
    job, shell = runs.job("looked-at"), runs.pool.shell
    wait_until(lambda: "step 7" in shell(f"condor_tail {job}", check=False), interval=0.5)
    assert job in shell("condor_q") or job.partition(".")[0] in shell("condor_q")
    assert "began" in shell(f"condor_ssh_to_job {job} ls")
    assert "alice@" in shell("condor_userprio")
    runs.pool.clear(runs.folders["looked-at"])
    wait_until(lambda: job in shell(f"condor_history {job}"), interval=0.5)


@covers("condor_submit -dry-run")
def test_a_submit_file_is_checked_without_submitting_it(runs):
    command = re.search(r"\((.*)\)", CAUSES["submit"].advice)[1]
    directory = runs.folders["checked"] = runs.pool.folder(plain("true", "request_cpus = 2 or 3"))
    printed = runs.pool.shell(f"! {command.replace('FILE', 'job.sub')} 2>&1", cwd=directory)
    assert "2 or 3" in printed


@covers("condorwatch rerun")
def test_the_failed_jobs_of_a_cluster_are_found(runs):
    runs.wait_for_success("some-failed", 2)
    command = runs.alert("some-failed", "job_failed")["evidence"]["command"]
    directory = runs.folders["some-failed"]
    with_output = f"{command} --output {directory}/again.sub"  # as its first answer says
    assert "--output" in runs.pool.shell(command, outside=True)
    (directory / "fixed").touch()
    runs.pool.shell(runs.pool.shell(with_output, outside=True).splitlines()[-1])
    wait_until(lambda: not runs.open_alerts("some-failed", "job_failed"), interval=0.3)
    assert sorted((directory / "ran.txt").read_text().split()) == ["0", "1", "1", "2"]


@pytest.fixture(scope="module")
def resumed(runs):
    """The alert whose command resumed each DAG. They are resumed together, to save time."""
    kinds = dict.fromkeys(["retry", "nested", "hidden"], "job_failed")
    alerts = {}
    runs.alert("retry", "job_failed")
    wait_until(lambda: len(runs.open_alerts("retry", "job_failed")) == 1, interval=0.3)
    for name, kind in (kinds | {"unwritten": "output_missing"}).items():
        alerts[name] = runs.alert(name, kind)
        runs.fix_and_resume(name, alerts[name])
    return alerts


@pytest.mark.usefixtures("resumed")
@covers("pegasus-run")
def test_a_pegasus_run_is_resumed_with_its_monitoring(runs):
    runs.pegasus_started.result()
    directory = runs.folders["pegasus"]
    planned = (directory / "run.dag.condor.sub").read_text()
    # pegasus-dagman outlasts DAGMan, and exits 0 whenever pegasus-monitord does.
    wait_until(lambda: "return value 0" in (directory / "run.dag.dagman.log").read_text())
    runs.alert("pegasus", "workflow_failed")
    runs.fix_and_resume("pegasus", runs.alert("pegasus", "job_failed"))
    wait_until(lambda: "bad JOB_SUCCESS" in (directory / "jobstate.log").read_text())
    assert (directory / "once.txt").read_text() == "ran\n"
    assert (directory / "run.dag.condor.sub").read_text() == planned
    wait_until(lambda: not runs.open_alerts("pegasus", "job_failed"), interval=0.3)


@covers("condor_submit_dag", "condor_submit_dag -update_submit")
def test_a_dag_is_resumed_after_a_retry_in_which_one_node_recovered(runs, resumed):
    alert = resumed["retry"]
    assert {job["node"] for job in alert["jobs"]} == {"b"}
    assert "ZeroDivisionError" in alert["summary"]
    assert "KeyError" not in json.dumps(alert)
    wait_until(lambda: not runs.open_alerts("retry", "job_failed"), interval=0.3)


@covers("sed -i")
@pytest.mark.parametrize("name", ["unwritten", "nested"])
def test_only_the_failed_work_runs_again(runs, resumed, name):
    directory = runs.folders[name]
    wait_until(lambda: "EXITING WITH STATUS 0" in (directory / "run.dag.dagman.out").read_text())
    assert (directory / "once.txt").read_text() == "ran\n"
    wait_until(lambda: not runs.open_alerts(name, resumed[name]["kind"]), interval=0.3)


@covers("condor_submit_dag -force")
def test_a_dag_that_only_seemed_to_succeed_runs_again_whole(runs, resumed):
    assert resumed["hidden"]["evidence"]["file"].endswith("/out")
    wait_until(lambda: (runs.folders["hidden"] / "ran.txt").read_text() == "ran\n" * 2)
    wait_until(lambda: not runs.open_alerts("hidden", "job_failed"), interval=0.3)


def test_a_dagman_that_waits_for_a_lost_job_is_stopped(runs):
    runs.run(runs.alert("lost", "job_lost", in_logs=False))
    wait_until((runs.folders["lost"] / "run.dag.rescue001").exists)


@covers("condor_q -json", "condor_status -json")
def test_saved_listings_explain_why_a_job_waits(runs):
    """It comes last, because the negotiator must have refused the job for a while."""
    directory = runs.folders["listings"] = runs.pool.folder({}, "listings")
    listing = f"condor_q -json {runs.job('waiting')} > queue.json; condor_status -json > slots.json"

    def scanned():
        runs.pool.shell(listing, cwd=directory)
        scan = [sys.executable, "-m", "condorwatch", "scan", "--json", directory]
        return subprocess.run(scan, capture_output=True, text=True).stdout

    wait_until(lambda: '"basis":"no_slot"' in scanned(), timeout=200, interval=2)
