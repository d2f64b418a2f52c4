"""The workflows that logs and jobs still refer to. One that nothing refers to is forgotten."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Final
from weakref import WeakSet, WeakValueDictionary

from msgspec.structs import replace

from condorwatch.caches import drop_older_half
from condorwatch.producers.access.users import user_name
from condorwatch.producers.formats.timestamps import DAY_S
from condorwatch.producers.submit.catalog import Catalog, Dag, dag_workflow_id
from condorwatch.schema.ids import stable_id
from condorwatch.schema.transitions import WorkflowFacts
from condorwatch.text import as_text

_ONE_SUBMISSION_S: Final = 60  # one condor_submit logs all of its jobs within this time
_SAME_EVENT_S: Final = 2  # two logs date one event at most this far apart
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
        self.learn(nodes=dag.nodes)
        self.problems = dag.problems
        return dag

    def forget_file(self) -> None:
        self.parsed = None

    def take_new_problems(self) -> list[str]:
        new = [each for each in self.problems if each not in self.reported]
        self.reported += tuple(new)
        return new


class ClusterWorkflow(KnownWorkflow):
    """The jobs of one cluster that belongs to no DAG."""

    __slots__ = ("first_job", "last_submit", "submitted")

    def __init__(self, facts: WorkflowFacts, job: str, time: float) -> None:
        super().__init__(facts)
        self.first_job = job
        self.submitted = self.last_submit = time

    def note_submission(self, time: float) -> None:
        self.last_submit = time

    def is_restarted_by(self, job: str, time: float) -> bool:
        """Whether a submission at `time` is another cluster with the same number."""
        gap = abs(time - self.submitted)
        if job == self.first_job:
            return gap > _SAME_EVENT_S
        return gap > _ONE_SUBMISSION_S and job.endswith(".0")


class KnownWorkflows:
    """Gives out one object for each workflow, whichever log or ad asks for it."""

    def __init__(self, catalog: Catalog, one_schedd: bool) -> None:
        """With `one_schedd`, a cluster's number means the same in every directory."""
        self._catalog = catalog
        self._one_schedd = one_schedd
        self._dags: WeakValueDictionary[str, DagWorkflow] = WeakValueDictionary()
        self._directories: WeakValueDictionary[str, WeakSet[DagWorkflow]] = WeakValueDictionary()
        self._clusters: WeakValueDictionary[object, ClusterWorkflow] = WeakValueDictionary()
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

    def dags_in(self, directory: str) -> list[DagWorkflow]:
        return sorted(self._directories.get(directory, ()), key=lambda each: each.file)

    def read(self, workflow: DagWorkflow) -> Dag:
        """What its DAG file says."""
        if (dag := workflow.parsed) is None:
            dag = workflow.read_file(self._catalog)
            for file in dag.subdags.values():
                self.adopt(workflow, dag_workflow_id(file))
        return dag

    def read_ancestry(self) -> None:
        """Learns which of the known DAGs runs which, before any is declared."""
        for workflow in self.dags():
            self.read(workflow)
            workflow.forget_file()

    def adopt(self, parent: KnownWorkflow, child_id: str) -> None:
        if child_id == parent.id:
            return
        drop_older_half(self._parents, _KEPT_PARENTS)
        self._parents[child_id] = parent.id
        if child := self._dags.get(child_id):
            child.learn(parent=parent.id)

    def cluster(
        self, job: str, time: float, directory: str, uid: int | None, new: bool
    ) -> ClusterWorkflow:
        """The plain cluster of a job that was first seen, or if `new` submitted, at `time`."""
        number = job.partition(".")[0]
        key = number if self._one_schedd else (directory, number)
        owner = None if uid is None else user_name(uid)
        cluster = self._clusters.get(key)
        if cluster is None:
            # Each job of one cluster may have a directory of its own.
            cluster = self._clusters.get(number)
            if cluster and (
                job == cluster.first_job
                or abs(time - cluster.last_submit) > _ONE_SUBMISSION_S
                or owner != cluster.facts.owner
            ):
                cluster = None
        if cluster is None or (new and cluster.is_restarted_by(job, time)):
            # A log and a job ad agree on the day of a submission, but not on its second.
            workflow_id, alias = stable_id("cluster", number, int(time // DAY_S)), None
            if not self._one_schedd:
                workflow_id = stable_id("cluster", number, directory)
                if new and job == f"{number}.0":  # numbers are used again, so its time counts
                    workflow_id, alias = stable_id(workflow_id, int(time)), workflow_id
            name, path = f"cluster {number}", as_text(directory)
            facts = WorkflowFacts(workflow_id, name, path, owner, cluster=int(number), alias=alias)
            cluster = self._clusters[key] = self._clusters[number] = ClusterWorkflow(
                facts, job, time
            )
        elif owner and not cluster.facts.owner:
            cluster.learn(owner=owner, path=as_text(directory))
        cluster.note_submission(time)
        return cluster
