"""A job's standard error is found whatever its name's bytes, and whatever is edited later."""

import json
import os
import subprocess
import time

import pytest

from condorwatch.producers.collector import Collector
from condorwatch.producers.tail import follower
from tests.support.log_writing import SETTINGS, START, append, event, life, write

FULL = "cp: error writing 'x': No space left on device\n"


def write_failed_dag(folder, name):
    """`name`, in bytes, is in the names of the DAG, its node and the node's files."""
    folder.mkdir()
    files = {
        "NAME.dag": "JOB NAME NAME.sub\n",
        "NAME.sub": "executable = a\nerror = $(JOB)-NAME.txt\nqueue\n",
        "NAME-NAME.txt": FULL,
        "NAME.dag.nodes.log": life("2.0", 2, "NAME", "fail"),
        "NAME.dag.dagman.log": event("submit", "1.0", 0)
        + event("run", "1.0", 1)
        + event("fail", "1.0", 9),
    }
    for file, text in files.items():
        path = folder / file.replace("NAME", os.fsdecode(name))
        path.write_bytes(text.encode().replace(b"NAME", name))


def check_alerts(output, folder, name):
    alerts = {each["kind"]: each for each in map(json.loads, output.splitlines())}
    assert alerts["job_failed"]["evidence"].get("line") == FULL.strip()
    advice = alerts["workflow_failed"]["advice"]
    command = advice[advice.index("cd ") :].replace("condor_submit_dag -update_submit", "cat")
    for shell in ("sh", "bash"):
        done = subprocess.run([shell, "-c", command], capture_output=True)
        assert done.stdout == (folder / os.fsdecode(name + b".dag")).read_bytes(), done.stderr


@pytest.mark.parametrize(
    ("directory", "name"),
    [
        (b"donn\xe9es", b"fit"),
        (b"run", b"r\xe9sum\xe9"),
        (b"it's 100%s $HOME \\n \xe9", b"caf\xc3\xa9"),
        (b"tab\there", b"fit"),
        (rb"not\xe9", b"fit"),
    ],
)
def test_scan_finds_the_error_and_gives_a_command_that_works(tmp_path, spawn, directory, name):
    folder = tmp_path / os.fsdecode(directory)
    write_failed_dag(folder, name)
    scan = spawn("scan", tmp_path, "--json", "--timezone", "UTC")
    assert scan.wait(60) == 1
    check_alerts(scan.output, folder, name)


def test_latin_1_names_survive_kafka(tmp_path, spawn, brokers, prefix):
    folder, name = tmp_path / os.fsdecode(b"donn\xe9es"), b"r\xe9sum\xe9"
    write_failed_dag(folder, name)
    kafka = ("--brokers", brokers, "--prefix", prefix)
    assert spawn("ship", folder, "--once", "--timezone", "UTC", *kafka).wait(120) == 0
    replay = spawn("replay", "--json", *kafka)
    assert replay.wait(120) == 0
    lines = [line for line in replay.output.splitlines() if line.startswith("{")]
    check_alerts("\n".join(lines), folder, name)


def poll_until(collector, wanted):
    deadline = time.monotonic() + 20
    while time.monotonic() < deadline:
        if found := [each for part in collector.poll() for each in part if each.event == wanted]:
            return found[0]
        time.sleep(0.02)
    raise AssertionError(f"no {wanted} event came")


@pytest.mark.parametrize(
    ("log", "node", "error", "edit"),
    [
        ("a.log", None, "own0", {"a.sub": "log = a.log\nerror = other\nqueue\n"}),
        ("w.dag.nodes.log", "a", "own0", {"a.sub": "error = other\nqueue\n"}),
        ("w.dag.nodes.log", "a", "own$(RETRY)", {"a.sub": "error = other\nqueue\n"}),
        ("w.dag.nodes.log", "a", "$(to)", {"w.dag": 'JOB a a.sub\nVARS a to="other"\n'}),
    ],
)
def test_among_many_logs_an_edit_does_not_change_a_queued_jobs_files(
    tmp_path, monkeypatch, log, node, error, edit
):
    monkeypatch.setattr(follower, "_MANY_LOGS", 0)
    monkeypatch.setattr("condorwatch.producers.submit.catalog.FOLDER_KEPT_S", 1e-6)
    monkeypatch.setattr("condorwatch.producers.submit.dag.TEMPLATE_KEPT_S", 0)
    write(tmp_path, {
        log: event("submit", "1.0", 0, node),
        "w.dag": 'JOB a a.sub\nVARS a to="own0"\n',
        "a.sub": f"executable = a\nlog = a.log\nerror = {error}\nqueue\n",
        "own0": FULL,
        "other": "MemoryError\n",
    })  # fmt: skip
    collector = Collector([tmp_path], SETTINGS)
    poll_until(collector, "submitted")
    write(tmp_path, edit)
    append(tmp_path / log, event("fail", "1.0", time.time() - START))
    assert poll_until(collector, "failed").diagnosis.line == FULL.strip()
    collector.close()
