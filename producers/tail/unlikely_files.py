"""Spares a scan from opening each of the thousands of scripts and outputs of a run's jobs."""

import os
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from typing import Final, Generic

from condorwatch.producers.formats.file_names import has_other_use, looks_like_job_output
from condorwatch.producers.submit.log_names import is_log_directory, without_extension
from condorwatch.producers.tail.hang_timeout import P

_FEW: Final = 200  # so many files take no noticeable time to open
_SAMPLES: Final = 8  # of a series; one program or one submit file made all of its files
_WITHOUT_DIGITS: Final = str.maketrans("", "", "0123456789")


class UnlikelyFiles(Generic[P]):
    """Files that are not named as logs, though any of them may be one.

    Among many, two kinds are passed over: the script or output that is named like a log apart from
    its extension, and the rest of a numbered series whose samples are no logs.
    """

    def __init__(self) -> None:
        self._new: list[P] = []
        self._beside_logs: list[P] = []
        self._unsampled: dict[tuple[str, str], list[P]] = {}  # by series

    def add(self, file: P) -> None:
        self._new.append(file)

    def take_next(self, logs: Iterable[str]) -> list[P]:
        """Those to open now, given the logs that have been found so far."""
        new, self._new = self._new, []
        logs = list(logs)
        chosen = [file for log in logs for file in self._unsampled.pop(_series(log), ())]
        if len(new) <= _FEW:
            return chosen + new
        jobs = set(map(_job, logs))
        by_series: dict[tuple[str, str], list[P]] = {}
        for file in new:
            if _job(file.path) in jobs and has_other_use(file.path):
                self._beside_logs.append(file)
            else:
                by_series.setdefault(_series(file.path), []).append(file)
        for series, files in by_series.items():
            files.sort(key=attrgetter("path"))
            samples = slice(None, None, max(len(files) // _SAMPLES, 1))
            chosen += files[samples]
            del files[samples]
            self._unsampled.setdefault(series, []).extend(files)
        return chosen

    def take_rest(self) -> list[P]:
        """All that were passed over."""
        rest = list(chain(self._beside_logs, *self._unsampled.values()))
        self._beside_logs, self._unsampled = [], {}
        return rest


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
