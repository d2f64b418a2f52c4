"""The bytes of one log, wherever rotation takes them. No descriptor is held between reads."""

import os
from contextlib import suppress
from math import inf
from typing import BinaryIO, Final, Self

from condorwatch.producers.access.open import list_as, open_as
from condorwatch.producers.formats import kinds
from condorwatch.producers.formats.kinds import MARK_SIZE, Kind
from condorwatch.producers.formats.timestamps import has_year
from condorwatch.producers.tail.archives import read_up_to, unpacked

MAX_RATIO: Final = 500  # logs shrink about 20 times, and a gzip bomb 1,000 times

_HEAD_SIZE: Final = 8192
_LONG_HEAD_SIZE: Final = 2**17
_SEARCHED_SIZE: Final = 2**28  # of an archive, for its last stamp
_SEAM_SIZE: Final = 64


def signature(status: os.stat_result) -> int:
    return hash((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def describe(error: BaseException) -> str:
    return getattr(error, "strerror", None) or str(error)


def relatives(family: str, uid: int | None) -> list[str]:
    """The files that rotation may have made of a log."""
    folder, name = os.path.split(family)
    try:
        names = list_as(folder, uid)
    except OSError:
        return []
    return [os.path.join(folder, each) for each in sorted(names) if each.startswith(name)]


class GoneError(Exception):
    """What was being read is no longer there: it was deleted, replaced or truncated."""


class LogFile:
    __slots__ = (
        "_seam", "_unzipping", "dag", "device", "family", "first_stamp", "inode", "kind",
        "last_stamp", "mark", "mtime", "path", "position", "seen", "sequence", "size", "uid",
        "whole", "zipped",
    )  # fmt: skip

    def __init__(self, path: str, uid: int, kind: Kind, head: bytes, status: os.stat_result):
        self.path = path
        self.family = path if (family := kinds.family_of(path)) == path else family
        self.uid = uid
        self.kind = kind
        self.dag = kinds.dag_of(kind, head, self.family)
        mark = kinds.mark_of(kind, head)
        self.whole = mark is not None  # until it is, the file cannot be told from its successor
        self.mark = mark or head[:MARK_SIZE]
        self.sequence = kinds.sequence_of(head) if kind is Kind.GLOBAL else 0
        self.device, self.inode = status.st_dev, status.st_ino
        self.size, self.mtime = status.st_size, status.st_mtime
        self.seen = signature(status)  # when it was last read
        self.first_stamp = self.last_stamp = b""
        self.zipped = False
        self.position = 0  # in the file as stored
        self._seam = b""  # the bytes before `position`
        self._unzipping: tuple[BinaryIO, BinaryIO] | None = None

    @classmethod
    def identify(cls, path: str, uid: int, thorough: bool) -> Self | None:
        """None if the file is no log, or not yet."""
        with open_as(path, uid) as stored, unpacked(stored) as file:
            status = os.fstat(stored.fileno())
            zipped = file is not stored
            size = _LONG_HEAD_SIZE if thorough else _HEAD_SIZE
            head = read_up_to(file, size) if zipped else file.read(size)
            family = kinds.family_of(path)
            kind = kinds.recognise(head[:_HEAD_SIZE], family) or (
                kinds.recognise(head, family) if len(head) > _HEAD_SIZE else None
            )
            if kind is None:
                return None
            log = cls(path, uid, kind, head, status)
            log.zipped = zipped
            stamps = kinds.stamps_in(kind, head[:_HEAD_SIZE]) or kinds.stamps_in(kind, head)
            if stamps:
                tail = head
                if not zipped:
                    tail = os.pread(stored.fileno(), _HEAD_SIZE, max(log.size - _HEAD_SIZE, 0))
                elif not has_year(stamps[0]):
                    with suppress(OSError):
                        while file.tell() < _SEARCHED_SIZE and (
                            more := read_up_to(file, _LONG_HEAD_SIZE)
                        ):
                            tail = tail[-_HEAD_SIZE:] + more
                log.first_stamp = stamps[0]
                log.last_stamp = (kinds.stamps_in(kind, tail[-_HEAD_SIZE:]) or stamps)[-1]
            return log

    def read(self, size: int) -> tuple[bytes, bool]:
        """The next bytes, and whether they reach the end."""
        if self.zipped:
            return self._unzip(size)
        with suppress(FileNotFoundError, NotADirectoryError, GoneError):
            return self._read_at(self.path, size)
        for path in relatives(self.family, self.uid):
            with suppress(OSError, GoneError):
                result = self._read_at(path, size)
                self.path = path
                return result
        raise GoneError

    @property
    def backlog(self) -> float:
        """How many bytes are left. An archive may hold any number."""
        left = self.size - self.position
        return inf if left and self.zipped else left

    def close(self) -> None:
        if self._unzipping:
            self._unzipping[0].close()
            self._unzipping = None

    def _read_at(self, path: str, size: int) -> tuple[bytes, bool]:
        with open_as(path, self.uid) as file:
            descriptor, seam = file.fileno(), self._seam
            # Rotation rewrites the global log's header, which may be all that has been read.
            rewritable = self.kind is Kind.GLOBAL and self.position < MARK_SIZE
            if self.mark not in os.pread(descriptor, MARK_SIZE, 0) or not (
                rewritable or os.pread(descriptor, len(seam), self.position - len(seam)) == seam
            ):
                raise GoneError
            status = os.fstat(descriptor)
            data = os.pread(descriptor, size, self.position)
        self.size, self.mtime, self.inode = status.st_size, status.st_mtime, status.st_ino
        self.seen = signature(status)
        self.position += len(data)
        self._seam = (seam + data[-_SEAM_SIZE:])[-_SEAM_SIZE:]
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
