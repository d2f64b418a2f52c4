"""Examines one path, to tell whether it is a log or leads to logs."""

import os
import stat
import time
from contextlib import suppress
from functools import cache
from math import inf
from pathlib import Path
from typing import Final

from condorwatch.producers.access.open import owner_of
from condorwatch.producers.formats.file_names import (
    ARCHIVE_SUFFIXES,
    DAG_SUFFIXES,
    has_other_use,
    looks_like_job_output,
    looks_like_log,
)
from condorwatch.producers.submit.catalog import Catalog
from condorwatch.producers.tail.hang_timeout import likely_mount
from condorwatch.producers.tail.log_file import (
    Lister,
    LogFile,
    describe,
    rotations_of,
    signature,
)
from condorwatch.producers.tail.unlikely_files import FileGroup

NOT_A_LOG: Final = "It is named as an event log, but holds no events"

_MISSING_S: Final = 60  # by then its directory has been listed again
_COARSE_MTIME_S: Final = 2  # some file systems keep modification times no finer
_FIRST_EVENT_S: Final = 5  # by then, even a slow file system shows all of a first event
_LISTING_SHARE: Final = 0.05  # of one core, for one directory
_UNDECIDED_SIZE: Final = 512  # a smaller file may be the start of a log
_NO_LOG_SIZE: Final = 2**17  # a file this long without an event is no log, whatever its name


class WatchedPath:
    """A path where a log is, or may appear. `examine` leaves what it finds here."""

    __slots__ = (
        "_changed",
        "_children",
        "_examined",
        "_listed",
        "_missing_since",
        "_next_listing",
        "_seen",
        "_unlikely",
        "dag",
        "described",
        "device",
        "error",
        "log",
        "named",
        "owner",
        "path",
        "pinned",
        "rotated",
        "settled",
        "since",
        "uid",
    )  # fmt: skip

    def __init__(
        self,
        path: str,
        uid: int | None = None,
        *,
        pinned: bool = False,
        since: float = 0,
        described: bool | None = None,
        named: bool = False,
        dag: bool = False,
        rotated: bool = False,
        device: object = None,
    ) -> None:
        """Without a `uid` it is read as its owner. A `pinned` one is awaited while missing.

        A `described` one is known to be meant as an event log. By default that is a pinned one
        with a `uid`, which a submit description or a job ad has named.
        """
        self.path = path
        self.uid = self.owner = uid
        self.pinned = pinned
        self.since = since
        if described is None:
            described = pinned and uid is not None and not has_other_use(path)
        self.described = described
        self.named = named  # on the command line, so it may be a directory or a DAG
        self.dag = dag
        self.rotated = rotated  # it counts only if it was being read before a restart
        self.device: object = device or likely_mount(path)
        self._children: list[WatchedPath] = []
        self._unlikely: FileGroup | None = None  # newly listed files that are not named as logs
        self.log: LogFile | None = None
        self.error: str | None = None
        self.settled = False  # it is no log, and need not be examined again
        self._examined = False
        self._seen: int | None = None
        self._listed: dict[str, int] | None = None
        self._next_listing = 0.0
        self._missing_since = inf
        self._changed = 0, 0.0  # its signature, and when that was first seen

    @property
    def undecided(self) -> bool:
        """Whether it is meant as a log, and has begun with what may yet become an event."""
        return self.described and self._changed[1] > 0 and self._seen is None and not self.error

    @property
    def kind(self) -> str:
        if self.named or self._listed is not None:
            return "directory"
        if self.pinned or self.path.endswith(".log"):
            return "log"
        if looks_like_job_output(self.path):
            return "job_output"
        return "log" if looks_like_log(self.path) else "other"

    def merge(self, other: "WatchedPath") -> None:
        """Takes in a second request for the same path."""
        self.pinned |= other.pinned
        self.described |= other.described
        self.rotated &= other.rotated

    def take_children(self) -> list["WatchedPath"]:
        children, self._children = self._children, []
        return children

    def take_unlikely(self) -> FileGroup | None:
        files, self._unlikely = self._unlikely, None
        return files

    def examine(self, catalog: Catalog, final: bool, lister: Lister | None) -> None:
        """With a `lister`, as after a restart, it also looks for what was rotated meanwhile."""
        if lister and self.pinned and not self._examined:
            for path in rotations_of(self.path, self.uid, lister):
                if path != self.path:
                    self._children.append(WatchedPath(path, self.uid, rotated=True))
        self._examined = True
        try:
            link = status = os.stat(self.path, follow_symlinks=False)
            if stat.S_ISLNK(link.st_mode):
                status = os.stat(self.path)
            self._missing_since, self.device = inf, status.st_dev
            if signature(status) == self._seen:
                return
            if self.named and stat.S_ISDIR(status.st_mode):
                self._listed = self._listed or {}
            self.error = None
            if self._listed is not None:
                self._list(status, self._listed)
            else:
                self._open(status, link.st_uid or status.st_uid, catalog, final)
        except (FileNotFoundError, NotADirectoryError):
            self._missing_since = min(self._missing_since, time.monotonic())
            self.settled = not self.pinned and time.monotonic() - self._missing_since > _MISSING_S
            self.error = self._seen = None
            self._changed = 0, 0.0
        except OSError as error:
            with suppress(OSError):
                self.owner = os.lstat(self.path).st_uid
            wanted = self.pinned or self._listed is not None or looks_like_log(self.path)
            if wanted or self._is_described(catalog):
                self.error = describe(error)
            else:
                self.settled = True

    def _list(self, status: os.stat_result, before: dict[str, int]) -> None:
        began, cpu = time.monotonic(), time.thread_time()
        if began < self._next_listing:
            return
        with os.scandir(self.path) as listing:
            entries = list(listing)
        self._listed = listed = {entry.name: entry.inode() for entry in entries}
        new = [entry for entry in entries if before.get(entry.name) != listed[entry.name]]
        self._next_listing = began + (time.thread_time() - cpu) / _LISTING_SHARE
        self._unlikely = unlikely = FileGroup(self.path, self.device, [])
        for entry in new:
            if not looks_like_log(entry.name) and _is_plain_file(entry):
                unlikely.names.append(entry.name)
                continue
            # A link may lead to another file system, which can hang while this one does not.
            device = ("link", self.device) if entry.is_symlink() else self.device
            child = WatchedPath(entry.path, device=device)
            if child._enter(entry):
                self._children.append(child)
        # Another change within the same tick of the file system's clock would not show.
        if self._unchanged_for(status, began) > _COARSE_MTIME_S:
            self._seen = signature(status)

    def _enter(self, entry: os.DirEntry[str]) -> bool:
        """Takes what its directory's listing says of it; False if it cannot lead to a log."""
        try:
            if not entry.is_dir(follow_symlinks=False):
                return entry.is_symlink() or entry.is_file()
            self._listed = {}
        except OSError:
            pass  # `examine` will meet the error too
        return True

    def _unchanged_for(self, status: os.stat_result, now: float) -> float:
        """By our own clock, since the file system's may be another, or may have been stepped."""
        if self._changed[0] != signature(status):
            self._changed = signature(status), now
        return now - self._changed[1]

    def _open(self, status: os.stat_result, owner: int, catalog: Catalog, final: bool) -> None:
        regular = stat.S_ISREG(status.st_mode)
        if not (self.pinned or regular):
            self.settled = True
            return
        if self.pinned or status.st_size:
            likely = self.pinned or looks_like_log(self.path)
            self.owner = uid = owner if self.uid is None else self.uid
            if status.st_size or not regular:
                self.log = LogFile.identify(self.path, uid, likely)
            if self.log and _is_numbered_by_job(self.log, catalog):
                self.log.written_as = self.path
            if self.log is None and (self.dag or (self.named and self._is_dag())):
                self.dag = self.settled = True
                self._children += _parts_of_dag(self.path, uid, catalog)
            elif self.log is None and status.st_size and self._is_described(catalog):
                young = self._unchanged_for(status, time.monotonic()) < _FIRST_EVENT_S
                if young and not final and status.st_size < _UNDECIDED_SIZE:
                    self._seen = None
                    return
                self.error = NOT_A_LOG
            elif self.log is None:
                enough = _NO_LOG_SIZE if likely else _UNDECIDED_SIZE
                self.settled = not self.pinned and status.st_size >= enough
        self._seen = signature(status)

    def _is_described(self, catalog: Catalog) -> bool:
        if not (self.described or has_other_use(self.path)):
            with suppress(OSError):
                self.described = self.path.endswith(".nodes.log") or catalog.is_named_as_log(
                    self.path, owner_of(self.path)
                )
        return self.described

    def _is_dag(self) -> bool:
        return self.path.lower().endswith(".dag") or any(
            os.path.exists(self.path + suffix) for suffix in DAG_SUFFIXES
        )


def _is_numbered_by_job(log: LogFile, catalog: Catalog) -> bool:
    """`log = log.$(Process)` gives names that look like those of a rotated log."""
    if log.path == log.base_path or not log.path[-1].isdigit():
        return False
    has_no_name = os.path.basename(log.base_path) == "log" and not os.path.exists(log.base_path)
    return has_no_name or catalog.is_named_as_log(log.path, log.uid)


def _is_plain_file(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_file(follow_symlinks=False)
    except OSError:
        return False


def _parts_of_dag(path: str, uid: int, catalog: Catalog) -> list[WatchedPath]:
    """DAGMan's logs, the nodes' own logs and the sub-DAGs, whether or not they exist yet."""
    dag = catalog.dag(Path(path), uid)
    logs = [path + suffix for suffix in DAG_SUFFIXES]
    logs.append(os.path.join(os.path.dirname(path), "jobstate.log"))
    own_logs = sorted({log for node in dag if (log := dag.describe(node).log)})
    parts = [WatchedPath(log, pinned=True) for log in _with_archives(logs)]
    parts += [WatchedPath(log, uid, pinned=True) for log in _with_archives(own_logs)]
    for file in dag.subdags.values():
        parts.append(WatchedPath(os.path.abspath(file), uid, pinned=True, dag=True))
    return parts


def _with_archives(logs: list[str]) -> list[str]:
    @cache
    def names_in(directory: str) -> set[str]:
        with suppress(OSError, ValueError):
            return set(os.listdir(directory))
        return set()

    archives = (log + suffix for log in logs for suffix in ARCHIVE_SUFFIXES)
    return logs + [
        each for each in archives if os.path.basename(each) in names_in(os.path.dirname(each))
    ]
