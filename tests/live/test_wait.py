"""`wait` and `status` on a real pool, started as a script would: right after the submission."""

import json
import os
import re
import subprocess
import uuid

import pytest

from tests.live.cases import LOCAL, TRANSFER, dag, plain, shell
from tests.support.processes import Process
from tests.support.views import COMMAND

BATCH = f"march-{uuid.uuid4().hex[:8]}"
MISSING_INPUT = TRANSFER, "transfer_input_files = gone.txt", "skip_filechecks = true"
RUNS = {
    "success": plain("true", LOCAL, queue=2),
    "failure": dag(a=shell("[ -e fixed ]", LOCAL)),
    "hold": dag("PARENT a CHILD b", a=shell("true", *MISSING_INPUT), b=shell("true", LOCAL)),
}


class Waits:
    def __init__(self, pool, logs):
        self.pool, self.logs = pool, logs
        self.folders, self.clusters, self.processes = {}, {}, {}

    def submit(self, name):
        folder = self.folders[name]
        command = ["condor_submit", "job.sub"]
        if "run.dag" in RUNS[name]:
            command = ["condor_submit_dag", "-batch-name", f"{BATCH}-{name}", "run.dag"]
        printed = self.pool.run(*command, cwd=folder)
        self.clusters[name] = re.search(r"to cluster (\d+)", printed)[1]
        arguments = ["wait", folder, "--settle", 1, "--timeout", "3m"]
        self.processes[name] = Process(arguments, self.logs / self.clusters[name], self.pool.env)

    def result(self, name):
        return self.processes[name].wait(200), self.processes[name].output


@pytest.fixture(scope="module")
def waits(pool, tmp_path_factory):
    waits = Waits(pool, tmp_path_factory.mktemp("wait"))
    try:
        for name, files in RUNS.items():
            waits.folders[name] = pool.folder(files, name)
            waits.submit(name)
        yield waits
    finally:
        pool.clear(*waits.folders.values())
        for process in waits.processes.values():
            process.kill()
            process.wait()


def test_a_success_exits_0(waits):
    status, output = waits.result("success")
    assert (status, "2 of 2 done" in output) == (0, True), output


def test_a_failure_exits_1_and_its_rescue_0(waits):
    status, output = waits.result("failure")
    assert (status, "Node a failed" in output) == (1, True), output
    (waits.folders["failure"] / "fixed").touch()
    waits.submit("failure")
    status, output = waits.result("failure")
    assert (status, "1 of 1 done" in output) == (0, True), output


def test_a_permanent_hold_exits_1_and_says_why(waits):
    status, output = waits.result("hold")
    assert status == 1, output
    assert "gone.txt does not exist" in output and "without a person" in output


def test_status_finds_work_by_its_job_id_and_its_batch_name(waits):
    waits.result("hold")
    for name in (f"{waits.clusters['hold']}.0", f"{BATCH}-hold"):
        command = [*COMMAND, "status", "--json", "--since", "1m", name]
        printed = subprocess.check_output(command, env=os.environ | waits.pool.env)
        row = json.loads(printed)
        assert (row["workflow"]["path"], row["counts"]["held"]) == (str(waits.folders["hold"]), 1)
