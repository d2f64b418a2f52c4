"""Finds the description of any job, and keeps what it has parsed."""

import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

from condorwatch.caches import LruCache
from condorwatch.producers.access.open import directory_of, list_as, owner_of, upwards
from condorwatch.producers.submit import job_types, log_names, submission
from condorwatch.producers.submit.cluster import AD_ATTRIBUTES, Cluster, describe_ad
from condorwatch.producers.submit.dag import Dag
from condorwatch.producers.submit.description import Description, job_variables
from condorwatch.producers.submit.front_ends import ToolJob, tool_job
from condorwatch.producers.submit.run_folder import RunFolder
from condorwatch.producers.submit.shared_facts import dag_workflow_id
from condorwatch.producers.submit.shared_log import LoggedClusters, choose, clusters_naming
from condorwatch.producers.submit.submission import Submission
from condorwatch.producers.submit.submit_folder import (
    NamedFiles,
    PlainSubmitFile,
    SubmitFolder,
    version_of,
)
from condorwatch.text import as_path

__all__ = ["AD_ATTRIBUTES", "Catalog", "Dag", "Description", "dag_workflow_id"]

MAX_DAGS = 16  # few are needed, because a workflow keeps its own DAG
MAX_SMALL_DAGS = 5000  # of some 10 kB each; a scan needs each one for several of its logs
SMALL_DAG = 10  # nodes
MAX_FOLDERS = 256  # cached listings; others are read again
MAX_LOGS = 512  # cached answers to which submit file names a log
MAX_SHARED_LOGS = 16  # that several submit files name, kept as read
LEVELS_UP = 3  # directories searched for a log's submit file, the log's own included
FOLDER_KEPT_S = 5  # an edited submit file is noticed after this long
SMALL_FOLDER = 1000  # files; a directory with fewer is listed again as soon as it changes


class Catalog:
    """Describes jobs from DAG files, submit files or ads, and caches the parsed files."""

    def __init__(self) -> None:
        self._dags: LruCache[Dag] = LruCache(MAX_DAGS)
        self._small_dags: dict[object, Dag] = {}
        self._folders: LruCache[SubmitFolder] = LruCache(MAX_FOLDERS)
        self._nodes: LruCache[dict[str, str]] = LruCache(MAX_DAGS)
        self._logs: LruCache[list[Cluster]] = LruCache(MAX_LOGS)
        self._lost_types: LruCache[str] = LruCache(MAX_LOGS)
        self._clusters: LruCache[Cluster] = LruCache(MAX_LOGS)
        self._shared_logs: LruCache[LoggedClusters] = LruCache(MAX_SHARED_LOGS)
        self._last_cluster: tuple[object, Cluster] | None = None
        self._expects_changes = True
        self._period = 0.0

    def expect_no_changes(self) -> None:
        """For logs that are read as they stand, whose submit files were written before them."""
        self._expects_changes = False

    def dag(self, dag_file: Path, uid: int | None) -> Dag:
        """The DAG as its file now is. It also works when the file is missing."""
        key = str(dag_file), uid, version_of(dag_file)
        dag = self._small_dags.get(key) or self._dags.get(key, lambda: Dag(dag_file, uid))
        has_room = not self._expects_changes and len(self._small_dags) < MAX_SMALL_DAGS
        if has_room and dag.nodes and dag.nodes <= SMALL_DAG:
            self._small_dags[key] = dag
        return dag

    def dags_by_node(self, folder: str, uid: int, may_be_old: bool = False) -> dict[str, str]:
        """For each node in the user's DAG files in this directory, the first file that has it."""

        def index() -> dict[str, str]:
            found: dict[str, str] = {}
            with suppress(OSError):
                for name in sorted(list_as(folder, uid), reverse=True):
                    if name.endswith(".dag") and owner_of(file := f"{folder}/{name}") == uid:
                        found |= dict.fromkeys(self.dag(Path(file), uid), file)
            return found

        # A large directory takes long to index, so its index is kept for longer.
        kept_s = FOLDER_KEPT_S * (1 + len(self._folder(folder, uid).names) // SMALL_FOLDER)
        period = time.monotonic() // kept_s
        key = folder, uid, period
        current = partial(self._nodes.get, (key, version_of(folder)), index)
        return self._nodes.get(key, current) if may_be_old else current()

    def cluster(self, log: str | Path, uid: int | None, job: str) -> Description:
        """A job of a plain cluster, by the submit file near `log` that names that log."""
        return self.cluster_of(os.path.abspath(log), uid, job).describe(job)

    def cluster_of(self, log: str, uid: int | None, job: str) -> Cluster:
        key = log, uid, job.partition(".")[0], self._current_period()
        last = self._last_cluster  # the jobs of a cluster come one after another
        if last is None or last[0] != key:
            last = self._last_cluster = key, self._find_cluster(log, uid, job)
        return last[1]

    def _find_cluster(self, log: str, uid: int | None, job: str) -> Cluster:
        if tool := self._tool_job(log, uid, job):
            lost = self._folder(os.path.dirname(log), uid).lost
            return Cluster(log, lost, tool.submission, tool=partial(self._tool_job, log, uid))
        key = log, uid, self._period
        found = self._logs.get(key, lambda: self._naming(log, uid, job))
        number = job.partition(".")[0]
        if len(found) > 1:
            logged = self._shared_logs.get((log, uid), lambda: LoggedClusters(log, uid))
            return self._clusters.get((key, number), lambda: choose(found, job, logged))
        [cluster] = found
        if not cluster.template.lost:
            return cluster
        # The jobs of one cluster have one type, whatever their logs are called.
        directory, own = directory_of(log), cluster.submission
        job_type = self._lost_types.get((directory, uid, number), lambda: own.type)
        if job_type == own.type:
            return cluster
        return Cluster.lost(log, self._folder(directory, uid), own._replace(type=job_type))

    def submission_of_ad(self, ad: Mapping[str, Any], uid: int | None) -> Submission:
        """It is found from the job's log where there is one, so that `scan` finds the same."""
        directory = os.path.join("/", as_path(str(ad.get("Iwd") or "")).replace("\0", ""))
        job, batch = _job_and_batch(ad)
        if not (log := _log_of(ad)):
            program = job_types.stem(log_names.without_extension(str(ad.get("Cmd") or "")))
            return submission.without_log(directory, program, batch)
        if tool := self._tool_job(log, uid, job, batch):
            return tool.submission
        return submission.with_batch(self.cluster_of(log, uid, job).submission, batch)

    def is_named_as_log(self, path: str, uid: int | None) -> bool:
        """Whether a submit file near this file names it as the log of some job."""
        # The ids that $(Cluster) and $(Process) stood for are among the numbers in its path.
        numbers = re.findall(r"[0-9]{1,10}", path)[-3:] or ["1"]
        jobs = {f"{cluster}.{process}" for cluster in numbers for process in numbers}
        home, name = os.path.split(path)
        return any(
            file.template.log(job_variables(job)) == path
            for folder in self._with_submit_files(self._folder(home, uid))
            for file in folder.candidates(os.path.splitext(name)[0])
            for job in jobs
        )

    def named_files(self, folder: str, uid: int | None) -> NamedFiles:
        """What the submit files in and just above this directory name."""
        found = NamedFiles(set(), set())
        for each in self._with_submit_files(self._folder(folder, uid)):
            found.log_suffixes.update(each.named_files.log_suffixes)
            found.output_series.update(each.named_files.output_series)
        return found

    def from_ad(
        self, ad: Mapping[str, Any], uid: int | None, near: Path | None = None
    ) -> Description:
        """`near` is the directory of the run, which may be a copy of the one that the ad names."""
        folder = RunFolder(str(near or as_path(str(ad.get("Iwd") or "/"))), uid)
        if ad.get("DAGNodeName") or not (log := _log_of(ad)):
            return describe_ad(ad, folder)
        job, batch = _job_and_batch(ad)
        if tool := self._tool_job(log, uid, job, batch):
            return describe_ad(ad, folder, tool.submission.type, tool.work)
        cluster = self.cluster_of(log, uid, job)  # without a submit file, the ad says more
        return describe_ad(ad, folder, "" if cluster.template.lost else cluster.submission.type)

    def _tool_job(self, log: str, uid: int | None, job: str, batch: str = "") -> ToolJob | None:
        return tool_job(log, job, batch, partial(self._folder, uid=uid))

    def _naming(self, log: str, uid: int | None, job: str) -> list[Cluster]:
        """The submit file that names this log. If several do, an empty one follows them."""
        home = self._folder(directory_of(log), uid)
        searched = []
        for folder in self._with_submit_files(home):
            searched.append(folder)
            name, variables = log_names.without_extension(log), job_variables(job)
            files = [
                each for each in folder.candidates(name) if each.template.log(variables) == log
            ]
            if len(files) == 1:
                found = submission.of_submit_file(log, home, files[0])
                return [Cluster.of_file(log, files[0], found)]
            if files:
                return clusters_naming(log, home, files)
        for folder in searched:
            if files := folder.naming_a_log_like(log, home):
                return [_like(log, home, files)]
        return [Cluster.lost(log, home, submission.of_log(log, home))]

    def _with_submit_files(self, home: SubmitFolder) -> Iterator[SubmitFolder]:
        """Of this directory and those just above it."""
        if home.has_submit_files:
            yield home
        for path in _directories_above(home.path):
            if (folder := self._folder(path, home.uid)).has_submit_files:
                yield folder

    def _current_period(self) -> float:
        """It also drops what was learned from the listings of an earlier period."""
        if (period := time.monotonic() // FOLDER_KEPT_S) != self._period:
            self._period = period
            for cache in (self._folders, self._logs, self._clusters):
                cache.clear()
        return period

    def _folder(self, path: str, uid: int | None) -> SubmitFolder:
        key = path, uid, self._current_period()
        folder = self._folders.get(key, lambda: SubmitFolder(path, uid))
        is_watched = self._expects_changes and len(folder.names) < SMALL_FOLDER
        if is_watched and (version := version_of(path)) != folder.version:
            return self._folders.get((key, version), lambda: SubmitFolder(path, uid))
        return folder


@lru_cache(MAX_FOLDERS)
def _directories_above(path: str) -> tuple[str, ...]:
    return tuple(islice(upwards(path), 1, LEVELS_UP))


def _job_and_batch(ad: Mapping[str, Any]) -> tuple[str, str]:
    return f"{ad.get('ClusterId')}.{ad.get('ProcId')}", str(ad.get("JobBatchName") or "")


def _log_of(ad: Mapping[str, Any]) -> str | None:
    path = os.path.join("/", str(ad.get("Iwd") or ""), str(ad.get("UserLog") or os.devnull))
    return None if path == os.devnull or "\0" in path else as_path(os.path.normpath(path))


def _like(log: str, home: SubmitFolder, files: list[PlainSubmitFile]) -> Cluster:
    """For a log that these files do not name now, though they name others of its family."""
    file = files[0]
    if any(job_types.stem(each.program) != job_types.stem(file.program) for each in files):
        return Cluster.lost(log, home, submission.of_log(log, home))
    named = log if file.pattern else file.template.log({}) or log
    found = submission.of_submit_file(named, home, file)
    variables = file.pattern.variables(log) if file.pattern and len(files) == 1 else None
    if variables is not None:
        return Cluster.of_file(log, file, found, variables)
    job_type = Cluster(named, file.template, found).describe("1.0").facts.type
    per_job = bool(file.pattern and file.pattern.is_named_by_item)
    return Cluster.lost(log, home, found._replace(type=job_type), per_job)
