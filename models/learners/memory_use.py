"""The memory that a type's jobs need, and the requests that waste least on them."""

from collections.abc import Iterable
from math import ceil, exp
from typing import Any, Final, NamedTuple, Self

from river import base

from condorwatch.models.learners.river_estimators import Max, Mean

STEP_MB: Final = 128  # HTCondor rounds a request up to a multiple of this
STEPS: Final = 16  # round sizes for each doubling, so that rounding adds at most 6%
ENOUGH_JOBS: Final = 3  # fewer say nothing about how jobs differ
REMEMBERED_JOBS: Final = 512  # at this many, all that was learned is given half its weight
LEAST_WEIGHT: Final = 0.1  # so that a single large job is forgotten after about 1,000 others
# The share of later jobs that outgrow the largest of n is OUTGROWING + DOUBT / (n + 1). It never
# falls to nothing, because a workflow's first jobs are not a fair sample of it.
OUTGROWING: Final = 0.05
DOUBT: Final = 0.25
# They outgrow it by EXCESS_MB on average, plus a share of the gap from the mean to the largest.
EXCESS_MB: Final = 64
EXCESS_SHARE: Final = 0.1
KILL_PRICE: Final = 3  # besides its lost run, a kill costs as much as this many jobs' slack
RETRY_FACTOR: Final = 2  # nothing is known of a job that outgrew a request that fitted all others
KILLED_MARGIN: Final = 1.25  # over the last sample of a killed job, which was still growing
MOST_RETRIES: Final = 2  # up to the largest job; one more follows, for a job that is larger still


class MemoryAdvice(NamedTuple):
    """Values for `request_memory` and `retry_request_memory`."""

    first_mb: int
    retries_mb: tuple[int, ...]
    reserved_mb: float  # what a job would reserve on average, with killed attempts counted in


class _Needs(NamedTuple):
    """The jobs, and their seconds, that need each round size."""

    jobs: dict[int, float]
    seconds: dict[int, float]
    largest: float


def round_up(megabytes: float, steps: int = STEPS) -> int:
    """The next round size, of which there are `steps` (a power of two) for each doubling."""
    size = max(1, ceil(megabytes))
    step = max(STEP_MB, (1 << size.bit_length() - 1) // steps)
    return -(-size // step) * step


def after_kill(limit: float, used: float = 0) -> int:
    """A request that should do for a job that was killed at `limit`, last seen using `used`."""
    return round_up(max(RETRY_FACTOR * limit, KILLED_MARGIN * used))


class MemoryUse(base.Estimator):
    """Learns how many jobs need each size and how long they run, and advises on requests.

    The advice is the ladder with the least expected cost, which is the memory reserved over all
    attempts plus a price for each job killed. It extends Tovar et al.'s rule with that price, a
    second retry, jobs larger than any so far, and jobs whose need is only known to exceed a limit.

    Examples
    --------
    >>> model = MemoryUse()
    >>> for peak in [1800, 1900, 1750, 1850] * 10 + [7000]:
    ...     model.update(peak, seconds=600)
    >>> model.advise()[:2]
    (1920, (8704, 17408))

    Jobs that were killed need more than their limit.

    >>> model = MemoryUse()
    >>> model.update_killed(limit=2048, used=2050)
    >>> model.advise()[:2]
    (4096, (8192,))
    """

    def __init__(self) -> None:
        self._seconds: dict[int, Mean] = {}  # by round size; `n` counts the jobs
        self._peak = _mean()
        self._largest = Max()
        # The request to try next, by the least round size that killed jobs may need.
        self._killed: dict[int, Mean] = {}

    @property
    def jobs(self) -> float:
        """The weight of the finished jobs, which is their number up to `REMEMBERED_JOBS`."""
        return self._peak.n

    @property
    def mean(self) -> float:
        """The mean peak of the finished jobs, in MB."""
        return self._peak.get()

    @property
    def slack(self) -> float:
        """The MB-seconds that a job would leave unused if all asked for the largest peak."""
        if not self.jobs:
            return 0.0
        seconds = sum(mean.n * mean.get() for _, mean in sorted(self._seconds.items()))
        return max(0.0, self._largest.get() - self._peak.get()) * seconds / self.jobs

    def update(self, peak: float, seconds: float) -> None:
        """Learns from a job that ran to its end, with its peak in MB."""
        size = round_up(peak)
        if (mean := self._seconds.get(size)) is None:
            mean = self._seconds[size] = _mean()
        mean.update(seconds + 1)  # logs round down to whole seconds, and no job weighs nothing
        self._peak.update(peak)
        self._largest.update(peak)
        if self._peak.n >= REMEMBERED_JOBS:
            self._fade()

    def update_killed(self, limit: float, used: float = 0) -> None:
        """Learns from an attempt that was killed at `limit` MB, last seen using `used`."""
        least = round_up(max(limit + 1, used))
        self._killed.setdefault(least, _mean()).update(after_kill(limit, used))

    def advise(self, slack: float | None = None) -> MemoryAdvice | None:
        """`slack` is the workflow's `mean_slack`, with which its cheap types get more room."""
        if self.jobs < ENOUGH_JOBS and not self._killed:
            return None
        needs = self._needs()
        sizes, chance, time_share = self._exceeding(needs)
        # For each size: the least that is reserved after a job outgrows it, and the sizes for that.
        last = {
            size: (time_share[size] * RETRY_FACTOR * size, (RETRY_FACTOR * size,))
            for size in sizes
            if size >= needs.largest
        }
        plans: dict[int, tuple[float, tuple[int, ...]]] = dict(last)
        for _ in range(MOST_RETRIES):
            plans |= {
                size: min(
                    (time_share[size] * retry + cost, (retry, *rest))
                    for retry, (cost, rest) in plans.items()
                    if retry > size
                )
                for size in sizes
                if size not in last
            }
        mean_seconds = sum(needs.seconds.values()) / sum(needs.jobs.values())
        price = KILL_PRICE * (self.slack if slack is None else slack) / mean_seconds
        first = min(sizes, key=lambda size: size + plans[size][0] + price * chance[size])
        return MemoryAdvice(first, plans[first][1], first + plans[first][0])

    def _needs(self) -> _Needs:
        """Shares each killed job out among the larger finished ones, as Kaplan and Meier do."""
        jobs = {size: mean.n for size, mean in sorted(self._seconds.items())}
        each = {size: self._seconds[size].get() for size in jobs}
        usual = sum(jobs[size] * each[size] for size in jobs) / self.jobs if jobs else 1.0
        largest = self._largest.get()
        for least, killed in sorted(self._killed.items(), reverse=True):
            larger = {size: count for size, count in jobs.items() if size >= least}
            if not larger:
                largest = round_up(killed.get())
                larger, each[largest] = {largest: 1.0}, usual
            total = sum(larger.values())
            for size, count in larger.items():
                jobs[size] = jobs.get(size, 0.0) + killed.n * count / total
        return _Needs(jobs, {size: jobs[size] * each[size] for size in jobs}, largest)

    def _exceeding(self, needs: _Needs) -> tuple[list[int], dict[int, float], dict[int, float]]:
        """The sizes worth asking for, and the shares of later jobs and their time above each."""
        sizes = sorted(needs.jobs)
        guessed = needs.largest > self._largest.get()  # then it has its margin already
        while not guessed and (size := round_up(sizes[-1] + 1)) <= RETRY_FACTOR * needs.largest:
            sizes.append(size)
        jobs, seconds = sum(needs.jobs.values()), sum(needs.seconds.values())
        outgrowing = OUTGROWING + DOUBT / (jobs + 1)
        excess = EXCESS_MB + EXCESS_SHARE * (needs.largest - self._peak.get())
        chance, time_share = {}, {}
        jobs_above = time_above = 0.0
        for size in reversed(sizes):
            beyond = outgrowing * exp(-max(0.0, size - needs.largest) / excess)
            chance[size] = beyond + (1 - outgrowing) * jobs_above / jobs
            time_share[size] = beyond + (1 - outgrowing) * time_above / seconds
            jobs_above += needs.jobs.get(size, 0.0)
            time_above += needs.seconds.get(size, 0.0)
        return sizes, chance, time_share

    def _fade(self) -> None:
        self._seconds, self._killed = _halved(self._seconds), _halved(self._killed)
        self._peak = _mean(self._peak.get(), self._peak.n / 2)
        largest = min(self._largest.get(), max(self._seconds))
        self._largest = Max()
        self._largest.update(largest)

    def to_state(self) -> list[Any]:
        return [
            [self._peak.get(), self.jobs, self._largest.get()] if self.jobs else [],
            *(
                [[size, mean.get(), mean.n] for size, mean in sorted(table.items())]
                for table in (self._seconds, self._killed)
            ),
        ]

    @classmethod
    def from_state(cls, state: list[Any]) -> Self:
        new, (peaks, seconds, killed) = cls(), state
        if peaks:
            new._peak = _mean(*peaks[:2])
            new._largest.update(peaks[2])
        new._seconds = {size: _mean(value, weight) for size, value, weight in seconds}
        new._killed = {size: _mean(value, weight) for size, value, weight in killed}
        return new


def mean_slack(types: Iterable[MemoryUse]) -> float:
    """The slack of an average job of a workflow's types."""
    mean = _mean()
    for use in types:
        if use.jobs:
            mean.update(use.slack, use.jobs)
    return mean.get()


def _mean(value: float = 0, weight: float = 0) -> Mean:
    mean = Mean()
    if weight:
        mean.update(value, weight)
    return mean


def _halved(table: dict[int, Mean]) -> dict[int, Mean]:
    return {
        size: _mean(mean.get(), mean.n / 2)
        for size, mean in table.items()
        if mean.n / 2 >= LEAST_WEIGHT
    }
