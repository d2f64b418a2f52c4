import csv
import json
import subprocess
import sys
from collections import Counter

from tests.support.lines import timestamped
from tests.support.runs import RUNS


def run(*arguments):
    command = [sys.executable, "-m", "condorwatch", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()


def rows(verb, name, *options):
    return [json.loads(line) for line in run(verb, "--json", RUNS / "recorded" / name, *options)]


def test_events_prints_once_what_several_logs_hold():
    once, each = (
        Counter(row["event"] for row in rows("events", "segfault", *options))
        for options in ((), ("--repeats",))
    )
    assert (once["submitted"], once["succeeded"], once["failed"]) == (5, 4, 1)
    assert each["failed"] == 2


def test_jobs_puts_the_straggler_first():
    first, *rest = rows("jobs", "one-slow-job")
    assert (first["node"], first["alerts"][0], len(rest)) == ("stats_062", "job_slow", 99)


def test_a_node_that_failed_without_a_job_has_a_row():
    (row,) = [row for row in rows("jobs", "pre-script") if row["job"] is None]
    assert (row["node"], row["state"], row["causes"]) == ("annotate_004", "failed", ["script"])


def test_the_plain_forms_name_the_failure():
    for verb in ("events", "jobs"):
        lines = run(verb, RUNS / "recorded" / "segfault")
        assert any("merge_003" in line and "signal" in line for line in lines)


def test_a_removed_dag_has_a_row_that_says_so_and_no_job_still_runs(tmp_path):
    lines = """\
0 ** condor_scheduniv_exec.40.0 (CONDOR_DAGMAN) STARTING UP
1 Event: ULOG_SUBMIT for HTCondor Node fit (41.0.0)
2 Event: ULOG_EXECUTE for HTCondor Node fit (41.0.0)
8 Received SIGUSR1
8 **** condor_scheduniv_exec.40.0 (condor_DAGMAN) pid 7 EXITING WITH STATUS 2
"""
    (tmp_path / "a.dag.dagman.out").write_bytes(timestamped(lines))
    found = map(json.loads, run("jobs", "--json", tmp_path))
    assert {row["job"]: (row["state"], row["causes"]) for row in found} == {
        "40.0": ("removed", ["user"]),
        "41.0": ("removed", []),
    }


STOPPED = """Job was evicted.
\t(0) CPU times
\tPartitionable Resources :    Usage  Request Allocated
\t   Memory (MB)          :     1536     2048      2048"""


def write_troubled_job(folder, node="fit"):
    """Job 7.0 is evicted after 10 minutes, held after 5, and fails after 2. Job 6.0 succeeds."""
    start = "Job executing on host: <192.0.2.1:9618>"
    ended = "Job terminated.\n\t(1) Normal termination (return value {})"
    steps = [
        (6, 0, 0, "Job submitted from host: <192.0.2.9:9618>\n    DAG Node: prepare"),
        (6, 0, 1, start),
        (6, 0, 5, ended.format(0)),
        (7, 0, 0, f"Job submitted from host: <192.0.2.9:9618>\n    DAG Node: {node}"),
        (7, 1, 40, "Entered queue to transfer input files"),
        (7, 4, 40, "Started transferring input files"),
        (7, 5, 1, start),
        (7, 14, 4, STOPPED),
        (7, 20, 1, start),
        (7, 25, 4, STOPPED),
        (7, 25, 12, "Job was held.\n\tvia condor_hold (by user ada)"),
        (7, 30, 13, "Job was released."),
        (7, 40, 1, start),
        (7, 42, 5, ended.format(3)),
    ]
    for name, skipped in (("a.dag.nodes.log", 40), ("fit.log", None)):
        (folder / name).write_text(
            "".join(
                f"{number:03} ({cluster}.000.000) 2024-03-02 10:{minute:02}:00 {text}\n...\n"
                for cluster, minute, number, text in steps
                if number != skipped
            )
        )
    (folder / "a.dag").write_text(f"JOB prepare a.sub\nJOB {node} a.sub\n")
    (folder / "a.sub").write_text("executable = fit\nlog = fit.log\nrequest_memory = 2 GB\nqueue\n")


def test_jobs_counts_lost_time_once_and_puts_the_failure_first(tmp_path):
    write_troubled_job(tmp_path)
    failed, healthy = map(json.loads, run("jobs", "--json", tmp_path))
    lost = [failed[f"lost_to_{what}_seconds"] for what in ("evictions", "holds", "failures")]
    assert lost == [600, 300, 120]
    assert (failed["transfer_queue_seconds"], failed["transfer_seconds"]) == (180, 60)
    assert (failed["starts"], failed["usage"]) == (3, {"requested": {"memory_mb": 2048}})
    assert (healthy["node"], healthy["lost_to_failures_seconds"]) == ("prepare", 0)


def test_the_plain_forms_show_memory(tmp_path):
    write_troubled_job(tmp_path)
    assert any("memory 1.5 GB of 2 GB" in line for line in run("events", tmp_path))
    _, row = run("jobs", "--state", "held", "--at", "2024-03-02T10:26Z", "--timezone=UTC", tmp_path)
    assert "1.5 GB of 2 GB   15 min" in row


def test_a_formula_stays_text_in_csv(tmp_path):
    write_troubled_job(tmp_path, node="=1;=2")
    (row,) = csv.DictReader(run("jobs", "--csv", "--state", "failed", tmp_path))
    assert (row["node"], row["requested_memory_mb"], row["process"]) == ("'=1;=2", "2048", "0")
