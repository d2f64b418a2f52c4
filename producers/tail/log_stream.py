"""One log as an input of the merge: its bytes, its reader and its attribution."""

import os
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate
from math import inf
from typing import Final

from msgspec import Struct

from condorwatch import clock
from condorwatch.producers.attribution.attributor import Attributor, PollState
from condorwatch.producers.faults import fault, name_owner
from condorwatch.producers.formats.table import GLOBAL_LOG
from condorwatch.producers.formats.timestamps import WIDEST_ZONE_GAP_S, TimestampParser
from condorwatch.producers.tail.log_file import (
    GoneError,
    LogFile,
    describe,
    rotations_of,
    signature,
)
from condorwatch.schema.transitions import Transition

MAX_BYTES_WITHOUT_EVENT: Final = 2**28  # a sparse file of any size costs its owner nothing
_HELD_S: Final = 120  # an event further ahead than this is from a wrong clock, and is not held back


class UnfinishedLog(Struct, frozen=True, gc=False):
    """What a restarted shipper needs to notice that a log is gone. It is stored state."""

    path: bytes  # a name need not be UTF-8
    uid: int
    origin: str  # the id that its path and its first event give it
    workflows: tuple[str, ...]  # of its unfinished jobs


def sort_keys(transitions: list[Transition], floor: float) -> list[float]:
    """Their times, except that where a log's clock steps back its keys stand still."""
    times = [each.time for each in transitions]
    if times and (times[0] < floor or times != sorted(times)):
        return list(accumulate(times, max, initial=floor))[1:]
    return times


class LogStream:
    """One open log. The merge calls `fill`, `take`, `prepare` and `collect`, in that order.

    Up to the offset `sent` it is read only for context; before the time `since`, not at all.
    `look`, `fill` and `prepare` may block on a file; the other methods never do.
    """

    __slots__ = (
        "_bytes_without_event", "_filled", "_future", "_held", "_offset", "_parser", "_pending",
        "_read_at", "_ready", "_rest", "_sent", "_since", "_taken", "_unfinished", "_vacated",
        "absent", "attributor", "error", "file", "gone", "id", "inode", "keys", "order", "pinned",
        "reached", "reader", "unread",
    )  # fmt: skip

    def __init__(
        self,
        file: LogFile,
        log: str,
        parser: TimestampParser,
        attributor: Attributor,
        *,
        sent: int,
        since: float,
        pinned: bool,
    ) -> None:
        assert file.kind.reader
        self.file = file
        self.id = log
        self.attributor = attributor
        self.reader = file.kind.reader(log, parser, file.base_path)
        self.reached = parser.latest if file.first_timestamp else 0  # the last sort key read
        if self.reached and file.kind.has_own_zone:
            self.reached -= WIDEST_ZONE_GAP_S
        self.order = file.kind.merge_rank, file.base_path, self.reached
        self.unread = True  # the file may hold more than has been read
        self.gone = False
        self.absent = False  # it is gone, and nothing took its place
        self.pinned = pinned  # its path was asked for, and is still watched when the file leaves it
        self.inode = file.device, file.inode
        self.error: str | None = None
        self.keys: list[float] = []  # the sort keys of `_pending`
        self._pending: list[Transition] = []  # read
        self._taken: list[Transition] = []  # chosen for this round of the merge
        self._ready: list[Transition] = []  # attributed
        self._filled = 0  # how many were pending after the last `fill`
        self._vacated: Sequence[str] = ()  # an empty list for each of many logs adds up
        self._parser = parser
        self._sent = sent
        self._since = since
        self._offset = 0
        self._bytes_without_event = 0  # or, in other logs than event logs, without a line
        self._rest = b""
        self._held: Sequence[Transition] = ()  # read, but too new to be attributed
        self._read_at = 0.0  # when it was last known to have no more
        self._future = False  # timestamps in the future have been reported
        self._unfinished: UnfinishedLog | None = None  # until more is attributed

    @property
    def path(self) -> str:
        return self.file.path

    @property
    def device(self) -> object:
        return self.file.device

    @property
    def has_more(self) -> bool:
        return self.unread or bool(self.keys or self._taken or self._ready)

    @property
    def is_low(self) -> bool:
        return self.unread and len(self.keys) * 2 <= self._filled

    @property
    def next_time(self) -> float:
        return self.keys[0] if self.keys else self.reached

    @property
    def known_until(self) -> float:
        return self.reached if self.unread else inf

    @property
    def last_time(self) -> float:
        """The newest time in it, once it has been read. Its last lines may give no transition."""
        with suppress(ValueError):
            if self.file.kind.has_own_zone:
                end = self._parser.peek(self.file.last_timestamp)
                return max(self.reached, end if end <= self._parser.present else 0)
        return self.reached

    def as_unfinished(self) -> UnfinishedLog:
        """It is kept, because a shipper asks this of every log, every few seconds."""
        if self._unfinished is None:
            file, workflows = self.file, tuple(sorted(self.attributor.workflow_ids()))
            path = os.fsencode(file.base_path)
            self._unfinished = UnfinishedLog(path, file.uid, file.origin, workflows)
        return self._unfinished

    def fill(self, size: int, state: PollState) -> None:
        transitions = self._within_bounds(self._read(size, state.final), state.until)
        if transitions := self._hold_back(transitions, state):
            self.keys += sort_keys(transitions, self.reached)
            self._pending += transitions
            self.reached = self.keys[-1]
        self._filled = len(self.keys)

    def come_after(self, time: float) -> None:
        """Has the rest of it sorted no earlier than this."""
        self.keys = [max(key, time) for key in self.keys]
        self.reached = max(self.reached, time)

    def take(self, count: int) -> None:
        self._taken += self._pending[:count]
        del self._pending[:count], self.keys[:count]

    def prepare(self, state: PollState) -> None:
        taken, self._taken = self._taken, []
        if taken and self._sent >= 0:
            self.attributor.relearn([each for each in taken if each.offset <= self._sent], state)
            if taken := [each for each in taken if each.offset > self._sent]:
                self._sent = -1
        if taken:
            self._ready += self.attributor.attribute(taken, state)
        self._unfinished = None

    def collect(self) -> list[Transition]:
        ready, self._ready = self._ready, []
        return ready

    def mark_unread(self) -> None:
        self.unread = True

    def resume(self) -> None:
        """Goes on where it was, now that its file is back."""
        self.gone, self.unread = False, True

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
        """Only the global log numbers its files, so only its missed rotations can be found."""
        file = self.file
        return rotations_of(file.base_path, file.uid) if file.kind is GLOBAL_LOG else []

    def _read(self, size: int, final: bool) -> list[Transition]:
        began, at_end, last = clock.now(), True, final or self.file.compressed
        data, self.error, path = b"", None, self.path
        try:
            if self._bytes_without_event > MAX_BYTES_WITHOUT_EVENT:
                self.file.read(0)  # it may have been replaced
                raise OSError(
                    f"It was given up after {MAX_BYTES_WITHOUT_EVENT >> 20} MB without an event"
                )
            data, at_end = self.file.read(max(size, len(self._rest)))
        except GoneError:
            self.gone = last = True
            self.absent = not (self.file.compressed or os.path.lexists(path))
        except OSError as error:
            self.error = describe(error)
            self.file.close()
        if self.gone or self.path != path:
            self._vacated = [path, *self._rotations()]
        if self._read_at:
            # Timestamps that were written while we watched need no guess at their year or hour.
            self._parser.expect(self._read_at, began)
        data = self._rest + data
        damaged = self.reader.damaged
        transitions, used = self.reader.read(data, self._offset, last and at_end)
        if self.reader.damaged > damaged:
            name_owner(transitions, self.file.uid)
        self._offset, self._rest = self._offset + used, data[used:]
        _clamp(transitions, self._parser.present)
        self.unread = not at_end
        of_events = self.file.kind.is_event_log
        has_events = any(each.job for each in transitions) if of_events else b"\n" in data
        self._bytes_without_event = 0 if has_events else self._bytes_without_event + used
        if at_end:
            self._read_at = began
        if self._parser.future and not self._future and transitions:
            self._future = True
            reason = "Its timestamps lie in the future, so their times are not known"
            transitions.append(
                fault(transitions[-1].time, "future_stamps", self.path, reason, self.file.uid)
            )
        return transitions

    def _hold_back(self, transitions: list[Transition], state: PollState) -> list[Transition]:
        if state.ads_known_until == inf and not self._held:
            return transitions
        transitions = [*self._held, *transitions]
        until = inf if self.gone else self.attributor.known_until(transitions, state)
        new = (n for n, each in enumerate(transitions) if until <= each.time < until + _HELD_S)
        cut = next(new, len(transitions))
        self._held = transitions[cut:]
        return transitions[:cut]

    def _within_bounds(self, transitions: list[Transition], until: float) -> list[Transition]:
        if self._since:
            transitions = [each for each in transitions if each.time >= self._since]
            if transitions or not (self.unread or self.error):
                self._since = 0  # what is added later is new, even if the clock is set back
        if until < inf:
            transitions = [each for each in transitions if each.time <= until]
        return transitions


def _clamp(transitions: list[Transition], present: float) -> None:
    """An event moves the whole source's clock, so one from the future would age others' jobs."""
    for each in transitions:
        if each.time > present:
            each.time = present
