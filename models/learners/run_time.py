"""How long jobs take, with those that still run counted as censored."""

from bisect import bisect_left
from collections.abc import Sequence
from math import ceil, inf
from typing import Final, NamedTuple

from condorwatch.models.learners.learner import Learner

MEDIAN_MARGIN: Final = 2.1  # a job is never slow before about twice the median
TAIL_EXPONENT: Final = 0.8  # the further the tail is from the median, the further it goes on
LARGEST_TAIL_MARGIN: Final = 3.0  # over the 90th percentile, or a wide type would have no limit
QUARTILE_MARGIN: Final = 2.0  # on top of the others, where the quartile stands in for the tail
DOUBT: Final = 5  # a limit from n jobs is raised by DOUBT / n
SHARES: Final = (0.1, 0.5, 0.75, 0.9)


class Estimate(NamedTuple):
    """Quantiles and a limit. They are infinite where too many jobs are still running."""

    jobs: int
    low: float  # the 10th percentile
    median: float
    high: float  # the 90th
    limit: float


class RunTime(Learner):
    """Learns run times, or their ratios to what was expected, and says what is too long.

    Short jobs finish first, so the first to finish understate the rest. The quantiles are
    therefore Kaplan-Meier's, over the latest finished jobs and all that are running.

    Parameters
    ----------
    window
        How many finished jobs are remembered.

    Examples
    --------
    >>> model = RunTime()
    >>> for seconds in [58, 61, 60, 63, 59, 62, 60, 61, 64, 60]:
    ...     model.update(seconds)
    >>> round(model.get().limit)
    189

    One job that runs on does not move the limit. If most do, nothing is too long yet.

    >>> round(model.get(running=[500]).limit)
    189
    >>> model.get(running=[500] * 20).limit
    inf
    """

    def __init__(self, window: int = 128) -> None:
        self.window = window
        self.n = 0
        self.recent: list[float] = []

    def update(self, x: float) -> None:
        self.n += 1
        self.recent.append(x)
        if self.n > self.window:
            del self.recent[0]

    def get(self, running: Sequence[float] = ()) -> Estimate:
        """`running` holds the times so far of unfinished jobs."""
        # The oldest job is the one being checked, so it must not raise its own limit.
        low, median, quartile, high = self._quantiles(sorted(running)[:-1])
        if high < inf:
            limit = _beyond(median, high)
        else:
            limit = QUARTILE_MARGIN * _beyond(median, quartile) if quartile < inf else inf
        return Estimate(self.n, low, median, high, limit * (1 + DOUBT / max(self.n, 1)))

    def _quantiles(self, running: list[float]) -> list[float]:
        finished = sorted(self.recent)
        if not finished:
            return [inf] * len(SHARES)
        if not running:
            return [finished[ceil(share * len(finished) - 1e-9) - 1] for share in SHARES]
        # The window is a sample of the finished jobs, and must weigh as much as they do.
        weight = max(1.0, min(self.n, 4 * len(running)) / len(finished))
        quantiles: list[float] = []
        survival = 1.0
        for rank, seconds in enumerate(finished):
            outlasting = len(running) - bisect_left(running, seconds)
            survival *= 1 - 1 / (len(finished) - rank + outlasting / weight)
            while 1 - survival >= SHARES[len(quantiles)] - 1e-9:
                quantiles.append(seconds)
                if len(quantiles) == len(SHARES):
                    return quantiles
        return quantiles + [inf] * (len(SHARES) - len(quantiles))


def _beyond(median: float, tail: float) -> float:
    margin = (tail / median) ** TAIL_EXPONENT if median else inf
    return max(MEDIAN_MARGIN * median, tail * min(float(margin), LARGEST_TAIL_MARGIN))
