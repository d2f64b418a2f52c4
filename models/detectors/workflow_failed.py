"""DAGMan ended in failure."""

import re
from itertools import islice
from typing import Final

from condorwatch.models.alerts.rerun import rerun_command
from condorwatch.models.alerts.wording import (
    MOST_EXAMPLES,
    AlertText,
    open_warning_ids,
    with_optional_command,
)
from condorwatch.models.detectors.base import Detector
from condorwatch.models.detectors.job_duplicated import JobDuplicated
from condorwatch.models.detectors.job_failed import WORKFLOW_FAILED, JobFailed
from condorwatch.models.detectors.job_held import JobHeld
from condorwatch.models.state.structs import FAILED, HALTED, REMOVED, Problem, Workflow
from condorwatch.schema.alerts import Severity
from condorwatch.schema.transitions import Transition
from condorwatch.text import plural

_NAMES_A_LINE: Final = re.compile(r"\(line \d+\)")  # as DAGMan reports a DAG that does not parse


class WorkflowFailed(Detector):
    """Reports a DAG that failed, or was removed or halted."""

    name = kind = WORKFLOW_FAILED
    outlives_workflow = True

    def on_run_began(self, workflow: Workflow) -> None:
        self.resolve(workflow, "submitted again")

    def on_workflow_ended(self, workflow: Workflow, transition: Transition | None) -> None:
        if transition is None:
            return
        if workflow.outcome not in (FAILED, REMOVED, HALTED):
            self.resolve(workflow, "succeeded")
            return
        failed = (node for node, failures in workflow.node_failures.items() if failures.failed)
        causes = open_warning_ids(workflow, JobFailed.name, JobDuplicated.name, JobHeld.name)
        for problem in workflow.problems.values():
            if problem.evidence.get("sub_dag") and problem.resolution is None:
                causes += problem.evidence["caused_by"]
        evidence = {
            "exit_code": transition.exit_code,
            "signal": transition.signal,
            "reason": transition.reason,
            "aborted_by": (transition.detail or {}).get("aborted_by"),
            "failed": workflow.failed,
            "failed_nodes": list(islice(failed, MOST_EXAMPLES)),
            "removed_node": workflow.removed_node,
            "done": workflow.done,
            "total": workflow.total or workflow.facts.nodes,
            "caused_by": causes or None,
        }
        if workflow.outcome != FAILED:
            evidence["halted"] = workflow.outcome == HALTED or None
            self.fire(workflow, severity="info", cause="user", evidence=evidence)
        else:
            severity: Severity = "warning" if workflow.facts.parent else "critical"
            cause = transition.diagnosis.cause if transition.diagnosis else None
            self.fire(workflow, severity=severity, cause=cause, evidence=evidence)

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        evidence, facts = problem.evidence, workflow.facts
        done = f"; {evidence['done']:,} of {evidence['total']:,} done" if evidence["total"] else ""
        resume = "it skips the nodes that are done"
        command = rerun_command(self.workflows, workflow)
        if problem.cause == "user":
            summary = f"A user stopped {facts.name}"
            if evidence.get("halted"):
                summary = f"{facts.name} was halted, and exited when its jobs had ended"
            advice = f"If you submit it again, {resume}"
            return with_optional_command(summary + done, advice, command)
        why, first = _explain(workflow, problem)
        summary = f"{facts.name} ended in failure: {why}{done}"
        if facts.parent:
            return AlertText(summary, f"{first}, then submit the outermost DAG again.")
        advice = f"{first}. When you submit the DAG again, {resume}"
        return with_optional_command(summary, advice, command)


def _explain(workflow: Workflow, problem: Problem) -> tuple[str, str]:
    """Why the DAG failed, and what to do first."""
    evidence = problem.evidence
    reason, nodes = evidence["reason"], evidence["failed_nodes"]
    read = f"Read the end of {workflow.facts.name}.dagman.out"
    if problem.cause == "policy":
        return (
            f"a policy removed DAGMan from the queue ({reason})",
            "Have that expression changed so that it spares DAGMan, or it will be removed again",
        )
    if signal := evidence.get("signal"):
        return f"DAGMan was killed by signal {signal}", read
    if node := evidence.get("aborted_by"):
        return f"ABORT-DAG-ON stopped it because of node {node}", f"Fix node {node}"
    if nodes:
        names = ", ".join(nodes[:3]) + (", ..." if evidence["failed"] > 3 else "")
        return f"{plural(evidence['failed'], 'failed node')} ({names})", "Fix the failed nodes"
    if removed := evidence.get("removed_node"):
        return f"a user removed node {removed}", "DAGMan counts a removed node as failed"
    if reason:
        return reason, "Fix that line" if _NAMES_A_LINE.search(reason) else read
    if evidence["exit_code"] is None:
        return "DAGMan left the queue", read
    return f"DAGMan exited {evidence['exit_code']}", read
