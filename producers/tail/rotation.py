"""Recognises a log again after it was rotated, truncated or out of reach for a while."""

import time
from collections.abc import Mapping

from condorwatch.producers.faults import fault
from condorwatch.producers.tail.log_file import LogFile
from condorwatch.producers.tail.log_stream import LogStream
from condorwatch.producers.tail.losses import REMEMBER_DELETED_S
from condorwatch.schema.ids import stable_id
from condorwatch.schema.transitions import Transition


class Rotations:
    """Remembers the logs that have left their paths, and how far each global log has been read."""

    def __init__(self, offsets: Mapping[str, int]) -> None:
        self._offsets = offsets
        self._departed: dict[str, tuple[LogStream, float]] = {}  # by base path, with the time
        self._faults: list[Transition] = []
        # The sequence number and the id of the newest file that was read of each global log.
        self._sequences: dict[str, tuple[int, str]] = {}
        for log in offsets:
            key, *rest = log.split("-")
            if len(rest) == 2 and rest[0].isdecimal():
                self._sequences[key] = max((int(rest[0]), log), self._last_read(key))

    def note_departure(self, stream: LogStream) -> None:
        self._departed[stream.file.base_path] = stream, time.monotonic()

    def take_predecessor(self, file: LogFile) -> LogStream | None:
        """The log that left this file's path, if it began with the same event."""
        stream, _ = self._departed.pop(file.base_path, (None, 0))
        return stream if stream and stream.file.origin == file.origin else None

    def log_id(self, file: LogFile, predecessor: LogStream | None) -> str:
        """A log that was truncated but starts as before repeats offsets, so it gets a new id."""
        if predecessor:
            return stable_id(predecessor.id, "cut")
        log = file.origin
        while not file.compressed and (
            self._offsets.get(log, -1) > file.size or stable_id(log, "cut") in self._offsets
        ):
            log = stable_id(log, "cut")
        return log

    def is_past(self, file: LogFile) -> bool:
        """Whether a rotated file is from before the point that the last process reached."""
        last = self._last_read(stable_id(file.base_path))[0]
        return file.origin not in self._offsets and not 0 <= last < file.sequence

    def check_sequence(self, stream: LogStream, streams: Mapping[str, LogStream]) -> None:
        """Events of the global log are lost unless its previous file could be read to its end."""
        path, sequence = stream.file.base_path, stream.file.sequence
        last, last_log = self._last_read(stable_id(path))
        if sequence <= last:
            return
        self._sequences[stable_id(path)] = sequence, stream.id
        before = streams.get(last_log)
        first = last if before is None or before.gone else last + 1
        if last >= 0 and first < sequence:
            reason = (
                f"It was rotated away unread: events of files {first} to {sequence - 1} are lost"
            )
            self._faults.append(fault(0, "missed_rotation", path, reason, count=sequence - first))

    def take_faults(self, now: float) -> list[Transition]:
        """It also forgets the logs that left long ago."""
        oldest = time.monotonic() - REMEMBER_DELETED_S
        for path in [path for path, (_, at) in self._departed.items() if at < oldest]:
            del self._departed[path]
        faults, self._faults = self._faults, []
        for each in faults:
            each.time = now
        return faults

    def _last_read(self, key: str) -> tuple[int, str]:
        return self._sequences.get(key, (-1, ""))
