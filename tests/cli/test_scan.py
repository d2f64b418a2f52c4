import json
import os
import subprocess

import pytest

from condorwatch.cli.pipeline import read_logs
from condorwatch.schema.transitions import encode_batch
from condorwatch.settings.load import load_settings
from tests.support.runs import RUNS
from tests.support.views import COMMAND, log_events

RECORDED = RUNS / "recorded"


def scan(*arguments, **env):
    return subprocess.run(
        [*COMMAND, "scan", *map(str, arguments)],
        capture_output=True,
        text=True,
        env=os.environ | {"TZ": "UTC"} | env,
    )


def records(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_a_healthy_run_gets_one_line_and_loads_nothing_heavy():
    result = scan(RECORDED / "healthy-diamond", PYTHONPROFILEIMPORTTIME="1")
    assert result.returncode == 0
    assert result.stdout.startswith("All is well in ") and result.stdout.count("\n") == 1
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"rich", "jinja2", "aiohttp", "kafka", "faust", "leather", "scipy"}


def test_the_verdict_counts_workflows_that_ended_long_ago():
    run = RECORDED / "healthy-diamond"
    assert (
        scan(run, "--at", "2040-01-01").stdout
        == "All is well in samples.dag (jobs: 4 succeeded).\n"
    )


def test_a_problem_is_one_block_with_its_consequences_inside():
    result = scan(RECORDED / "out-of-space")
    block, verdict = result.stdout.split("\n\n")
    assert (result.returncode, result.stderr) == (1, "")
    assert block.startswith("CRITICAL")
    for label in ("where", "cause", "jobs", "says", "led to", "do"):
        assert f"\n  {label} " in block
    assert "No space left on device" in block
    assert verdict.startswith("1 open problem in ")


def test_the_worst_comes_first_and_a_command_has_its_own_line(tmp_path):
    result = scan(RECORDED / "out-of-space", log_events(tmp_path / "a.log", "submitted", "held"))
    lines = result.stdout.splitlines()
    assert [line.split()[0] for line in lines if line[:4].isalpha()] == ["CRITICAL", "WARNING"]
    assert any(line.strip().startswith("condor_release ") for line in lines)


def test_what_was_fixed_is_brief_but_what_only_expired_is_in_full(tmp_path):
    fixed = log_events(tmp_path / "a.log", "submitted", "held", "released", "started", "succeeded")
    result = scan(fixed)
    assert result.returncode == 1
    assert result.stdout.startswith("RESOLVED") and "\n  do " not in result.stdout
    assert [record["status"] for record in records(scan(fixed, "--json"))] == [
        "firing",
        "resolved",
    ]

    long_after = (RECORDED / "out-of-space", "--at", "2040-01-01")
    assert records(scan(*long_after, "--json"))[-1]["status"] == "resolved"
    assert scan(*long_after).stdout == scan(RECORDED / "out-of-space").stdout


def test_at_is_read_in_the_chosen_zone(tmp_path):
    log = tmp_path / "a.log"
    log.write_text(
        "000 (001.000.000) 2026-03-02 10:00:00 Job submitted from host: <127.0.0.1:9618>\n...\n"
        "012 (001.000.000) 2026-03-02 10:05:00 Job was held.\n\tno\n\tCode 13 Subcode 2\n...\n"
    )
    assert scan(log, "--timezone", "Asia/Tokyo", "--at", "2026-03-02 10:04").returncode == 0
    result = scan(log, "--timezone", "Asia/Tokyo", "--at", "2026-03-02t10:06")
    assert "2026-03-02 10:05:00 JST" in result.stdout


def test_damage_is_reported_beside_the_json(tmp_path):
    log = log_events(tmp_path / "a.log", "submitted")
    log.write_text(log.read_text() + "005 (007.0 torn\n...\n")
    result = scan(log_events(log, "held"), "--json")
    assert "job_held" in [record["kind"] for record in records(result)]
    assert result.stderr == "condorwatch: skipped 1 damaged event.\n"


def test_an_export_gives_the_records_of_its_logs(tmp_path):
    run, export = RECORDED / "hold-release", tmp_path / "export.jsonl"
    settings = load_settings(options={"logs.timezone": "UTC", "ship.name": "ap1"})
    lines = [encode_batch(*each) for each in read_logs([run], settings, None)]
    # As an editor may save it, with a resent record and a broken one.
    export.write_bytes(b"\xef\xbb\xbf" + b"\r\n".join([lines[0], b"", b"{broken", *lines]))
    result = scan(export, "--json")
    assert records(result) and result.stdout == scan(run, "--json", "--name", "ap1").stdout
    assert f"skipped 1 damaged record (first at {export}, line 3: " in result.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["missing"], "No such file"),
        (["empty"], "no HTCondor or DAGMan logs"),
        (["a.log", "--at", "teatime"], "'teatime' is not a time"),
        (["a.log", "--timezone", "Mars/Base"], "Mars/Base"),
        (["a.log", "--config", "a.log"], "not valid TOML"),
        (["a.log", "--html", "missing/page.html"], "Cannot write"),
        (["a.log", "--html", "a.log"], "would overwrite"),
        (["newer.jsonl"], "schema 99"),
        (["sparse.jsonl"], "past the limit"),
    ],
)
def test_bad_input_gets_one_sentence(tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    (tmp_path / "newer.jsonl").write_text('{"schema":99,"source":"a","transitions":[]}\n')
    (tmp_path / "sparse.jsonl").write_text('{"transitions":[')
    os.truncate(tmp_path / "sparse.jsonl", 2**33)
    log_events(tmp_path / "a.log", "submitted")
    result = scan(*arguments)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert words in result.stderr
