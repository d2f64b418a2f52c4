"""DAGMan ended in failure."""

from itertools import islice
from posixpath import join

from condorwatch.models.alerts.wording import (
    MOST_EXAMPLES,
    AlertText,
    open_warning_ids,
)
from condorwatch.models.detectors.base import Detector
from condorwatch.models.detectors.job_duplicated import JobDuplicated
from condorwatch.models.detectors.job_failed import WORKFLOW_FAILED, JobFailed
from condorwatch.models.detectors.job_held import JobHeld
from condorwatch.models.state.structs import FAILED, HALTED, REMOVED, Problem, Workflow
from condorwatch.schema.alerts import Severity
from condorwatch.schema.transitions import Event, Role, Transition
from condorwatch.text import plural, shell_path


class WorkflowFailed(Detector):
    """Reports a DAG that failed, or was removed or halted."""

    name = kind = WORKFLOW_FAILED
    outlives_workflow = True
    events = (Event.WORKFLOW_STARTED, Event.WORKFLOW_ENDED)

    def on_event(self, workflow: Workflow, transition: Transition) -> None:
        if transition.event == Event.WORKFLOW_STARTED:
            self.resolve(workflow, "submitted again")
        elif transition.role == Role.DAGMAN and workflow.ended and self.firing(workflow):
            self.on_workflow_ended(workflow, transition)  # another log was first, but knew less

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
            "reason": transition.reason,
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
            self.fire(workflow, severity=severity, evidence=evidence)

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        evidence, facts = problem.evidence, workflow.facts
        done = f"; {evidence['done']:,} of {evidence['total']:,} done" if evidence["total"] else ""
        directory, dag = shell_path(facts.path or "."), shell_path(join(".", facts.name))
        resume = "it skips the nodes that are done"
        # Without the option it refuses, unless the run got far enough to write a rescue file.
        command = f"cd {directory} && condor_submit_dag -update_submit {dag}"
        if problem.cause == "user":
            summary = f"A user stopped {facts.name}"
            if evidence.get("halted"):
                summary = f"{facts.name} was halted, and exited when its jobs had ended"
            return AlertText(summary + done, f"If you submit it again, {resume}", command)
        nodes = evidence["failed_nodes"]
        why = evidence["reason"] or f"DAGMan exited {evidence['exit_code']}"
        first = f"Read the end of {facts.name}.dagman.out"
        if nodes:
            first = "Fix the failed nodes"
            more = ", ..." if evidence["failed"] > 3 else ""
            why = f"{plural(evidence['failed'], 'failed node')} ({', '.join(nodes[:3])}{more})"
        elif removed := evidence.get("removed_node"):
            why, first = f"a user removed node {removed}", "DAGMan counts a removed node as failed"
        summary = f"{facts.name} ended in failure: {why}{done}"
        if facts.parent:
            return AlertText(summary, f"{first}, then submit the outermost DAG again.")
        return AlertText(summary, f"{first}. When you submit the DAG again, {resume}", command)
