"""A rise in the share of jobs that fail."""

from math import log
from typing import Any, Final, Self

from river import base

from condorwatch.models.learners.river_estimators import PageHinkley
from condorwatch.models.learners.statistics import MovingMean

LEAST_RISE: Final = 0.1  # of the share; a smaller one is not looked for
THRESHOLD: Final = 3.0  # failures beyond those expected: four in a row after a healthy start
# Where failures are common they often come in clumps, so a rise must also be this unlikely,
# unless no job had failed before it.
EVIDENCE: Final = 9.0  # a log-likelihood ratio
MEMORY: Final = 1000  # outcomes from which the usual share is taken; the older half then goes


class RecentShare(MovingMean):
    """The share of failures in about the last 12 outcomes."""

    __slots__ = ()
    rate = 0.08


class FailureShift(base.BinaryDriftDetector):
    """River's `PageHinkley` on a workflow's outcomes. It reports a rise for as long as it lasts.

    Parameters
    ----------
    sensitivity
        Divides the evidence that a rise needs.

    Examples
    --------
    >>> shift = FailureShift()
    >>> for failed in [False] * 30 + [True] + [False] * 30:
    ...     shift.update(failed)
    >>> while not shift.drift_detected:
    ...     shift.update(True)
    >>> shift.failures, shift.outcomes, round(shift.usual, 3)
    (4, 4, 0.016)
    """

    def __init__(self, sensitivity: float = 1.0) -> None:
        super().__init__()
        self.sensitivity = sensitivity
        self.failures = self.outcomes = 0  # since the rise began
        self._recent = RecentShare()
        self._history = bytearray()  # the outcomes outside a rise, from which `_test` is rebuilt
        self._test: PageHinkley | None = None

    @property
    def usual(self) -> float:
        return self._history.count(1) / len(self._history) if self._history else 0.0

    def update(self, x: bool) -> None:
        if self._drift_detected:
            self._follow_rise(x)
            return
        if len(self._history) >= MEMORY:
            self._forget_oldest()
        self._history.append(x)
        if self._test:
            self._test.update(x)
        elif x and self._may_have_risen():
            self._test = self._fed_test()
        if self._test and self._test.drift_detected:
            self._test = None  # it would start afresh, and forget the usual share
            if x:
                self._confirm()

    def update_successes(self, count: int) -> None:
        """The same as that many calls of `update(False)`, but quick."""
        while count and self._drift_detected:
            self._follow_rise(False)
            count -= 1
        if len(self._history) + count > MEMORY:
            self._history += bytes(min(count, MEMORY))
            self._forget_oldest()
        else:
            for _ in range(count):
                self.update(False)

    def _forget_oldest(self) -> None:
        del self._history[: -MEMORY // 2]
        self._test = None

    def _may_have_risen(self) -> bool:
        """Spares feeding River's test where it could find nothing."""
        failures = self._history.count(1)
        return THRESHOLD / self.sensitivity < failures < len(self._history)

    def _fed_test(self) -> PageHinkley:
        test = PageHinkley(
            min_instances=len(self._history),
            delta=LEAST_RISE,
            threshold=THRESHOLD / self.sensitivity,
            alpha=1.0,
            mode="up",
        )
        for outcome in self._history:
            test.update(outcome)
        return test

    def _confirm(self) -> None:
        """Finds where the rise began, which River does not tell, and whether it may be chance."""
        history, allowed = self._history, self.usual + LEAST_RISE
        excess, most, length = 0.0, 0.0, 1
        for count, outcome in enumerate(reversed(history), 1):
            excess += outcome - allowed
            if excess > most:
                most, length = excess, count
        before, since = history[:-length], history[-length:]
        evidence = _fit(before) + _fit(since) - _fit(history)
        if 1 not in before or evidence >= EVIDENCE / self.sensitivity:
            self._history, self.failures, self.outcomes = before, since.count(1), length
            self._recent = RecentShare(self.failures / length)
            self._drift_detected = True

    def _follow_rise(self, failed: bool) -> None:
        self.failures += failed
        self.outcomes += 1
        self._recent.update(failed)
        if not failed and self._recent.value < self.usual + LEAST_RISE / 2:
            self.failures = self.outcomes = 0
            self._drift_detected = False

    def to_state(self) -> dict[str, Any]:
        return {
            "sensitivity": self.sensitivity,
            "history": "".join(map(str, self._history)),
            "rise": [self.failures, self.outcomes, self._recent.value],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any] | list[float]) -> Self:
        if isinstance(state, list):
            state = _from_first_release(state)
        new = cls(state["sensitivity"])
        new._history = bytearray(map(int, state["history"]))
        new.failures, new.outcomes, recent = state["rise"]
        new._recent, new._drift_detected = RecentShare(recent), new.outcomes > 0
        return new


def _fit(outcomes: bytearray) -> float:
    """The log-likelihood of the outcomes, if they all have one chance of failure."""
    counts = outcomes.count(0), outcomes.count(1)
    return sum(count * log(count / len(outcomes)) for count in counts if count)


def _from_first_release(state: list[float]) -> dict[str, Any]:
    """Release 0.1.0 stored counts, and a threshold that was 11 at a sensitivity of 1."""
    threshold, _, _, usual_failures, usual_outcomes, failures, outcomes, _, risen = state
    history = _spread(usual_failures, usual_outcomes)
    return {
        "sensitivity": 11 / threshold,
        "history": history if risen else history + _spread(failures, outcomes),
        "rise": [int(failures), int(outcomes), failures / outcomes] if risen else [0, 0, 0.0],
    }


def _spread(failures: float, outcomes: float) -> str:
    """Outcomes with that share of failures, evenly spaced."""
    share, count = failures / (outcomes or 1), min(round(outcomes), MEMORY // 2)
    return "".join(str(round(share * (n + 1)) - round(share * n)) for n in range(count))
