"""Pre-emption, and the returns to the queue that a job's own policy plans."""

import pytest

from condorwatch.models.detectors.own_policy import patience
from condorwatch.schema.transitions import JobFacts, PolicyVerdict
from tests.support.script import Script

CONTINUE, RETRY = PolicyVerdict("continue"), PolicyVerdict("retry")


@pytest.fixture
def run():
    script = Script()
    script.dag()
    return script


def bounce(run, times, length, node="a", at=0, gap=100, facts=None, **fields):
    job = run.job(node, at, wait=None, facts=facts or JobFacts("align"))
    for n in range(times):
        start = at + 1 + n * (length + gap)
        run.add(start, "started", job=job, node=node, host="wn3", slot="slot2@wn3")
        run.add(start + length, "evicted", job=job, node=node, **fields)
    run.add(start + length + 5, "progress", role="dagman", detail={"total": 100})
    return job


def warnings(run):
    return {each.id for each in run.records("job_bouncing") if each.severity != "info"}


def test_ordinary_preemption_is_one_note_with_its_cost(run):
    for n in range(10):
        bounce(run, 2, 7200, f"n{n}", facts=JobFacts(f"type{n}"))
    (alert,) = run.alerts("job_bouncing")
    assert alert.severity == "info"
    assert "40 h of run time in 20 evictions" in alert.summary


def test_a_job_that_is_always_preempted_warns_once_it_is_late(run):
    bounce(run, 6, 30)
    assert not warnings(run)
    bounce(run, 12, 30, "b")
    assert len(warnings(run)) == 1


def test_preemption_warns_again_only_when_it_gets_worse(run):
    for day in range(3):
        job = bounce(run, 9, 30, f"n{day}", at=day * 86400)
        run.add(day * 86400 + 2000, "removed", job=job, node=f"n{day}")
    assert len(warnings(run)) == 1
    bounce(run, 40, 30, "worse", at=3 * 86400)
    assert len(warnings(run)) == 2


@pytest.mark.parametrize(
    "fields",
    [
        {"times": 50, "length": 7200, "exit_code": 85, "policy": CONTINUE},
        {"times": 50, "length": 40, "cpu": 35, "exit_code": 85, "policy": CONTINUE},
        {"times": 50, "length": 7200, "code": 1025},
        {"times": 50, "length": 7200, "policy": CONTINUE},
        {"times": 50, "length": 1, "cpu": 0, "exit_code": 0, "facts": JobFacts(deferred=True)},
        {"times": 9, "length": 300, "exit_code": 1, "policy": RETRY},
        {"times": 5, "length": 300, "code": 34, "diagnosis": "out_of_memory"},
    ],
)
def test_what_policy_is_mending_is_no_warning(run, fields):
    bounce(run, **fields)
    assert not warnings(run)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"exit_code": 85, "policy": CONTINUE}, "almost no work"),
        ({"exit_code": 0}, "almost no work"),
        ({"exit_code": 1, "policy": RETRY}, "exit code 1"),
    ],
)
def test_a_policy_that_makes_no_progress_warns(run, fields, words):
    bounce(run, 20, 3, cpu=0, **fields)
    (alert,) = run.alerts("job_bouncing")
    assert alert.severity == "warning"
    assert words in alert.summary


def test_futile_releases_are_one_warning_that_stays_open_between_the_holds(run):
    job = run.job("a", 0, wait=None)
    for n in range(8):
        verdict = PolicyVerdict("release", futile_for=400 * n if n >= 2 else 0)
        run.add(400 * n + 1, "held", job=job, node="a", diagnosis="missing_input", policy=verdict)
        run.add(400 * n + 300, "released", job=job, node="a")
    serious = [each for each in run.records() if each.severity != "info"]
    assert len({each.id for each in serious}) == 1
    assert {(each.status, each.cause) for each in serious} == {("firing", "missing_input")}


def test_the_evidence_is_of_a_job_that_is_still_in_the_alert(run):
    bounce(run, 4, 3, "a", exit_code=3)
    job = bounce(run, 5, 3, "b", exit_code=4)
    run.add(500, "succeeded", job=job, node="b")
    (alert,) = run.alerts("job_bouncing", until=600)
    assert (alert.count, alert.evidence["exit_code"]) == (1, 3)


@pytest.mark.parametrize(
    ("verdict", "seconds"),
    [
        (None, 0),
        (PolicyVerdict("no_release"), 0),
        (PolicyVerdict("unknown"), 900),
        (PolicyVerdict("release", after=3600), 4500),
    ],
)
def test_how_long_a_hold_is_left_to_its_policy(verdict, seconds):
    assert patience(verdict, 900) == seconds


def test_a_hold_that_the_site_will_release_names_the_sites_policy(run):
    verdict = PolicyVerdict("release", by_site=True)
    run.add(5, "held", job=run.job("a", 0), node="a", diagnosis="transfer", policy=verdict)
    (alert,) = run.alerts("job_held", until=60)
    assert alert.severity == "info"
    assert "The site's SYSTEM_PERIODIC_RELEASE should release it." in alert.advice
