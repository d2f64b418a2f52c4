"""Clusters that HTCondor materializes a few jobs at a time, and the jobs that are still to come."""

from collections.abc import Callable

from msgspec import Struct

from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import Job, Workflow
from condorwatch.schema.transitions import Event, Transition


class PausedFactories(Struct):
    """The clusters that make no more jobs until someone resumes them."""

    clusters: dict[str, None] = {}


PAUSED = Memory("PausedFactories", PausedFactories)


def cluster_of(event: Transition) -> str:
    return (event.job or "").partition(".")[0]


def note_materialized(workflow: Workflow, job: Job, cluster_size: int) -> None:
    cluster, _, process = job.id.partition(".")
    if process.isdecimal():
        left, known = max(cluster_size - int(process[:10]) - 1, 0), workflow.factories.get(cluster)
        workflow.factories[cluster] = left if known is None else min(left, known)


def jobs_to_come(workflow: Workflow) -> int:
    return sum(filter(None, workflow.factories.values()))


def has_paused_factory(workflow: Workflow) -> bool:
    paused = PAUSED.get(workflow)
    return bool(paused and paused.clusters)


class FactoryTracker:
    """Applies the events of a whole cluster."""

    def __init__(
        self,
        on_active: Callable[[Workflow, Transition], None],
        on_drained: Callable[[Workflow], None],
    ) -> None:
        self._on_active, self._on_drained = on_active, on_drained
        self.handlers = {
            Event.FACTORY_PAUSED: self._paused,
            Event.FACTORY_RESUMED: self._resumed,
            Event.FACTORY_ENDED: self._ended,
        }

    def _paused(self, workflow: Workflow, event: Transition) -> None:
        if workflow.ended and not workflow.facts.dag:
            self._on_active(workflow, event)
        PAUSED.of(workflow).clusters[cluster_of(event)] = None
        workflow.last_progress = workflow.now

    def _resumed(self, workflow: Workflow, event: Transition) -> None:
        PAUSED.of(workflow).clusters.pop(cluster_of(event), None)
        workflow.last_progress = workflow.now

    def _ended(self, workflow: Workflow, event: Transition) -> None:
        paused = PAUSED.of(workflow).clusters
        if cluster_of(event) in paused and (event.detail or {}).get("paused"):
            # The schedd gave up after an error, so the remaining jobs count as failed work.
            workflow.failed += workflow.factories.get(cluster_of(event)) or 1
        self._resumed(workflow, event)
        if cluster_of(event) in workflow.factories:
            workflow.factories[cluster_of(event)] = 0
        if not workflow.jobs:
            self._on_drained(workflow)
