"""Each run's known faults are raised in time, with their causes, and nothing else is."""

import json

import pytest

from condorwatch.models.engine import Engine
from condorwatch.producers.collector import Collector
from condorwatch.settings import Settings
from condorwatch.settings.detection import DetectionSettings
from condorwatch.settings.logs import LogSettings
from tests.support.runs import RUNS

STAMP_SLACK_S = 5


def covers(rule, alert, job):
    right_job = all(getattr(job, key, None) == rule[key] for key in ("node", "job") if key in rule)
    return right_job and alert.kind in (rule["kind"], *rule.get("or", ()))


def meets(alert, want):
    time = alert.time.timestamp()
    return (
        (alert.severity != "info" or want.get("info"))
        and any(covers(want, alert, job) for job in alert.jobs or [None])
        and all(getattr(alert, k) == want[k] for k in ("cause", "permanent", "host") if k in want)
        and want.get("onset", time) - STAMP_SLACK_S <= time <= want.get("by", time)
    )


def is_allowed(alert, rules):
    if not alert.jobs:
        return any(alert.kind in (rule["kind"], *rule.get("or", ())) for rule in rules)
    return all(any(covers(rule, alert, job) for rule in rules) for job in alert.jobs)


@pytest.mark.parametrize(
    "folder",
    sorted(file.parent for file in RUNS.glob("*/*/truth.json")),
    ids=lambda folder: f"{folder.parent.name}/{folder.name}",
)
def test_run(folder):
    truth = json.loads((folder / "truth.json").read_text())
    any_delay = DetectionSettings(min_delay=0)  # these runs last minutes
    settings = Settings(logs=LogSettings(timezone=truth["timezone"]), detection=any_delay)
    engine = Engine("ap1", settings.detection)
    slices = Collector([folder], settings, at=truth["until"]).read_all()
    firing = [
        each for events in slices for each in engine.process(events) if each.status == "firing"
    ]
    assert [want for want in truth["expect"] if not any(meets(each, want) for each in firing)] == []
    rules = truth["expect"] + truth["allow"]
    assert [
        (each.kind, each.summary)
        for each in firing
        if each.severity != "info" and not is_allowed(each, rules)
    ] == []
