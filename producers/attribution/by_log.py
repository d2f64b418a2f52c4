"""Finds the workflow of a job, in the way that suits each kind of log."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from math import inf
from sys import intern
from typing import Final

from condorwatch.producers.access.open import directory_of, upwards
from condorwatch.producers.access.users import user_name
from condorwatch.producers.attribution.attributor import (
    OF_WORKFLOW,
    AttributionState,
    Attributor,
    PollState,
)
from condorwatch.producers.attribution.known_jobs import KnownJob
from condorwatch.producers.attribution.workflows import DagWorkflow, KnownWorkflow
from condorwatch.producers.faults import fault
from condorwatch.producers.formats.base import LogFormat
from condorwatch.producers.submit.catalog import Description
from condorwatch.schema.transitions import Event, Transition
from condorwatch.text import as_text

_SAME_SUBMISSION_S: Final = 5  # two event logs date one submission at most this far apart
_LEVELS_UP: Final = 4  # how far above a job's log its DAG is looked for
_FEW_DAGS: Final = 100  # in one directory; so many are quickly asked for a node, one by one


def attributor_for(
    shared: AttributionState, kind: LogFormat, path: str, uid: int, dag: str | None
) -> Attributor:
    match kind.attributor:
        case "dag":
            return DagAttributor(shared, shared.workflows.dag(dag or path, uid))
        case "dagman_job":
            return DagmanJobAttributor(shared, shared.workflows.dag(dag or path, uid))
        case "job_log":
            return JobLogAttributor(shared, path, uid)
        case "global_log":
            return GlobalLogAttributor(shared)
        case "none":
            return Attributor(shared)


def _learn_cluster(workflow: KnownWorkflow, dagman_job: str | None) -> None:
    if dagman_job:
        workflow.learn(cluster=int(dagman_job.partition(".")[0]))


def _from_ad(shared: AttributionState, transition: Transition, uid: int | None) -> KnownJob | None:
    """The job as the queue has it. A user's log can speak only of that user's jobs."""
    queued = shared.queued.get(transition.job or "")
    if queued is None or uid not in (None, queued.uid):
        return None
    return queued.known if transition.time >= queued.submitted - _SAME_SUBMISSION_S else None


class DagAttributor(Attributor):
    """A node log, a `dagman.out` or a `jobstate.log`: all of it is one DAG's."""

    __slots__ = ("workflow",)

    def __init__(self, shared: AttributionState, workflow: DagWorkflow) -> None:
        super().__init__(shared)
        self.workflow = workflow

    def workflow_ids(self) -> set[str]:
        return {self.workflow.id}

    def find_sub_dags(self) -> None:
        self._shared.workflows.find_sub_dags(self.workflow)

    def attribute(
        self, transitions: list[Transition], state: PollState, diagnose: bool = True
    ) -> list[Transition]:
        result, workflow = super().attribute(transitions, state, diagnose), self.workflow
        if result and (new := workflow.take_new_problems()):
            count = len(workflow.reported)
            result.append(fault(result[-1].time, "description", workflow.file, new[0], count=count))
            result[-1].workflow = workflow.id
        return result

    def _identify(self, transition: Transition) -> KnownJob:
        workflow, node = self.workflow, transition.node
        if transition.event == Event.WORKFLOW_STARTED:
            workflow.forget_file()
        dag = self._shared.workflows.read(workflow)
        if transition.event in OF_WORKFLOW:
            _learn_cluster(workflow, transition.job)
            if transition.event == Event.WORKFLOW_ENDED:
                workflow.forget_file()
            return KnownJob(workflow)
        if transition.job and (node is None or transition.event != Event.SUBMITTED):
            known = self._shared.recent.find(transition.job, workflow.facts.path)
            if known and known.workflow is workflow and node in (None, known.node):
                return known
        if node is None:
            return KnownJob(workflow)
        description = dag.describe(node)
        if description.facts.subdag:
            self._shared.workflows.adopt(workflow, description.facts.subdag)
        return KnownJob(workflow, node, description)


class DagmanJobAttributor(DagAttributor):
    """The log of DAGMan's own job."""

    __slots__ = ()

    def _identify(self, transition: Transition) -> KnownJob:
        self.workflow.forget_file()
        self._shared.workflows.read(self.workflow)
        _learn_cluster(self.workflow, transition.job)
        # A sub-DAG's DAGMan is a node's job in its parent's log, and to all other logs.
        submitted = transition.time if transition.node else 0
        return KnownJob(self.workflow, submitted=submitted, dagman=True)


class JobLogAttributor(Attributor):
    """A job's own log, which DAGs, plain clusters and months of reuse may share."""

    __slots__ = ("_dag", "_directory", "_log", "_uid")

    def __init__(self, shared: AttributionState, log: str, uid: int) -> None:
        super().__init__(shared)
        self._log = log
        self._directory = intern(directory_of(log))
        self._uid = uid
        self._dag: DagWorkflow | None = None  # of the last node

    def known_until(self, transitions: list[Transition], state: PollState) -> float:
        """A new plain job in a shared log waits for its ad, which says more than a submit file."""
        queued, until = self._shared.queued, state.ads_known_until
        new = (each for each in transitions if each.event == Event.SUBMITTED and not each.node)
        return next((t.time for t in new if t.time >= until and t.job not in queued), inf)

    def _identify(self, transition: Transition) -> KnownJob | None:
        shared, job, node = self._shared, transition.job, transition.node
        if shared.queued and (known := _from_ad(shared, transition, self._uid)):
            return known
        new = transition.event == Event.SUBMITTED
        known = (
            shared.recent.find(job, as_text(self._directory)) if job and (node or not new) else None
        )
        if known and known.workflow.facts.owner not in (None, user_name(self._uid)):
            known = None  # a user's log can speak only of that user's jobs
        if node:
            return self._node_job(node, known if known and known.node == node else None)
        if job is None or (known and self._is_near(known.workflow)):
            return known
        cluster = shared.catalog.cluster_of(self._log, self._uid, job)
        owner = user_name(self._uid)
        workflow = shared.workflows.plain(
            cluster.submission, owner, job, transition.time, self._log
        )
        return KnownJob(workflow, None, cluster.describe(job, transition.time))

    def _describe(self, known: KnownJob, job: str | None) -> Description | None:
        if job and not isinstance(known.workflow, DagWorkflow):
            return self._shared.catalog.cluster(self._log, self._uid, job)
        return super()._describe(known, job)

    def _node_job(self, node: str, known: KnownJob | None) -> KnownJob:
        """`known` has the same id and node in another log, which may be another pool's."""
        if known and isinstance(known.workflow, DagWorkflow):
            ours = known.workflow is self._dag or self._is_near(known.workflow)
            if ours or not self._with_node(self._dags_above(), node):
                self._dag = known.workflow
                return known
        self._dag = workflow = self._dag_of(node)
        return KnownJob(workflow, node, self._shared.workflows.read(workflow).describe(node))

    def _is_near(self, workflow: KnownWorkflow) -> bool:
        ours, theirs = as_text(self._directory) + "/", workflow.facts.path + "/"
        return ours.startswith(theirs) or theirs.startswith(ours)

    def _dags_above(self) -> list[DagWorkflow]:
        workflows = self._shared.workflows
        dags = (
            dag for directory in upwards(self._directory) for dag in workflows.dags_in(directory)
        )
        return [dag for dag in dags if dag.uid == self._uid]

    def _with_node(self, dags: Iterable[DagWorkflow], node: str) -> DagWorkflow | None:
        return next((each for each in dags if node in self._shared.workflows.read(each)), None)

    def _dag_of(self, node: str) -> DagWorkflow:
        """For a node's job that DAGMan's own logs do not have, or not yet."""
        workflows, last = self._shared.workflows, self._dag
        if last and (node in workflows.read(last) or last.facts.nodes is None):
            return last
        if found := self._among_many_dags(node):
            return found
        above = self._dags_above()
        if found := self._with_node(chain(above, self._other_dags(node)), node):
            return found
        for workflow in above:
            if workflow.facts.nodes is None:
                return workflow  # its DAG file is gone, so the node may be one of its own
        name = as_text(os.path.basename(self._log))
        return workflows.dag(os.path.splitext(self._log)[0] + ".dag", self._uid, name)

    def _among_many_dags(self, node: str) -> DagWorkflow | None:
        """Looks the node up in an index, where asking each DAG would take quadratic time."""
        workflows, catalog = self._shared.workflows, self._shared.catalog
        for directory in islice(upwards(self._directory), _LEVELS_UP):
            count = workflows.count_dags_in(directory)
            if 0 < count <= _FEW_DAGS:
                break
            index = catalog.dags_by_node(directory, self._uid, may_be_old=True) if count else {}
            if file := index.get(node):
                return workflows.dag(file, self._uid)
        return None

    def _other_dags(self, node: str) -> Iterator[DagWorkflow]:
        """Those below the log, then those nearby whose logs are not being read."""
        workflows = self._shared.workflows
        near = (dag for dag in workflows.dags() if dag.uid == self._uid and self._is_near(dag))
        yield from sorted(near, key=lambda each: each.file)
        for directory in islice(upwards(self._directory), _LEVELS_UP):
            if file := self._shared.catalog.dags_by_node(directory, self._uid).get(node):
                yield workflows.dag(file, self._uid)


class GlobalLogAttributor(Attributor):
    """The schedd's event log. It names no owners, so those come from job ads or other logs."""

    __slots__ = ()

    def known_until(self, transitions: list[Transition], state: PollState) -> float:
        return state.ads_known_until

    def _as_workflow_event(self, transition: Transition, known: KnownJob) -> bool:
        # Discovery follows DAGMan's own log, whose events come sooner.
        wanted = super()._as_workflow_event(transition, known)
        return wanted and transition.job not in self._shared.queued

    def _identify(self, transition: Transition) -> KnownJob | None:
        shared, job = self._shared, transition.job
        if job is None:
            return None
        if shared.queued and (known := _from_ad(shared, transition, None)):
            return known
        new = transition.event == Event.SUBMITTED
        known = shared.recent.find(job)
        if known and (not new or abs(known.submitted - transition.time) <= _SAME_SUBMISSION_S):
            return known
        if known and transition.node and known.node == transition.node:
            return known  # from `dagman.out`, whose timestamps are late
        return KnownJob(shared.workflows.unowned(job), transition.node)
