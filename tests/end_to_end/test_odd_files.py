"""Runs as people have them give the report of a clean one, through the command line."""

import gzip
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.needs import need
from tests.support.views import COMMAND

EXAMPLE = Path(__file__).parents[2] / "examples/runs/pipeline"
PROBLEMS = {
    ("output_missing", "missing_output", "2027-01-02T15:02:36Z"),
    ("job_failed", "missing_input", "2027-01-02T15:02:41Z"),
    ("workflow_failed", None, "2027-01-02T15:02:43Z"),
}
LOGS = (".log", ".dagman.out")


def run(*arguments, **env):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, env=os.environ | env)


def problems(path, zone="UTC", **env):
    result = run("scan", "--json", "--timezone", zone, path, **env)
    assert (result.returncode, result.stderr) == (1, b"")
    records = map(json.loads, result.stdout.splitlines())
    return {(each["kind"], each["cause"], each["started"]) for each in records}


def copy(folder, change=lambda name, data: (name, data)):
    """The example, with each file's name and content passed through `change`."""
    shutil.copytree(EXAMPLE, folder)
    for path in [each for each in folder.rglob("*") if each.is_file()]:
        name, data = change(path.name, path.read_bytes())
        path.unlink()
        path.with_name(name).write_bytes(data)
    return folder


def renaming(**new):
    def change(name, data):
        for old, text in new.items():
            name, data = name.replace(old, text), data.replace(old.encode(), os.fsencode(text))
        return name, data

    return change


def test_spaces_and_other_scripts_in_any_locale_and_zone(tmp_path):
    folder = copy(tmp_path / "my runs 数据", renaming(qc_001="αλφα_001", pipeline="my 流程"))
    assert problems(folder, " utc", LC_ALL="C", TZ="<+0545>-5:45") == PROBLEMS


def test_names_that_are_not_utf8(tmp_path):
    folder = copy(tmp_path / "caf\udce9", renaming(pipeline="p\udce9"))
    assert problems(folder) == PROBLEMS


def test_saved_on_windows_in_any_case(tmp_path):
    def change(name, data):
        if name.endswith(".dag"):
            data = re.sub(rb"(JOB|PARENT|CHILD) ", lambda word: word[1].title() + b" \t ", data)
        elif name.endswith(".sub"):
            data = re.sub(rb"(?m)^(\w+) = ", lambda key: key[1].upper() + b"=\\\n  ", data)
        elif not name.endswith(LOGS):
            return name, data
        return name, b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")

    assert problems(copy(tmp_path / "run", change)) == PROBLEMS


@pytest.mark.parametrize("named", ["", "pipeline.dag"])
def test_gzipped_logs(tmp_path, named):
    def change(name, data):
        return (f"{name}.gz", gzip.compress(data)) if name.endswith(LOGS) else (name, data)

    assert problems(copy(tmp_path / "run", change) / named) == PROBLEMS


@pytest.mark.parametrize("command", ["scan", "events", "jobs"])
def test_names_cannot_steer_the_terminal(tmp_path, command):
    trick = "\x1b[2J\x9b\x07"
    folder = copy(tmp_path / trick, renaming(fetch=f"f{trick}", pipeline=f"p{trick}"))
    shown = run(command, folder).stdout.decode()
    assert "f\\x1b[2J" in shown
    assert not set("\x1b\x9b\x07") & set(shown)


def test_json_cannot_steer_the_terminal_behind_a_pipe(tmp_path):
    shown = run("scan", "--json", copy(tmp_path / "run", renaming(fetch="f\x9b2J"))).stdout
    assert b"f\\u009b2J" in shown
    assert "\x9b" not in shown.decode()


def test_a_closed_output_still_gives_the_verdict():
    result = subprocess.run(
        [*COMMAND, "scan", EXAMPLE], stderr=subprocess.PIPE, preexec_fn=lambda: os.close(1)
    )
    assert (result.returncode, result.stderr) == (1, b"")


def test_a_full_disk_is_said_in_a_sentence():
    need(os.path.exists("/dev/full"), "/dev/full")
    with open("/dev/full", "w") as full:
        result = subprocess.run([*COMMAND, "scan", EXAMPLE], stdout=full, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr.count(b"\n")) == (2, 1)
    assert b"No space left" in result.stderr


def test_scan_needs_no_htcondor_package(tmp_path):
    blocked = "import sys; sys.modules.update(htcondor2=None, classad2=None)"
    (tmp_path / "sitecustomize.py").write_text(blocked)
    env = {"PYTHONPATH": str(tmp_path), "CONDOR_CONFIG": "ONLY_ENV"}
    assert problems(EXAMPLE, **env) == PROBLEMS
    assert b"htcondor package" in run("watch", **env).stderr
