"""The bytes of one log, wherever rotation takes them. No descriptor is held between reads."""

import os
from contextlib import suppress
from math import inf
from typing import BinaryIO, Final, Self

from condorwatch.producers.access.open import list_as, open_as
from condorwatch.producers.formats import table
from condorwatch.producers.formats.base import LogFormat
from condorwatch.producers.formats.file_names import base_path_of
from condorwatch.producers.formats.table import FINGERPRINT_SIZE, GLOBAL_LOG
from condorwatch.producers.formats.timestamps import has_year
from condorwatch.producers.tail.archives import read_up_to, unpacked
from condorwatch.schema.ids import stable_id

MAX_RATIO: Final = 500  # logs shrink about 20 times, and a gzip bomb 1,000 times

_HEAD_SIZE: Final = 8192  # enough to recognise an undamaged log
_LONG_HEAD_SIZE: Final = 2**17  # for a likely log, whose start may be damaged
_SEARCHED_SIZE: Final = 2**28  # of an archive, for its last timestamp
_LAST_BYTES_SIZE: Final = 64  # compared before each read, to notice that the file was rewritten


def signature(status: os.stat_result) -> int:
    return hash((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def describe(error: BaseException) -> str:
    return getattr(error, "strerror", None) or str(error)


def rotation_candidates(base_path: str, uid: int | None) -> list[str]:
    """The files that rotation may have made of a log."""
    directory, name = os.path.split(base_path)
    try:
        names = list_as(directory, uid)
    except OSError:
        return []
    return [os.path.join(directory, each) for each in sorted(names) if each.startswith(name)]


def rotations_of(base_path: str, uid: int | None) -> list[str]:
    """The files that are named as this log or as one of its rotations."""
    return [path for path in rotation_candidates(base_path, uid) if base_path_of(path) == base_path]


class GoneError(Exception):
    """What was being read is no longer there: it was deleted, replaced or truncated."""


class LogFile:
    """One log on disk: what kind it is, how it is recognised again, and how far it is read."""

    __slots__ = (
        "_last_bytes", "_unzipping", "base_path", "compressed", "dag", "device", "fingerprint",
        "first_timestamp", "inode", "kind", "last_timestamp", "mtime", "path", "position", "seen",
        "sequence", "size", "uid", "whole",
    )  # fmt: skip

    def __init__(self, path: str, uid: int, kind: LogFormat, head: bytes, status: os.stat_result):
        self.path = path
        self.base_path = path if (base_path := base_path_of(path)) == path else base_path
        self.uid = uid
        self.kind = kind
        self.dag = kind.dag_file(head, self.base_path)
        fingerprint = table.fingerprint_of(kind, head)
        self.whole = fingerprint is not None  # whether its first event or line is complete
        self.fingerprint = fingerprint or head[:FINGERPRINT_SIZE]
        self.sequence = table.sequence_of(head) if kind is GLOBAL_LOG else 0
        self.device, self.inode = status.st_dev, status.st_ino
        self.size, self.mtime = status.st_size, status.st_mtime
        self.seen = signature(status)  # when it was last read
        self.first_timestamp = self.last_timestamp = b""
        self.compressed = False
        self.position = 0  # in the file as stored
        self._last_bytes = b""  # the bytes before `position`
        self._unzipping: tuple[BinaryIO, BinaryIO] | None = None

    @classmethod
    def identify(cls, path: str, uid: int, thorough: bool) -> Self | None:
        """None if the file is no log, or not yet."""
        with open_as(path, uid) as stored, unpacked(stored) as file:
            status = os.fstat(stored.fileno())
            compressed = file is not stored
            size = _LONG_HEAD_SIZE if thorough else _HEAD_SIZE
            head = read_up_to(file, size) if compressed else file.read(size)
            base_path = base_path_of(path)
            kind = table.recognise(head[:_HEAD_SIZE], base_path) or (
                table.recognise(head, base_path) if len(head) > _HEAD_SIZE else None
            )
            if kind is None:
                return None
            log = cls(path, uid, kind, head, status)
            log._read_timestamps(head, stored, file)
            return log

    def _read_timestamps(self, head: bytes, stored: BinaryIO, file: BinaryIO) -> None:
        """Finds the first and the last, from which the log's year is inferred."""
        kind, tail, self.compressed = self.kind, head, file is not stored
        timestamps = table.timestamps_in(kind, head[:_HEAD_SIZE]) or table.timestamps_in(kind, head)
        if not timestamps:
            return
        if not self.compressed and self.size <= len(head) <= _HEAD_SIZE:
            tail = b""  # all of its timestamps are known
        elif not self.compressed:
            tail = os.pread(stored.fileno(), _HEAD_SIZE, max(self.size - _HEAD_SIZE, 0))
        elif not has_year(timestamps[0]):
            with suppress(OSError):
                while file.tell() < _SEARCHED_SIZE and (more := read_up_to(file, _LONG_HEAD_SIZE)):
                    tail = tail[-_HEAD_SIZE:] + more
        self.first_timestamp = timestamps[0]
        self.last_timestamp = (table.timestamps_in(kind, tail[-_HEAD_SIZE:]) or timestamps)[-1]

    @property
    def origin(self) -> str:
        """The id that its path and its first event give it."""
        if self.kind is GLOBAL_LOG:  # a restarted shipper reads the sequence number back from it
            return f"{stable_id(self.base_path)}-{self.sequence}-{stable_id(self.fingerprint)}"
        return stable_id(os.fsencode(self.base_path), self.fingerprint)

    def assign_to(self, dag: str) -> None:
        self.dag = dag

    def read(self, size: int) -> tuple[bytes, bool]:
        """The next bytes, and whether they reach the end."""
        if self.compressed:
            return self._unzip(size)
        with suppress(FileNotFoundError, NotADirectoryError, GoneError):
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

    def _read_at(self, path: str, size: int) -> tuple[bytes, bool]:
        with open_as(path, self.uid) as file:
            descriptor, last_bytes = file.fileno(), self._last_bytes
            # Rotation rewrites the global log's header, which may be all that has been read.
            rewritable = self.kind is GLOBAL_LOG and self.position < FINGERPRINT_SIZE
            if self.fingerprint not in os.pread(descriptor, FINGERPRINT_SIZE, 0) or not (
                rewritable
                or os.pread(descriptor, len(last_bytes), self.position - len(last_bytes))
                == last_bytes
            ):
                raise GoneError
            status = os.fstat(descriptor)
            data = os.pread(descriptor, size, self.position)
        self.size, self.mtime, self.inode = status.st_size, status.st_mtime, status.st_ino
        self.seen = signature(status)
        self.position += len(data)
        self._last_bytes = (last_bytes + data[-_LAST_BYTES_SIZE:])[-_LAST_BYTES_SIZE:]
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
