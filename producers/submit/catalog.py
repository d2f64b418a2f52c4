"""Finds the description of any job, and keeps what it has parsed."""

import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from condorwatch.caches import LruCache
from condorwatch.producers.access.open import list_as, owner_of, upwards
from condorwatch.producers.submit import job_types
from condorwatch.producers.submit.cluster import AD_ATTRIBUTES, Cluster, describe_ad
from condorwatch.producers.submit.dag import Dag
from condorwatch.producers.submit.description import (
    Description,
    Template,
    dag_workflow_id,
    job_variables,
)
from condorwatch.producers.submit.run_folder import RunFolder, exists, read_lines
from condorwatch.producers.submit.submit_file import MAX_SUBMIT_FILE, SubmitFile
from condorwatch.text import as_path

__all__ = ["AD_ATTRIBUTES", "Catalog", "Dag", "Description", "dag_workflow_id"]

MAX_DAGS = 16  # few are needed, because a workflow keeps its own DAG
MAX_FOLDERS = 256  # cached listings; others are read again
MAX_LOGS = 512  # cached answers to which submit file names a log
MAX_CANDIDATES = 50  # submit files tried for one log, in each directory
LEVELS_UP = 3  # directories searched for a log's submit file, the log's own included
FOLDER_KEPT_S = 5  # a new submit file is noticed after this long

_SUBMIT_SUFFIXES = (".sub", "submit", ".condor", ".jdl", ".job", ".cmd", ".sdf", ".htc", ".jdf")


class _Folder:
    """The submit files in a directory."""

    def __init__(self, path: str, uid: int | None) -> None:
        self._run_folder = RunFolder(path, uid)
        self.lost = Template(SubmitFile([], self._run_folder, "", (uid,)), "", lost=True)
        self._templates: dict[str, Template | None] = {}
        self._by_stem: dict[str, str] = {}
        with suppress(OSError):
            for name in sorted(list_as(path, uid)):
                if name.lower().endswith(_SUBMIT_SUFFIXES) and not name.endswith(".condor.sub"):
                    self._by_stem[os.path.splitext(name)[0]] = name

    def candidates(self, stem: str) -> Iterator[Template]:
        """Among very many submit files, only one that is named like the log is tried."""
        few = len(self._by_stem) <= MAX_CANDIDATES
        for name in self._by_stem.values() if few else filter(None, [self._by_stem.get(stem)]):
            if name not in self._templates:
                self._templates[name] = self._read(name)
            if template := self._templates[name]:
                yield template

    def _read(self, name: str) -> Template | None:
        try:
            path = self._run_folder.find(name)
            lines, readers = read_lines(path, (self._run_folder.uid,), MAX_SUBMIT_FILE)
        except OSError:
            return None
        submit = SubmitFile(lines, self._run_folder, "", readers)
        stem = job_types.stem(os.path.splitext(name)[0])
        return Template(submit, stem) if submit.queues else None


class Catalog:
    """Describes jobs from DAG files, submit files or ads, and caches the parsed files."""

    def __init__(self) -> None:
        self._dags: LruCache[Dag] = LruCache(MAX_DAGS)
        self._folders: LruCache[_Folder] = LruCache(MAX_FOLDERS)
        self._nodes: LruCache[dict[str, str]] = LruCache(MAX_DAGS)
        self._logs: LruCache[list[Cluster]] = LruCache(MAX_LOGS)
        self._clusters: LruCache[Cluster] = LruCache(MAX_LOGS)

    def dag(self, dag_file: Path, uid: int | None) -> Dag:
        """The DAG as its file now is. It also works when the file is missing."""
        return self._dags.get((dag_file, uid, _version(dag_file)), lambda: Dag(dag_file, uid))

    def dags_by_node(self, folder: str, uid: int) -> dict[str, str]:
        """For each node in the user's DAG files in this directory, the first file that has it."""

        def index() -> dict[str, str]:
            found: dict[str, str] = {}
            with suppress(OSError):
                for name in sorted(list_as(folder, uid), reverse=True):
                    if name.endswith(".dag") and owner_of(file := f"{folder}/{name}") == uid:
                        found |= dict.fromkeys(self.dag(Path(file), uid), file)
            return found

        period = time.monotonic() // FOLDER_KEPT_S
        return self._nodes.get((folder, uid, _version(folder), period), index)

    def cluster(self, log: str | Path, uid: int | None, job: str) -> Description:
        """A job of a plain cluster, by the submit file near `log` that names that log."""
        key = log, uid, time.monotonic() // FOLDER_KEPT_S
        found = self._logs.get(key, lambda: self._naming(os.path.abspath(log), uid, job))
        if len(found) == 1:
            return found[0].describe(job)
        cluster = job.partition(".")[0]
        return self._clusters.get((key, cluster), lambda: _choose(found, job)).describe(job)

    def is_named_as_log(self, path: str, uid: int | None) -> bool:
        """Whether a submit file near this file names it as the log of some job."""
        # The ids that $(Cluster) and $(Process) stood for are among the numbers in its path.
        numbers = re.findall(r"[0-9]{1,10}", path)[-3:] or ["1"]
        jobs = {f"{cluster}.{process}" for cluster in numbers for process in numbers}
        home, name = os.path.split(path)
        return any(
            template.log(job_variables(job)) == path
            for folder in islice(upwards(home), LEVELS_UP)
            for template in self._folder(folder, uid).candidates(os.path.splitext(name)[0])
            for job in jobs
        )

    def from_ad(
        self, ad: Mapping[str, Any], uid: int | None, near: Path | None = None
    ) -> Description:
        """`near` is the directory of the run, which may be a copy of the one that the ad names."""
        return describe_ad(ad, RunFolder(str(near or as_path(str(ad.get("Iwd") or "/"))), uid))

    def _naming(self, log: str, uid: int | None, job: str) -> list[Cluster]:
        """The submit file that names this log. If several do, an empty one follows them."""
        home, name = os.path.split(log)
        name, variables = os.path.splitext(name)[0], job_variables(job)
        templates: list[Template] = []
        for folder in islice(upwards(home), LEVELS_UP):
            candidates = self._folder(folder, uid).candidates(name)
            if templates := [each for each in candidates if each.log(variables) == log]:
                break
        if len(templates) != 1:
            templates.append(self._folder(home, uid).lost)
        return [Cluster(log, job_types.stem(name), template) for template in templates]

    def _folder(self, path: str, uid: int | None) -> _Folder:
        period = time.monotonic() // FOLDER_KEPT_S
        return self._folders.get((path, uid, period), lambda: _Folder(path, uid))


def _version(path: str | Path) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_size


def _choose(clusters: list[Cluster], job: str) -> Cluster:
    """The only one whose output files for this job exist, or else the empty one."""
    likely = []
    for cluster in clusters[:-1]:
        files = cluster.describe(job).files(job)
        if any(exists(path, files.readers) for path in files.error + files.output):
            likely.append(cluster)
    return likely[0] if len(likely) == 1 else clusters[-1]
