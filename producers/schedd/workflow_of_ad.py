"""Finds the workflow that a job ad belongs to, and the logs that it names."""

import os
import re
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Final, NamedTuple

from condorwatch import clock
from condorwatch.producers.access.users import user_id
from condorwatch.producers.attribution.attributor import AttributionState
from condorwatch.producers.attribution.known_jobs import KnownJob
from condorwatch.producers.attribution.workflows import DagWorkflow
from condorwatch.producers.formats.file_names import DAG_SUFFIXES
from condorwatch.producers.formats.job_ads import Ad, integer, job_id, seconds_in, text
from condorwatch.producers.masking import name_excerpt
from condorwatch.producers.schedd.ad_description import LazyAdDescription
from condorwatch.producers.submit.requests import has_memory_retries
from condorwatch.producers.submit.shared_facts import (
    DAGMAN_PROGRAMS,
    dag_in_arguments,
    dag_workflow_id,
)
from condorwatch.text import as_path

ATTRIBUTES: Final = (
    *("ClusterId", "ProcId", "JobStatus", "Owner", "Iwd", "UserLog", "JobUniverse"),
    *("DAGManJobId", "DAGManNodesLog", "DAGNodeName", "Cmd", "Args", "Arguments"),
    *("JobBatchName", "GlobalJobId", "CondorVersion"),
)

NOBODY: Final = 65534  # stands in for an owner who has no account here
_SAME_SUBMISSION_S: Final = 60  # a log and an ad that differ by more are of different jobs
_OUTFILE_OPTION: Final = re.compile(r"-outfile_dir\s++((?:'[^']*+'|[^\s'])++)", re.IGNORECASE)


class ResolvedAd(NamedTuple):
    """The job that an ad describes, and its owner."""

    known: KnownJob
    uid: int | None
    runs: DagWorkflow | None  # the DAG whose DAGMan it is


def path_in(ad: Ad, name: str) -> str | None:
    return _absolute(ad, text(ad, name))


def logs_of(ad: Ad, resolved: ResolvedAd) -> list[str]:
    logs = [path_in(ad, "UserLog"), path_in(ad, "DAGManNodesLog")]
    if resolved.runs:
        logs += [resolved.runs.file + suffix for suffix in DAG_SUFFIXES]
        logs.append(moved_dagman_out(ad, resolved.runs.file))
    return list(dict.fromkeys(filter(None, logs)))


def moved_dagman_out(ad: Ad, dag: str) -> str | None:
    """Where `-outfile_dir` puts it. The environment says so too, but may hold secrets."""
    option = _OUTFILE_OPTION.search(_arguments(ad))
    name = f"{os.path.basename(dag)}.dagman.out"
    return _absolute(ad, os.path.join(option[1].replace("'", ""), name)) if option else None


def _arguments(ad: Ad) -> str:
    return text(ad, "Arguments") or text(ad, "Args") or ""


def _absolute(ad: Ad, name: str | None) -> str | None:
    path = os.path.normpath(os.path.join(text(ad, "Iwd") or "/", name or os.devnull))
    path = as_path(path)
    return path if path != os.devnull and os.path.isabs(path) and "\0" not in path else None


def _dag_run_by(ad: Ad) -> str | None:
    if os.path.basename(text(ad, "Cmd") or "") not in DAGMAN_PROGRAMS:
        return None
    log = path_in(ad, "UserLog")
    if log and log.endswith(".dagman.log"):
        return log.removesuffix(".dagman.log")
    return _absolute(ad, dag_in_arguments(_arguments(ad)))


class WorkflowResolver(ABC):
    """Finds the workflow of a job ad. A subclass says which workflows count."""

    def __init__(self, shared: AttributionState) -> None:
        self._shared = shared
        self._managed: dict[tuple[int | None, str | None], str] = {}

    def begin(self) -> None:
        """Called before each batch of ads, in which a DAGMan comes before its jobs."""
        alive = {workflow.file for workflow in self._shared.workflows.dags()}
        self._managed = {key: file for key, file in self._managed.items() if file in alive}

    def resolve(self, ad: Ad) -> ResolvedAd | None:
        """None if the job's workflow does not count. It may read files."""
        uid, owner, node = self._uid(ad), text(ad, "Owner"), text(ad, "DAGNodeName")
        file = _dag_run_by(ad)
        runs = self._dag(file, ad["ClusterId"], uid, owner) if file else None
        if runs and file:
            self._managed[ad["ClusterId"], owner] = runs.file
        dagman = integer(ad, "DAGManJobId")
        file = self._managed.get((dagman, owner))
        if file is None and (log := path_in(ad, "DAGManNodesLog") or "").endswith(".nodes.log"):
            file = log.removesuffix(".nodes.log")
        known: KnownJob | None
        if node and file and (parent := self._dag(file, dagman, uid, owner)):
            dag = self._shared.workflows.read(parent)
            catalog = self._shared.catalog
            described = dag.describe(node) if node in dag else catalog.from_ad(ad, parent.uid)
            known = KnownJob(parent, node, described)
            if runs:
                self._shared.workflows.adopt(parent, runs.id)
        else:
            known = KnownJob(runs, dagman=True) if runs else self._plain(ad, uid, owner)
        schedd = name_excerpt((text(ad, "GlobalJobId") or "").partition("#")[0])
        if known and schedd and schedd != known.workflow.facts.schedd:
            known.workflow.learn(schedd=schedd)
        has_retries = has_memory_retries(text(ad, "CondorVersion") or "")
        if known and has_retries not in (None, known.workflow.facts.has_memory_retries):
            known.workflow.learn(has_memory_retries=has_retries)
        return ResolvedAd(known, uid, runs) if known else None

    def _uid(self, ad: Ad) -> int | None:
        return None

    @abstractmethod
    def _dag(
        self, file: str, dagman: int | None, uid: int | None, owner: str | None
    ) -> DagWorkflow | None: ...

    @abstractmethod
    def _plain(self, ad: Ad, uid: int | None, owner: str | None) -> KnownJob | None: ...


class AnyWorkflow(WorkflowResolver):
    """Gives every job a workflow. For a saved listing, files are read as its owner, `uid`."""

    def __init__(self, shared: AttributionState, uid: int | None = None) -> None:
        super().__init__(shared)
        self._file_uid = uid

    def _uid(self, ad: Ad) -> int:
        uid = user_id(text(ad, "Owner") or "") if self._file_uid is None else self._file_uid
        return NOBODY if uid is None else uid

    def _dag(
        self, file: str, dagman: int | None, uid: int | None, owner: str | None
    ) -> DagWorkflow | None:
        workflow = self._shared.workflows.dag(file, uid)
        if workflow.uid != uid:
            return None  # anyone can put another user's DAG in an ad
        workflow.learn(owner=owner, cluster=dagman or workflow.facts.cluster)
        return workflow

    def _plain(self, ad: Ad, uid: int | None, owner: str | None) -> KnownJob:
        catalog, submitted = self._shared.catalog, clock.correct(seconds_in(ad, "QDate"))
        submission, log = catalog.submission_of_ad(ad, uid), path_in(ad, "UserLog") or ""
        workflow = self._shared.workflows.plain(submission, owner, job_id(ad), submitted, log)
        return KnownJob(workflow, None, LazyAdDescription(catalog, ad, uid))


class KnownWorkflowsOnly(WorkflowResolver):
    """Resolves only the jobs of workflows whose logs are being read.

    A saved file may have been `copied` with its run, so that the paths in it are not today's.
    """

    def __init__(self, shared: AttributionState, copied: bool) -> None:
        super().__init__(shared)
        self._copied = copied
        self._by_name: dict[str, list[DagWorkflow]] = {}

    def begin(self) -> None:
        super().begin()
        self._by_name = {}
        for workflow in self._shared.workflows.dags():
            self._by_name.setdefault(os.path.basename(workflow.file), []).append(workflow)

    def _dag(
        self, file: str, dagman: int | None, uid: int | None, owner: str | None
    ) -> DagWorkflow | None:
        named = self._by_name.get(os.path.basename(file), [])
        if not self._copied:
            wanted = dag_workflow_id(Path(file)) if named else None
            return next((each for each in named if each.id == wanted), None)
        same = [each for each in named if each.facts.cluster == dagman]
        same = same or [each for each in named if each.facts.cluster is None]
        return same[0] if len(same) == 1 else None

    def _plain(self, ad: Ad, uid: int | None, owner: str | None) -> KnownJob | None:
        known = self._shared.recent.find(job_id(ad))
        submitted = clock.correct(seconds_in(ad, "QDate"))
        if known is None or abs(known.submitted - submitted) > _SAME_SUBMISSION_S:
            return None
        if self._copied:
            return known
        log = known.description and known.description.group.log
        is_ours = log and os.path.realpath(log) == os.path.realpath(path_in(ad, "UserLog") or "/")
        return known if is_ours else None
