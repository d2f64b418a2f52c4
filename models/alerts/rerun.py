"""The command that runs a DAG's failed work again, including nodes that only seemed to succeed."""

import re
from collections.abc import Iterator
from shlex import quote
from typing import Final

from msgspec import Struct

from condorwatch.models.alerts.resubmit import rescue_prefix, resubmit_command
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import SUCCEEDED, Workflow
from condorwatch.text import shell_path

MOST_NAMED_NODES: Final = 200  # more would make the command too long to copy
MOST_NESTING: Final = 100  # also ends a loop of parents, which only bad input can make
# The detectors and the stages of job_failed whose nodes exited 0, so that DAGMan marks them DONE.
FALSE_SUCCESSES: Final = ("output_missing", "record_missing", "Kickstart", "program")


class SubDags(Struct):
    """The sub-DAGs whose nodes have failed, which run again with this DAG."""

    ids: dict[str, None] = {}


SUB_DAGS = Memory("SubDags", SubDags)


def rerun_command(workflows: dict[str, Workflow], workflow: Workflow) -> str | None:
    """Submits the outermost DAG. There is no command while that runs, or if none would do."""
    top = _outermost(workflows, workflow)
    if top is None or not (top.facts.dag and top.ended):
        return None
    if workflow.outcome == SUCCEEDED:  # there is no rescue file, so every node runs again
        return resubmit_command(top, force=True) if top is workflow else None
    if top.outcome == SUCCEEDED or not (resubmit := resubmit_command(top)):
        return None
    steps = []
    for dag in family(workflows, top):
        nodes = _falsely_done(dag) if dag.outcome != SUCCEEDED else []
        if len(nodes) > MOST_NAMED_NODES:
            return None
        if nodes:
            names = r"\|".join(re.sub(r"[][\\.*^$/]", r"\\\g<0>", node) for node in nodes)
            script = quote(rf"/^DONE \({names}\)$/d")
            steps.append(f"sed -i {script} {shell_path(rescue_prefix(dag))}.rescue[0-9][0-9][0-9]")
    return " && ".join([*steps, resubmit])


def family(workflows: dict[str, Workflow], top: Workflow) -> Iterator[Workflow]:
    """The DAG, and its failed sub-DAGs at any depth."""
    found, seen = [top], {top.id}
    for dag in found:
        yield dag
        for inner_id in SUB_DAGS.of(dag).ids if SUB_DAGS.key in dag.memory else ():
            if inner_id not in seen and (inner := workflows.get(inner_id)):
                seen.add(inner_id)
                found.append(inner)


def _outermost(workflows: dict[str, Workflow], workflow: Workflow) -> Workflow | None:
    for _ in range(MOST_NESTING):
        if not workflow.facts.parent:
            return workflow
        if workflow.facts.parent not in workflows:
            break
        workflow = workflows[workflow.facts.parent]
    return None


def _falsely_done(dag: Workflow) -> list[str]:
    nodes = (
        job.node
        for problem in dag.problems.values()
        if problem.resolution is None
        and problem.evidence.get("stage", problem.detector) in FALSE_SUCCESSES
        for job in problem.jobs.values()
    )
    return list(dict.fromkeys(filter(None, nodes)))
