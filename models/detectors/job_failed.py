"""A job, or its script or submission, failed, or policy removed it."""

from typing import Any, Final

from msgspec import Struct

from condorwatch.models.alerts import attempts
from condorwatch.models.alerts.causes import attempt_evidence, diagnosis_of, explain
from condorwatch.models.alerts.rerun import SUB_DAGS
from condorwatch.models.alerts.wording import (
    AlertText,
    group_key,
    open_warning_ids,
    subject,
)
from condorwatch.models.detectors.base import OTHER_VARIANTS, RerunDetector
from condorwatch.models.detectors.host_failing.failures import open_alert_for
from condorwatch.models.detectors.output_missing import producer_evidence
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import Job, NodeFailures, Problem, Workflow
from condorwatch.schema.alerts import Severity
from condorwatch.schema.transitions import Diagnosis, Event, Transition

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
    "program": ("exited 0, but its program failed", "exited 0, but their programs failed"),
}
# However a program words one of these, the fix is the same, so its jobs share an alert.
ONE_FIX: Final = ("out_of_memory", "out_of_space", "time_limit", "proxy_expired", "certificate")


class FailedSubDags(Struct):
    """Failed sub-DAGs with no alert of their own yet, because their logs may be found late."""

    keys: dict[str, str] = {}  # of their nodes' problems, by their ids


FAILED_SUB_DAGS = Memory("FailedSubDags", FailedSubDags)


class JobFailed(RerunDetector):
    """Reports failed jobs, grouped by stage, cause, type and the shape of their error."""

    name = kind = "job_failed"
    only_reviews = True

    def on_failed(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        diagnosis = diagnosis_of(transition)
        stage = "program" if diagnosis.crashed else STAGES.get(transition.event, "job")
        key = self._key(workflow, job, stage, diagnosis)
        earlier = None if job.node else self.firing(workflow, key)
        if earlier and job.submitted > earlier.changed + self.settings.expire_after:
            self.resolve(workflow, "expired", key)  # or nobody would be told of the new failures
        failures = workflow.node_failures.get(job.node or "")
        will_retry = bool(failures and 0 < failures.failures <= job.facts.retries)
        final_code = (
            transition.exit_code is not None and transition.exit_code == job.facts.unless_exit
        )
        will_retry &= transition.event != Event.SUCCEEDED and not final_code
        producer = producer_evidence(workflow, diagnosis)
        evidence: dict[str, Any] = {"type": job.facts.type, "stage": stage}
        if job.facts.subdag:
            SUB_DAGS.of(workflow).ids[job.facts.subdag] = None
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
        elif diagnosis.overwritten and will_retry:
            severity = "info"  # the next attempt has run already, and its outcome follows
        if failures:
            self._replace_earlier_attempts(workflow, job, failures, key)
        self.fire(
            workflow,
            key,
            job=job,
            severity=severity,
            cause=diagnosis.cause,
            permanent=diagnosis.permanent,
            evidence=evidence,
            attempt=attempt_evidence(job, transition, will_retry=will_retry, **producer),
        )
        parent = self.workflows.get(workflow.facts.parent) if workflow.facts.parent else None
        if parent and parent.failed:
            self.schedule(parent, parent.now, workflow.id)

    def _key(self, workflow: Workflow, job: Job, stage: str, diagnosis: Diagnosis) -> str:
        group = group_key(job, stage, diagnosis.cause, diagnosis.permanent)
        if diagnosis.cause in ONE_FIX:
            return group
        if diagnosis.overwritten:
            return f"overwritten/{group}"
        return self.variant_key(workflow, group, diagnosis.shape) if diagnosis.shape else group

    def _replace_earlier_attempts(
        self, workflow: Workflow, job: Job, failures: NodeFailures, key: str
    ) -> None:
        """A node is in the alerts of its latest attempt only, and only that attempt is quoted."""
        if len(failures.jobs) > 1 and failures.jobs[-2].startswith(f"{job.cluster}."):
            return  # an earlier job of this attempt has done it
        problem = self.firing(workflow, key)
        for job_key in failures.jobs:
            if problem and job_key in problem.jobs:
                attempts.supersede(problem, job_key)
            else:
                self.leave(workflow, job_key, "a later attempt failed in another way")

    def _link_to(self, inner: Workflow) -> dict[str, Any] | None:
        causes = open_warning_ids(inner, self.name, WORKFLOW_FAILED)
        return {"caused_by": causes, "sub_dag": inner.facts.name} if causes else None

    def on_deadline(self, workflow: Workflow, key: str) -> None:
        """With a key, a job has failed in the sub-DAG with that id."""
        if not key:
            super().on_deadline(workflow, key)
            return
        unexplained, inner = FAILED_SUB_DAGS.of(workflow).keys, self.workflows.get(key)
        if key in unexplained and inner and (link := self._link_to(inner)):
            group = unexplained.pop(key)
            if group not in unexplained.values() and (problem := self.firing(workflow, group)):
                self.amend(workflow, problem, link, "info")

    def on_periodic_check(self, workflow: Workflow) -> None:
        """Links failures to a failing host, which is only recognised after they happen."""
        for problem in self.all_firing(workflow):
            if not (self._site.problems or "failing_host" in problem.evidence):
                continue
            hosts = attempts.with_current_evidence(problem).evidence.get("hosts") or []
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
        super().on_workflow_ended(workflow, transition)

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        evidence = problem.evidence
        stage = evidence["stage"]
        meaning, advice = explain(problem)
        if problem.cause == "script" and not evidence.get("shape"):
            signal, exit_code = evidence.get("signal"), evidence.get("exit_code")
            ending = f"was killed by signal {signal}" if signal else f"exited {exit_code}"
            meaning = f"the {stage} {ending if signal or exit_code else 'failed'}"
            if evidence.get("reason"):
                meaning = f"the {stage} could not be run"
                advice = "Check that it exists, is executable and has a correct #! line"
        elif problem.cause == "submit":
            meaning = evidence.get("line") or evidence.get("reason") or "DAGMan gave no reason"
        elif problem.cause == "script":
            advice = f"Read {evidence.get('file')}"
        if problem.key.endswith(f"#{OTHER_VARIANTS}"):
            meaning = f"various other errors, such as {meaning}"
        if host := evidence.get("failing_host"):
            advice = f"They ran on {host}, which fails jobs that succeed elsewhere: avoid it"
        who = subject(problem, *VERBS.get(stage, ("failed", "failed")))
        if inner := evidence.get("sub_dag"):
            return AlertText(f"{who}: its sub-DAG {inner} failed", "See the sub-DAG's own alerts.")
        if stage == "program":
            advice += ". Make the wrapper exit with its program's status (set -e)"
        if evidence.get("will_retry") and not workflow.ended:
            return AlertText(f"{who}: {meaning}", f"{advice}. DAGMan is trying again by itself.")
        return self.with_rerun(workflow, f"{who}: {meaning}", advice)
