import os
from datetime import UTC, datetime

import pytest

from condorwatch.producers.diagnosis import job_output, logged_jobs
from condorwatch.producers.diagnosis.diagnoser import Diagnoser
from condorwatch.producers.formats.eventlog.reader import EventLogReader
from condorwatch.producers.formats.timestamps import TimestampParser
from condorwatch.producers.submit.catalog import Catalog
from condorwatch.settings.diagnosis import DiagnosisSettings
from tests.producers.diagnosis.test_crashes import NO_RESULT, traceback

START = 1_767_600_000
BODIES = {
    "submit": (0, "Job submitted from host: <192.0.2.1:9618>"),
    "node": (0, "Job submitted from host: <192.0.2.1:9618>\n    DAG Node: a"),
    "input": (40, "Started transferring input files"),
    "start": (1, "Job executing on host: <192.0.2.9:9618>"),
    "ok": (5, "Job terminated.\n\t(1) Normal termination (return value 0)"),
    "fail": (5, "Job terminated.\n\t(1) Normal termination (return value 1)"),
    "requeue": (
        4,
        "Job was evicted.\n\t(0) Job terminated and was requeued\n"
        "\t(1) Normal termination (return value 1)",
    ),
}
SHARED = "executable = fit\nlog = fit.log\nerror = fit.err\nqueue\n"
OWN = "executable = fit\nlog = fit.log\nerror = fit.$(Process).err\nqueue 9\n"


def log(*lives, start=START):
    """Each life is a job's id and its events, such as "7.0 start fail"."""
    text = ""
    for life in lives:
        job, *names = life.split()
        for name in names:
            start += 10
            number, body = BODIES[name]
            when = datetime.fromtimestamp(start, UTC).strftime("%Y-%m-%d %H:%M:%S")
            text += f"{number:03d} ({job}.000) {when} {body}\n...\n"
    return text


def diagnoses(path, describe=None, live=False, diagnoser=None, node=None):
    """Those of the log's ends and evictions, in order."""
    reader = EventLogReader("log", "nodes" if node else "job", TimestampParser(UTC, 2e9))
    diagnoser, catalog = diagnoser or Diagnoser(DiagnosisSettings()), Catalog()
    ends = reader.read(path.read_bytes(), 0, True)[0]
    ends = [each for each in ends if each.event in ("succeeded", "failed", "evicted")]
    for end in ends:
        end.node = node
        job = describe(node) if describe else catalog.cluster(path, None, end.job)
        diagnoser.diagnose(end, job, live=live)
    return [end.diagnosis for end in ends]


def is_gone(diagnosis):
    return diagnosis.overwritten and not diagnosis.line and diagnosis.cause == "exit_code"


@pytest.mark.parametrize("live", [False, True])
def test_only_the_last_attempt_of_a_node_is_quoted(dag, tmp_path, live):
    attempts = log("7.0 node start fail", "8.0 node start fail")
    files = {"s.sub": SHARED, "fit.err": NO_RESULT, "w.dag.nodes.log": attempts}
    describe = dag("JOB a s.sub\nRETRY a 1", files).describe
    first, last = diagnoses(tmp_path / "w.dag.nodes.log", describe, live, node="a")
    assert is_gone(first)
    assert (last.cause, last.overwritten) == ("missing_input", False)


def test_attempts_with_a_file_each_are_all_quoted(dag, tmp_path):
    files = {
        "s.sub": "executable = fit\nerror = fit.$(RETRY).err\nqueue",
        "fit.0.err": "KeyError: 0",
        "fit.1.err": "KeyError: 1",
        "w.dag.nodes.log": log("7.0 node start fail", "8.0 node start fail"),
    }
    describe = dag("JOB a s.sub\nRETRY a 1", files).describe
    found = diagnoses(tmp_path / "w.dag.nodes.log", describe, node="a")
    assert [each.line for each in found] == ["KeyError: 0", "KeyError: 1"]


def test_a_job_that_ran_again_has_overwritten_its_own_file(write):
    events = log("7.0 submit start requeue start fail")
    folder = write({"fit.sub": SHARED, "fit.err": "KeyError: 1", "fit.log": events})
    first, last = diagnoses(folder / "fit.log")
    assert is_gone(first)
    assert last.line == "KeyError: 1"


@pytest.mark.parametrize(("later", "gone"), [("start", True), ("input start", False), ("", False)])
def test_a_running_job_has_overwritten_the_file_unless_it_transfers_it(write, later, gone):
    events = log("7.0 submit start fail", f"8.0 submit {later}")
    folder = write({"fit.sub": SHARED, "fit.err": "KeyError: 1", "fit.log": events})
    assert is_gone(*diagnoses(folder / "fit.log")) == gone


def test_a_later_job_with_another_log_overwrites_it_too(write):
    files = {
        "fit.sub": SHARED.replace("fit.log", "fit.$(Cluster).log"),
        "fit.err": "KeyError: 1",
        "fit.7.log": log("7.0 submit start fail"),
        "fit.8.log": log("8.0 submit start fail", start=START + 100),
    }
    folder, diagnoser = write(files), Diagnoser(DiagnosisSettings())
    assert is_gone(*diagnoses(folder / "fit.7.log", diagnoser=diagnoser))
    assert diagnoses(folder / "fit.8.log", diagnoser=diagnoser)[0].line == "KeyError: 1"


@pytest.mark.parametrize(("log_time", "gone"), [(START + 30, True), (START + 86400, False)])
def test_file_times_count_only_if_the_log_has_kept_its_own(write, log_time, gone):
    events = log("7.0 submit start fail")
    folder = write({"fit.sub": SHARED, "fit.err": "KeyError: 1", "fit.log": events})
    os.utime(folder / "fit.log", (log_time, log_time))
    os.utime(folder / "fit.err", (START + 86400, START + 86400))
    assert is_gone(*diagnoses(folder / "fit.log")) == gone


def test_a_copy_made_as_the_run_ended_keeps_its_evidence(write):
    events = log("7.0 start fail") + log("7.1 start ok", start=START + 7200)
    folder = write({"fit.sub": OWN, "fit.0.err": "KeyError: 1", "fit.log": events})
    for path in folder.iterdir():
        os.utime(path, (START + 7230, START + 7230))
    assert diagnoses(folder / "fit.log")[0].line == "KeyError: 1"


def test_a_crash_belongs_to_the_job_that_wrote_the_file_last(write):
    events = log("7.0 submit start ok", "8.0 submit start ok")
    folder = write({"fit.sub": SHARED, "fit.err": traceback(), "fit.log": events})
    first, last = diagnoses(folder / "fit.log")
    assert first is None
    assert (last.crashed, last.line) == (True, "KeyError: 'chrM'")


def test_an_empty_file_of_a_successful_job_is_not_opened(write, monkeypatch):
    folder = write({"fit.sub": SHARED, "fit.err": "", "fit.log": log("7.0 submit start ok")})
    monkeypatch.setattr(job_output, "read_tail", pytest.fail)
    assert diagnoses(folder / "fit.log") == [None]


@pytest.mark.parametrize("live", [False, True])
def test_lines_that_a_later_success_prints_too_are_no_evidence(write, live):
    files = {
        "fit.sub": OWN,
        "fit.0.err": "no events pass the cuts\n10:01 ERROR: monitor 17 is down\n",
        "fit.1.err": "10:04 ERROR: monitor 3 is down\n",
        "fit.log": log("7.0 submit start fail", "7.1 submit start ok"),
    }
    assert diagnoses(write(files) / "fit.log", live=live)[0].line == "no events pass the cuts"


def test_a_success_that_crashed_or_was_overwritten_excuses_nothing(write):
    lives = ["7.0 start ok", "7.1 start ok", "8.0 start fail", "8.2 start fail"]
    files = {f"fit.{n}.err": traceback("main") for n in (0, 2)} | {"fit.1.err": traceback()}
    folder = write({"fit.sub": OWN, "fit.log": log(*lives), **files})
    assert diagnoses(folder / "fit.log")[-1].line == "KeyError: 'chrM'"


def test_a_file_that_a_crashed_step_did_not_write_is_not_the_cause(write):
    missed = traceback(error="FileNotFoundError: [Errno 2] No such file or directory: 'fit.csv'")
    files = {"fit.sub": SHARED, "fit.err": traceback() + missed, "fit.log": log("7.0 start fail")}
    assert diagnoses(write(files) / "fit.log")[0].line == "KeyError: 'chrM'"


def test_a_directory_that_cannot_be_listed_does_not_hide_a_later_writer(write, monkeypatch):
    def refuse(*arguments):
        raise PermissionError

    submit = SHARED.replace("fit.log", "fit.$(Cluster).log").replace("queue", "queue 2")
    events = log("7.0 submit start fail", "7.1 submit start fail")
    folder = write({"fit.sub": submit, "fit.err": NO_RESULT, "fit.7.log": events})
    monkeypatch.setattr(logged_jobs, "list_as", refuse)
    first, last = diagnoses(folder / "fit.7.log")
    assert is_gone(first)
    assert last.cause == "missing_input"
