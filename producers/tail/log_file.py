"""The bytes of one log, wherever rotation takes them. No descriptor is held between reads."""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from contextlib import suppress
from math import inf
from typing import BinaryIO, Final, Self

from condorwatch.producers.access.open import OpenFile, list_as, open_as
from condorwatch.producers.formats import table
from condorwatch.producers.formats.base import LogFormat
from condorwatch.producers.formats.file_names import base_path_of
from condorwatch.producers.formats.table import FINGERPRINT_SIZE, GLOBAL_LOG
from condorwatch.producers.formats.timestamps import has_year
from condorwatch.producers.tail.archives import is_archive, read_up_to, unpacked
from condorwatch.schema.ids import stable_id

MAX_RATIO: Final = 500  # logs shrink about 20 times, and a gzip bomb 1,000 times

_HEAD_SIZE: Final = 8192  # enough to recognise an undamaged log
_LONG_HEAD_SIZE: Final = 2**17  # for a likely log, whose start may be damaged
_SEARCHED_SIZE: Final = 2**28  # of an archive, for its last timestamp
_LAST_BYTES_SIZE: Final = 64  # compared before each read, to notice that the file was rewritten

Lister = Callable[[str, int | None], list[str]]


def signature(status: os.stat_result) -> int:
    return hash((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def describe(error: BaseException) -> str:
    return getattr(error, "strerror", None) or str(error)


def sorted_names(directory: str, uid: int | None) -> list[str]:
    try:
        return sorted(list_as(directory, uid))
    except OSError:
        return []


def rotation_candidates(
    base_path: str, uid: int | None, lister: Lister = sorted_names
) -> list[str]:
    """The files that rotation may have made of a log."""
    directory, name = os.path.split(base_path)
    names = lister(directory, uid)
    start = bisect_left(names, name)
    end = bisect_right(names, name, start, key=lambda each: each[: len(name)])
    return [os.path.join(directory, each) for each in names[start:end]]


def rotations_of(base_path: str, uid: int | None, lister: Lister = sorted_names) -> list[str]:
    """The files that are named as this log or as one of its rotations."""
    candidates = rotation_candidates(base_path, uid, lister)
    return [path for path in candidates if base_path_of(path) == base_path]


class GoneError(Exception):
    """What was being read is no longer there: it was deleted, replaced or truncated."""


class LogFile:
    """One log on disk: what kind it is, how it is recognised again, and how far it is read."""

    __slots__ = (
        "_content", "_last_bytes", "_unzipping", "base_path", "compressed", "dag", "device",
        "fingerprint", "first_timestamp", "inode", "kind", "last_timestamp", "mtime", "origin",
        "path", "position", "seen", "sequence", "size", "uid", "whole", "written_as",
    )  # fmt: skip

    def __init__(self, path: str, uid: int, kind: LogFormat, head: bytes, status: os.stat_result):
        self.path = path
        self.base_path = path if (base_path := base_path_of(path)) == path else base_path
        self.written_as = self.base_path  # or its own path, if a number there is its job's
        self.uid = uid
        self.kind = kind
        self.dag = kind.dag_file(head, self.base_path)
        fingerprint = table.fingerprint_of(kind, head)
        self.whole = fingerprint is not None  # whether its first event or line is complete
        self.fingerprint = fingerprint or head[:FINGERPRINT_SIZE]
        self.sequence = table.sequence_of(head) if kind is GLOBAL_LOG else 0
        self.origin = self._make_origin()  # the id that its path and its first event give it
        self.device, self.inode = status.st_dev, status.st_ino
        self.size, self.mtime = status.st_size, status.st_mtime
        self.seen = signature(status)  # when it was last read
        self.first_timestamp = self.last_timestamp = b""
        self.compressed = False
        self.position = 0  # in the file as stored
        self._last_bytes = b""  # the bytes before `position`
        self._content = b""  # of a small log, until it is first read
        self._unzipping: tuple[BinaryIO, BinaryIO] | None = None

    @classmethod
    def identify(cls, path: str, uid: int, thorough: bool) -> Self | None:
        """None if the file is no log, or not yet."""
        size = _LONG_HEAD_SIZE if thorough else _HEAD_SIZE
        with OpenFile(path, uid) as file:
            if is_archive(head := file.read(size)):
                return cls._identify_archive(path, uid, size)
            log = cls._recognise(path, uid, head, file.status)
            if log and log.size <= len(head) <= _HEAD_SIZE:
                log._content = head
            elif log:
                log._note_tail(file.read(_HEAD_SIZE, max(log.size - _HEAD_SIZE, 0)))
            return log

    @classmethod
    def _identify_archive(cls, path: str, uid: int, size: int) -> Self | None:
        with open_as(path, uid) as stored, unpacked(stored) as file:
            tail = read_up_to(file, size)
            if (log := cls._recognise(path, uid, tail, os.fstat(stored.fileno()))) is None:
                return None
            log.compressed = True
            with suppress(OSError):
                while not has_year(log.first_timestamp) and file.tell() < _SEARCHED_SIZE:
                    if not (more := read_up_to(file, _LONG_HEAD_SIZE)):
                        break
                    tail = tail[-_HEAD_SIZE:] + more
            log._note_tail(tail[-_HEAD_SIZE:])
            return log

    @classmethod
    def _recognise(cls, path: str, uid: int, head: bytes, status: os.stat_result) -> Self | None:
        """It also finds the first and last timestamps, from which the year is inferred."""
        start, base_path = head[:_HEAD_SIZE], base_path_of(path)
        kind = table.recognise(start, base_path) or (
            table.recognise(head, base_path) if len(head) > _HEAD_SIZE else None
        )
        if kind is None:
            return None
        log = cls(path, uid, kind, head, status)
        if timestamps := table.timestamps_in(kind, start) or table.timestamps_in(kind, head):
            log.first_timestamp, log.last_timestamp = timestamps[0], timestamps[-1]
        return log

    def _note_tail(self, tail: bytes) -> None:
        if self.first_timestamp and (timestamps := table.timestamps_in(self.kind, tail)):
            self.last_timestamp = timestamps[-1]

    def _make_origin(self) -> str:
        if self.kind is GLOBAL_LOG:  # a restarted shipper reads the sequence number back from it
            return f"{stable_id(self.base_path)}-{self.sequence}-{stable_id(self.fingerprint)}"
        return stable_id(os.fsencode(self.base_path), self.fingerprint)

    def assign_to(self, dag: str) -> None:
        self.dag = dag

    def read(self, size: int) -> tuple[bytes, bool]:
        """The next bytes, and whether they reach the end."""
        if self.compressed:
            return self._unzip(size)
        content, self._content = self._content, b""
        with suppress(FileNotFoundError, NotADirectoryError, GoneError):
            if 0 < len(content) <= size and self._is_unchanged():
                return self._advance(content)
            return self._read_at(self.path, size)
        for path in rotation_candidates(self.base_path, self.uid):
            with suppress(OSError, GoneError):
                result = self._read_at(path, size)
                self.path = path
                return result
        raise GoneError

    @property
    def backlog(self) -> float:
        """How many bytes are left. An archive may hold any number."""
        left = self.size - self.position
        return inf if left and self.compressed else left

    def close(self) -> None:
        if self._unzipping:
            self._unzipping[0].close()
            self._unzipping = None

    def _is_unchanged(self) -> bool:
        try:
            return signature(os.stat(self.path)) == self.seen
        except OSError:
            return False

    def _read_at(self, path: str, size: int) -> tuple[bytes, bool]:
        with OpenFile(path, self.uid) as file:
            last_bytes, status = self._last_bytes, file.status
            # Rotation rewrites the global log's header, which may be all that has been read.
            rewritable = self.kind is GLOBAL_LOG and self.position < FINGERPRINT_SIZE
            if self.fingerprint not in file.read(FINGERPRINT_SIZE) or not (
                rewritable
                or file.read(len(last_bytes), self.position - len(last_bytes)) == last_bytes
            ):
                raise GoneError
            data = file.read(size, self.position)
        self.size, self.mtime, self.inode = status.st_size, status.st_mtime, status.st_ino
        self.seen = signature(status)
        return self._advance(data)

    def _advance(self, data: bytes) -> tuple[bytes, bool]:
        self.position += len(data)
        self._last_bytes = (self._last_bytes + data[-_LAST_BYTES_SIZE:])[-_LAST_BYTES_SIZE:]
        return data, self.position >= self.size or not data

    def _unzip(self, size: int) -> tuple[bytes, bool]:
        if self._unzipping is None:
            if self.position:
                raise GoneError  # it has changed since it was read to its end
            stored = open_as(self.path, self.uid)
            self._unzipping = stored, unpacked(stored)
        stored_file, file = self._unzipping
        data = read_up_to(file, size)
        self.position = stored_file.tell()
        if file.tell() > MAX_RATIO * max(self.position, _HEAD_SIZE):
            raise OSError(f"It unpacks to over {MAX_RATIO} times its size, as no log does")
        if not data:
            self.close()
        return data, not data
