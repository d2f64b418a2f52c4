"""Which clusters a workflow has, and which workflow has a cluster."""

from typing import Final

from condorwatch.models.state.structs import Workflow
from condorwatch.schema.transitions import Event, Transition

MOST_RANGES: Final = 2000  # every status carries them; the oldest are dropped
MOST_DIGITS: Final = 10  # HTCondor's cluster numbers have 32 bits
SPARE_CLUSTERS: Final = 1000  # ended ones that the index may hold, so that it is seldom rebuilt


def cluster_number(cluster: str) -> int | None:
    return int(cluster) if cluster.isdecimal() and len(cluster) <= MOST_DIGITS else None


def note_cluster(workflow: Workflow, cluster: str) -> None:
    number, ranges = cluster_number(cluster), workflow.clusters
    if number is None:
        return
    if ranges and ranges[-1][0] <= number <= ranges[-1][1] + 1:
        if number > ranges[-1][1]:
            ranges[-1] = ranges[-1][0], number
    elif len(ranges) < 2 or not ranges[-2][0] <= number <= ranges[-2][1]:
        ranges.append((number, number))
        del ranges[:-MOST_RANGES]


class PlainJobIndex:
    """Finds a live job whose shipper now names another workflow for it.

    That happens when a shipper is upgraded, or restarts after a submit file was deleted. The
    index only narrows the search, so it is not stored.
    """

    def __init__(self, workflows: dict[str, Workflow]) -> None:
        self._workflows = workflows
        self._rebuild()

    def add(self, workflow: Workflow, cluster: str) -> None:
        known = self._by_cluster.get(cluster, ())
        if workflow.id not in known:
            self._by_cluster[cluster] = (*known, workflow.id)
            if len(self._by_cluster) > self._most:
                self._rebuild()

    def holder(self, named: Workflow, event: Transition) -> Workflow:
        """The workflow for an event whose job is not live in the one that it names."""
        job_id = event.job
        if not job_id or named.facts.dag or event.event == Event.SUBMITTED:
            return named
        if job_id in named.finished or job_id in named.finished_earlier:
            return named
        for workflow_id in sorted(self._by_cluster.get(job_id.partition(".")[0], ())):
            other = self._workflows.get(workflow_id)
            job = other.jobs.get(job_id) if other and other.owner == named.owner else None
            if other and job and job.node is None and not other.facts.dag:
                return other
        return named

    def _rebuild(self) -> None:
        self._by_cluster: dict[str, tuple[str, ...]] = {}
        self._most = SPARE_CLUSTERS
        for workflow in self._workflows.values():
            self._most += 1 + 2 * len(workflow.jobs)
            for cluster in {job.cluster for job in workflow.jobs.values() if job.node is None}:
                self._by_cluster[cluster] = (*self._by_cluster.get(cluster, ()), workflow.id)
