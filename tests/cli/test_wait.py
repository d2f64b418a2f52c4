"""`wait`, on logs that are written while it runs."""

import json
import subprocess
import time

import pytest

from tests.support.log_writing import START, append, event, life
from tests.support.processes import wait_until
from tests.support.views import COMMAND


def ago(seconds):
    return time.time() - START - seconds


def wait(*arguments):
    command = [*COMMAND, "wait", "--timezone", "UTC", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def submitted_and(what, job="1.0"):
    return event("submit", job, ago(100)) + event(what, job, ago(99))


@pytest.mark.parametrize(
    ("log", "status", "verdict"),
    [
        (lambda: life("1.0", ago(100)), 0, "has succeeded"),
        (lambda: life("1.0", ago(5), end="fail"), 1, "has not succeeded"),
        (lambda: life("1.0", ago(100)) + submitted_and("remove", "1.1"), 1, "has not succeeded"),
        (lambda: submitted_and("hold"), 1, "without a person"),
        (lambda: submitted_and("hold") + submitted_and("run", "1.1"), 4, "is not over"),
        (lambda: life("1.0", ago(70)) + life("2.0", ago(60)), 4, "may yet be submitted"),
    ],
    ids=["success", "failure", "removal", "hold", "hold beside a running job", "front end"],
)
def test_the_exit_status_says_how_the_work_went(tmp_path, log, status, verdict):
    (tmp_path / "a.log").write_text(log())
    result = wait(tmp_path, "--timeout", 1)
    assert result.returncode == status, result.stdout
    assert verdict in result.stdout.splitlines()[-1]


def test_it_starts_before_the_first_log_and_outlasts_a_pause(spawn, tmp_path):
    waiting = spawn("wait", tmp_path, "--timezone", "UTC")
    wait_until(lambda: "no job in the logs yet" in waiting.output)
    (tmp_path / "step.1.log").write_text(life("1.0", ago(3)))
    wait_until(lambda: "in case more are submitted" in waiting.output)
    (tmp_path / "step.2.log").write_text(event("submit", "2.0", ago(0)))
    append(tmp_path / "step.2.log", event("hold", "2.0", ago(0)))
    assert waiting.wait(60) == 1
    assert "1 of 2 done" in waiting.output and "condor_release 2.0" in waiting.output


def test_a_known_front_end_gets_minutes_unless_the_user_says_otherwise(tmp_path):
    (tmp_path / ".nextflow").mkdir()
    (tmp_path / "a.log").write_text(life("1.0", ago(300)))
    assert wait(tmp_path, "--timeout", "1s").returncode == 4
    assert wait(tmp_path, "--settle", 0).returncode == 0


def test_earlier_work_in_a_directory_counts_only_if_it_is_named(tmp_path):
    (tmp_path / "trial.log").write_text(life("1.0", ago(9000), end="fail"))
    (tmp_path / "final.log").write_text(life("2.0", ago(100)))
    result = wait(tmp_path, "--json")
    assert (result.returncode, json.loads(result.stdout)["clusters"]) == (0, [[2, 2]])
    assert wait(*tmp_path.iterdir()).returncode == 1
    assert wait(tmp_path, 1).returncode == 1


def test_what_can_never_be_a_log_is_refused(tmp_path):
    assert wait(tmp_path / "missing").returncode == 2
    assert "not a duration" in wait(tmp_path, "--timeout", "soon").stderr
