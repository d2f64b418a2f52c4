"""Tells the engine when the access point's clock has stepped for good."""

from collections.abc import Iterator
from typing import Final

from msgspec.structs import replace

from condorwatch import clock
from condorwatch.schema.transitions import Event, Transition

_IN_TRANSIT_S: Final = 60  # a transition is passed on within this time of getting its timestamp


class StepReporter:
    """Puts a `CLOCK_STEPPED` between the transitions in the old time and those in the new."""

    def __init__(self) -> None:
        self._reported = clock.last_accepted()

    def add_to(self, batches: Iterator[list[Transition]]) -> Iterator[list[Transition]]:
        for transitions in batches:
            if step := clock.last_accepted():
                accepted, now = step.end + step.ahead, clock.now()
                if step != self._reported:
                    self._reported = step
                    yield [Transition(accepted, Event.CLOCK_STEPPED, detail={"by": step.ahead})]
                if now < accepted + _IN_TRANSIT_S:
                    transitions = [_in_new_time(each, step, now) for each in transitions]
            yield transitions


def _in_new_time(transition: Transition, step: clock.ClockStep, now: float) -> Transition:
    """Moves a transition that got its timestamp just before the step was accepted."""
    is_recent = step.end - _IN_TRANSIT_S < transition.time <= step.end
    if is_recent and (step.ahead > 0 or transition.time > now):
        return replace(transition, time=transition.time + step.ahead)
    return transition
