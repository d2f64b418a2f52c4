"""Runs that take far longer than earlier ones, or miss a deadline."""

import pytest

from condorwatch.schema.shape import Shape, Stage
from condorwatch.settings.detection import Limit
from tests.support.script import Script, at

CHAIN = Shape((Stage("align", jobs=4, chain=4),))
APART = 200_000


def runs(*seconds):
    """Runs of a chain of four nodes, each with this run time. The last one is `w`."""
    run = Script()
    for number, each in enumerate(seconds):
        name, start = "w" if number == len(seconds) - 1 else f"run{number}", APART * number
        run.dag(name, start, managed=False, nodes=4, shape=CHAIN)
        for n in range(4):
            run.job(f"n{n}", start + (each + 5) * n, each, workflow=name)
    return run


def test_a_slow_run_is_reported_before_its_usual_end_with_its_type():
    records = runs(*[3600] * 5, 7000).records("workflow_late")
    assert at(records[0]) < 5 * APART + 4 * 3600
    assert "its last 5 runs took about 4 h: jobs of type align have run" in records[0].summary
    assert "warning" in {record.severity for record in records}
    assert [record.status for record in records].count("resolved") == 1


@pytest.mark.parametrize("seconds", [(3600, 3600, 3600, 4000), (3600, 3600, 7000)])
def test_a_small_delay_or_a_short_history_is_not_reported(seconds):
    assert not runs(*seconds).records("workflow_late")


def test_a_history_of_three_runs_gives_no_warning():
    records = runs(3600, 3600, 3600, 20_000).records("workflow_late")
    assert {record.severity for record in records} == {"info"}


def test_runs_that_were_submitted_together_are_no_measure():
    run = Script()
    for number, seconds in enumerate([3600] * 5 + [30_000]):
        run.plain(f"run{number}", number)
        run.job(None, number, seconds, workflow=f"run{number}")
    assert not run.records("workflow_late")


@pytest.mark.parametrize(("min_delay", "worst"), [(900, "info"), (0, "warning")])
def test_a_delay_of_minutes_obeys_min_delay(min_delay, worst):
    records = runs(*[100] * 5, 200).records("workflow_late", min_delay=min_delay)
    assert max(record.severity for record in records) == worst


def test_it_is_a_consequence_of_a_hold_even_after_the_release():
    run = runs(3600, 3600, 3600, 3600)
    run.events = [event for event in run.events if event.workflow != "w"]
    job = run.job("n0", 3 * APART)
    run.add(3 * APART + 10, "held", job=job, diagnosis="out_of_memory")
    run.add(3 * APART + 30_000, "released", job=job)
    run.add(3 * APART + 30_010, "started", job=job)
    records = run.records(until=3 * APART + 33_000)
    held = next(record.id for record in records if record.kind == "job_held")
    late = [record for record in records if record.kind == "workflow_late"]
    assert {(each.severity, *each.evidence["caused_by"]) for each in late} == {("info", held)}


def test_a_first_run_is_warned_of_its_deadline_before_it_passes():
    limits = (Limit(workflow="survey*", deadline=2 * 3600),)
    records = runs(3600).records("workflow_late", limits=limits)
    warning = next(record for record in records if record.severity == "warning")
    assert at(warning) < 2 * 3600
    assert "its deadline allows 2 h" in warning.summary


@pytest.mark.parametrize(
    "limit", [Limit(deadline=5 * 3600), Limit(workflow="x", deadline=9), Limit("bob", deadline=9)]
)
def test_a_deadline_that_is_met_or_is_anothers_is_not_reported(limit):
    assert not runs(3600).records("workflow_late", limits=(limit,))
