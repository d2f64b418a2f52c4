"""River's estimators, fed from stored figures so that a restored run gives the same forecast."""

from collections.abc import Iterable, Sequence

from condorwatch.models.learners.river_estimators import Mean
from condorwatch.models.learners.statistics import quantile


def weighted_mean(pairs: Iterable[tuple[float, float]]) -> float:
    """The mean of (value, weight) pairs, or 0 where nothing has any weight."""
    estimator = Mean()
    for value, weight in pairs:
        if weight > 0:
            estimator.update(value, weight)
    return estimator.get()


def median(values: Sequence[float]) -> float:
    """The median, or 0 where there are no values."""
    return quantile(values, 0.5) if values else 0.0
