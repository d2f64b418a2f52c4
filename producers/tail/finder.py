"""Searches paths for logs, and goes on searching where one may yet appear."""

import os
import stat
import time
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum, auto
from functools import cache
from math import inf
from pathlib import Path
from typing import Final

from condorwatch.producers.access.open import owner_of
from condorwatch.producers.formats.kinds import (
    DAG_SUFFIXES,
    family_of,
    has_other_use,
    looks_like_log,
    looks_like_stream,
)
from condorwatch.producers.submit.catalog import Catalog
from condorwatch.producers.tail.archives import ARCHIVE_SUFFIXES
from condorwatch.producers.tail.hang_timeout import Runner
from condorwatch.producers.tail.log_file import (
    LogFile,
    describe,
    relatives,
    signature,
)
from condorwatch.producers.tail.poll_schedule import PollSchedule

NOT_A_LOG: Final = "It is named as an event log, but holds no events"

_MISSING_S: Final = 60  # by then its folder has been listed again
_COARSE_MTIME_S: Final = 2
_FIRST_EVENT_S: Final = 5  # by then, even a slow file system shows all of a first event
_LISTING_SHARE: Final = 0.05  # of one core, for one folder
_UNDECIDED_SIZE: Final = 512  # a smaller file may be the start of a log
_NO_LOG_SIZE: Final = 2**17


class Prospect(Enum):
    """Each takes its turns apart, so that a crowd of unlikely files delays no likely one."""

    FOLDER = auto()
    LOG = auto()
    OTHER = auto()
    STREAM = auto()


_LOOKS_A_SECOND: Final = {
    Prospect.FOLDER: 2000,
    Prospect.LOG: 2000,
    Prospect.OTHER: 500,
    Prospect.STREAM: 100,
}


class WatchedPath:
    """A path where a log is, or may appear. `examine` leaves what it finds here."""

    __slots__ = (
        "_changed", "_listed", "_missing_since", "_next_listing", "_seen", "children", "dag",
        "described", "device", "error", "log", "named", "owner", "path", "pinned", "resuming",
        "rotated", "settled", "since", "uid",
    )  # fmt: skip

    def __init__(
        self,
        path: str,
        uid: int | None = None,
        *,
        pinned: bool = False,
        since: float = 0,
        described: bool | None = None,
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
        self.named = False  # by the operator, so it may be a folder or a DAG
        self.dag = False
        self.rotated = False  # it counts only if it was being read before a restart
        self.resuming = False  # its log may have been rotated while we were away
        self.device: object = "/".join(path.split("/", 3)[:3])
        self.children: list[WatchedPath] = []
        self.log: LogFile | None = None
        self.error: str | None = None
        self.settled = False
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
    def prospect(self) -> Prospect:
        if self.named or self._listed is not None:
            return Prospect.FOLDER
        if not self.pinned and looks_like_stream(self.path):
            return Prospect.STREAM
        return Prospect.LOG if self.pinned or looks_like_log(self.path) else Prospect.OTHER

    def examine(self, catalog: Catalog, final: bool) -> None:
        if self.resuming:
            self.resuming = False
            for path in relatives(self.path, self.uid):
                if path != self.path and family_of(path) == self.path:
                    self.children.append(WatchedPath(path, self.uid))
                    self.children[-1].rotated = True
        try:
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
                self._open(status, catalog, final)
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
        for entry in new:
            child = WatchedPath(entry.path)
            # A link may lead to another file system, whose trouble is not this one's.
            child.device = ("link", self.device) if entry.is_symlink() else self.device
            with suppress(OSError):
                if entry.is_dir(follow_symlinks=False):
                    child._listed = {}
                elif not (entry.is_symlink() or entry.is_file()):
                    continue
            self.children.append(child)
        # Another change within the same tick of the file system's clock would not show.
        if self._unchanged_for(status, began) > _COARSE_MTIME_S:
            self._seen = signature(status)

    def _unchanged_for(self, status: os.stat_result, now: float) -> float:
        """By our own clock, since the file system's may be another, or may have been stepped."""
        if self._changed[0] != signature(status):
            self._changed = signature(status), now
        return now - self._changed[1]

    def _open(self, status: os.stat_result, catalog: Catalog, final: bool) -> None:
        regular = stat.S_ISREG(status.st_mode)
        if not (self.pinned or regular):
            self.settled = True
            return
        if self.pinned or status.st_size:
            likely = self.pinned or looks_like_log(self.path)
            self.owner = uid = owner_of(self.path) if self.uid is None else self.uid
            if status.st_size or not regular:
                self.log = LogFile.identify(self.path, uid, likely)
            if self.log is None and (self.dag or (self.named and self._is_dag())):
                self.dag = self.settled = True
                self.children += _parts_of_dag(self.path, uid, catalog)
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


def _parts_of_dag(path: str, uid: int, catalog: Catalog) -> list[WatchedPath]:
    """DAGMan's logs, the nodes' own logs and the sub-DAGs, whether or not they exist yet."""
    dag = catalog.dag(Path(path), uid)
    logs = [path + suffix for suffix in DAG_SUFFIXES]
    logs.append(os.path.join(os.path.dirname(path), "jobstate.log"))
    own_logs = sorted({log for node in dag if (log := dag.describe(node).log)})
    parts = [WatchedPath(log, pinned=True) for log in _with_archives(logs)]
    parts += [WatchedPath(log, uid, pinned=True) for log in _with_archives(own_logs)]
    for file in dag.subdags.values():
        parts.append(WatchedPath(os.path.abspath(file), uid, pinned=True))
        parts[-1].dag = True
    return parts


def _with_archives(logs: list[str]) -> list[str]:
    @cache
    def names_in(folder: str) -> set[str]:
        with suppress(OSError, ValueError):
            return set(os.listdir(folder))
        return set()

    archives = (log + suffix for log in logs for suffix in ARCHIVE_SUFFIXES)
    return logs + [
        each for each in archives if os.path.basename(each) in names_in(os.path.dirname(each))
    ]


class Finder:
    def __init__(self, catalog: Catalog, resuming: bool) -> None:
        self._resuming = resuming
        self.failing: dict[str, str] = {}  # what cannot be read, and why
        self.has_dags = False
        self._catalog = catalog
        self._spots: dict[str, WatchedPath] = {}
        self._dags: set[str] = set()
        self._rotas = {
            prospect: PollSchedule[WatchedPath](rate) for prospect, rate in _LOOKS_A_SECOND.items()
        }
        self._fresh: list[WatchedPath] = []
        self._torn: list[WatchedPath] = []  # logs whose first event is not whole yet
        self._running = False  # what turns up after the first search is probably about to be used

    def add(self, spot: WatchedPath) -> None:
        if known := self._spots.get(spot.path):
            self._rotas[known.prospect].remove(known)
            known.pinned |= spot.pinned
            known.described |= spot.described
            known.rotated &= spot.rotated
            self._rotas[known.prospect].add(known)
        elif not (spot.dag and spot.path in self._dags):  # DAGs can include each other
            spot.resuming = self._resuming and spot.pinned
            self._spots[spot.path] = spot
            prospect = spot.prospect
            self._rotas[prospect].add(spot)
            self._fresh.append(spot)
            if self._running and prospect is Prospect.LOG:
                self._rotas[prospect].heat(spot, time.monotonic())

    def remove(self, path: str) -> None:
        if spot := self._spots.pop(path, None):
            self._rotas[spot.prospect].remove(spot)
            self.failing.pop(path, None)

    def owner_of(self, path: str) -> int | None:
        """Whose file this is, if it is among those that are `failing`."""
        return spot.owner if (spot := self._spots.get(path)) else None

    def expects_logs(self) -> bool:
        """Whether there is a sign of a run that has not written its logs yet."""
        return (
            self.has_dags or bool(self._torn) or any(looks_like_log(path) for path in self._spots)
        )

    def search(self, run: Runner, freed: Iterable[WatchedPath], final: bool) -> list[WatchedPath]:
        """The spots where a log has turned up. Unless `final`, its first event must be whole."""
        found: list[WatchedPath] = []
        now = time.monotonic()
        # What is searched only once has no turns: all that it is waiting for is in `_torn`.
        turns = [] if final else [spot for rota in self._rotas.values() for spot in rota.due(now)]
        done, due = list(freed), list(dict.fromkeys(self._fresh + self._torn + turns))
        self._torn = []
        while done or due:
            self._fresh = []
            for spot in done + run(due, lambda each: each.examine(self._catalog, final)):
                if self._digest(spot, final):
                    found.append(spot)
            done, due = [], self._fresh
        self._running = True
        return found

    def _digest(self, spot: WatchedPath, final: bool) -> bool:
        if self._spots.get(spot.path) is not spot:
            return False
        self.has_dags |= spot.dag or spot.path.endswith(".dag")
        if spot.dag:
            self._dags.add(spot.path)
        children, spot.children = spot.children, []
        for child in children:
            self.add(child)
        found = spot.log is not None and (final or spot.log.whole)
        if not found and (spot.log or spot.undecided):
            self._torn.append(spot)
        if found or spot.settled:
            self.remove(spot.path)
        elif spot.error:
            self.failing[spot.path] = spot.error
        else:
            self.failing.pop(spot.path, None)
        return found
