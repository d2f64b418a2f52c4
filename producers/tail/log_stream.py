"""One log as an input of the merge: its bytes, its reader and its attribution."""

import os
from collections.abc import Sequence
from math import inf
from typing import Final

from condorwatch import clock
from condorwatch.producers.attribution.attributor import Attributor
from condorwatch.producers.faults import fault, name_owner
from condorwatch.producers.formats.kinds import EVENT_ROLES, Kind, family_of, reader_for
from condorwatch.producers.formats.timestamps import TimestampParser
from condorwatch.producers.tail.lane import Lane
from condorwatch.producers.tail.log_file import (
    GoneError,
    LogFile,
    describe,
    relatives,
    signature,
)
from condorwatch.schema.transitions import Transition

MAX_BARREN: Final = 2**28  # a sparse file of any size costs its owner nothing
_HELD_S: Final = 120


class LogStream(Lane):
    __slots__ = (
        "_barren", "_future", "_held", "_offset", "_read_at", "_rest", "_sent", "_since",
        "_stamps", "_vacated", "absent", "error", "file", "final", "gone", "id", "inode", "pinned",
        "reader", "scope", "until",
    )  # fmt: skip

    def __init__(
        self,
        file: LogFile,
        log: str,
        stamps: TimestampParser,
        scope: Attributor,
        sent: int,
        since: float,
    ) -> None:
        """Up to the offset `sent` it is read only for context; before `since`, not at all."""
        super().__init__(file.kind, file.family, stamps.latest if file.first_stamp else 0)
        self.file = file
        self.id = log
        self.scope = scope
        self.reader = reader_for(file.kind, log, stamps, file.family)
        self.final = False  # its present end is its last
        self.until = inf
        self.gone = False
        self.absent = False  # it is gone, and nothing took its place
        self.pinned = False  # its path was asked for, and stays of interest when the file leaves it
        self.inode = file.device, file.inode
        self._vacated: Sequence[str] = ()  # an empty list for each of many logs adds up
        self.error: str | None = None
        self._stamps = stamps
        self._sent = sent
        self._since = since
        self._offset = 0
        self._barren = 0  # bytes since the last event, or in other logs the last line
        self._rest = b""
        self._held: Sequence[Transition] = ()  # read, but too new to be attributed
        self._read_at = 0.0  # when it was last known to have no more
        self._future = False

    @property
    def path(self) -> str:
        return self.file.path

    @property
    def device(self) -> object:
        return self.file.device

    def look(self) -> None:
        """Sets `unread` if the file may have changed."""
        try:
            status = os.stat(self.file.path)
        except OSError:
            self.unread = True
            return
        if self.error or self._held or signature(status) != self.file.seen:
            self.unread = True
        elif not self.unread:
            self._read_at = clock.now()

    def take_vacated(self) -> Sequence[str]:
        """Where its successors may be, if it has been rotated, replaced or deleted."""
        vacated, self._vacated = self._vacated, ()
        return vacated

    def _rotations(self) -> list[str]:
        """Only the global log has numbered files, by which those that came between are known."""
        file = self.file
        paths = relatives(file.family, file.uid) if file.kind is Kind.GLOBAL else []
        return [path for path in paths if family_of(path) == file.family]

    def _read(self, size: int) -> list[Transition]:
        began, at_end, last = clock.now(), True, self.final or self.file.zipped
        data, self.error, path = b"", None, self.path
        try:
            if self._barren > MAX_BARREN:
                self.file.read(0)  # it may have been replaced
                raise OSError(f"It was given up after {MAX_BARREN >> 20} MB without an event")
            data, at_end = self.file.read(max(size, len(self._rest)))
        except GoneError:
            self.gone = last = True
            self.absent = not (self.file.zipped or os.path.lexists(path))
        except OSError as error:
            self.error = describe(error)
            self.file.close()
        if self.gone or self.path != path:
            self._vacated = [path, *self._rotations()]
        if self._read_at:
            # Stamps that were written while we watched need no guess at their year or hour.
            self._stamps.expect(self._read_at, began)
        data = self._rest + data
        damaged = self.reader.damaged
        transitions, used = self.reader.read(data, self._offset, last and at_end)
        if self.reader.damaged > damaged:
            name_owner(transitions, self.file.uid)
        self._offset, self._rest = self._offset + used, data[used:]
        _clamp(transitions, self._stamps.present)
        self.unread = not at_end
        of_events = self.file.kind in EVENT_ROLES
        fertile = any(each.job for each in transitions) if of_events else b"\n" in data
        self._barren = 0 if fertile else self._barren + used
        if at_end:
            self._read_at = began
        if self._stamps.future and not self._future and transitions:
            self._future = True
            reason = "Its stamps lie in the future, so their times are not known"
            transitions.append(
                fault(transitions[-1].time, "future_stamps", self.path, reason, self.file.uid)
            )
        return self._hold_back(self._within_bounds(transitions))

    def _hold_back(self, transitions: list[Transition]) -> list[Transition]:
        until = inf if self.gone else self.scope.known_until()
        if until == inf and not self._held:
            return transitions
        transitions = [*self._held, *transitions]
        # A stamp from a clock that is ahead must not stop the log.
        new = (n for n, each in enumerate(transitions) if until <= each.time < until + _HELD_S)
        cut = next(new, len(transitions))
        self._held = transitions[cut:]
        return transitions[:cut]

    def _within_bounds(self, transitions: list[Transition]) -> list[Transition]:
        if self._since:
            transitions = [each for each in transitions if each.time >= self._since]
            if transitions or not (self.unread or self.error):
                self._since = 0  # what is added later is new, even if the clock is set back
        if self.until < inf:
            transitions = [each for each in transitions if each.time <= self.until]
        return transitions

    def _attribute(self, transitions: list[Transition]) -> list[Transition]:
        if self._sent >= 0:
            old = [each for each in transitions if each.offset <= self._sent]
            transitions = [each for each in transitions if each.offset > self._sent]
            self.scope.recall(old)
            if transitions:
                self._sent = -1
        return self.scope.attribute(transitions)


def _clamp(transitions: list[Transition], present: float) -> None:
    """An event moves the whole source's clock, so one from the future would age others' jobs."""
    for each in transitions:
        if each.time > present:
            each.time = present
