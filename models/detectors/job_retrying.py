"""A node has failed again and again."""

from condorwatch.models.alerts.causes import attempt_evidence, diagnosis_of, explain
from condorwatch.models.alerts.wording import (
    AlertText,
    group_key,
    open_warning_ids,
    subject,
)
from condorwatch.models.detectors.base import NodeDetector
from condorwatch.models.detectors.job_failed import JobFailed
from condorwatch.models.state.structs import Job, Problem, Workflow
from condorwatch.schema.transitions import Transition


class JobRetrying(NodeDetector):
    """Reports nodes that have failed `retry_limit` times."""

    name = kind = "job_retrying"

    def on_failed(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        failures = workflow.node_failures.get(job.node or "")
        if failures is None or failures.failures < self.settings.retry_limit:
            return
        diagnosis = diagnosis_of(transition)
        key = group_key(job)
        evidence = {
            "type": job.facts.type,
            "tries": failures.failures,
            "retries_allowed": job.facts.retries or None,
            "caused_by": open_warning_ids(workflow, JobFailed.name) or None,
        }
        self.fire(
            workflow,
            key,
            job=job,
            cause=diagnosis.cause,
            permanent=diagnosis.permanent,
            evidence=evidence,
            attempt=attempt_evidence(job, transition),
        )
        # The latest attempt stands for its node.
        for earlier in failures.jobs[-2:] if failures.listed else failures.jobs:
            if earlier != job.key:
                self.leave(workflow, earlier, "it was tried again")
        failures.listed = True

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        meaning, advice = explain(problem)
        attempts, allowed = problem.evidence["tries"], problem.evidence.get("retries_allowed")
        of = f" of {allowed + 1}" if allowed and allowed >= attempts else ""
        hope = "" if problem.permanent is False else "More attempts are unlikely to help. "
        return AlertText(
            f"{subject(problem, 'has', 'have')} failed {attempts}{of} attempts: {meaning}",
            f"{hope}{advice}. RETRY ... UNLESS-EXIT stops the retries for a given exit code.",
        )
