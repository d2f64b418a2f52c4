"""The trusted clock, and an engine whose source's clock is set back."""

import pytest

from condorwatch import clock
from condorwatch.models.engine import Engine
from condorwatch.producers.clock_steps import StepReporter
from condorwatch.schema.transitions import Event, Transition
from condorwatch.settings.detection import DetectionSettings
from tests.support.script import EPOCH, Script, at


class Machine:
    """Stands in for the `time` module."""

    uptime = ahead = 0

    def time(self):
        return EPOCH + self.uptime + self.ahead

    def monotonic(self):
        return self.uptime

    def run(self, trusted, seconds):
        for _ in range(seconds):
            self.uptime += 1
            trusted.now()


@pytest.fixture
def machine(monkeypatch):
    monkeypatch.setattr(clock, "time", fake := Machine())
    return fake


@pytest.mark.parametrize("ahead", [-600, -5, 5, 7200, 60 * 86400])
def test_a_step_is_trusted_only_once_it_has_lasted(machine, ahead):
    trusted = clock.TrustedClock()
    machine.ahead = ahead
    machine.run(trusted, clock.LASTING_S)
    assert trusted.now() == EPOCH + machine.uptime
    machine.run(trusted, 1)
    assert trusted.now() == machine.time()
    assert trusted.correct(machine.time()) == machine.time()


def test_short_steps_do_not_add_up(machine):
    trusted = clock.TrustedClock()
    for machine.ahead in [7200, 0, 7200, -600, 7200]:
        machine.run(trusted, clock.LASTING_S - 1)
        assert trusted.now() == EPOCH + machine.uptime


def test_drift_is_followed_at_once(machine):
    trusted = clock.TrustedClock()
    for machine.ahead in range(10):
        assert trusted.now() == machine.time()


@pytest.mark.parametrize("ahead", [-600, 60, 7200])
def test_only_timestamps_written_during_a_step_are_corrected(machine, ahead):
    trusted, written = clock.TrustedClock(), {}
    for machine.ahead in (0, ahead, 0):
        machine.run(trusted, 10)
        written[machine.time()] = EPOCH + machine.uptime
        assert {each: trusted.correct(each) for each in written} == written
    machine.run(trusted, 45)  # a right clock now shows what the one 60 s ahead did
    assert trusted.correct(machine.time()) == machine.time()


@pytest.mark.parametrize("ahead", [-600, 7200])
def test_the_engine_is_told_once_and_gets_only_the_new_time_after_it(machine, monkeypatch, ahead):
    trusted = clock.TrustedClock()
    monkeypatch.setattr(clock, "_clock", trusted)
    monkeypatch.setattr(clock, "now", trusted.now)
    reporter = StepReporter()

    def sent(*times):
        batches = reporter.add_to(iter([[Transition(each, Event.TICK) for each in times]]))
        return [(each.event, each.time) for batch in batches for each in batch]

    machine.ahead = ahead
    machine.run(trusted, clock.LASTING_S)
    old = trusted.now()
    assert sent(old) == [(Event.TICK, old)]
    machine.run(trusted, 1)
    new = trusted.now()
    assert sent(old, new) == [(Event.CLOCK_STEPPED, new), (Event.TICK, new - 1), (Event.TICK, new)]
    assert sent(new) == [(Event.TICK, new)]


def ticks(start, end):
    return [Transition(EPOCH + second, Event.TICK) for second in range(start, end)]


@pytest.mark.parametrize("step", [600, 7200, 60 * 86400])
def test_deadlines_keep_coming_after_the_clock_is_set_back_for_good(step):
    script, settings = Script(), DetectionSettings()
    script.dag()
    job = script.job("a", 0)
    script.add(60, "failed", job=job, node="a", exit_code=1, diagnosis="exit_code")
    *before, failure, _, _ = script.transitions()
    failure.time -= step
    engine = Engine("ap1", settings)
    assert not engine.process([*before, *ticks(2, 50), *ticks(50 - step, 60 - step)])
    engine = Engine.restore("ap1", settings, engine.dump_changes())
    records = engine.process([failure, *ticks(60 - step, 90 - step)])
    assert [each.kind for each in records] == ["job_failed"]
    assert engine.source_status().clock.timestamp() == EPOCH + 89 - step


def test_a_workflow_is_back_on_the_sources_clock_in_the_end():
    script, engine = Script(), Engine("ap1", DetectionSettings())
    script.dag()
    job = script.job("a", 0)
    script.add(1000, "failed", job=job, node="a", exit_code=1, diagnosis="exit_code")
    *before, failure, _, _ = script.transitions()
    engine.process([*before, *ticks(2, 50), *ticks(-50, 1000)])
    (alert,) = [a for a in engine.process([failure, *ticks(1000, 1030)]) if a.kind == "job_failed"]
    assert alert.started.timestamp() == failure.time
    assert at(alert) < 1030
