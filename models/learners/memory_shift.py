"""A lasting change in the memory that a type's jobs use."""

from collections import deque
from typing import Final, NamedTuple, Self

from river import base

RECENT: Final = 20  # jobs, which are compared with the EARLIER ones before them
EARLIER: Final = 60
OVERLAP: Final = 0.15  # the share of each group that may reach into the other's range
FACTOR: Final = 1.4  # between the medians; a smaller change seldom calls for another request
LEAST_MB: Final = 128  # HTCondor rounds requests to this, so a smaller change is none


class Shift(NamedTuple):
    """Median peaks in MB."""

    before: float
    after: float


class _Group:
    """The low, median and high peak of a run of jobs."""

    def __init__(self, size: int) -> None:
        from river import stats  # it loads NumPy, which a few jobs do not need

        self.low = stats.RollingQuantile(OVERLAP, size)
        self.median = stats.RollingQuantile(0.5, size)
        self.high = stats.RollingQuantile(1 - OVERLAP, size)

    def update(self, peak: float) -> None:
        self.low.update(peak)
        self.median.update(peak)
        self.high.update(peak)

    def lies_above(self, other: Self) -> bool:
        median, other_median = self.median.get() or 0, other.median.get() or 0
        if median < FACTOR * other_median or median < other_median + LEAST_MB:
            return False
        return (self.low.get() or 0) > (other.high.get() or 0)


class MemoryShift(base.DriftDetector):
    """Reports when nearly all recent peaks lie above, or below, nearly all earlier ones.

    `drift_detected` and `shift` are set by the job that shows the change, until the next update.
    The detector then starts afresh, so it reports each change once.

    Examples
    --------
    >>> model = MemoryShift()
    >>> for job, peak in enumerate([1000, 1100, 900] * 20 + [2000, 2200, 1800] * 20):
    ...     model.update(peak)
    ...     if model.drift_detected:
    ...         print(job, model.shift)
    76 Shift(before=1000.0, after=2000.0)
    """

    def __init__(self) -> None:
        super().__init__()
        self.shift: Shift | None = None
        self._start()

    def _start(self) -> None:
        self._peaks: deque[float] = deque(maxlen=RECENT + EARLIER)
        self._groups: tuple[_Group, _Group] | None = None  # made once there are enough peaks

    def update(self, x: float) -> None:
        self._peaks.append(x)
        self.shift, self._drift_detected = None, False
        if len(self._peaks) < 2 * RECENT:
            return
        recent, earlier = self._updated_groups()
        self._drift_detected = recent.lies_above(earlier) or earlier.lies_above(recent)
        if self._drift_detected:
            self.shift = Shift(earlier.median.get() or 0, recent.median.get() or 0)
            self._start()

    def _updated_groups(self) -> tuple[_Group, _Group]:
        """The recent and the earlier jobs, with the newest peak counted in."""
        peaks = self._peaks
        if self._groups is None:
            self._groups = _Group(RECENT), _Group(EARLIER)
            for place, peak in enumerate(peaks):
                self._groups[place < len(peaks) - RECENT].update(peak)
        else:
            self._groups[0].update(peaks[-1])
            self._groups[1].update(peaks[-RECENT - 1])
        return self._groups

    def to_state(self) -> list[float]:
        """Leaves out `shift`, which the caller reads straight after the update."""
        return list(self._peaks)

    @classmethod
    def from_state(cls, state: list[float]) -> Self:
        new = cls()
        new._peaks.extend(state)
        return new
