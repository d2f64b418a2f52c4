"""A rise in the share of jobs that fail."""

from math import log
from typing import Self

from river import base


class FailureShift(base.BinaryDriftDetector):
    """Bernoulli CUSUM of outcomes against the share of failures seen before.

    River's own drift detectors import SciPy, which takes longer than a whole small scan.

    Parameters
    ----------
    threshold
        The log-likelihood ratio at which a rise is reported.
    warm_up
        Outcomes to see before reporting anything.
    memory
        Outcomes over which the usual share is averaged.

    Examples
    --------
    >>> shift = FailureShift()
    >>> for failed in [False] * 30 + [True] + [False] * 30:
    ...     shift.update(failed)
    >>> seen = 0
    >>> while not shift.drift_detected:
    ...     shift.update(True)
    ...     seen += 1
    >>> seen
    5
    """

    LEAST_SHARE = 0.05  # so that a few failures after a spotless start are not a shift
    RAISED_SHARE = 0.5

    def __init__(self, threshold: float = 11, warm_up: int = 3, memory: int = 1000) -> None:
        super().__init__()
        self.threshold = threshold
        self.warm_up = warm_up
        self.memory = memory
        self.learned_failures = self.learned_outcomes = 0.0
        self.failures = self.outcomes = 0.0  # since the rise began
        self.evidence = 0.0

    @property
    def usual(self) -> float:
        return self.learned_failures / self.learned_outcomes if self.learned_outcomes else 0.0

    def update(self, x: bool) -> None:
        self.failures += x
        self.outcomes += 1
        usual = max(self.usual, self.LEAST_SHARE)
        if self.learned_outcomes >= self.warm_up and usual < self.RAISED_SHARE:
            raised = max(self.RAISED_SHARE, (1 + usual) / 2)
            step = log(raised / usual) if x else log((1 - raised) / (1 - usual))
            self.evidence = min(max(self.evidence + step, 0.0), 2 * self.threshold)
        if self.evidence >= self.threshold:
            self._drift_detected = True
        elif not self.evidence:
            if not self._drift_detected:
                self.learn_many(self.failures, self.outcomes)
            self.failures = self.outcomes = 0.0
            self._drift_detected = False

    def learn_many(self, failures: float, outcomes: float) -> None:
        """Takes outcomes as normal, without looking for a rise."""
        keep = (1 - 1 / self.memory) ** outcomes
        self.learned_failures = keep * self.learned_failures + failures
        self.learned_outcomes = keep * self.learned_outcomes + outcomes

    def to_state(self) -> list[float]:
        return [
            *(self.threshold, self.warm_up, self.memory),
            *(self.learned_failures, self.learned_outcomes, self.failures, self.outcomes),
            *(self.evidence, self._drift_detected),
        ]

    @classmethod
    def from_state(cls, state: list[float]) -> Self:
        new = cls(state[0], int(state[1]), int(state[2]))
        new.learned_failures, new.learned_outcomes, new.failures, new.outcomes = state[3:7]
        new.evidence, new._drift_detected = state[7], bool(state[8])
        return new
