"""Installed outside the checkout, the commands run and the only new import name is ours."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.needs import need
from tests.support.processes import wait_until
from tests.support.runs import RUNS

ROOT = Path(__file__).parents[2]


def wheel(folder):
    """By way of the source distribution, so that both are tried."""
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder / "dist", ROOT)
    return next((folder / "dist").glob("*.whl"))


def git_url(folder):
    need((ROOT / ".git").exists(), "a git checkout")
    return f"git+{ROOT.as_uri()}"


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


@pytest.mark.parametrize("make_source", [wheel, git_url])
def test_the_commands_run_from_an_installed_copy(make_source, tmp_path, spawn, brokers, prefix):
    site = tmp_path / "site"
    pip = (sys.executable, "-m", "pip", "install", "--no-deps", "--no-build-isolation")
    run(*pip, "--target", site, make_source(tmp_path))
    names = {path.name for path in site.iterdir() if path.suffix != ".dist-info"}
    assert names == {"bin", "condorwatch"}

    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    where = "import condorwatch.models.engine as m, os; print(os.path.realpath(m.__file__))"
    assert run(sys.executable, "-c", where, **outside).startswith(str(site.resolve()))
    folder = RUNS / "recorded" / "cluster-three-fail"
    command = [site / "bin" / "condorwatch", "scan", "--json", folder]
    scan = subprocess.run(command, capture_output=True, **outside)
    assert scan.returncode == 1
    assert json.loads(scan.stdout.splitlines()[-1])["count"] == 3
    command[1] = "status"
    status = subprocess.run(command, capture_output=True, **outside)
    assert json.loads(status.stdout)["state"] == "failed"

    kafka = ("--brokers", brokers, "--prefix", prefix)
    spawn("worker", *kafka, **outside)
    assert spawn("ship", "--once", folder, *kafka, **outside).wait(90) == 0
    alerts = [site / "bin" / "condorwatch", "alerts", "--json", *kafka]
    wait_until(
        lambda: b'"count":3' in subprocess.run(alerts, capture_output=True, **outside).stdout
    )
