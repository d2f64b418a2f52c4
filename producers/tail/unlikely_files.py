"""Makes it cheap to look for logs among the thousands of scripts and outputs of a run's jobs."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import Final

from condorwatch.producers.access.open import beginnings, owner_of
from condorwatch.producers.formats.file_names import has_other_use, looks_like_job_output
from condorwatch.producers.formats.table import recognise
from condorwatch.producers.submit.catalog import Catalog
from condorwatch.producers.submit.log_names import extension, is_log_directory, without_extension
from condorwatch.producers.tail.archives import is_archive
from condorwatch.producers.tail.hang_timeout import Runner

_FEW: Final = 200  # so many files take no noticeable time to examine in full
_GROUP_SIZE: Final = 50  # a slow file server opens so many long before it is taken to have hung
_BEGINNING_SIZE: Final = 2048  # bytes, which hold any log's first event or lines


class FileGroup:
    """Some files of one directory."""

    def __init__(self, path: str, device: object, names: list[str]) -> None:
        self.path = path
        self.device = device
        self.names = names

    def paths(self) -> Iterator[str]:
        return map(os.path.join(self.path, "").__add__, self.names)

    def keep_possible_logs(self, catalog: Catalog) -> None:
        """Keeps those that begin as a log, or that a submit file may name as one."""
        with suppress(OSError):
            uid = owner_of(self.path)
            is_log_suffix = cache(partial(catalog.has_log_suffix, self.path, uid))
            found = beginnings(self.path, uid, self.names, _BEGINNING_SIZE)
            self.names = [
                name
                for name, start in zip(self.names, found, strict=True)
                if start is None
                or (start and (is_archive(start) or recognise(start, name)))
                or (start and not has_other_use(name) and is_log_suffix(extension(name)))
            ]


class UnlikelyFiles:
    """Files that are not named as logs, though any of them may be one.

    Among many, only the beginning of each is read, and a script or an output is passed over if it
    is named like a log apart from its extension.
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
        groups = [
            FileGroup(files.path, files.device, names[start : start + _GROUP_SIZE])
            for files, names in _not_beside(logs, new)
            for start in range(0, len(names), _GROUP_SIZE)
        ]
        return run(groups, lambda group: group.keep_possible_logs(self._catalog))

    def take_rest(self) -> list[FileGroup]:
        """All that were among many, for those who follow logs."""
        rest, self._sifted = self._sifted, []
        return rest


def _not_beside(
    logs: Iterable[str], groups: list[FileGroup]
) -> Iterator[tuple[FileGroup, list[str]]]:
    """For each group, the files that are not the script or the output of a log's job."""
    run_directory = cache(_run_directory)
    jobs: dict[str, set[str]] = {}
    for log in logs:
        jobs.setdefault(run_directory(log.rpartition("/")[0]), set()).add(without_extension(log))
    for files in groups:
        names = files.names
        if stems := jobs.get(run_directory(files.path)):
            names = [n for n in names if not (without_extension(n) in stems and has_other_use(n))]
        yield files, names


def _run_directory(directory: str) -> str:
    """The same for `log/`, `out/` and `err/` side by side."""
    is_for_files = is_log_directory(directory) or looks_like_job_output(directory)
    return os.path.dirname(directory) if is_for_files else directory
