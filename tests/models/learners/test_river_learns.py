"""Each decision must change when the River estimator behind it learns nothing."""

import pytest

from condorwatch.models.learners import river_estimators
from condorwatch.schema.transitions import Usage


def unusual_job(run):
    for n in range(41):
        run.job(f"n{n}", n, 600, cpu=590, usage=Usage(sent_bytes=9 if n == 40 else 10**7 + n))
    return [each.summary for each in run.alerts("job_unusual", until=2000)]


def unusual_job_after_growth(run):
    for n in range(201):
        sent = 9 if n == 200 else 10**7 * (1 + n // 20)
        run.job(f"n{n}", n, 600, cpu=590, usage=Usage(sent_bytes=sent))
    return [each.evidence["usual_sent_bytes"] for each in run.alerts("job_unusual", until=2000)]


def rise_in_failures(run):
    for n in range(60):
        run.job(f"n{n}", 5 * n, 5, "failed" if n >= 50 else "succeeded")
    return [each.summary for each in run.alerts(until=400) if "have risen" in each.summary]


def long_wait(run):
    for n in range(30):
        run.job(f"n{n}", 100 * n, 5, wait=400)
    run.job("late", 1000, wait=None)
    return [each.started for each in run.alerts("job_waiting", until=4000)]


def long_silence(run):
    for n in range(8):
        run.job(f"n{n}", 1000 * n, 5)
    return [each.time for each in run.records("workflow_stalled", until=20_000)]


@pytest.mark.parametrize(
    ("name", "decide"),
    [
        ("Min", unusual_job),
        ("RollingQuantile", unusual_job),
        ("EWMean", unusual_job_after_growth),
        ("PageHinkley", rise_in_failures),
        ("RollingMax", long_wait),
        ("RollingQuantile", long_silence),
    ],
)
def test_the_alerts_depend_on_the_estimator(run, name, decide, monkeypatch):
    events = list(run.events)
    real = decide(run)
    run.events = events
    monkeypatch.setattr(getattr(river_estimators, name), "update", lambda *given: None)
    assert real and decide(run) != real
