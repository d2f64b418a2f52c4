"""The disk and the CPUs that a type's jobs should ask for."""

from collections import deque
from math import ceil
from typing import ClassVar, Final, Self

from river import base

from condorwatch.models.learners.memory_use import ENOUGH_JOBS, after_kill, round_up
from condorwatch.models.learners.statistics import quantile

DISK_MARGIN: Final = 1.25  # disk is seldom what limits a pool, so it pays to avoid every hold
DISK_STEPS: Final = 4  # round sizes for each doubling
SHORTEST_S: Final = 30  # in a shorter job, starting up and rounding hide the use of CPUs
SPARE_CPU: Final = 0.2  # this much over a whole number is a helper thread, and needs no CPU


class _RecentQuantile(base.Estimator):
    """A window of recent values, of which River's rolling quantile is taken when it is needed."""

    share: ClassVar[float]
    window: ClassVar[int]

    def __init__(self) -> None:
        self._recent: deque[float] = deque(maxlen=self.window)

    def _learn(self, value: float) -> None:
        self._recent.append(value)

    def to_state(self) -> list[float]:
        return list(self._recent)

    @classmethod
    def from_state(cls, state: list[float]) -> Self:
        new = cls()
        for value in state:
            new._learn(value)
        return new


class DiskUse(_RecentQuantile):
    """Advises a `request_disk`, in MB, with room for the largest of the recent jobs.

    Examples
    --------
    >>> model = DiskUse()
    >>> for used in [3900, 4200, 4100]:
    ...     model.update(used)
    >>> model.advise()
    6144
    >>> model.update_killed(limit=6144, used=6200)
    >>> model.advise()
    12288
    """

    share, window = 1.0, 128

    def update(self, used: float) -> None:
        self._learn(ceil(DISK_MARGIN * used))

    def update_killed(self, limit: float, used: float = 0) -> None:
        # One such job is enough to go by.
        for _ in range(max(1, ENOUGH_JOBS - len(self._recent))):
            self._learn(after_kill(limit, used))

    def advise(self) -> int | None:
        if len(self._recent) < ENOUGH_JOBS:
            return None
        return round_up(quantile(self._recent, self.share), DISK_STEPS)


class CpuNeed(_RecentQuantile):
    """Advises a `request_cpus` that covers the mean use of nine in ten recent jobs.

    Examples
    --------
    >>> model = CpuNeed()
    >>> for cpu in [1650, 1710, 1580]:
    ...     model.update(cpu, seconds=600)
    >>> model.advise()
    3
    """

    share, window = 0.9, 32

    def update(self, cpu: float, seconds: float) -> None:
        # Some pools log no CPU time at all for a job, which says nothing about its need.
        if cpu and seconds >= SHORTEST_S:
            self._learn(round(100 * cpu / seconds) / 100)

    def advise(self) -> int | None:
        if len(self._recent) < ENOUGH_JOBS:
            return None
        return max(1, ceil(quantile(self._recent, self.share) - SPARE_CPU))
