"""A change in how often something happens."""

from math import exp, log
from typing import Self

from river import base


class RateShift(base.DriftDetector):
    """Two-sided Poisson CUSUM of counts against a rate that it learns.

    The rate is not learned during a shift, so a fault does not hide itself. A fall that lasts
    `memory` seconds is the new normal. A rise is after `warm_up`, so that a fall from it shows.

    Parameters
    ----------
    threshold
        The log-likelihood ratio at which a shift is reported.
    factor
        The rise or fall that it is tuned to.
    memory
        Seconds over which the usual rate is averaged.
    warm_up
        Seconds to watch before reporting anything.

    Examples
    --------
    >>> shift = RateShift()
    >>> for count in [16, 14, 18, 15, 16, 17]:
    ...     shift.update(count, seconds=20)
    >>> shift.drift_detected
    False
    >>> for count in [1, 2, 1]:
    ...     shift.update(count, seconds=20)
    >>> shift.drift_detected, round(60 * shift.usual), round(60 * shift.recent)
    (True, 48, 4)
    """

    def __init__(
        self, threshold: float = 15, factor: float = 4, memory: float = 1800, warm_up: float = 60
    ) -> None:
        super().__init__()
        self.threshold = threshold
        self.factor = factor
        self.memory = memory
        self.warm_up = warm_up
        self.learned_count = self.learned_seconds = 0.0
        self.count = self.seconds = 0.0  # since the shift began
        self.evidence = 0.0  # negative for a fall

    @property
    def usual(self) -> float:
        return self.learned_count / self.learned_seconds if self.learned_seconds else 0.0

    @property
    def recent(self) -> float:
        return self.count / self.seconds if self.seconds else self.usual

    def update(self, x: float, seconds: float = 1.0) -> None:
        evidence = 0.0
        if self.learned_seconds >= self.warm_up:
            expected = seconds * (self.learned_count + 1) / self.learned_seconds
            weight = x * log(self.factor)
            rise = max(self.evidence, 0) + weight - expected * (self.factor - 1)
            fall = max(-self.evidence, 0) - weight + expected * (1 - 1 / self.factor)
            # Capped, so that a return to normal is seen as quickly as the shift was.
            cap = 2 * self.threshold
            evidence = min(rise, cap) if rise > max(fall, 0) else -min(max(fall, 0.0), cap)
        if evidence * self.evidence <= 0:
            if not self._drift_detected:
                self._learn(self.count, self.seconds)
            self.count = self.seconds = 0.0
            self._drift_detected = False
        self.evidence = evidence
        self.count += x
        self.seconds += seconds
        if abs(evidence) >= self.threshold:
            self._drift_detected = True
        patience = self.warm_up if self._drift_detected and evidence > 0 else self.memory
        if self.seconds > patience and self.seconds > 3 * seconds:
            self.learned_count, self.learned_seconds = self.count, self.seconds
            self.count = self.seconds = self.evidence = 0.0
            self._drift_detected = False
        elif not evidence:
            self._learn(self.count, self.seconds)
            self.count = self.seconds = 0.0

    def _learn(self, count: float, seconds: float) -> None:
        keep = exp(-seconds / self.memory)
        self.learned_count = keep * self.learned_count + count
        self.learned_seconds = keep * self.learned_seconds + seconds

    def to_state(self) -> list[float]:
        return [
            *(self.threshold, self.factor, self.memory, self.warm_up),
            *(self.learned_count, self.learned_seconds, self.count, self.seconds, self.evidence),
            self._drift_detected,
        ]

    @classmethod
    def from_state(cls, state: list[float]) -> Self:
        new = cls(*state[:4])
        new.learned_count, new.learned_seconds, new.count, new.seconds, new.evidence = state[4:9]
        new._drift_detected = bool(state[9])
        return new
