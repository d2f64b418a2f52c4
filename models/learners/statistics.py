"""River's statistics, in forms that can be stored as plain JSON."""

from collections.abc import Sequence
from typing import ClassVar, Self

from condorwatch.models.learners.river_estimators import EWMean, RollingQuantile


def quantile(values: Sequence[float], share: float) -> float:
    """River's `RollingQuantile` of a stored window, which must not be empty."""
    estimator = RollingQuantile(share, len(values))
    for value in values:
        estimator.update(value)
    return estimator.get() or 0.0


def ranked(values: Sequence[float], rank: int) -> float:
    """The value with `rank` smaller ones. Rounding undoes River's interpolation."""
    if not rank:
        return min(values)
    return round(quantile(values, rank / (len(values) - 1)), 9)


class MovingMean:
    """River's `EWMean`, which is stored as one number.

    Examples
    --------
    >>> mean = MovingMean(4.0)
    >>> mean.update(0.0)
    >>> round(mean.value, 2)
    3.6
    """

    __slots__ = ("_mean", "value")
    rate: ClassVar[float] = 0.1  # averages over about 10 values; a subclass may set another

    def __init__(self, value: float = 0.0) -> None:
        self.value = value
        self._mean: EWMean | None = None

    def update(self, x: float) -> None:
        if x == self.value:
            return
        if self._mean is None:
            self._mean = EWMean(self.rate)
            self._mean.update(self.value)
        self._mean.update(x)
        self.value = self._mean.get()

    def to_state(self) -> float:
        return self.value

    @classmethod
    def from_state(cls, state: float) -> Self:
        return cls(state)
