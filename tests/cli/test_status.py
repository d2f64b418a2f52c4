"""`status`: its screens, its rows, and the arguments that it takes."""

import json
import os
import subprocess

import pytest

from tests.support.doc_samples import ROOT
from tests.support.log_writing import event, life, write
from tests.support.views import COMMAND

EXAMPLES = ROOT / "examples"


def status(*arguments, command="status", **env):
    return subprocess.run(
        [*COMMAND, command, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | {"TZ": "UTC", "CONDOR_CONFIG": "/none"} | env,
    )


def rows(*arguments):
    return [json.loads(line) for line in status("--json", *arguments).stdout.splitlines()]


def test_a_running_workflow_has_a_forecast_and_advice():
    [row] = rows(EXAMPLES / "genomes")
    finish = row["finish"]
    assert row["time"] < finish["earliest"] <= finish["expected"] <= finish["latest"]
    advised = row["types"][0]["advice"]["memory_mb"]
    screen = status(EXAMPLES / "genomes").stdout
    assert f"request_memory = {{{advised}, " in screen  # a ladder for HTCondor 23.9
    words = screen.partition("  finish  ")[2].partition("\n")[0]
    assert " min" in words
    assert status(EXAMPLES / "genomes", command="scan").stdout.count(f": {words}.") == 1


@pytest.mark.parametrize("options", [(), ("--long",)])
def test_only_what_is_to_be_copied_is_wider_than_80_columns(options):
    result = status(EXAMPLES, *options, COLUMNS="80")
    assert result.returncode == 0
    assert "sample_17.fastq does not exist" in " ".join(result.stdout.split())
    wide = [line for line in result.stdout.splitlines() if len(line) > 80]
    assert all("condor_" in line or len(line.split()) == 1 for line in wide), wide


def test_workflows_of_one_name_are_told_apart():
    table = status(EXAMPLES / "runs").stdout.partition("\n\n")[0].splitlines()[1:]
    ends = {line.split()[0]: line.split()[-1] for line in table}
    assert ends == {
        "pipeline/pipeline.dag": "failed",
        "calibration/samples.dag": "failed",
        "survey/pipeline.dag": "blocked",
        "nightly/samples.dag": "succeeded",
    }


@pytest.mark.parametrize("name", ["432", "445.0", "pipeline.dag+432", "ID: 445"])
def test_a_workflow_is_chosen_as_with_condor_q(name):
    [row] = rows(EXAMPLES / "runs", name)
    assert row["workflow"]["path"].endswith("/survey")


def test_a_submit_file_stands_for_its_directory():
    assert rows(EXAMPLES / "genomes/align.sub") == rows(EXAMPLES / "genomes") != []


def test_a_name_that_fits_nothing_is_refused():
    assert len(rows(EXAMPLES / "runs", "samples.dag")) == 2
    assert len(rows(EXAMPLES / "runs", EXAMPLES.owner())) == 4
    for arguments in ([EXAMPLES / "runs", "99999"], ["surveyy"]):
        result = status(*arguments)
        assert (result.returncode, result.stdout) == (2, "")
        assert arguments[-1] in result.stderr


def test_many_workflows_fit_a_screen_and_their_names_stay_text(tmp_path):
    names = [f"{'数据' * 20}\x1b[2J{letter}" for letter in "abcdefghijklmnopqrst"]
    write(tmp_path, {f"{n}/a.log": event("submit", f"{i}.0", i) for i, n in enumerate(names, 1)})
    screen = status(tmp_path).stdout
    assert "\x1b" not in screen and "5 more workflows" in screen
    assert max(len(line.encode("gb18030")) for line in screen.splitlines()) <= 81  # … has 2 bytes
    assert status(tmp_path, "--long").stdout.count("0 of 1 done") == 20


def test_a_reused_log_says_that_only_its_latest_run_is_counted(tmp_path):
    write(tmp_path, {"a.log": "".join(life(f"{day}.0", day * 86400) for day in (1, 2, 90, 91))})
    assert "the latest of 4 runs" in status(tmp_path).stdout
    verdict = status(tmp_path, command="scan").stdout
    assert "(jobs in the latest of 4 runs: 1 succeeded)" in verdict


def test_problems_of_earlier_runs_are_only_counted(tmp_path):
    write(tmp_path, {"a.log": life("1.0", 0, end="fail") + event("submit", "2.1", 3600)})
    screen = status(tmp_path).stdout
    assert "WARNING" not in screen and "1 problem of earlier runs" in screen
    assert "Job 1.0 failed" in status(tmp_path, "--long").stdout


def test_a_batch_name_is_found_in_the_logs_alone():
    assert rows(EXAMPLES, "march") == rows(EXAMPLES / "genomes") != []
