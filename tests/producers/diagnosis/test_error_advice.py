"""Advice sends nobody to a missing standard error, and a crash is found in either file."""

import pytest

from condorwatch.models.engine import Engine
from condorwatch.settings.detection import DetectionSettings
from tests.producers.diagnosis.test_crashes import traceback
from tests.producers.diagnosis.test_own_output import log
from tests.support.log_writing import event, scan, write

SUBMIT = "executable = fit\nlog = fit.log\noutput = fit.out\n{}\nqueue\n"
UNSENT = (
    "Transfer output files failure at execution point slot1@wn1 while sending files to access"
    " point ap1. Details: reading from file /scratch/dir_1/fit.h5: (errno 2) No such file or"
    " directory\n\tCode 12 Subcode 2"
)
ENDINGS = {
    "job_failed": log("7.0 submit start fail"),
    "job_held": log("7.0 submit start")
    + event("hold", "7.0", 30).replace(
        "via condor_hold (by user alice)\n\tCode 1 Subcode 0", UNSENT
    ),
    "job_bouncing": log("7.0 submit" + " start requeue" * 15) + event("size", "7.0", 900),
}


def alerts_of(folder, files):
    write(folder, files)
    records = Engine("ap", DetectionSettings()).process(scan(folder))
    return [
        each for each in {each.id: each for each in records}.values() if each.status == "firing"
    ]


@pytest.mark.parametrize("kind", ENDINGS)
@pytest.mark.parametrize(
    ("error", "files", "advice"),
    [
        ("", {}, "has no error file"),
        ("error = /dev/null", {}, "has no error file"),
        ("error = fit.err", {"fit.err": "\n"}, "standard error is empty"),
        ("error = fit.err", {}, "No error file of the job could be read"),
        ("error = $(given).err", {}, "No error file of the job could be read"),
    ],
)
def test_a_job_without_a_standard_error_is_not_told_to_read_it(
    tmp_path, kind, error, files, advice
):
    files = files | {"fit.sub": SUBMIT.format(error), "fit.log": ENDINGS[kind]}
    [alert] = (each for each in alerts_of(tmp_path, files) if each.kind == kind)
    assert advice in alert.advice
    assert "Read " not in alert.advice


def test_an_error_in_the_output_of_a_job_without_an_error_file_is_named(tmp_path):
    files = {"fit.sub": SUBMIT.format(""), "fit.log": ENDINGS["job_failed"], "fit.out": traceback()}
    [alert] = alerts_of(tmp_path, files)
    assert alert.advice.startswith(f"Read {tmp_path}/fit.out")


@pytest.mark.parametrize("error", ["", "error = fit.err"])
@pytest.mark.parametrize(
    ("printed", "quoted"),
    [
        ("starting\n" + traceback() + "done\n", "KeyError"),
        ("run.sh: line 4:  812 Killed                  ./fit\n" + "copied a file\n" * 9, "Killed"),
        ("Aborted (core dumped)\n", "Aborted"),
        ("panic: runtime error: index out of range\n", "index"),
        (traceback() + "step\n" * 9, None),
        ("     40 Done\n      3 Killed\n      1 Aborted\n", None),
        ("fear: 0.3\npanic: 0.1\n", None),
    ],
)
def test_a_crash_in_standard_output_is_found_and_results_are_not(tmp_path, error, printed, quoted):
    files = {"fit.sub": SUBMIT.format(error), "fit.log": log("7.0 submit start ok")}
    alerts = alerts_of(tmp_path, files | {"fit.out": printed, "fit.err": "loading modules\n"})
    assert [(quoted in each.summary, each.evidence["file"]) for each in alerts] == (
        [(True, f"{tmp_path}/fit.out")] if quoted else []
    )


def test_a_crash_in_a_shared_output_file_counts_only_against_its_last_writer(tmp_path):
    lives = log("7.0 submit start ok", "8.0 submit start ok")
    [alert] = alerts_of(
        tmp_path, {"fit.sub": SUBMIT.format(""), "fit.log": lives, "fit.out": traceback()}
    )
    assert [job.job for job in alert.jobs] == ["8.0"]


@pytest.mark.parametrize(
    ("log_name", "error_name", "is_found"),
    [
        ("0/log", "0/err", True),
        ("log.7", "error.7", True),
        ("CONDOR.fit.LOG", "CONDOR.fit.ERR", True),
        ("fit_log.txt", "fit_stderr.txt", True),
        ("fit_7.log", "fit_7_0.err", True),
        ("log/fit.7.log", "error/fit.7.0.err", True),
        ("logs/fit.log", "errors/fit.err", True),
        ("fit.log", "fit.error", True),
        ("fit_17.log", "fit_17_0.err", False),
        ("catalog", "cataerr", False),
        ("logistic.txt", "erristic.txt", False),
    ],
)
def test_without_a_submit_file_the_error_is_named_like_the_log(
    tmp_path, log_name, error_name, is_found
):
    (alert,) = alerts_of(tmp_path, {log_name: ENDINGS["job_failed"], error_name: traceback()})
    assert alert.evidence.get("line") == ("KeyError: 'chrM'" if is_found else None)


@pytest.mark.parametrize(
    ("ending", "error", "quoted"),
    [
        ("fail", "ERROR: Input file:\n    a.root\n    has no tree\n", "file: a.root has no tree"),
        ("ok", traceback(error="SystemError: draw() =>\n    no pad"), "draw() => no pad"),
        ("fail", "java.lang.IllegalStateException:\n\tat A.b(A.java:1)\n", "StateException:"),
        ("fail", "ERROR: no tree\n    a.root\n", "ERROR: no tree"),
    ],
)
def test_an_error_that_breaks_off_is_quoted_with_its_end(tmp_path, ending, error, quoted):
    files = {"fit.log": log(f"7.0 submit start {ending}"), "fit.err": error}
    (alert,) = alerts_of(tmp_path, files)
    assert alert.evidence["line"].endswith(quoted)


@pytest.mark.parametrize("gap", [0, 5])
def test_a_starter_that_fails_without_an_eviction_is_not_preemption(tmp_path, gap):
    """In the local universe only the job's own log has the error, and it names no slot."""
    address = "<192.0.2.2:9618?noUDP&sock=7>"
    failure = f"Error from starter on {address}:\n\tunable to restart the ProcD"
    nodes = own = event("submit", "7.0", 0, "a")
    for at in range(10, 2000, 10):
        start = event("run", "7.0", at).replace("<192.0.2.2:9618?alias=wn1>", address)
        error = event("evict", "7.0", at + 10 - gap).replace("Job was evicted.", failure)
        nodes, own = nodes + start, own + start + error.replace("004", "021", 1)
    files = {"w.dag": "JOB a a.sub\n", "a.sub": "log = a.log\nqueue\n", "a.log": own}
    (alert,) = alerts_of(tmp_path, files | {"w.dag.nodes.log": nodes})
    assert "on 192.0.2.2 and put back" in alert.summary
    assert alert.evidence["line"] == "unable to restart the ProcD"


def test_a_long_policy_expression_stays_out_of_the_summary(tmp_path):
    expression = " || ".join(f"(JobStatus == {status} && Flag{status})" for status in range(5))
    reason = f"The job attribute PeriodicRemove expression '{expression}' evaluated to TRUE"
    removal = event("remove", "7.0", 50).replace("via condor_rm (by user alice)", reason)
    (alert,) = alerts_of(tmp_path, {"fit.log": log("7.0 submit start") + removal})
    assert alert.summary.endswith("removed by policy: its PeriodicRemove expression became true")
    assert alert.evidence["reason"] == reason


@pytest.mark.parametrize("name", ["log.$(Process)", "fit.log.$(Process)", "fit.$(Process)"])
def test_logs_that_end_in_their_jobs_numbers_are_not_rotations(tmp_path, name):
    files = {"fit.sub": f"executable = fit\nlog = {name}\nerror = e$(Process).txt\nqueue 2\n"}
    for proc, error in enumerate(["KeyError: 'chrM'", "ValueError: no reads"]):
        files[name.replace("$(Process)", str(proc))] = log(f"7.{proc} submit start fail")
        files[f"e{proc}.txt"] = traceback(error=error)
    alerts = alerts_of(tmp_path, files)
    lines = {each.jobs[0].job: each.evidence.get("line") for each in alerts}
    assert lines == {"7.0": "KeyError: 'chrM'", "7.1": "ValueError: no reads"}
    assert len({each.workflow.id for each in alerts}) == 1
