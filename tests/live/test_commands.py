"""Runs the commands that alerts print, exactly as printed, on a real pool.

All runs are submitted at once, and each test waits for its own. The commands for a host's
administrator are not run: the jobs' owner may not use them, and other tests need the hosts.
"""

import json
import subprocess
import sys

import pytest

from condorwatch.schema.usage import Advice, TypeUsage, Use
from condorwatch.usage_text import submit_lines
from tests.live.cases import LOCAL, NUMBERED, TRANSFER, dag, plain, shell
from tests.support.processes import Process, wait_until

SETTINGS = """
[detection]
limits = [{type = "stuck", run = 3, queue = 3}]
[discovery]
look_back = 0
grace = 5
"""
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
    "slow": plain(FIRST_TIME, "should_transfer_files = NO", '+JobType = "stuck"'),
    "waiting": plain("true", TRANSFER, "requirements = Memory < 0", '+JobType = "stuck"'),
    "duplicated": dag(a=shell("sleep 600", LOCAL)),
    "lost": dag(a=shell("true", "requirements = Memory < 0")),
    "paused": plain("sleep 3", "max_materialize = 1", queue=3),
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


class Watched:
    """The runs on the pool, and what `watch` has said of them."""

    def __init__(self, pool, watch):
        self.pool, self.watch, self.folders = pool, watch, {}

    def submit(self, name, files):
        directory = self.folders[name] = self.pool.folder(files, name)
        command = (
            ("condor_submit_dag", "run.dag") if "run.dag" in files else ("condor_submit", "job.sub")
        )
        return self.pool.run(*command, cwd=directory)

    def open_alerts(self, name, kind, text=None):
        lines = (self.watch.output if text is None else text).split("\n")[:-1]
        last = {each["id"]: each for each in (json.loads(x) for x in lines if x.startswith("{"))}
        return [
            each
            for each in last.values()
            if (each["kind"], each["status"]) == (kind, "firing")
            and (each["workflow"] or {}).get("path") == str(self.folders[name])
        ]

    def alert(self, name, kind, **fields):
        """Waits for an alert with a command."""

        def found():
            with_command = (a for a in self.open_alerts(name, kind) if "command" in a["evidence"])
            return next((a for a in with_command if fields.items() <= a.items()), None)

        try:
            return wait_until(found, interval=0.3)
        except AssertionError:
            pytest.fail(f"no {kind} with {fields} and a command: {self.open_alerts(name, kind)}")

    def run(self, alert):
        return self.pool.run("sh", "-c", alert["evidence"]["command"])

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

    def assert_scan_agrees(self, name, alert):
        scan = [sys.executable, "-m", "condorwatch", "scan", "--json", "--timezone", "UTC"]
        text = subprocess.run([*scan, self.folders[name]], capture_output=True, text=True).stdout
        quoted = "line", "file", "subjects", "exit_codes"
        assert [alert["evidence"].get(key) for key in quoted] in [
            [each["evidence"].get(key) for key in quoted]
            for each in self.open_alerts(name, alert["kind"], text)
        ]

    def fix_and_resume(self, name, alert):
        self.assert_scan_agrees(name, alert)
        directory = self.folders[name]
        (directory / "fixed").touch()
        wait_until(lambda: not self.queue(name), interval=0.5)
        self.run(alert)


@pytest.fixture(scope="module")
def runs(pool, tmp_path_factory):
    state = tmp_path_factory.mktemp("watch")
    (state / "settings.toml").write_text(SETTINGS)
    options = ["--json", "--config", state / "settings.toml", "--state-dir", state]
    runs = Watched(pool, Process(["watch", *options], state / "watch.log", pool.env))
    try:
        for name, files in RUNS.items():
            printed = runs.submit(name, files)
            if name == "paused":
                pool.run("condor_hold", printed.split()[-1].rstrip("."))
        lost, _ = runs.node_job("lost")  # it will run and leave, and the node log never hears
        pool.run("condor_qedit", lost, "DAGManNodesLog", '"/dev/null"', "Requirements", "true")
        yield runs
    finally:
        pool.clear(*runs.folders.values())
        runs.watch.kill()
        runs.watch.wait()


def test_a_release_leaves_the_jobs_of_another_alert_held(runs):
    alert = runs.alert("holds", "job_held", count=22)
    runs.assert_scan_agrees("holds", alert)
    assert "-constraint" in alert["evidence"]["command"]
    runs.run(alert)
    runs.wait_for_success("holds", 22)
    wait_until(lambda: runs.queue("holds") == ["9"], interval=0.5)


@pytest.mark.parametrize("name", ["memory", "disk", "duration"])
def test_a_raised_limit_lets_the_job_finish(runs, name):
    alert = runs.alert(name, "job_held")
    assert runs.run(alert).startswith("Set attribute")
    runs.wait_for_success(name)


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


def test_a_failing_workflow_is_stopped(runs):
    runs.run(runs.alert("failing", "workflow_failing"))
    wait_until(lambda: not runs.queue("failing"), interval=0.5)


def test_a_stuck_job_starts_again(runs):
    runs.run(runs.alert("slow", "job_slow"))
    runs.wait_for_success("slow")


def test_a_waiting_job_is_analysed(runs):
    assert "Memory < 0" in runs.run(runs.alert("waiting", "job_waiting"))


def test_requirements_are_replaced(runs):
    command = runs.alert("unmatchable", "job_waiting")["evidence"]["command"]
    runs.pool.run("sh", "-c", command.replace("EXPRESSION", "true"))  # the reader fills this in
    runs.wait_for_success("unmatchable")


def test_the_starters_log_is_left_to_an_administrator(runs):
    alert = runs.alert("bouncing", "job_bouncing")
    assert alert["evidence"]["command"].startswith("condor_fetchlog ep0.example.org STARTER.slot")
    assert "administrator" in alert["advice"]


def test_a_stray_job_is_removed_and_dagmans_own_is_not(runs):
    first, manager = runs.node_job("duplicated")
    marks = ["-a", f"+DAGManJobId = {manager}", "-a", '+DAGNodeName = "a"']
    runs.pool.run("condor_submit", *marks, "a.sub", cwd=runs.folders["duplicated"])
    runs.run(runs.alert("duplicated", "job_duplicated"))
    wait_until(lambda: runs.node_job("duplicated") == [first, manager], interval=0.5)


def test_a_paused_cluster_goes_on(runs):
    runs.run(runs.alert("paused", "factory_paused"))
    runs.wait_for_success("paused", 3)


def test_a_dag_is_resumed_after_a_retry_in_which_one_node_recovered(runs):
    alert = runs.alert("retry", "job_failed")
    assert runs.open_alerts("retry", "job_failed") == [alert]
    assert {job["node"] for job in alert["jobs"]} == {"b"}
    assert "ZeroDivisionError" in alert["summary"]
    assert "KeyError" not in json.dumps(alert)
    runs.fix_and_resume("retry", alert)
    wait_until(lambda: not runs.open_alerts("retry", "job_failed"), interval=0.3)


@pytest.mark.parametrize(
    ("name", "kind"), [("unwritten", "output_missing"), ("nested", "job_failed")]
)
def test_only_the_failed_work_runs_again(runs, name, kind):
    runs.fix_and_resume(name, runs.alert(name, kind))
    directory = runs.folders[name]
    wait_until(lambda: "EXITING WITH STATUS 0" in (directory / "run.dag.dagman.out").read_text())
    assert (directory / "once.txt").read_text() == "ran\n"
    wait_until(lambda: not runs.open_alerts(name, kind), interval=0.3)


def test_a_dagman_that_waits_for_a_lost_job_is_stopped(runs):
    runs.run(runs.alert("lost", "job_lost"))
    wait_until((runs.folders["lost"] / "run.dag.rescue001").exists)
