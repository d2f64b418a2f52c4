"""What keeps a running workflow from finishing well until a person acts."""

from typing import Final

from msgspec import Struct

from condorwatch.models.detectors.job_held import BY_POLICY, JobHeld
from condorwatch.models.forecast.forecaster import Forecaster
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import Job, NodeFailures, Workflow
from condorwatch.models.tracking.factories import has_paused_factory
from condorwatch.schema.forecast import Blocked
from condorwatch.schema.transitions import Event, Transition

SUBMIT_ATTEMPTS: Final = 6  # the default of DAGMAN_MAX_SUBMIT_ATTEMPTS
_LEFT_TO_POLICY: Final = f"{JobHeld.name}/{BY_POLICY}"


class SpentNodes(Struct):
    """The nodes of this run that have failed, and that DAGMan will not try again."""

    names: dict[str, None] = {}


SPENT_NODES = Memory("SpentNodes", SpentNodes)


def note_if_spent(workflow: Workflow, job: Job, event: Transition, failures: NodeFailures) -> None:
    """DAGMan does not know of a failure that only the job's files show."""
    facts = job.facts
    if event.event == Event.SUBMIT_FAILED:
        spent = failures.submit_failures >= SUBMIT_ATTEMPTS
    else:
        final_code = facts.unless_exit is not None and event.exit_code == facts.unless_exit
        spent = event.event != Event.SUCCEEDED and (failures.failures > facts.retries or final_code)
    if spent and job.node:
        SPENT_NODES.of(workflow).names[job.node] = None


def note_not_spent(workflow: Workflow, node: str) -> None:
    if spent := SPENT_NODES.get(workflow):
        spent.names.pop(node, None)


def blockers(workflow: Workflow, forecaster: Forecaster) -> Blocked | None:
    """Those of its running sub-DAGs count too."""
    family, ids = [workflow], {workflow.id}
    held = failed = 0
    for each in family:
        held += each.counts.held and max(0, each.counts.held - _left_to_policy(each))
        failed += len(spent.names) if (spent := SPENT_NODES.get(each)) else 0
        for _, inner in forecaster.running_sub_dags(each):
            if inner.id not in ids:
                ids.add(inner.id)
                family.append(inner)
    paused = any(map(has_paused_factory, family))
    return Blocked(held, failed, paused) if held or failed or paused else None


def _left_to_policy(workflow: Workflow) -> int:
    problems = (*workflow.problems.values(), *workflow.shared_members.values())
    return sum(
        len(problem.jobs)
        for problem in problems
        if problem.resolution is None and problem.key.startswith(_LEFT_TO_POLICY)
    )
