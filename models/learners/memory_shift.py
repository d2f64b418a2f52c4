"""A lasting change in the memory that a type's jobs use."""

from collections import deque
from typing import Final, NamedTuple, Self

from river import base

from condorwatch.models.learners.river_estimators import RollingQuantile
from condorwatch.models.learners.statistics import quantile

RECENT: Final = 20  # jobs, which are compared with the EARLIER ones before them
EARLIER: Final = 60
OVERLAP: Final = 0.15  # the share of each group that may reach into the other's range
FACTOR: Final = 1.4  # between the medians; a smaller change seldom calls for another request
LEAST_MB: Final = 128  # HTCondor rounds requests to this, so a smaller change is none


class Shift(NamedTuple):
    """Median peaks in MB."""

    before: float
    after: float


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
        self._medians: tuple[RollingQuantile, RollingQuantile] | None = None  # made when needed

    def update(self, x: float) -> None:
        self._peaks.append(x)
        self.shift, self._drift_detected = None, False
        if len(self._peaks) < 2 * RECENT:
            return
        before, after = self._updated_medians()
        low, high = (before, after) if before < after else (after, before)
        if high >= FACTOR * low and high >= low + LEAST_MB and self._are_apart(before < after):
            self.shift, self._drift_detected = Shift(before, after), True
            self._start()

    def _updated_medians(self) -> tuple[float, float]:
        """Those of the earlier and the recent jobs, with the newest peak counted in."""
        peaks = self._peaks
        if self._medians is None:
            self._medians = RollingQuantile(0.5, EARLIER), RollingQuantile(0.5, RECENT)
            for place, peak in enumerate(peaks):
                self._medians[place >= len(peaks) - RECENT].update(peak)
        else:
            self._medians[0].update(peaks[-RECENT - 1])
            self._medians[1].update(peaks[-1])
        return self._medians[0].get() or 0, self._medians[1].get() or 0

    def _are_apart(self, has_risen: bool) -> bool:
        peaks = list(self._peaks)
        earlier, recent = peaks[:-RECENT], peaks[-RECENT:]
        lower, higher = (earlier, recent) if has_risen else (recent, earlier)
        return quantile(higher, OVERLAP) > quantile(lower, 1 - OVERLAP)

    def to_state(self) -> list[float]:
        """Leaves out `shift`, which the caller reads straight after the update."""
        return list(self._peaks)

    @classmethod
    def from_state(cls, state: list[float]) -> Self:
        new = cls()
        new._peaks.extend(state)
        return new
