"""Each rate is a plain count of the events in its window."""

import random
from pathlib import Path

import pytest

from condorwatch.models.engine import Engine
from condorwatch.producers.collector import Collector
from condorwatch.schema.status import RATE_EVENTS, RATE_WINDOWS
from condorwatch.schema.transitions import Transition
from condorwatch.settings import Settings
from condorwatch.settings.detection import DetectionSettings
from tests.support.script import EPOCH

SURVEY = Path(__file__).parents[3] / "examples/runs/survey"
SETTINGS = DetectionSettings()


def lives(dice):
    """The (time, event, job) of jobs that are evicted and held, often within one second."""
    span = dice.choice((200, 5000, 20_000))
    for number in range(600):
        time, events = EPOCH + dice.randrange(span), ["submitted"]
        for _ in range(dice.choice((0, 0, 1, 2))):
            events += ["staging_in", *dice.choice((["started"], []))]
            events += dice.choice((["evicted"], ["held", "released"]))
        events += ["staging_in", "started", dice.choice(("succeeded", "failed"))]
        for event in events:
            time += dice.choice((2, 9, 70) if event == "staging_in" else (0, 0, 1, 7, 45))
            yield time, event, f"{number}.0"


def counted(events, now):
    return {
        name: {
            window: round(60 * sum(now - length < time <= now for time in times) / length, 3)
            for window, length in RATE_WINDOWS.items()
        }
        for name in RATE_EVENTS
        for times in [[time for time, event, _ in events if event == name]]
    }


@pytest.mark.parametrize("seed", range(12))
def test_every_window_equals_a_plain_count(seed):
    """Two logs report each event, and a few jobs' logs are found late."""
    dice = random.Random(seed)
    events = list(lives(dice))
    delays = {job: dice.choice((*[0] * 9, dice.randrange(9000))) for _, _, job in events}
    roles = dice.choice((["job"], ["nodes", "job"], ["job", "nodes"]))
    arrivals = sorted(
        (time + delays[job], order, index, role)
        for index, (time, event, job) in enumerate(events)
        for order, role in enumerate(roles)
        if (role, event) != ("nodes", "staging_in")
    )
    engine, stored, reported, checks = Engine("ap1", SETTINGS), {}, {}, 0
    engine.process([Transition(EPOCH, "workflow_started", role="dagman", workflow="w")])
    for offset, (arrival, _, index, role) in enumerate(arrivals):
        time, event, job = events[index]
        engine.process([Transition(time, event, role, offset, role, job, "w")])
        reported[index] = events[index]
        gap = arrivals[offset + 1][0] - arrival if offset + 1 < len(arrivals) else 4000
        if gap and dice.random() < 0.03:
            now = arrival + gap * dice.random()
            engine.process([Transition(now, "tick")])
            stored = {name: part for name, part in (stored | engine.dump_changes()).items() if part}
            engine = Engine.restore("ap1", SETTINGS, stored)
            (status,) = engine.take_statuses()
            assert status.rates == counted(reported.values(), now)
            for column, name in enumerate(RATE_EVENTS, 1):
                total = sum(event == name for _, event, _ in reported.values())
                assert sum(row[column] for row in status.series.rows) == total
            checks += 1
    assert checks > 5


def test_a_hold_that_two_logs_tell_of_counts_once():
    engine = Engine("ap1", SETTINGS)
    for transitions in Collector([SURVEY], Settings()).read_all():
        engine.process(transitions)
    (status,) = engine.take_statuses()
    assert sum(row[1 + RATE_EVENTS.index("held")] for row in status.series.rows) == 1


def test_a_submission_that_is_logged_after_the_start_counts(run):
    run.add(1, "started", job="1.0")
    run.add(1, "submitted", job="1.0")
    run.add(1, "submitted", job="1.0", role="job")
    engine = Engine("ap1", SETTINGS)
    engine.process(run.transitions())
    assert engine.take_statuses()[0].rates["submitted"]["1m"] == 1


def test_rates_go_on_after_the_clock_is_set_back(run):
    run.job("a", 0)
    engine = Engine("ap1", SETTINGS)
    engine.process(run.transitions(until=1000)[:-1])
    for second in range(400, 600):
        engine.process([Transition(EPOCH + second, "tick")])
        if second % 2:
            engine.process(
                [Transition(EPOCH + second, "submitted", job=f"{second}.1", workflow="w")]
            )
    # The workflow's clock runs a tenth slower, until the source's has caught up.
    assert 30 <= engine.take_statuses()[0].rates["submitted"]["1m"] <= 34
