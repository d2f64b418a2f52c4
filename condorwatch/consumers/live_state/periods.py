"""When jobs waited, ran and were held: for one job, and summed for each job type."""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from operator import attrgetter
from typing import Final, NamedTuple

from msgspec import Struct

from condorwatch.consumers.attempts import SAME_STOP_S
from condorwatch.models.state.structs import HELD, IDLE, RUNNING
from condorwatch.schema.duplicates import without_copies
from condorwatch.schema.transitions import Event, Transition

LIVE_STATES: Final = (IDLE, RUNNING, HELD)
STEPS: Final = 200  # of a timeline; about one for every five pixels
_STATE_AFTER: Final = {
    **dict.fromkeys((Event.SUBMITTED, Event.RELEASED, Event.EVICTED), IDLE),
    **dict.fromkeys((Event.QUEUED_IN, Event.STAGING_IN, Event.STARTED), RUNNING),
    Event.HELD: HELD,
    **dict.fromkeys((Event.SUCCEEDED, Event.FAILED, Event.REMOVED, Event.VANISHED), ""),
}


class JobPeriod(Struct, gc=False):
    """A time that a job spent in one state. One in which it ran is an attempt."""

    state: str
    start: float
    host: str | None = None
    stop: Transition | None = None  # None while it lasts

    def end(self, now: float) -> float:
        return max(self.start, self.stop.time if self.stop else now)


def _was_just_evicted(periods: Sequence[JobPeriod], now: float) -> bool:
    stop = periods[-2].stop if len(periods) > 1 and periods[-1].state == IDLE else None
    return stop is not None and stop.event == Event.EVICTED and now - stop.time <= SAME_STOP_S


def periods_of(steps: Sequence[Transition]) -> list[JobPeriod]:
    """`steps` are one job's, from any number of logs."""
    if len({each.log for each in steps}) > 1:
        steps = sorted(without_copies(steps), key=attrgetter("time"))
    periods: list[JobPeriod] = []
    current = None
    for step in steps:
        state = _STATE_AFTER.get(step.event)
        if state is None:
            continue
        if step.event in (Event.HELD, Event.REMOVED) and _was_just_evicted(periods, step.time):
            periods.pop()  # it never waited, and this is what ended its attempt
            current = periods[-1]
        restarted = step.event == Event.STARTED and current and current.host
        if current is None or current.state != state or restarted:
            if current:
                current.stop = step
            if not state:
                break
            periods.append(current := JobPeriod(state, step.time))
        if step.event == Event.STARTED:
            current.host = step.host
    return periods


class TypeTimeline(NamedTuple):
    """How many jobs of one type were in each state, on average, in each of `STEPS` steps."""

    type: str
    began: float
    levels: dict[str, list[float]]  # only the states in which some time was spent


def type_timeline(
    name: str, periods: Sequence[JobPeriod], start: float, end: float
) -> TypeTimeline:
    levels = {
        state: _levels([each for each in periods if each.state == state], start, end)
        for state in LIVE_STATES
    }
    began = min((each.start for each in periods), default=end)
    return TypeTimeline(name, began, {state: each for state, each in levels.items() if any(each)})


def _levels(periods: Iterable[JobPeriod], start: float, end: float) -> list[float]:
    changes, scale = [0.0] * (STEPS + 2), STEPS / (end - start)
    for period in periods:
        for time, change in ((period.start, 1), (period.end(end), -1)):
            step, part = divmod(min(max(time - start, 0) * scale, STEPS), 1)
            changes[int(step)] += change * (1 - part)
            changes[int(step) + 1] += change * part
    return [round(level, 6) for level in accumulate(changes[:STEPS])]
