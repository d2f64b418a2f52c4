"""How each kind of log knows whose job it has met."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from sys import intern
from typing import Final

from condorwatch.producers.access.open import upwards, user_name
from condorwatch.producers.attribution.attributor import OF_WORKFLOW, AttributionState, Attributor
from condorwatch.producers.attribution.known_jobs import KnownJob
from condorwatch.producers.attribution.workflows import DagWorkflow, KnownWorkflow
from condorwatch.producers.faults import fault
from condorwatch.producers.submit.catalog import Description
from condorwatch.schema.transitions import Event, Transition
from condorwatch.text import as_text

_SAME_SUBMISSION_S: Final = 5  # two event logs stamp one submission at most this far apart
_LEVELS_UP: Final = 4  # how far above a job's log its DAG is looked for


def _learn_cluster(workflow: KnownWorkflow, dagman_job: str | None) -> None:
    if dagman_job:
        workflow.learn(cluster=int(dagman_job.partition(".")[0]))


def _from_ad(context: AttributionState, transition: Transition, uid: int | None) -> KnownJob | None:
    """The job as the queue has it. A user's log can speak only of that user's jobs."""
    queued = context.queued.get(transition.job or "")
    if queued is None or uid not in (None, queued.uid):
        return None
    return queued.known if transition.time >= queued.submitted - _SAME_SUBMISSION_S else None


class DagAttributor(Attributor):
    """A node log, a `dagman.out` or a `jobstate.log`: all of it is one DAG's."""

    __slots__ = ("workflow",)

    def __init__(self, context: AttributionState, workflow: DagWorkflow) -> None:
        super().__init__(context)
        self.workflow = workflow

    def workflow_ids(self) -> set[str]:
        return {self.workflow.id}

    def attribute(self, transitions: list[Transition], judge: bool = True) -> list[Transition]:
        result, workflow = super().attribute(transitions, judge), self.workflow
        if result and (
            new := [each for each in workflow.problems if each not in workflow.reported]
        ):
            workflow.reported += tuple(new)
            count = len(workflow.reported)
            result.append(fault(result[-1].time, "description", workflow.file, new[0], count=count))
            result[-1].workflow = workflow.id
        return result

    def _identify(self, transition: Transition) -> KnownJob:
        workflow, node = self.workflow, transition.node
        if transition.event == Event.WORKFLOW_STARTED:
            workflow.parsed = None
        dag = self._context.workflows.read(workflow)
        if transition.event in OF_WORKFLOW:
            _learn_cluster(workflow, transition.job)
            if transition.event == Event.WORKFLOW_ENDED:
                workflow.parsed = None
            return KnownJob(workflow)
        if transition.job and (node is None or transition.event != Event.SUBMITTED):
            known = self._context.recent.find(transition.job, workflow.facts.path)
            if known and known.workflow is workflow and node in (None, known.node):
                return known
        if node is None:
            return KnownJob(workflow)
        description = dag.describe(node)
        if description.facts.subdag:
            self._context.workflows.adopt(workflow, description.facts.subdag)
        return KnownJob(workflow, node, description)


class DagmanJobAttributor(DagAttributor):
    """The log of DAGMan's own job."""

    __slots__ = ()

    def _identify(self, transition: Transition) -> KnownJob:
        self.workflow.parsed = None
        self._context.workflows.read(self.workflow)
        _learn_cluster(self.workflow, transition.job)
        # A sub-DAG's DAGMan is a node's job in its parent's log, and to all other logs.
        submitted = transition.time if transition.node else 0
        return KnownJob(self.workflow, submitted=submitted, manager=True)


class JobLogAttributor(Attributor):
    """A job's own log, which DAGs, plain clusters and months of reuse may share."""

    __slots__ = ("_dag", "_folder", "_log", "_uid")

    def __init__(self, context: AttributionState, log: str, uid: int) -> None:
        super().__init__(context)
        self._log = log
        self._folder = intern(os.path.dirname(log))
        self._uid = uid
        self._dag: DagWorkflow | None = None  # of the last node

    def _identify(self, transition: Transition) -> KnownJob | None:
        context, job, node = self._context, transition.job, transition.node
        if context.queued and (known := _from_ad(context, transition, self._uid)):
            return known
        new = transition.event == Event.SUBMITTED
        known = (
            context.recent.find(job, as_text(self._folder)) if job and (node or not new) else None
        )
        if known and known.workflow.facts.owner not in (None, user_name(self._uid)):
            known = None  # a user's log can speak only of that user's jobs
        if node:
            return self._node_job(node, known if known and known.node == node else None)
        if job is None or (known and self._is_near(known.workflow)):
            return known
        cluster = context.workflows.cluster(job, transition.time, self._folder, self._uid, new)
        return KnownJob(cluster, None, context.catalog.cluster(self._log, self._uid, job))

    def _describe(self, known: KnownJob, job: str | None) -> Description | None:
        if job and not isinstance(known.workflow, DagWorkflow):
            return self._context.catalog.cluster(self._log, self._uid, job)
        return super()._describe(known, job)

    def _node_job(self, node: str, known: KnownJob | None) -> KnownJob:
        """`known` has the same id and node in another log, which may be another pool's."""
        if known and isinstance(known.workflow, DagWorkflow):
            ours = known.workflow is self._dag or self._is_near(known.workflow)
            if ours or not self._with_node(self._dags_above(), node):
                self._dag = known.workflow
                return known
        self._dag = workflow = self._dag_of(node)
        return KnownJob(workflow, node, self._context.workflows.read(workflow).describe(node))

    def _is_near(self, workflow: KnownWorkflow) -> bool:
        ours, theirs = as_text(self._folder) + "/", workflow.facts.path + "/"
        return ours.startswith(theirs) or theirs.startswith(ours)

    def _dags_above(self) -> list[DagWorkflow]:
        workflows = self._context.workflows
        dags = (dag for folder in upwards(self._folder) for dag in workflows.dags_in(folder))
        return [dag for dag in dags if dag.uid == self._uid]

    def _with_node(self, dags: Iterable[DagWorkflow], node: str) -> DagWorkflow | None:
        return next((each for each in dags if node in self._context.workflows.read(each)), None)

    def _dag_of(self, node: str) -> DagWorkflow:
        """For a node's job that DAGMan's own logs do not have, or not yet."""
        workflows, last = self._context.workflows, self._dag
        if last and (node in workflows.read(last) or last.facts.nodes is None):
            return last
        above = self._dags_above()
        if found := self._with_node(chain(above, self._other_dags(node)), node):
            return found
        for workflow in above:
            if workflow.facts.nodes is None:
                return workflow  # its DAG file is gone, so it cannot say no
        name = as_text(os.path.basename(self._log))
        return workflows.dag(os.path.splitext(self._log)[0] + ".dag", self._uid, name)

    def _other_dags(self, node: str) -> Iterator[DagWorkflow]:
        """Those below the log, then those nearby whose logs are not being read."""
        workflows = self._context.workflows
        near = (dag for dag in workflows.dags() if dag.uid == self._uid and self._is_near(dag))
        yield from sorted(near, key=lambda each: each.file)
        for folder in islice(upwards(self._folder), _LEVELS_UP):
            if file := self._context.catalog.dags_by_node(folder, self._uid).get(node):
                yield workflows.dag(file, self._uid)


class GlobalLogAttributor(Attributor):
    """The schedd's event log. It says nothing of owners, and its text is not trusted to."""

    __slots__ = ()

    def known_until(self) -> float:
        return self._context.surveyed

    def _as_manager(self, transition: Transition, known: KnownJob) -> bool:
        # Discovery follows DAGMan's own log, whose events come sooner.
        told = super()._as_manager(transition, known)
        return told and transition.job not in self._context.queued

    def _identify(self, transition: Transition) -> KnownJob | None:
        context, job = self._context, transition.job
        if job is None:
            return None
        if context.queued and (known := _from_ad(context, transition, None)):
            return known
        new = transition.event == Event.SUBMITTED
        known = context.recent.find(job)
        if known and (not new or abs(known.submitted - transition.time) <= _SAME_SUBMISSION_S):
            return known
        if known and transition.node and known.node == transition.node:
            return known  # from `dagman.out`, which stamps late
        cluster = context.workflows.cluster(job, transition.time, "", None, new)
        return KnownJob(cluster, transition.node)
