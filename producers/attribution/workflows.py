"""The workflows that logs and jobs still refer to. One that nothing refers to is forgotten."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Final, NamedTuple
from weakref import WeakSet, WeakValueDictionary, ref

from msgspec.structs import replace

from condorwatch.caches import drop_older_half
from condorwatch.producers.access.users import user_name
from condorwatch.producers.masking import name_excerpt
from condorwatch.producers.submit.catalog import Catalog, Dag, dag_workflow_id
from condorwatch.producers.submit.submission import Submission
from condorwatch.schema.ids import stable_id
from condorwatch.schema.transitions import WorkflowFacts
from condorwatch.text import as_text

_ONE_SUBMISSION_S: Final = 60  # one condor_submit logs all of its jobs within this time
_KEPT_CLUSTERS: Final = 20_000  # the jobs of one cluster are submitted close together
_KEPT_PARENTS: Final = 100_000  # bounds memory, and is far more sub-DAGs than run at once


class KnownWorkflow:
    """A workflow, and the facts about it that are declared to the engine."""

    __slots__ = ("__weakref__", "facts", "id")

    def __init__(self, facts: WorkflowFacts) -> None:
        self.id = facts.id
        self.facts = facts

    def learn(self, **changes: Any) -> None:
        """`facts` stays the same object unless it changes."""
        facts = replace(self.facts, **changes)
        if facts != self.facts:
            self.facts = facts


class DagWorkflow(KnownWorkflow):
    """The workflow of one DAG file."""

    __slots__ = ("file", "neighbours", "parsed", "problems", "reported", "uid")

    def __init__(
        self, facts: WorkflowFacts, file: str, uid: int | None, neighbours: WeakSet["DagWorkflow"]
    ) -> None:
        super().__init__(facts)
        self.neighbours = neighbours  # the DAGs in its directory
        neighbours.add(self)
        self.file = file
        self.uid = uid
        self.parsed: Dag | None = None  # dropped when a run starts or ends
        self.problems: Sequence[str] = ()  # with its files; it grows as nodes are described
        self.reported: tuple[str, ...] = ()

    def read_file(self, catalog: Catalog) -> Dag:
        self.parsed = dag = catalog.dag(Path(self.file), self.uid)
        self.learn(nodes=dag.nodes, resubmit=dag.command.words, resubmit_in=dag.command.directory)
        self.problems = dag.problems
        return dag

    def forget_file(self) -> None:
        self.parsed = None

    def take_new_problems(self) -> list[str]:
        new = [each for each in self.problems if each not in self.reported]
        self.reported += tuple(new)
        return new


class PlainWorkflow(KnownWorkflow):
    """The clusters of one piece of work that belongs to no DAG."""

    __slots__ = ("_name",)

    def __init__(self, workflow_id: str, owner: str | None, submission: Submission) -> None:
        super().__init__(WorkflowFacts(workflow_id, "", as_text(submission.directory), owner))
        self._name = submission.name
        self.include(submission)

    def include(self, submission: Submission) -> None:
        """Its name and path are what all of its submissions have in common."""
        path, directory = self.facts.path, as_text(submission.directory)
        if self.facts.name and directory == path and self._name in ("", submission.name):
            return
        if submission.name != self._name:
            self._name = ""
        path = os.path.commonpath([path, directory])
        name = name_excerpt(as_text(self._name)) or os.path.basename(path) or path
        self.learn(name=name, path=path)


class _SeenCluster(NamedTuple):
    workflow: ref[PlainWorkflow]
    submission: Submission
    first_job: str
    last_submit: float


class KnownWorkflows:
    """Gives out one object for each workflow, whichever log or ad asks for it."""

    def __init__(self, catalog: Catalog, one_schedd: bool) -> None:
        """With `one_schedd`, a cluster's number means the same in every directory."""
        self._catalog = catalog
        self._one_schedd = one_schedd
        self._dags: WeakValueDictionary[str, DagWorkflow] = WeakValueDictionary()
        self._directories: WeakValueDictionary[str, WeakSet[DagWorkflow]] = WeakValueDictionary()
        self._plain: WeakValueDictionary[object, PlainWorkflow] = WeakValueDictionary()
        self._unowned: WeakValueDictionary[str, KnownWorkflow] = WeakValueDictionary()
        self._clusters: dict[tuple[str | None, str], _SeenCluster] = {}
        self._parents: dict[str, str] = {}

    def dag(self, file: str, uid: int | None, name: str | None = None) -> DagWorkflow:
        """The workflow of a DAG file. This reads nothing."""
        workflow_id = dag_workflow_id(Path(file))
        workflow = self._dags.get(workflow_id)
        if workflow is None:
            directory, file_name = os.path.split(as_text(file))
            owner = None if uid is None else user_name(uid)
            parent = self._parents.get(workflow_id)
            facts = WorkflowFacts(workflow_id, name or file_name, directory, owner, True, parent)
            neighbours = self._directories.setdefault(os.path.dirname(file), WeakSet())
            workflow = self._dags[workflow_id] = DagWorkflow(facts, file, uid, neighbours)
        return workflow

    def dags(self) -> list[DagWorkflow]:
        return list(self._dags.values())

    def count_dags_in(self, directory: str) -> int:
        return len(self._directories.get(directory, ()))

    def dags_in(self, directory: str) -> list[DagWorkflow]:
        return sorted(self._directories.get(directory, ()), key=lambda each: each.file)

    def read(self, workflow: DagWorkflow) -> Dag:
        """What its DAG file says."""
        if (dag := workflow.parsed) is None:
            dag = self._read_anew(workflow)
            workflow.learn(shape=dag.shape)
        return dag

    def _read_anew(self, workflow: DagWorkflow) -> Dag:
        dag = workflow.read_file(self._catalog)
        for file in dag.subdags.values():
            self.adopt(workflow, dag_workflow_id(file))
        return dag

    def read_ancestry(self) -> None:
        """Learns which of the known DAGs runs which, before any is declared."""
        for workflow in self.dags():
            self.find_sub_dags(workflow)

    def find_sub_dags(self, workflow: DagWorkflow) -> None:
        if workflow.parsed is None and workflow.facts.nodes is None:
            self._read_anew(workflow)
            workflow.forget_file()

    def adopt(self, parent: KnownWorkflow, child_id: str) -> None:
        if child_id == parent.id:
            return
        drop_older_half(self._parents, _KEPT_PARENTS)
        self._parents[child_id] = parent.id
        if child := self._dags.get(child_id):
            child.learn(parent=parent.id)

    def plain(
        self, submission: Submission, owner: str | None, job: str, time: float, log: str
    ) -> PlainWorkflow:
        """The workflow of a job outside a DAG that was submitted, or first seen, at `time`.

        The id depends on the owner and the family alone. While a workflow is remembered, it also
        keeps the jobs that share a cluster, a log or a batch name with it.
        """
        cluster = owner, job.partition(".")[0]
        seen = self._clusters.get(cluster)
        workflow = seen.workflow() if seen and self._is_same_cluster(seen, job, time) else None
        if seen and workflow and seen.submission is submission and seen.last_submit == time:
            return workflow
        keys = [(owner, submission.family)]
        if log and submission.family[0]:
            keys.insert(0, (owner, (log, "/")))
        if submission.batch:
            keys.append((owner, ("", submission.batch)))
        first_job = seen.first_job if seen and workflow else job
        workflow = workflow or next(filter(None, map(self._plain.get, keys)), None)
        if workflow is None:
            workflow_id = stable_id("plain", owner or "", *map(as_text, submission.family))
            workflow = PlainWorkflow(workflow_id, owner, submission)
        workflow.include(submission)
        for key in keys:
            self._plain.setdefault(key, workflow)
        drop_older_half(self._clusters, _KEPT_CLUSTERS)
        self._clusters[cluster] = _SeenCluster(ref(workflow), submission, first_job, time)
        return workflow

    def unowned(self, job: str) -> KnownWorkflow:
        """The cluster of a job that only the global event log shows."""
        number = job.partition(".")[0]
        facts = WorkflowFacts(
            stable_id("cluster", number), f"cluster {number}", cluster=int(number)
        )
        return self._unowned.setdefault(number, KnownWorkflow(facts))

    def _is_same_cluster(self, seen: _SeenCluster, job: str, time: float) -> bool:
        """Runs that were copied from several pools may have the same numbers."""
        is_near = abs(time - seen.last_submit) <= _ONE_SUBMISSION_S
        return self._one_schedd or (is_near and job != seen.first_job)
