"""How long jobs wait for a slot, and who gets one first."""

from bisect import bisect_right
from typing import Final, NamedTuple

from condorwatch.models.learners.learner import Learner
from condorwatch.models.learners.river_estimators import RollingMax

MARGIN: Final = 3  # times the longest recent wait, because waits vary widely


class Standing(NamedTuple):
    """Where a waiting job stands among the peers that started last."""

    peers: int
    longest: float  # of their waits
    limit: float
    overtaken_by: int


class QueueWait(Learner):
    """Learns from each start. In a busy pool all waits grow together, and the limit with them.

    Parameters
    ----------
    window
        How many starts are remembered.

    Examples
    --------
    >>> model = QueueWait()
    >>> for queued in [0, 10, 20, 30]:
    ...     model.update(queued, started=queued + 15)
    >>> model.get(queued=5)
    Standing(peers=4, longest=15, limit=45, overtaken_by=3)
    """

    def __init__(self, window: int = 32) -> None:
        self.window = window
        self.queued: list[float] = []
        self.waits: list[float] = []
        self._longest: RollingMax | None = None  # made when a wait is first judged
        self._unseen = 0  # the latest waits, which `_longest` gets when it is next asked
        self._in_order: list[float] = []  # `queued`, as it was then

    def update(self, queued: float, started: float) -> None:
        self.queued.append(queued)
        self.waits.append(started - queued)
        self._unseen += 1
        if len(self.waits) > self.window:
            del self.queued[0], self.waits[0]

    def get(self, queued: float) -> Standing:
        """For a job that has been waiting since `queued`."""
        if self.waits and (self._unseen or not self._longest):
            self._catch_up()
        longest = (self._longest.get() or 0.0) if self._longest else 0.0
        later = len(self._in_order) - bisect_right(self._in_order, queued)
        return Standing(len(self.waits), longest, MARGIN * longest, later)

    def _catch_up(self) -> None:
        if self._longest is None:
            self._longest, self._unseen = RollingMax(self.window), self.window
        for wait in self.waits[-self._unseen :]:
            self._longest.update(wait)
        self._unseen, self._in_order = 0, sorted(self.queued)
