"""Makes it cheap to look for logs among the thousands of scripts and outputs of a run's jobs."""

import os
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache, partial
from typing import Final

from condorwatch.producers.access.open import beginnings, directory_of, owner_of
from condorwatch.producers.formats.file_names import has_other_use, looks_like_job_output
from condorwatch.producers.formats.table import recognise
from condorwatch.producers.submit.catalog import Catalog
from condorwatch.producers.submit.log_names import (
    is_log_directory,
    series_of,
    without_extension,
)
from condorwatch.producers.tail.archives import is_archive
from condorwatch.producers.tail.hang_timeout import Runner

_FEW: Final = 200  # so many files take no noticeable time to examine in full
_GROUP_SIZE: Final = 50  # a slow file server opens so many long before it is taken to have hung
_FEW_IN_GROUP: Final = 10  # so many are read sooner than the submit files that name them
_BEGINNING_SIZE: Final = 2048  # bytes, which hold any log's first event or lines


class FileGroup:
    """Some files of one directory."""

    def __init__(self, path: str, device: object, names: list[str]) -> None:
        self.path = path
        self.device = device
        self.names = names

    def paths(self) -> Iterator[str]:
        return map(os.path.join(self.path, "").__add__, self.names)

    def keep_possible_logs(self, catalog: Catalog, jobs: Container[str]) -> None:
        """Keeps those that begin as a log, or that a submit file may name as one.

        `jobs` has the names of the logs beside them, without their extensions.
        """
        with suppress(OSError):
            uid = owner_of(self.path)
            named = cache(partial(catalog.named_files, self.path, uid))

            def is_a_jobs_own(name: str) -> bool:
                if without_extension(name) in jobs and has_other_use(name):
                    return True
                return series_of(f"{self.path}/{name}") in named().output_series

            names = self.names
            if len(names) > _FEW_IN_GROUP:
                names = [n for n in names if not is_a_jobs_own(n) or named().may_be_log(n)]
            found = beginnings(self.path, uid, names, _BEGINNING_SIZE) if names else []
            self.names = [
                name
                for name, start in zip(names, found, strict=True)
                if start is None
                or (start and (is_archive(start) or recognise(start, name)))
                or (start and not has_other_use(name) and named().may_be_log(name))
            ]


class UnlikelyFiles:
    """Files that are not named as logs, though any of them may be one.

    Among many, only the beginning of each is read. Those that a submit file names as its jobs'
    outputs are passed over, as are the scripts and outputs that are named like a log beside them,
    unless a submit file gives its logs that extension.
    """

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._new: list[FileGroup] = []
        self._sifted: list[FileGroup] = []

    def add(self, files: FileGroup) -> None:
        self._new.append(files)

    def take_possible_logs(self, logs: Iterable[str], run: Runner) -> list[FileGroup]:
        """Those to examine in full, given the logs that have been found so far."""
        new, self._new = self._new, []
        if sum(len(files.names) for files in new) <= _FEW:
            return new
        self._sifted += new
        jobs: defaultdict[str, set[str]] = defaultdict(set)
        for log in logs:
            jobs[_run_directory(directory_of(log))].add(without_extension(log))
        groups = [
            FileGroup(files.path, files.device, files.names[start : start + _GROUP_SIZE])
            for files in new
            for start in range(0, len(files.names), _GROUP_SIZE)
        ]
        return run(
            groups,
            lambda each: each.keep_possible_logs(self._catalog, jobs[_run_directory(each.path)]),
        )

    def take_rest(self) -> list[FileGroup]:
        """All that were among many, for those who follow logs."""
        rest, self._sifted = self._sifted, []
        return rest


@lru_cache(256)
def _run_directory(directory: str) -> str:
    """The same for `log/`, `out/` and `err/` side by side."""
    is_for_files = is_log_directory(directory) or looks_like_job_output(directory)
    return os.path.dirname(directory) if is_for_files else directory
