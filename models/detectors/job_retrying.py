"""A node has failed again and again."""

from condorwatch.models.alerts.causes import diagnosis_of, evidence_of, explain
from condorwatch.models.alerts.wording import group_key, loud_alerts, subject
from condorwatch.models.detectors.base import NodeDetector
from condorwatch.models.state.structs import Job, Problem, Workflow
from condorwatch.schema.transitions import Transition


class JobRetrying(NodeDetector):
    name = kind = "job_retrying"

    def on_failed(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        trouble = workflow.troubles.get(job.node or "")
        if trouble is None or trouble.failures < self.settings.retry_limit:
            return
        diagnosis = diagnosis_of(transition)
        key = group_key(job)
        evidence = evidence_of(None, job, transition) | {
            "tries": trouble.failures,
            "retries_allowed": job.facts.retries or None,
            "caused_by": loud_alerts(workflow, "job_failed") or None,
        }
        self.fire(
            workflow,
            key,
            job=None if trouble.listed else job,  # one try stands for its node
            cause=diagnosis.cause,
            permanent=diagnosis.permanent,
            evidence=evidence,
        )
        trouble.listed = True

    def describe(self, workflow: Workflow, problem: Problem) -> tuple[str, str]:
        meaning, advice = explain(problem)
        tries, allowed = problem.evidence["tries"], problem.evidence.get("retries_allowed")
        of = f" of {allowed + 1}" if allowed and allowed >= tries else ""
        hope = "" if problem.permanent is False else "More tries are unlikely to help. "
        return (
            f"{subject(problem, 'has', 'have')} failed {tries}{of} tries: {meaning}",
            f"{hope}{advice}. RETRY ... UNLESS-EXIT stops the retries for a given exit code.",
        )
