"""The failed jobs that a node's TOLERANCE allows, which are no problem while it does."""

from msgspec import Struct

from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import Job, Workflow
from condorwatch.schema.transitions import Transition

BadEnds = list[tuple[Job, Transition]]


class ToleratedFailures(Struct):
    """By live node: the bad ends that are not reported yet, or None once there were too many."""

    nodes: dict[str, BadEnds | None] = {}


TOLERATED = Memory("ToleratedFailures", ToleratedFailures)


def past_tolerance(workflow: Workflow, node: str, job: Job, end: Transition) -> BadEnds:
    """Returns the ends to report now. Like DAGMan, it counts removed jobs as failed."""
    nodes = TOLERATED.of(workflow).nodes
    ends = nodes.setdefault(node, [])
    if ends is None:
        return [(job, end)]
    ends.append((job, end))
    if len(ends) <= job.facts.tolerance:
        return []
    nodes[node] = None
    return ends


def forget_tolerated(workflow: Workflow, node: str) -> None:
    if tolerated := TOLERATED.get(workflow):
        tolerated.nodes.pop(node, None)
