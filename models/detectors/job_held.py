"""A job is held."""

import re
from itertools import islice
from typing import Any, Final

from msgspec import Struct
from msgspec.structs import replace

from condorwatch.models.alerts import attempts
from condorwatch.models.alerts.causes import attempt_evidence, diagnosis_of, explain
from condorwatch.models.alerts.commands import at_schedd
from condorwatch.models.alerts.release import held_jobs
from condorwatch.models.alerts.requests import JobLimit
from condorwatch.models.alerts.wording import AlertText, group_key, subject, with_optional_command
from condorwatch.models.detectors.base import OTHER_VARIANTS, Detector
from condorwatch.models.detectors.held_at_limit import (
    describe_amounts,
    limit_evidence,
    limit_in,
    raise_and_release,
    threatens_idle_jobs,
)
from condorwatch.models.detectors.output_missing import producer_evidence
from condorwatch.models.detectors.own_policy import patience, release_note
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import HELD, AttemptEvidence, Job, Problem, Workflow
from condorwatch.schema.ids import stable_id
from condorwatch.schema.transitions import Diagnosis, Event, Transition
from condorwatch.text import duration

BY_POLICY: Final = "policy/"  # begins the key of holds that the jobs' own policy should release
HOLD_CODES: Final = ("hold_code", "hold_subcode")
_PARTICULAR = re.compile(r"[\d/@]")  # marks a word that names a host, a path or an amount


class IdleCount(Struct):
    """The workflow's idle jobs when the commands that raise their requests were last revised."""

    jobs: int = 0


IDLE_COUNT = Memory("IdleCount", IdleCount)


class JobHeld(Detector):
    """Reports held jobs, grouped by cause and type."""

    name = kind = "job_held"

    def on_interrupted(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        if job.state != HELD:
            return
        diagnosis = diagnosis_of(transition)
        if diagnosis.expected:
            return
        key = self._key(workflow, job, diagnosis)
        wait = patience(transition.policy, self.settings.min_delay)
        if wait and diagnosis.cause != "user":
            key = BY_POLICY + key
            self.schedule(workflow, workflow.now + wait, _hold_id(job))
        codes = {"hold_code": transition.code, "hold_subcode": transition.subcode}
        attempt = _hold_evidence(workflow, job, transition)
        self._join(workflow, job, key, diagnosis, attempt, codes, "held for another reason")

    def on_deadline(self, workflow: Workflow, key: str) -> None:
        """The job's own policy has had its time to release it."""
        job = workflow.jobs.get(key.partition(" ")[0])
        if job is None or job.state != HELD or _hold_id(job) != key:
            return
        for waiting in self.firing_with(workflow, job.key):
            if _is_left_to_policy(waiting):
                diagnosis = job.hold or Diagnosis("other")
                attempt = waiting.attempts.get(job.key) or _remembered_evidence(workflow, job)
                note = {"policy": "Its release policy has not released it."}
                attempt = replace(attempt, extra=(attempt.extra or {}) | note)
                codes = {name: waiting.evidence.get(name) for name in HOLD_CODES}
                key = self._key(workflow, job, diagnosis)
                self._join(workflow, job, key, diagnosis, attempt, codes, "not released in time")
                return

    def _key(self, workflow: Workflow, job: Job, diagnosis: Diagnosis) -> str:
        group = group_key(job, diagnosis.cause, diagnosis.permanent)
        if diagnosis.cause != "other" or not diagnosis.line:
            return group
        words = [word for word in diagnosis.line.split() if not _PARTICULAR.search(word)]
        return self.variant_key(workflow, group, stable_id(diagnosis.advice or words))

    def _join(
        self,
        workflow: Workflow,
        job: Job,
        key: str,
        diagnosis: Diagnosis,
        attempt: AttemptEvidence,
        codes: dict[str, Any],
        why_it_moves: str,
    ) -> None:
        earlier = self.firing(workflow, key)
        if not (earlier and job.key in earlier.jobs):
            self._leave(workflow, job, why_it_moves)
        # The evidence has only the codes that all its jobs share.
        if earlier and not codes.items() <= earlier.evidence.items():
            same = {name for name, code in codes.items() if earlier.evidence.get(name) == code}
            codes = {name: codes[name] if {"hold_code", name} <= same else None for name in codes}
        needs_nobody = diagnosis.cause == "user" or key.startswith(BY_POLICY)
        self.fire(
            workflow,
            key,
            job=job,
            severity="info" if needs_nobody else "warning",
            cause=diagnosis.cause,
            permanent=diagnosis.permanent,
            evidence={"type": job.facts.type, **codes},
            attempt=attempt,
        )

    def _leave(self, workflow: Workflow, job: Job, why: str) -> None:
        if self.kind not in job.alerts:
            return
        for problem in self.firing_with(workflow, job.key):
            if len(problem.attempts) <= 1 < len(problem.jobs):
                # The last job with evidence may be leaving, so take those of the next ones.
                for key in islice(problem.jobs, attempts.MOST_ATTEMPTS):
                    other = workflow.jobs.get(key)
                    if other and other.hold and key not in problem.attempts:
                        attempts.keep(problem, key, _remembered_evidence(workflow, other))
        self.leave(workflow, job.key, why)

    def on_periodic_check(self, workflow: Workflow) -> None:
        if workflow.counts.held:
            self._follow_idle_jobs(workflow)
            self._warn_of_blocking(workflow)

    def _follow_idle_jobs(self, workflow: Workflow) -> None:
        """A command that raises idle jobs too must name those that are idle now."""
        told = IDLE_COUNT.of(workflow)
        if told.jobs == workflow.counts.idle:
            return
        told.jobs = workflow.counts.idle
        for problem in self.all_firing(workflow):
            limit = limit_in(attempts.with_current_evidence(problem))
            if limit and threatens_idle_jobs(workflow, problem.evidence["type"], limit):
                self.amend(workflow, problem, {})

    def _warn_of_blocking(self, workflow: Workflow) -> None:
        """Makes a user's own hold a warning once it has blocked the workflow for long."""
        blocked = workflow.now - workflow.last_progress
        counts = workflow.counts
        if blocked < self.settings.user_hold_limit or counts.running or counts.idle:
            return
        if not (workflow.facts.dag or workflow.done):
            return  # a whole cluster that was put aside blocks nothing
        for problem in self.all_firing(workflow):
            if problem.severity == "info" and problem.cause == "user":
                self.amend(workflow, problem, {"blocking_seconds": round(blocked)}, "warning")

    def on_released(self, workflow: Workflow, job: Job) -> None:
        self._leave(workflow, job, "released")

    def on_ended(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        if job.alerts:
            self._leave(workflow, job, "left the queue")

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        evidence = problem.evidence
        meaning, advice = explain(problem)
        who = subject(problem, "is held", "are held")
        if workflow.facts.dag and list(problem.jobs) == [f"{workflow.facts.cluster}.0"]:
            who = "DAGMan itself is held"
        if problem.key.endswith(f"#{OTHER_VARIANTS}"):
            meaning = f"various other reasons, such as {meaning}"
        summary, note = f"{who}: {meaning}{describe_amounts(problem)}", evidence.get("policy")
        if _is_left_to_policy(problem):
            return AlertText(summary, note or "Its own periodic_release should release it.")
        jobs, selected = held_jobs(workflow, problem)
        them = "it" if len(problem.jobs) == 1 else "them"
        if selected < len(problem.jobs):
            them = f"the first {selected}, after which this alert names the next"
        release = jobs and at_schedd(workflow, f"condor_release {jobs}")
        if problem.cause == "user":
            blocked = evidence.get("blocking_seconds")
            late = f", and the workflow has waited {duration(blocked)}" if blocked else ""
            advice = f"{advice}, release {them}"
            return with_optional_command(f"{who} {meaning}{late}", advice, release)
        if problem.permanent is False:
            note = (
                note or "This is probably temporary, and periodic_release would retry it for you."
            )
        elif problem.permanent:
            advice = f"A release alone will fail again. {advice}"
        advice = f"{note} {advice}" if note else advice
        limit = limit_in(problem)
        if limit and jobs and (raised := raise_and_release(workflow, problem, limit, jobs, them)):
            return AlertText(summary, f"{advice}. {raised[0]}", raised[1])
        if limit:
            advice += _how_to_edit(limit)
        return with_optional_command(summary, f"{advice}. Then release {them}", release)


def _hold_id(job: Job) -> str:
    return f"{job.key} {job.since:.0f}"


def _is_left_to_policy(problem: Problem) -> bool:
    return problem.key.startswith(f"{JobHeld.name}/{BY_POLICY}")


def _hold_evidence(workflow: Workflow, job: Job, hold: Transition) -> AttemptEvidence:
    extra = limit_evidence(workflow, job, hold) | producer_evidence(workflow, diagnosis_of(hold))
    return attempt_evidence(job, hold, policy=release_note(hold.policy), **extra)


def _remembered_evidence(workflow: Workflow, job: Job) -> AttemptEvidence:
    """The evidence of a job that is still held, from what the job itself remembers."""
    reason = job.hold.line if job.hold and not job.hold.file else None
    return _hold_evidence(
        workflow, job, Transition(job.since, Event.HELD, reason=reason, diagnosis=job.hold)
    )


def _how_to_edit(limit: JobLimit) -> str:
    return (
        f". For a job in the queue, set {limit.attribute} with condor_qedit, to a plain number"
        f" of {limit.unit}"
    )
