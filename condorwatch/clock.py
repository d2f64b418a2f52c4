"""The time of day, for a process that must outlast a wrong step of the machine's clock.

Use `now` for a timestamp, and `correct` for one that another process on this machine wrote.
Measure an interval with `time.monotonic`, because `now` follows a step that lasts, even backwards.
"""

import threading
import time
from math import inf
from typing import Final, NamedTuple

LASTING_S: Final = 120  # long enough for a time service to undo a wrong step
_LEAST_STEP_S: Final = 2  # a smaller change is drift, and is followed at once
_PRECISION_S: Final = 1  # logs and job ads cut their timestamps to whole seconds
_REMEMBERED_S: Final = 300  # by then, what was written during a step has been read


class ClockStep(NamedTuple):
    """A period, in trusted time, during which the machine's clock was `ahead` seconds ahead."""

    start: float
    end: float
    ahead: float


class TrustedClock:
    """The time of day. After a step of the system clock, it keeps the old time for a while."""

    def __init__(self) -> None:
        self.steps: tuple[ClockStep, ...] = ()  # the recent ones that are not trusted, newest first
        self.accepted: ClockStep | None = None  # the last one that lasted
        self._lock = threading.Lock()
        self._last = time.time()
        self._boot_time = self._last - time.monotonic()
        self._ahead = 0.0
        self._trusted_from = inf  # when the present step will be accepted

    def now(self) -> float:
        """Unix time, which a step of the machine's clock changes only after `LASTING_S`."""
        with self._lock:
            wall, uptime = time.time(), time.monotonic()
            steady = self._boot_time + uptime
            if abs(wall - steady - self._ahead) >= _LEAST_STEP_S:
                self._note_step(wall - steady, steady)
            if steady >= self._trusted_from:
                self.accepted = self.steps[0]._replace(end=steady)
                self.steps, self._ahead, self._trusted_from = (), 0.0, inf
            if not self._ahead:
                self._boot_time, steady = wall - uptime, wall
            if self.steps and self.steps[0].end < steady - _REMEMBERED_S:
                self.steps = ()
            self._last = steady
            return steady

    def correct(self, timestamp: float) -> float:
        """The trusted time of a timestamp, which changes only if it was written during a step."""
        for step in self.steps:
            present = self.now()
            if step.end - _PRECISION_S <= timestamp <= present:
                break  # it could also have been written after the step was undone
            if step.start - _PRECISION_S <= timestamp - step.ahead <= min(step.end, present):
                return timestamp - step.ahead
        return timestamp

    def _note_step(self, ahead: float, steady: float) -> None:
        recent = (step for step in self.steps if step.end >= steady - _REMEMBERED_S)
        self.steps = tuple(step._replace(end=min(step.end, steady)) for step in recent)
        self._ahead, self._trusted_from = 0.0, inf
        if abs(ahead) >= _LEAST_STEP_S:
            self.steps = (ClockStep(self._last, inf, ahead), *self.steps)
            self._ahead, self._trusted_from = ahead, steady + LASTING_S


_clock: Final = TrustedClock()
now, correct = _clock.now, _clock.correct


def has_stepped() -> bool:
    """Whether `correct` may change a timestamp."""
    return bool(_clock.steps)


def last_accepted() -> ClockStep | None:
    """The last step that lasted. At its `end`, `now` jumped by its `ahead`."""
    return _clock.accepted
