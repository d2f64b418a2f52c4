"""A job is started again and again and never finishes, so that it looks merely idle."""

from typing import Any, Final

from msgspec import Struct, field

from condorwatch.models.alerts.causes import diagnosis_of
from condorwatch.models.alerts.wording import AlertText, add_example, fetch_log_command, group_key
from condorwatch.models.detectors.base import Detector
from condorwatch.models.detectors.job_bouncing import wording
from condorwatch.models.detectors.job_bouncing.interruptions import (
    FAULT,
    HELD_AGAIN,
    IDLING,
    PREEMPTED,
    PROGRESS,
    RETRIED,
    SHORT_ATTEMPT_S,
    kind_of,
)
from condorwatch.models.detectors.own_policy import is_futile
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import HELD, Job, Problem, Workflow
from condorwatch.schema.alerts import Severity
from condorwatch.schema.transitions import Event, Transition

HOLD_FOLLOWS_S: Final = 3  # most holds come just after an eviction
# What an interruption counts for. Opportunistic pools pre-empt healthy jobs.
FAULT_WEIGHT, SHORT_WEIGHT, LONG_WEIGHT = 1.0, 0.75, 0.3
POLICY_ATTEMPTS: Final = 10  # a job's own policy is left alone for so many fruitless attempts
WORSE_FACTOR: Final = 4  # pre-emption warns again only of a job that is hit this much harder


class Bounces(Struct, omit_defaults=True):
    """One job's interruptions, since it last made progress."""

    times: int = 0
    weight: float = 0.0
    last_weight: float = 0.0
    last: float = 0.0
    longest_attempt: float = field(default=0.0, name="longest_try")
    slots: list[str] = []
    error: str | None = None
    error_at: float = 0.0
    cause: str | None = None
    exit_code: int | None = None
    kind: str = FAULT  # of the last one
    first: float = 0.0  # when the first interrupted attempt began
    preemptions: int = 0
    uncounted: float | None = None  # the run time lost to a pre-emption, until no hold has followed
    standard_error: str | None = None  # as in the last attempt's diagnosis


class BouncingJobs(Struct):
    """A workflow's live jobs that have been interrupted, and what pre-emption has cost it."""

    jobs: dict[str, Bounces] = {}
    preemptions: int = 0
    lost: float = 0.0  # seconds of run time
    reported: bool = False
    warnings: int = 0


BOUNCES = Memory("BouncingJobs", BouncingJobs)


class JobBouncing(Detector):
    """Reports jobs that keep going back to the queue. All pre-emption is one alert."""

    name = kind = "job_bouncing"
    only_reviews = True
    events = (Event.ERROR,)

    def on_event(self, workflow: Workflow, transition: Transition) -> None:
        if transition.job in workflow.jobs:
            bounces = BOUNCES.of(workflow).jobs.setdefault(transition.job, Bounces())
            # Another log may repeat it after the eviction, whose reason also names the slot.
            if not (bounces.error and bounces.error.endswith(transition.reason or "")):
                bounces.error = transition.reason
            bounces.error_at = workflow.now
            bounces.slots = add_example({"slots": bounces.slots}, "slots", transition.slot)
            workflow.jobs[transition.job].bounced = True
            just_ended = workflow.now - bounces.last <= HOLD_FOLLOWS_S
            if just_ended and bounces.uncounted is not None and bounces.last_weight == SHORT_WEIGHT:
                # The node log has no such errors, so its next start was taken for a pre-emption.
                bounces.weight += FAULT_WEIGHT - SHORT_WEIGHT
                bounces.kind, bounces.last_weight, bounces.uncounted = FAULT, FAULT_WEIGHT, None

    def on_interrupted(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        job.bounced = True
        memory = BOUNCES.of(workflow)
        bounces = memory.jobs.setdefault(job.id, Bounces())
        ran = max(transition.time - job.started, 0.0) if job.started else 0.0
        if job.state == HELD:
            self._held(workflow, job, bounces, transition, ran)
            return
        _count_preemption(memory, bounces)
        # With no eviction in the log, the attempt's end shows only at the next start.
        lately = HOLD_FOLLOWS_S if transition.log else max(ran, HOLD_FOLLOWS_S)
        starter_failed = bool(bounces.error) and workflow.now - bounces.error_at <= lately
        kind = kind_of(job, transition, ran, starter_failed)
        if kind == PROGRESS:
            del memory.jobs[job.id]
            self._leave(workflow, job, "it is making progress")
            return
        if kind == PREEMPTED:
            bounces.last_weight = LONG_WEIGHT if ran > SHORT_ATTEMPT_S else SHORT_WEIGHT
            bounces.uncounted = ran
        else:
            bounces.last_weight = FAULT_WEIGHT
        bounces.kind, bounces.first = kind, bounces.first or workflow.now - ran
        bounces.times += 1
        bounces.weight += bounces.last_weight
        bounces.last, bounces.longest_attempt = workflow.now, max(bounces.longest_attempt, ran)
        bounces.slots = add_example({"slots": bounces.slots}, "slots", job.slot or job.host)
        bounces.exit_code = transition.exit_code
        diagnosis = transition.diagnosis if kind in (FAULT, RETRIED) else None
        bounces.cause = diagnosis.cause if diagnosis else None
        bounces.standard_error = diagnosis_of(transition).standard_error
        if not starter_failed:
            bounces.error = transition.reason
        if diagnosis:
            bounces.error = diagnosis.line or bounces.error
        if kind == PREEMPTED or bounces.weight >= self.settings.bounce_limit:
            self.schedule(workflow, workflow.now + HOLD_FOLLOWS_S, job.id)

    def on_deadline(self, workflow: Workflow, key: str) -> None:
        memory = BOUNCES.of(workflow)
        job, bounces = workflow.jobs.get(key), memory.jobs.get(key)
        if not (job and bounces) or job.state == HELD:
            return
        _count_preemption(memory, bounces)
        late = workflow.now - bounces.first >= self.settings.min_delay
        repeated = bounces.weight >= self.settings.bounce_limit
        if bounces.kind == PREEMPTED:
            self._report_preemption(workflow, job, bounces, repeated, late)
            return
        # A few faults among many pre-emptions are ordinary on a shared pool.
        faults = bounces.times - bounces.preemptions
        if faults < self.settings.bounce_limit:
            return
        if bounces.kind == FAULT or (late and faults > POLICY_ATTEMPTS):
            self._fire(workflow, job, bounces, "warning")
        elif bounces.kind != IDLING:
            self._fire(workflow, job, bounces, "info")

    def on_periodic_check(self, workflow: Workflow) -> None:
        jobs, started_by = workflow.jobs, workflow.now - SHORT_ATTEMPT_S
        for problem in self.all_firing(workflow):
            for job in list(filter(None, map(jobs.get, problem.jobs))):
                if 0 < job.started < started_by:
                    self._check_calm(workflow, job)

    def on_ended(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        if job.bounced:
            BOUNCES.of(workflow).jobs.pop(job.id, None)
            self._leave(workflow, job, "left the queue")

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        return wording.describe(problem)

    def _held(
        self, workflow: Workflow, job: Job, bounces: Bounces, hold: Transition, ran: float
    ) -> None:
        if workflow.now - bounces.last <= HOLD_FOLLOWS_S and bounces.last_weight:
            bounces.times -= 1
            bounces.weight -= bounces.last_weight
            bounces.last_weight, bounces.uncounted = 0.0, None
        if not (hold.policy and is_futile(hold.policy, self.settings.min_delay)):
            self._leave(workflow, job, "held")
            return
        diagnosis = diagnosis_of(hold)
        bounces.error = diagnosis.line or hold.reason
        bounces.longest_attempt = max(bounces.longest_attempt, ran)
        evidence = {
            "basis": HELD_AGAIN,
            "type": job.facts.type,
            "example": job.id,
            "line": bounces.error,
            "standard_error": diagnosis.standard_error,
            "futile_seconds": round(hold.policy.futile_for),
        }
        key = group_key(job, HELD_AGAIN, diagnosis.cause)
        self.fire(workflow, key, job=job, cause=diagnosis.cause, evidence=evidence)

    def _check_calm(self, workflow: Workflow, job: Job) -> None:
        bounces = BOUNCES.of(workflow).jobs.get(job.id)
        if bounces and workflow.now - job.started > 2 * bounces.longest_attempt:
            self._leave(workflow, job, "it has kept running")

    def _leave(self, workflow: Workflow, job: Job, why: str) -> None:
        """An alert that quoted this job goes on with the evidence of one that is still in it."""
        if self.kind not in job.alerts:
            return
        self.leave(workflow, job.key, why)
        jobs = BOUNCES.of(workflow).jobs
        for problem in self.all_firing(workflow):
            other = next(iter(problem.jobs), "")
            if problem.evidence.get("example") == job.id and other in jobs:
                self.amend(workflow, problem, _evidence(other, jobs[other]))

    def _fire(self, workflow: Workflow, job: Job, bounces: Bounces, severity: Severity) -> None:
        key = group_key(job, bounces.kind) if bounces.kind else group_key(job)
        evidence = _evidence(job.id, bounces) | {
            "type": job.facts.type,
            "basis": bounces.kind or None,
        }
        self.fire(workflow, key, job=job, severity=severity, cause=bounces.cause, evidence=evidence)

    def _report_preemption(
        self, workflow: Workflow, job: Job, bounces: Bounces, repeated: bool, late: bool
    ) -> None:
        """The alert lists the jobs that keep restarting. Without any, it only gives the cost."""
        memory, problem = BOUNCES.of(workflow), self.firing(workflow, PREEMPTED)
        cost = {
            "basis": PREEMPTED,
            "preemptions": memory.preemptions,
            "lost_seconds": round(memory.lost),
        }
        warns = problem is not None and problem.severity != "info"
        limit = self.settings.bounce_limit * WORSE_FACTOR**memory.warnings
        if late and not warns and bounces.weight >= limit:
            warns, memory.warnings = True, memory.warnings + 1
        costly = not memory.reported and memory.lost >= self.settings.min_delay > 0
        if repeated and (warns or problem or not memory.reported):
            evidence = _evidence(job.id, bounces) | cost
            severity: Severity = "warning" if warns else "info"
            self.fire(workflow, PREEMPTED, job=job, severity=severity, evidence=evidence)
        elif problem:
            self.amend(workflow, problem, cost)
        elif costly:
            self.fire(workflow, PREEMPTED, severity="info", evidence=cost)
        else:
            return
        memory.reported = True


def _count_preemption(memory: BouncingJobs, bounces: Bounces) -> None:
    if bounces.uncounted is not None:
        memory.preemptions += 1
        memory.lost += bounces.uncounted
        bounces.preemptions += 1
        bounces.uncounted = None


def _evidence(job_id: str, bounces: Bounces) -> dict[str, Any]:
    on_the_slot = bounces.kind == FAULT and bounces.exit_code is None
    commands = map(fetch_log_command, bounces.slots if on_the_slot else ())
    return {
        "example": job_id,
        "times": bounces.times,
        "seconds": round(bounces.last - bounces.first) if bounces.first else None,
        "slots": bounces.slots,
        "line": bounces.error,
        "exit_code": bounces.exit_code,
        "standard_error": bounces.standard_error,
        "commands": list(filter(None, commands)),
    }
