"""Every detector keeps the same contract: save, restore, overflow and expiry."""

import pytest

from condorwatch.models.alerts import lifecycle
from condorwatch.models.detectors import DETECTORS
from condorwatch.models.detectors.base import Detector
from condorwatch.models.engine import Engine
from condorwatch.schema.transitions import Diagnosis, JobFacts, Resources, Usage
from condorwatch.settings.detection import DetectionSettings
from tests.support.script import Script

SETTINGS = DetectionSettings()
PAST_EVERY_EXPIRY = 40 * 86400


def failures(run, name):
    for n in range(30):
        run.job(f"{name}{n}", n, 5, host="fine", facts=JobFacts(name))
        run.job(f"{name}-bad{n}", 40 + n, 2, "failed", host=name, facts=JobFacts(name))
    for n in range(4):
        run.job(f"{name}-ok{n}", 40 + n, 5, host="fine", facts=JobFacts(name))
        run.job(f"{name}-again", 100 + 10 * n, 2, "failed", host=None, facts=JobFacts(name))
    run.add(200, "workflow_ended", role="dagman", exit_code=1)


def false_successes(run, name):
    found = Diagnosis("missing_output", missing_outputs=("a.bam",), record_missing=True)
    run.job(name, 0, 5, facts=JobFacts(name), diagnosis=found)


def stuck_jobs(run, name):
    facts = JobFacts(name)
    run.add(5, "held", job=run.job(f"{name}-held", 0, facts=facts), diagnosis="out_of_memory")
    run.add(5, "succeeded", role="job", job=run.job(f"{name}-lost", 0, facts=facts))
    idle = run.job(name, 0, wait=None, facts=JobFacts(name, unmatchable=True))
    run.job(name, 1, wait=None, facts=facts)
    run.add(5, "factory_paused", job=idle, reason="Parse error in expression")
    run.add(5, "resource_down", job=idle, detail={"resource": name})


def restarts(run, name):
    job = run.job(name, 0, wait=None, facts=JobFacts(name))
    for time in range(10, 100, 20):
        run.add(time, "started", job=job)
        run.add(time + 5, "evicted", job=job)
        run.add(time, "workflow_interrupted", role="dagman", exit_code=44)


def slow_jobs(run, name):
    for n in range(60):
        run.job(f"{name}{n}", 5 * n, 60, host="fine", facts=JobFacts(name))
    run.job(name, 0, facts=JobFacts(name))


def unusual_jobs(run, name):
    for n in range(31):
        run.job(f"{name}{n}", 100 * n, 60 if n < 30 else 1, facts=JobFacts(name))


def wasteful_jobs(run, name):
    facts = JobFacts(name, requests=Resources(memory_mb=65536))
    for n in range(50):
        run.job(f"{name}{n}", 10 * n, 7200, facts=facts, usage=Usage(memory_mb=700 + n))


def late_run(run, name):
    for n in range(4):
        plain = f"{name}{n}"
        run.plain(plain, 5000 * n, owner=name)
        run.job(None, 5000 * n, 1000 if n < 3 else 9000, workflow=plain)


def slow_host(run, name):
    for n in range(600):
        slow = n > 200 and n % 10 == 0
        host = name if slow else f"wn{n % 50}"
        run.job(f"{name}{n}", 5 * n, 900 if slow else 300, host=host, facts=JobFacts(name))


def site_faults(run, name):
    fault = {"daemon": name, "problem": "exited", "rank": 2}
    run.add(1, "daemon_fault", "", "daemon", detail=fault, diagnosis="daemon_exit")
    run.add(1, "fault", "", "daemon", detail={"problem": "unreadable", "subject": name})
    job = f"{next(run.clusters)}.0"
    for time in range(10, 300, 60):
        run.add(time, "matched", "", "daemon", job=job, slot="slot1@wn1", detail={"user": name})


SCENARIOS = {
    failures: "job_failed job_retrying black_hole failure_shift workflow_failing workflow_failed",
    false_successes: "output_missing record_missing",
    stuck_jobs: "job_held job_lost job_waiting job_duplicated resource_down factory_paused",
    restarts: "job_bouncing dagman_bouncing",
    slow_jobs: "job_slow rate_shift workflow_stalled",
    unusual_jobs: "job_unusual",
    wasteful_jobs: "resource_mismatch",
    late_run: "workflow_late",
    slow_host: "host_slow",
    site_faults: "daemon_fault source_fault rematched",
}
ALERTING = [each for each in DETECTORS if each.describe is not Detector.describe]
SCENARIO_OF = {name: scenario for scenario, names in SCENARIOS.items() for name in names.split()}


@pytest.mark.parametrize("overflow", [False, True], ids=["own alerts", "shared alerts"])
@pytest.mark.parametrize("detector", ALERTING, ids=lambda detector: detector.name)
def test_alerts_survive_restores_and_resolve_in_the_end(detector, overflow, monkeypatch):
    if overflow:
        monkeypatch.setattr(lifecycle, "MOST_PROBLEMS", 0)
        monkeypatch.setattr(lifecycle, "MOST_SITE_PROBLEMS", 0)
    ids, describe = set(), detector.describe

    def note_id(self, workflow, problem):
        ids.add(problem.id)
        return describe(self, workflow, problem)

    monkeypatch.setattr(detector, "describe", note_id)
    run = Script()
    run.dag()
    for name in ("align", "merge"):
        SCENARIO_OF[detector.name](run, name)
    events = run.transitions(until=PAST_EVERY_EXPIRY)

    whole = Engine("ap1", SETTINGS).process(events)
    assert {record.id: record.status for record in whole if record.id in ids} == dict.fromkeys(
        ids, "resolved"
    )
    assert ids

    engine, parts, records, step = Engine("ap1", SETTINGS), {}, [], len(events) // 30 + 1
    for start in range(0, len(events), step):
        records += engine.process(events[start : start + step])
        parts = {name: part for name, part in (parts | engine.dump_changes()).items() if part}
        engine = Engine.restore("ap1", SETTINGS, parts)
    assert records == whole


def test_a_misspelt_hook_is_refused():
    with pytest.raises(TypeError, match="on_finished is not a hook"):
        type("Misspelt", (Detector,), {"on_finished": lambda *given: None})
