"""Faults that users have reported in other tools, from the files on disk to the alerts."""

import os
import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from condorwatch.models.engine import Engine
from condorwatch.producers.collector import Collector
from condorwatch.settings import Settings
from condorwatch.settings.logs import LogSettings
from tests.support.log_writing import (
    DEBUG,
    SETTINGS,
    START,
    YEARLESS,
    append,
    event,
    life,
    timestamp,
    write,
)

ABSENT_OUTPUT = (
    "Transfer output files failure at execution point slot1@wn1 while sending files to access"
    " point ap1. Details: reading from file /scratch/dir_7/fit.csv: (errno 2) No such file or"
    " directory"
)
NOT_EXECUTED = (
    "Failed to execute '/scratch/dir_7/fit.sh' with arguments 1:"
    " (errno=2: 'No such file or directory')"
)
LATE = {
    "evicted": (4, "Job was evicted.\n\t(0) CPU times"),
    "started": (1, "Job executing on host: <192.0.2.2:9618?alias=wn2>"),
    "size": (6, "Image size of job updated: 10"),
    "exception": (7, "Shadow exception!\n\tError from slot1@wn1: the connection broke"),
    "removed": (9, "Job was aborted.\n\tThe system macro SYSTEM_PERIODIC_REMOVE evaluated to TRUE"),
    "held": (12, f"Job was held.\n\t{ABSENT_OUTPUT}\n\tCode 12 Subcode 2"),
    "released": (13, "Job was released.\n\tvia condor_release (by user alice)"),
    "error": (21, "Error from starter on slot1@wn1:\n\tthe connection broke"),
    "reconnected": (23, "Job reconnected to slot1@wn1\n    startd address: <192.0.2.2:9618>"),
    "not reconnected": (24, "Job reconnection failed\n    The lease expired"),
    "resource down": (26, "Detected Down Grid Resource\n    GridResource: batch slurm"),
    "ended badly": (5, "Job terminated.\n\t(0) Abnormal termination (signal 9)"),
}


def written(number, text, job, at):
    return f"{number:03} ({job:03}.000.000) {timestamp(at)} {text}\n...\n"


def scan(folder, files, until, zone="UTC"):
    """The records of a copy that was made at `until`."""
    write(folder, files)
    for name in files:
        os.utime(folder / name, (START + until, START + until))
    settings = Settings(logs=LogSettings(timezone=zone))
    engine = Engine("ap1", settings.detection)
    slices = Collector([folder], settings, at=START + until).read_all()
    return [record for events in slices for record in engine.process(events)]


def alarms(records):
    """Every warning that was ever raised: its kind, its cause and its nodes or jobs."""
    return {
        (each.kind, each.cause, *(job.node or job.job for job in each.jobs))
        for each in records
        if each.status == "firing" and each.severity != "info"
    }


@pytest.mark.parametrize("in_dag", [False, True])
@pytest.mark.parametrize("late", LATE)
@pytest.mark.parametrize("delay", [0, 1800, 3599, 3600, 3 * 3600])  # a workflow stays for an hour
def test_an_event_after_a_jobs_end_changes_nothing(tmp_path, late, in_dag, delay):
    a, b = ("a", "b") if in_dag else (None, None)
    log = life("5.0", 0, a) + written(*LATE[late], 5, 2 + delay) + life("6.0", 9 + delay, b, "fail")
    files = {"run.dag": "JOB a a.sub\nJOB b b.sub\n", "run.dag.nodes.log": log}
    records = scan(tmp_path, files if in_dag else {"jobs.log": log}, until=2 * 86400)
    assert alarms(records) == {("job_failed", "exit_code", b or "6.0")}


@pytest.mark.parametrize("in_dag", [False, True])
@pytest.mark.parametrize("late", LATE)
def test_an_event_long_after_a_workflows_end_does_not_bring_it_back(tmp_path, late, in_dag):
    log = life("5.0", 0, "a" if in_dag else None) + written(*LATE[late], 5, 3 * 3600)
    files = {"run.dag": "JOB a a.sub\n", "run.dag.nodes.log": log}
    write(tmp_path, files if in_dag else {"jobs.log": log})
    engine = Engine("ap1", SETTINGS.detection)
    for events in Collector([tmp_path], SETTINGS).read_all():
        assert engine.process(events) == []
    assert [(each.state, each.done) for each in engine.take_statuses()] == [("succeeded", 1)]


@pytest.mark.parametrize("year", [2021, 2026, 2040])
@pytest.mark.parametrize("zone", ["UTC", "America/Chicago", "Asia/Tokyo"])
@pytest.mark.parametrize("copied_after", [0, 40 * 86400])
def test_dates_without_a_year_cross_new_year(tmp_path, year, zone, copied_after):
    midnight = datetime(year, 1, 1, tzinfo=ZoneInfo(zone))
    shift = midnight.utcoffset().total_seconds()
    eve = midnight.timestamp() + shift - START - 1000  # as the log's clock shows it
    steps = [
        (eve + 100 * n + delay, what, n)
        for n in range(20)
        for delay, what in ((0, "submit"), (5, "run"), (305, "fail" if n == 9 else "end"))
    ]
    log = "".join(event(what, f"5.{n}", at, form=YEARLESS) for at, what, n in sorted(steps))
    records = scan(tmp_path, {"jobs.log": log}, eve - shift + 2300 + copied_after, zone)
    assert alarms(records) == {("job_failed", "exit_code", "5.9")}
    failed = next(each for each in records if each.kind == "job_failed")
    assert failed.time.timestamp() == midnight.timestamp() + 205


def dagman_says(at, *lines):
    return "".join(f"{timestamp(at, DEBUG)} {line}\n" for line in lines)


def dagman_sees(node, job, at, status):
    def seen(what, delay):
        return (
            f"Event: ULOG_{what} for HTCondor Node {node} ({job}.0.0) {{{timestamp(delay, DEBUG)}}}"
        )

    outcome = f"failed with status {status}." if status else "completed successfully."
    events = [seen("SUBMIT", at), seen("EXECUTE", at + 1), seen("JOB_TERMINATED", at + 2)]
    return [*events, f"Node {node} job proc ({job}.0.0) {outcome}"]


@pytest.mark.parametrize("node_log", [True, False])
@pytest.mark.parametrize("new_dagman", [1, 8])
@pytest.mark.parametrize("first_part_kept", [True, False])
def test_recovery_repeats_old_events_and_they_count_once(
    tmp_path, node_log, new_dagman, first_part_kept
):
    tries = [("a", 2, 10, 1), ("a", 3, 20, 1), ("a", 4, 30, 0), ("b", 5, 40, 0)]
    last = ("c", 9, 110, 1)
    starting = "** condor_scheduniv_exec.{}.0 (CONDOR_DAGMAN) STARTING UP".format
    out = dagman_says(0, starting(1))
    out += "".join(dagman_says(each[2] + 2, *dagman_sees(*each)) for each in tries)
    out = out if first_part_kept else ""
    out += dagman_says(100, starting(new_dagman), "Running in RECOVERY mode... >>>>>>>>")
    out += "".join(dagman_says(100, *dagman_sees(*each)) for each in tries)
    out += dagman_says(100, "...done with RECOVERY mode <<<<<<<<")
    out += dagman_says(112, *dagman_sees(*last))
    files = {"run.dag": "JOB a s\nJOB b s\nJOB c s\nRETRY a 5\n", "run.dag.dagman.out": out}
    if node_log:
        files["run.dag.nodes.log"] = "".join(
            life(f"{job}.0", at, node, "fail" if status else "end")
            for node, job, at, status in [*tries, last]
        )
    records = scan(tmp_path, files, until=120)
    assert {alarm[0] for alarm in alarms(records)} == {"job_failed"}
    firing = [
        each for each in {each.id: each for each in records}.values() if each.status == "firing"
    ]
    assert [job.node for each in firing for job in each.jobs] == ["c"]
    assert max(sum(job.node == "a" for job in each.jobs) for each in records) <= 2


@pytest.mark.parametrize("told_by", ["node log", "dagman.out", "both"])
@pytest.mark.parametrize("script_line", ["SCRIPT POST a check.sh\n", ""])
@pytest.mark.parametrize("words", ["died on signal 9", "failed with signal 9"])
def test_a_post_script_killed_by_a_signal_fails_its_node(tmp_path, told_by, script_line, words):
    killed = "POST Script terminated.\n\t(0) Abnormal termination (signal 9)\n    DAG Node: a"
    files = {"run.dag": f"JOB a a.sub\n{script_line}"}
    if told_by != "dagman.out":
        files["run.dag.nodes.log"] = life("5.0", 1, "a") + written(16, killed, 5, 9)
    if told_by != "node log":
        files["run.dag.dagman.out"] = (
            dagman_says(0, "** condor_scheduniv_exec.1.0 (CONDOR_DAGMAN) STARTING UP")
            + dagman_says(4, *dagman_sees("a", 5, 1, 0), "Running POST script of Node a...")
            + dagman_says(10, "Event: ULOG_POST_SCRIPT_TERMINATED for HTCondor Node a (5.0.0)")
            + dagman_says(10, f"POST Script of node a {words}")
        )
    records = scan(tmp_path, files, until=20)
    assert alarms(records) == {("job_failed", "script", "a")}
    assert records[-1].summary == "Node a failed: the POST script was killed by signal 9"


@pytest.mark.parametrize(
    ("before", "reason", "stderr"),
    [
        (None, ABSENT_OUTPUT, "/scratch/dir_7/fit.sh: line 3: minuit: command not found"),
        (None, ABSENT_OUTPUT, "/usr/bin/env: 'python3\\r': No such file or directory"),
        (None, ABSENT_OUTPUT, "fit: error while loading shared libraries: libgsl.so.23: cannot"),
        (None, ABSENT_OUTPUT, "FATAL:   stat /srv/fit.sh: no such file or directory"),
        (None, f"Error from slot1@wn1: {NOT_EXECUTED}; {ABSENT_OUTPUT}", ""),
        (None, f"{ABSENT_OUTPUT}; {NOT_EXECUTED}", ""),
        ((21, f"Error from starter on slot1@wn1:\n\t{NOT_EXECUTED}"), ABSENT_OUTPUT, ""),
        ((7, f"Shadow exception!\n\tError from slot1@wn1: {NOT_EXECUTED}"), ABSENT_OUTPUT, ""),
        ((12, f"Job was held.\n\t{NOT_EXECUTED}\n\tCode 6 Subcode 2"), ABSENT_OUTPUT, ""),
    ],
)
def test_a_program_that_never_started_is_not_a_missing_output(tmp_path, before, reason, stderr):
    log = event("submit", "5.0", 0) + (written(*before, 5, 4) if before else "")
    log += written(12, f"Job was held.\n\t{reason}\n\tCode 12 Subcode 2", 5, 5)
    submit = "executable = fit.sh\nerror = fit.err\nlog = fit.log\ntransfer_output_files = fit.csv"
    files = {"fit.log": log, "fit.sub": f"{submit}\nqueue\n", "fit.err": f"{stderr}\n"}
    assert alarms(scan(tmp_path, files, until=60)) == {("job_held", "missing_executable", "5.0")}


def test_a_missing_image_is_not_a_missing_output(tmp_path):
    error = "Singularity test failed:FATAL: could not open image /sw/a.sif: no such file"
    log = event("submit", "5.0", 0) + written(21, f"Error from starter on wn1:\n\t{error}", 5, 4)
    log += written(12, f"Job was held.\n\t{ABSENT_OUTPUT}\n\tCode 12 Subcode 2", 5, 5)
    (alert,) = scan(tmp_path, {"fit.log": log}, until=60)
    assert alert.summary == "Job 5.0 is held: /sw/a.sif does not exist"


@pytest.mark.parametrize("told_by", ["failure", "hold"])
def test_a_child_that_misses_a_file_shows_that_its_parent_never_made_it(tmp_path, told_by):
    """The parent's end is read too late to judge by, and the child's files are not yet known."""
    hold = "Transfer input files failure: reading from file /run/fit.csv: (errno 2) No such file"
    ending = {
        "failure": event("fail", "6.0", 9),
        "hold": written(12, f"Job was held.\n\t{hold}\n\tCode 13 Subcode 2", 6, 9),
    }
    files = {
        "run.dag": "JOB a a.sub\nJOB b b.sub\nPARENT a CHILD b\n",
        "a.sub": "executable = fit\ntransfer_output_files = fit.csv\nqueue\n",
        "b.sub": "executable = plot\nerror = $(Cluster).err\nqueue\n",
        "6.err": "cat: fit.csv: No such file or directory\n",
        "run.dag.nodes.log": life("5.0", 0, "a") + event("submit", "6.0", 5, "b") + ending[told_by],
    }
    parent, child = scan(tmp_path, files, until=20)
    assert alarms([parent]) == {("output_missing", "missing_output", "a")}
    assert (child.evidence["producer"], child.evidence["caused_by"]) == ("a", [parent.id])


def test_a_start_that_is_logged_before_its_submission_keeps_its_node(tmp_path):
    log = event("run", "5.0", 1) + event("submit", "5.0", 1, "a") + event("fail", "5.0", 5)
    records = scan(tmp_path, {"run.dag": "JOB a a.sub\n", "run.dag.nodes.log": log}, until=60)
    assert alarms(records) == {("job_failed", "exit_code", "a")}


def test_a_file_system_that_tells_of_no_change_is_followed(tmp_path):
    """Not even the time of the last change moves, as under an attribute cache."""
    log = tmp_path / "jobs.log"
    log.write_text(life("5.0", 0))
    unchanged = log.stat().st_atime_ns, log.stat().st_mtime_ns
    collector, engine = Collector([tmp_path], SETTINGS), Engine("ap1", SETTINGS.detection)
    assert not [record for events in collector.poll() for record in engine.process(events)]
    append(log, life("6.0", 9, end="fail"))
    os.utime(log, ns=unchanged)
    records, deadline = [], time.monotonic() + 60
    while not records and time.monotonic() < deadline:
        records = [record for events in collector.poll() for record in engine.process(events)]
        time.sleep(0.05)
    collector.close()
    assert alarms(records) == {("job_failed", "exit_code", "6.0")}
