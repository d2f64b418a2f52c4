"""In each situation of tests/cases, a person is told what its case.json asks for."""

import json
import os
import re
import shutil
from collections import Counter, defaultdict
from datetime import UTC, datetime
from pathlib import Path

import pytest
from click.testing import CliRunner

from condorwatch.cli.main import main

CASES = Path(__file__).parents[1] / "cases"


def within(number, allowed):
    least, most = allowed if isinstance(allowed, list) else (allowed, allowed)
    return least <= number <= most


def worded_as(text, wanted):
    found = re.compile(r"\s+").sub(" ", text)
    present = [bool(re.search(each, found, re.I)) for each in wanted.get("has", ())]
    absent = [not re.search(each, found, re.I) for each in wanted.get("lacks", ())]
    return all(present + absent)


def warns(record):
    return record["status"] == "firing" and record["severity"] != "info"


def is_like(history, wanted):
    """Whether one alert's records fit a description in case.json."""
    fired = [each for each in history if each["status"] == "firing"]
    if not (any(map(warns, fired)) or (fired and wanted.get("info"))):
        return False
    newest = fired[-1]
    facts = newest | {"open": history[-1] is newest}
    names = {name for each in fired for job in each["jobs"] for name in job.values()}
    evidence = json.dumps(newest["evidence"], ensure_ascii=False)
    return (
        all(facts[key] in wanted[key] for key in wanted.keys() & {"kind", "cause", "severity"})
        and all(
            facts[key] == wanted[key]
            for key in wanted.keys() & {"count", "permanent", "host", "open"}
        )
        and ("job" not in wanted or wanted["job"] in names)
        and worded_as(f"{newest['summary']} {newest['advice']} {evidence}", wanted)
    )


@pytest.fixture(
    params=sorted(each.parent for each in CASES.glob("*/*/case.json")),
    ids=lambda folder: f"{folder.parent.name}/{folder.name}",
)
def case(request, tmp_path_factory):
    """The labels, and a copy without them whose files all have one age, as in a fresh clone."""
    labels = json.loads((request.param / "case.json").read_text())
    copy = tmp_path_factory.mktemp("case") / "run"
    shutil.copytree(request.param, copy, ignore=shutil.ignore_patterns("case.json"))
    for path in (copy, *copy.rglob("*")):
        os.utime(path, (labels["until"], labels["until"]))
    return labels, copy / labels.get("path", ".")


def test_case(case):
    labels, path = case
    at = datetime.fromtimestamp(labels["until"], UTC).isoformat()
    options = [str(path), "--at", at, "--timezone", labels.get("timezone", "UTC")]

    def run(*command):
        return CliRunner().invoke(main, [*command, *options], catch_exceptions=False)

    report = run("scan")
    assert report.exit_code == labels.get("exit", report.exit_code), report.output
    assert worded_as(report.stdout, labels.get("report", {})), report.output

    by_id = defaultdict(list)
    for record in map(json.loads, run("scan", "--json").stdout.splitlines()):
        by_id[record["id"]].append(record)
    alerts = list(by_id.values())
    for wanted in labels.get("alerts", ()):
        assert any(is_like(each, wanted) for each in alerts), f"{wanted}\n{report.output}"
    for unwanted in labels.get("no_alerts", ()):
        assert not any(is_like(each, unwanted) for each in alerts), f"{unwanted}\n{report.output}"

    rows = list(map(json.loads, run("jobs", "--json").stdout.splitlines()))
    counts = {
        "warnings": sum(any(map(warns, each)) for each in alerts),
        "open": sum(warns(each[-1]) for each in alerts),
        "workflows": len({json.dumps(row["workflow"]) for row in rows}),
    }
    for name in counts.keys() & labels.keys():
        assert within(counts[name], labels[name]), f"{name}\n{report.output}"
    states = Counter(row["state"] for row in rows)
    assert all(within(states[each], n) for each, n in labels.get("states", {}).items()), states
    for name, allowed in labels.get("causes", {}).items():
        named = [row for row in rows if name in (row["job"], row["node"])]
        assert set() < {cause for row in named for cause in row["causes"]} <= set(allowed)
