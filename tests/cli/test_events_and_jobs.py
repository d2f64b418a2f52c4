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
    assert (first["node"], first["alerts"], len(rest)) == ("stats_062", ["job_slow"], 99)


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
