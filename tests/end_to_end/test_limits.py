"""Past a limit `scan` says so and goes on with other workflows, under caps on memory and time."""

import gzip
import json
import os
import resource
import subprocess
import sys

import pytest

from tests.support.log_writing import dagman_out, event, life, write
from tests.support.needs import need
from tests.support.views import COMMAND

TEN_GB = 10 * 2**30
FAILED_NODE = {"a.dag": "JOB n a.sub\n", "a.dag.nodes.log": life("1.0", 0, "n", "fail")}
SUBMIT = "executable = pegasus-kickstart\noutput = out\nerror = err\nqueue\n"


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (500 * 2**20,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


@pytest.fixture
def scan(tmp_path):
    """Writes the files beside another workflow that fails, and gives what is said of them."""
    need(sys.platform == "linux", "Linux, to cap memory")

    def scan(files, sparse=()):
        write(tmp_path, files | {"other/job.log": life("9.0", 50, end="fail")})
        for name in sparse:
            os.truncate(tmp_path / name, TEN_GB)
        command = [*COMMAND, "scan", "--json", tmp_path]
        result = subprocess.run(command, capture_output=True, preexec_fn=cap)
        assert result.returncode == 1 and b"Traceback" not in result.stderr
        assert len(result.stdout) < 50_000
        said = "\n".join(json.loads(line)["summary"] for line in result.stdout.splitlines())
        assert "Job 9.0 failed" in said
        return said

    return scan


def test_a_huge_event_and_a_huge_line_cost_only_themselves(scan):
    huge = event("hold", "1.0", 1).replace("alice", "x " * 2**21)
    log = event("submit", "1.0", 0, "n") + huge + event("fail", "1.0", 5)
    out = dagman_out("1.0", 0, "n") + "y " * 2**22
    said = scan(FAILED_NODE | {"a.dag.nodes.log": log, "a.dag.dagman.out": out})
    assert "1 damaged event" in said and "Node n failed" in said


def test_sparse_files_of_every_kind(scan):
    files = FAILED_NODE | {"a.sub": SUBMIT, "out": "", "err": ""}
    files["a.dag.dagman.out"] = dagman_out("1.0", 0, "n")
    files["queue.json"] = '[\n{\n  "ClusterId": 1,\n'
    said = scan(files, ["out", "err", "a.dag", "a.dag.dagman.out", "queue.json"])
    for words in ("Node n failed", "larger than the limit", "given up", "over 1 GB"):
        assert words in said


def test_gzip_bombs(scan, tmp_path):
    filling = gzip.compress(b" " * 2**24) * 200
    heads = {"a.log": life("1.0", 0), "b.dag.dagman.out": dagman_out("2.0", 0, "n")}
    for name, head in (heads | {"queue.json": '[\n{\n  "ClusterId": 1,\n'}).items():
        (tmp_path / f"{name}.gz").write_bytes(gzip.compress(head.encode()) + filling)
    said = scan({})
    assert said.count("500 times its size") == 2 and "over 1 GB" in said


def test_dags_that_include_themselves_or_nest_without_end(scan):
    files = FAILED_NODE | {"a.dag": "JOB n a.sub\nINCLUDE a.dag\n"}
    files |= {f"deep/{n}.dag": f"SPLICE a {n + 1}.dag\nSPLICE b {n + 1}.dag\n" for n in range(40)}
    said = scan(files | {"deep/0.dag.nodes.log": life("2.0", 0, "a+n")})
    assert "includes itself" in said and "nested deeper" in said


def test_entities_aliases_and_macros_do_not_multiply(scan):
    levels = range(1, 30)
    entities = "".join(f'<!ENTITY e{n} "&e{n - 1};&e{n - 1};&e{n - 1};">' for n in levels)
    xml = f'<!DOCTYPE i [<!ENTITY e0 "x">{entities}]>\n<invocation>&e29;</invocation>\n'
    aliases = "".join(f"  a{n}: &a{n} [*a{n - 1}, *a{n - 1}, *a{n - 1}]\n" for n in levels)
    macros = "".join(f"m{n} = $(m{n - 1})$(m{n - 1})$(m{n - 1})\n" for n in levels)
    files = {"xml/out": xml, "yaml/out": f"- invocation: True\n  a0: &a0 x\n{aliases}"}
    for folder in ("xml", "yaml"):
        run = FAILED_NODE | {"a.sub": f"m0 = x\n{macros}arguments = $(m29)\n{SUBMIT}"}
        files |= {f"{folder}/{name}": text for name, text in run.items()}
    assert scan(files).count("Node n failed") == 2
