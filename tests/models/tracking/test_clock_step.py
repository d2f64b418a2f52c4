"""A lasting step of the source's clock raises no alert, and delays none."""

import random

import pytest
from msgspec.structs import replace

from condorwatch.models.engine import Engine
from condorwatch.schema.alerts import encode_alert
from condorwatch.schema.runs import row_of
from condorwatch.schema.transitions import Event, JobFacts, Transition
from condorwatch.settings.detection import DetectionSettings
from tests.models.test_determinism import SETTINGS, chaos, in_pieces
from tests.support.script import EPOCH, Script

STEPS = [600, 7200, 60 * 86400, -600, -7200, -60 * 86400]


def step(at, by):
    return Transition(at + by, Event.CLOCK_STEPPED, detail={"by": by})


def with_step(events, at, by, reports=1):
    """The same events from a source whose clock steps at `at`."""
    before = [each for each in events if each.time <= at]
    after = [replace(each, time=each.time + by) for each in events if each.time > at]
    return [*before, Transition(at, Event.TICK), *[step(at, by)] * reports, *after]


def dag_with_history():
    script = Script()
    script.dag()
    for number in range(12):
        script.job(f"early{number}", number, 60)
    return script


def busy_workflow():
    """At 100 s it has jobs that run, wait and are held. Some of them go wrong much later."""
    script = dag_with_history()
    script.job("healthy", 80, 60)
    script.job("waits", 90, 60, wait=20)
    script.job("starts_later", 110, 60)
    script.job("stuck", 85)
    script.job("starved", 30, wait=None)
    script.job("judged", 20, 70, "failed", facts=JobFacts("check", post=True))
    script.add(95, "held", job=script.job("held", 40, wait=None), node="held", diagnosis="user")
    return script.transitions(until=3 * 86400)


def told(events, by=0):
    """Each record, with the time that it would have without the step."""
    engine = Engine("ap1", DetectionSettings())
    cut = next((n for n, each in enumerate(events) if each.event == Event.CLOCK_STEPPED), 0)
    parts = (engine.process(events[:cut]), 0), (engine.process(events[cut:]), by)
    return [
        (each.time.timestamp() - moved, each.kind, each.status, each.severity, each.jobs)
        for records, moved in parts
        for each in records
    ]


@pytest.mark.parametrize("reports", [1, 2], ids=["reported once", "sent again"])
@pytest.mark.parametrize("by", STEPS)
def test_the_alerts_are_those_of_a_steady_clock(by, reports):
    steady = told(busy_workflow())
    kinds = {"job_slow", "job_waiting", "job_failed", "job_held", "workflow_stalled"}
    assert kinds <= {kind for _, kind, *_ in steady}
    assert told(with_step(busy_workflow(), EPOCH + 100, by, reports), by=by) == steady


@pytest.mark.parametrize("by", STEPS)
def test_rates_and_the_time_left_are_those_of_a_steady_clock(by):
    def status(events):
        engine = Engine("ap1", DetectionSettings())
        engine.process(events)
        (found,) = engine.take_statuses()
        return found.rates, found.time - found.started, found.finish.expected - found.time

    script = Script()
    script.dag(nodes=40)
    for number in range(20):
        script.job(f"n{number}", 5 * number, 60 if number < 15 else None)
    events = script.transitions(until=140)[:-1]
    assert status(with_step(events, EPOCH + 100, by)) == status(events)


@pytest.mark.parametrize(("seed", "by"), [(1, 7200), (2, -7200)])
def test_splits_and_restores_change_nothing(seed, by):
    events = with_step(chaos(seed), EPOCH + 4000, by)
    whole, pieces = Engine("ap1", SETTINGS).process(events), in_pieces(events, random.Random(seed))
    assert list(map(encode_alert, pieces)) == list(map(encode_alert, whole))


def test_a_run_that_is_over_keeps_its_id():
    script, engine = Script(), Engine("ap1", DetectionSettings())
    script.plain()
    script.job(None, 0, 60, "failed")
    engine.process(script.transitions(until=1000)[:-1])
    (before,) = engine.take_statuses()
    engine.process([step(EPOCH + 1000, 7200), Transition(EPOCH + 9000, Event.TICK)])
    (after,) = engine.take_statuses()
    assert row_of(after).id == row_of(before).id


@pytest.mark.parametrize("by", [None, "soon", 1e300, -1e300, 0])
def test_a_step_that_does_not_fit_the_clock_is_ignored(by):
    events = busy_workflow()
    odd = Transition(EPOCH + 100, Event.CLOCK_STEPPED, detail=None if by is None else {"by": by})
    assert told([*events[:30], odd, *events[30:]]) == told(events)


def test_a_job_that_starts_after_an_unreported_step_back_is_not_slow():
    script = dag_with_history()
    script.job("later", 90, 60)
    *events, _, _ = script.transitions()
    events += [Transition(EPOCH + second, Event.TICK) for second in range(75, 160)]
    events.sort(key=lambda each: each.time)
    assert told(with_step(events, EPOCH + 80, -7200, reports=0)) == []
