"""A job, or its script or submission, failed, or policy removed it."""

from typing import Any, Final

from msgspec import Struct

from condorwatch.models.alerts.causes import diagnosis_of, evidence_of, explain
from condorwatch.models.alerts.wording import (
    AlertText,
    group_key,
    open_warning_ids,
    subject,
)
from condorwatch.models.detectors.base import NodeDetector
from condorwatch.models.detectors.host_failing.failures import open_alert_for
from condorwatch.models.detectors.output_missing import producer_evidence
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import Job, Problem, Workflow
from condorwatch.schema.alerts import Severity
from condorwatch.schema.transitions import Event, Transition

WORKFLOW_FAILED: Final = "workflow_failed"  # that detector's name; its module imports this one
STAGES: Final = {
    Event.PRE_FAILED: "PRE script",
    Event.POST_FAILED: "POST script",
    Event.SUBMIT_FAILED: "submission",
    Event.REMOVED: "policy",
    Event.SUCCEEDED: "Kickstart",
}
VERBS: Final = {
    "submission": ("could not be submitted", "could not be submitted"),
    "policy": ("was removed by policy", "were removed by policy"),
    "Kickstart": ("failed, though HTCondor saw a success",) * 2,
}


class FailedSubDags(Struct):
    """Failed sub-DAGs with no alert of their own yet, because their logs may be found late."""

    keys: dict[str, str] = {}  # of their nodes' problems, by their ids


FAILED_SUB_DAGS = Memory("FailedSubDags", FailedSubDags)


class JobFailed(NodeDetector):
    """Reports failed jobs, grouped by stage, cause and type."""

    name = kind = "job_failed"
    outlives_workflow = True

    def on_failed(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        diagnosis = diagnosis_of(transition)
        stage = STAGES.get(transition.event, "job")
        key = group_key(job, stage, diagnosis.cause, diagnosis.permanent)
        evidence = evidence_of(self.firing(workflow, key), job, transition)
        failures = workflow.node_failures.get(job.node or "")
        evidence["stage"] = stage
        evidence["will_retry"] = (
            bool(failures and 0 < failures.failures <= job.facts.retries) or None
        )
        evidence |= producer_evidence(workflow, diagnosis)
        severity: Severity = "warning"
        inner = self.workflows.get(job.facts.subdag) if job.facts.subdag else None
        if transition.event == Event.SUBMIT_FAILED and job.node:
            # A busy schedd often refuses one attempt, and DAGMan makes several.
            last_attempt = transition.detail and transition.detail.get("tries") == 1
            if workflow.node_failures[job.node].submit_failures == 1 and not last_attempt:
                severity = "info"
        elif inner and (link := self._link_to(inner)):
            evidence |= link
            severity = "info"
        elif job.facts.subdag:
            FAILED_SUB_DAGS.of(workflow).keys[job.facts.subdag] = key
        self.fire(
            workflow,
            key,
            job=job,
            severity=severity,
            cause=diagnosis.cause,
            permanent=diagnosis.permanent,
            evidence=evidence,
        )
        parent = self.workflows.get(workflow.facts.parent) if workflow.facts.parent else None
        if parent and parent.failed:
            self.schedule(parent, parent.now, workflow.id)

    def _link_to(self, inner: Workflow) -> dict[str, Any] | None:
        causes = open_warning_ids(inner, self.name, WORKFLOW_FAILED)
        return {"caused_by": causes, "sub_dag": inner.facts.name} if causes else None

    def on_deadline(self, workflow: Workflow, key: str) -> None:
        """A job has failed in the sub-DAG with that id."""
        unexplained, inner = FAILED_SUB_DAGS.of(workflow).keys, self.workflows.get(key)
        if key in unexplained and inner and (link := self._link_to(inner)):
            group = unexplained.pop(key)
            if group not in unexplained.values() and (problem := self.firing(workflow, group)):
                self.amend(workflow, problem, link, "info")

    def on_periodic_check(self, workflow: Workflow) -> None:
        """Links failures to a failing host, which is only recognised after they happen."""
        for problem in self.all_firing(workflow):
            hosts = problem.evidence.get("hosts") or []
            host_alert = (
                open_alert_for(self.site_at(workflow), hosts[0]) if len(hosts) == 1 else None
            )
            if host_alert and "failing_host" not in problem.evidence:
                link = {"failing_host": host_alert.host, "caused_by": [host_alert.id]}
                self.amend(workflow, problem, link)
            elif len(hosts) > 1 and problem.evidence.get("failing_host"):
                self.amend(workflow, problem, {"failing_host": None, "caused_by": None})

    def on_workflow_ended(self, workflow: Workflow, transition: Transition | None) -> None:
        self.on_periodic_check(workflow)

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        evidence = problem.evidence
        stage = evidence["stage"]
        meaning, advice = explain(problem)
        if problem.cause == "script":
            signal, exit_code = evidence.get("signal"), evidence.get("exit_code")
            ending = f"was killed by signal {signal}" if signal else f"exited {exit_code}"
            meaning = f"the {stage} {ending if signal or exit_code else 'failed'}"
            if evidence.get("reason"):
                meaning = f"the {stage} could not be run"
                advice = "Check that it exists, is executable and has a correct #! line"
        elif problem.cause == "submit":
            meaning = evidence.get("line") or evidence.get("reason") or "DAGMan gave no reason"
        elif problem.cause == "exit_code" and evidence.get("file"):
            advice = f"Read {evidence['file']}"
        if producer := evidence.get("producer"):
            advice = f"Fix {producer} first: it exited 0 without writing that file"
        again = "Then submit the failed jobs again"
        if evidence.get("will_retry"):
            again = "DAGMan is trying again by itself"
        elif workflow.facts.dag:
            again = "Then submit the DAG again, once it has ended"
        who = subject(problem, *VERBS.get(stage, ("failed", "failed")))
        if host := evidence.get("failing_host"):
            advice = f"They ran on {host}, which fails jobs that succeed elsewhere: avoid it"
        if inner := evidence.get("sub_dag"):
            return AlertText(f"{who}: its sub-DAG {inner} failed", "See the sub-DAG's own alerts.")
        return AlertText(f"{who}: {meaning}", f"{advice}. {again}.")
