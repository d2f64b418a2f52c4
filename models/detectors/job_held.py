"""A job is held."""

from condorwatch.models.alerts.causes import diagnosis_of, evidence_of, explain
from condorwatch.models.alerts.wording import AlertText, group_key, subject, targets
from condorwatch.models.detectors.base import Detector
from condorwatch.models.detectors.output_missing import producer_evidence
from condorwatch.models.state.structs import HELD, Job, Problem, Workflow
from condorwatch.schema.transitions import Transition
from condorwatch.text import duration


class JobHeld(Detector):
    """Reports held jobs, grouped by cause and type."""

    name = kind = "job_held"

    def on_interrupted(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        diagnosis = diagnosis_of(transition)
        if job.state != HELD or diagnosis.expected:
            return
        key = group_key(job, diagnosis.cause, diagnosis.permanent)
        earlier = self.firing(workflow, key)
        if self.kind in job.alerts and not (earlier and job.key in earlier.jobs):
            self.leave(workflow, job.key, "held for another reason")
        evidence = evidence_of(earlier, job, transition) | producer_evidence(workflow, diagnosis)
        if earlier is None:
            evidence |= {"hold_code": transition.code, "hold_subcode": transition.subcode}
        elif earlier.evidence.get("hold_code") != transition.code:
            evidence |= {"hold_code": None, "hold_subcode": None}
        by_user = diagnosis.cause == "user"
        self.fire(
            workflow,
            key,
            job=job,
            severity="info" if by_user else "warning",
            cause=diagnosis.cause,
            permanent=diagnosis.permanent,
            evidence=evidence,
        )

    def on_periodic_check(self, workflow: Workflow) -> None:
        """Makes a user's own hold a warning once it has blocked the workflow for long."""
        blocked = workflow.now - workflow.last_progress
        counts = workflow.counts
        if blocked < self.settings.user_hold_limit or counts.running or counts.idle:
            return
        if not (workflow.facts.dag or workflow.done):
            return  # a whole cluster that was put aside blocks nothing
        for problem in self.all_firing(workflow):
            if problem.severity == "info":
                self.amend(workflow, problem, {"blocking_seconds": round(blocked)}, "warning")

    def on_released(self, workflow: Workflow, job: Job) -> None:
        self.leave(workflow, job.key, "released")

    def on_ended(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        if job.alerts:
            self.leave(workflow, job.key, "left the queue")

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        meaning, advice = explain(problem)
        who = subject(problem, "is held", "are held")
        if workflow.facts.dag and list(problem.jobs) == [f"{workflow.facts.cluster}.0"]:
            who = "DAGMan itself is held"
        release = f"condor_release {targets(workflow, problem)}"
        if problem.cause == "user":
            blocked = problem.evidence.get("blocking_seconds")
            late = f", and the workflow has waited {duration(blocked)}" if blocked else ""
            return AlertText(f"{who} {meaning}{late}", advice, release)
        if producer := problem.evidence.get("producer"):
            advice = f"Fix {producer} first: it exited 0 without writing that file"
        if problem.permanent is False:
            advice = (
                f"This is probably temporary, and periodic_release would retry it for you. {advice}"
            )
        elif problem.permanent:
            advice = f"A release alone will fail again. {advice}"
        if problem.cause in ("out_of_memory", "out_of_space", "time_limit"):
            advice += " (condor_qedit changes a held job)"
        return AlertText(f"{who}: {meaning}", f"{advice}. Then", release)
