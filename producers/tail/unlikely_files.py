"""Spares a search from opening each of the thousands of scripts and outputs of a run's jobs."""

import os
from collections.abc import Iterable
from functools import lru_cache
from typing import Final, Generic

from condorwatch.producers.formats.file_names import looks_like_job_output
from condorwatch.producers.submit.log_names import is_log_directory, without_extension
from condorwatch.producers.tail.hang_timeout import P

FEW: Final = 200  # so many files take no noticeable time to open
_SAMPLES: Final = 50  # of a series, spread over all of it
_WITHOUT_DIGITS: Final = str.maketrans("", "", "0123456789")


class UnlikelyFiles(Generic[P]):
    """Files that are named as a job's script, data or output. A log may still have such a name.

    Among many, two kinds are not opened: one that is named like an event log apart from its
    extension, since a job has one log; and the rest of a numbered series whose samples are no logs.
    """

    def __init__(self) -> None:
        self._new: list[P] = []
        self._unsampled: dict[tuple[str, str], list[P]] = {}  # by series

    def add(self, file: P) -> None:
        self._new.append(file)

    def take_next(self, logs: Iterable[str]) -> list[P]:
        """Those to open now, given the logs that have been found so far."""
        new, self._new = self._new, []
        unsampled, self._unsampled = self._unsampled, {}
        if len(new) <= FEW and not unsampled:
            return new
        logs = list(logs)
        chosen = [file for log in logs for file in unsampled.pop(_series(log), ())]
        jobs = set(map(_job, logs))
        by_series: dict[tuple[str, str], list[P]] = {}
        for file in new:
            if _job(file.path) not in jobs:
                by_series.setdefault(_series(file.path), []).append(file)
        for series, files in by_series.items():
            files.sort(key=lambda file: file.path)
            step = max(len(files) // _SAMPLES, 1)
            chosen += files[::step]
            del files[::step]
            if files:
                self._unsampled[series] = files
        return chosen


def _series(path: str) -> tuple[str, str]:
    directory, _, name = path.rpartition("/")
    return directory, name.translate(_WITHOUT_DIGITS)


def _job(path: str) -> tuple[str, str]:
    return _run_directory(path.rpartition("/")[0]), without_extension(path)


@lru_cache(256)
def _run_directory(directory: str) -> str:
    """The same for `log/`, `out/` and `err/` side by side."""
    is_for_files = is_log_directory(directory) or looks_like_job_output(directory)
    return os.path.dirname(directory) if is_for_files else directory
