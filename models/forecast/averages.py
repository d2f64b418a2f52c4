"""River's estimators, fed from stored windows so that a restored run gives the same figures."""

from collections.abc import Iterable, Sequence

from river import stats


def mean(values: Iterable[float]) -> float:
    """The mean, or 0 where there are no values."""
    estimator = stats.Mean()
    for value in values:
        estimator.update(value)
    return estimator.get()


def weighted_mean(pairs: Iterable[tuple[float, float]]) -> float:
    """The mean of (value, weight) pairs, or 0 where nothing has any weight."""
    estimator = stats.Mean()
    for value, weight in pairs:
        if weight > 0:
            estimator.update(value, weight)
    return estimator.get()


def quantile(values: Sequence[float], share: float) -> float:
    """The exact quantile, or 0 where there are no values."""
    estimator = stats.RollingQuantile(share, window_size=max(1, len(values)))
    for value in values:
        estimator.update(value)
    return estimator.get() or 0.0


def median(values: Sequence[float]) -> float:
    """The median, or 0 where there are no values."""
    return quantile(values, 0.5)


def updated_mean(before: float, count: int, value: float) -> float:
    """The mean after one more value. One weighted update restores River's estimator exactly."""
    estimator = stats.Mean()
    if count:
        estimator.update(before, count)
    estimator.update(value)
    return estimator.get()
