"""Decides when a source has been away so long that its alerts expire."""

from typing import Final

# After an outage, or a step of this machine's clock, a live shipper gets this long to report.
LISTEN_S: Final = 600


class SourceAbsence:
    """How long a source has sent nothing, by the worker's clock, as a shipper's may be wrong."""

    def __init__(self, limit: float, heard: float) -> None:
        self.heard = heard  # when a worker last read a record of the source
        self._limit = limit
        self._overdue_since: float | None = None  # by the monotonic clock

    def note_record(self, now: float) -> None:
        self.heard, self._overdue_since = now, None

    def too_long(self, now: float, monotonic: float) -> bool:
        """Call it while the worker is caught up. After returning True, it waits again."""
        if now - self.heard < self._limit:
            self._overdue_since = None
        elif self._overdue_since is None:
            self._overdue_since = monotonic
        elif monotonic - self._overdue_since >= min(self._limit, LISTEN_S):
            self._overdue_since = None
            return True
        return False
