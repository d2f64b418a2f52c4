"""Searches paths for logs, and goes on searching where one may yet appear."""

import time
from collections.abc import Iterable
from functools import lru_cache
from typing import Final

from condorwatch.producers.formats.file_names import looks_like_log
from condorwatch.producers.submit.catalog import Catalog
from condorwatch.producers.tail.hang_timeout import Runner
from condorwatch.producers.tail.log_file import sorted_names
from condorwatch.producers.tail.poll_schedule import PollSchedule
from condorwatch.producers.tail.unlikely_files import FileGroup, UnlikelyFiles
from condorwatch.producers.tail.watched_path import WatchedPath

_KEPT_LISTINGS: Final = 256  # in one search, for the many logs of one directory

# Each kind of path has its own schedule, so that many unlikely files delay no likely one.
_LOOKS_A_SECOND: Final = {"directory": 2000, "log": 2000, "other": 500, "job_output": 100}


class Finder:
    """Keeps the paths where a log may appear, and examines each in its turn."""

    def __init__(self, catalog: Catalog, resuming: bool) -> None:
        self._resuming = resuming
        self.failing: dict[str, str] = {}  # what cannot be read, and why
        self.has_dags = False
        self._catalog = catalog
        self._watched: dict[str, WatchedPath] = {}
        self._dags: set[str] = set()
        self._schedules = {
            kind: PollSchedule[WatchedPath](rate) for kind, rate in _LOOKS_A_SECOND.items()
        }
        self._fresh: list[WatchedPath] = []
        self._unlikely = UnlikelyFiles(catalog)
        self._incomplete: list[WatchedPath] = []  # logs whose first event is not whole yet
        self._running = False  # what turns up after the first search is probably about to be used

    def add(self, watched: WatchedPath) -> None:
        if known := self._watched.get(watched.path):
            self._schedules[known.kind].remove(known)
            known.merge(watched)
            self._schedules[known.kind].add(known)
        elif not (watched.dag and watched.path in self._dags):  # DAGs can include each other
            self._watched[watched.path] = watched
            kind = watched.kind
            self._schedules[kind].add(watched)
            self._fresh.append(watched)
            if self._running and kind == "log":
                self._schedules[kind].mark_active(watched, time.monotonic())

    def remove(self, path: str) -> None:
        if watched := self._watched.pop(path, None):
            self._schedules[watched.kind].remove(watched)
            self.failing.pop(path, None)

    def owner_of(self, path: str) -> int | None:
        """Whose file this is, if it is among those that are `failing`."""
        return watched.owner if (watched := self._watched.get(path)) else None

    def expects_logs(self) -> bool:
        """Whether there is a sign of a run that has not written its logs yet."""
        return (
            self.has_dags
            or bool(self._incomplete)
            or any(looks_like_log(path) for path in self._watched)
        )

    def search(self, run: Runner, freed: Iterable[WatchedPath], final: bool) -> list[WatchedPath]:
        """The paths where a log has turned up. Unless `final`, its first event must be whole."""
        found: list[WatchedPath] = []
        now = time.monotonic()
        if not final:  # those who follow logs have time for every file, and an empty one may fill
            self._add_files(self._unlikely.take_rest())
        # A final search skips the schedules: all that it still waits for is in `_incomplete`.
        turns = (
            []
            if final
            else [watched for schedule in self._schedules.values() for watched in schedule.due(now)]
        )
        done, due = list(freed), list(dict.fromkeys(self._fresh + self._incomplete + turns))
        self._incomplete = []
        lister = lru_cache(_KEPT_LISTINGS)(sorted_names) if self._resuming else None
        while done or due:
            self._fresh = []
            for watched in done + run(due, lambda each: each.examine(self._catalog, final, lister)):
                if self._take_findings(watched, final):
                    found.append(watched)
            if not (self._fresh or self._running):  # last, when the logs found rule many out
                logs = (each.path for each in found)
                self._add_files(self._unlikely.take_possible_logs(logs, run))
            done, due = [], self._fresh
        self._running = True
        return found

    def _add_files(self, groups: list[FileGroup]) -> None:
        for files in groups:
            for path in files.paths():
                self.add(WatchedPath(path, device=files.device))

    def _take_findings(self, watched: WatchedPath, final: bool) -> bool:
        if self._watched.get(watched.path) is not watched:
            return False
        self.has_dags |= watched.dag or watched.path.endswith(".dag")
        if watched.dag:
            self._dags.add(watched.path)
        for child in watched.take_children():
            self.add(child)
        if files := watched.take_unlikely():
            self.has_dags = self.has_dags or any(name.endswith(".dag") for name in files.names)
            if self._running:
                self._add_files([files])
            else:
                self._unlikely.add(files)
        found = watched.log is not None and (final or watched.log.whole)
        if not found and (watched.log or watched.undecided):
            self._incomplete.append(watched)
        if found or watched.settled:
            self.remove(watched.path)
        elif watched.error:
            self.failing[watched.path] = watched.error
        else:
            self.failing.pop(watched.path, None)
        return found
