"""A job is started again and again and never finishes, so that it looks merely idle."""

from typing import Final

from msgspec import Struct, field

from condorwatch.models.alerts.wording import (
    AlertText,
    add_example,
    fetch_log_command,
    group_key,
    subject,
    with_optional_command,
)
from condorwatch.models.detectors.base import Detector
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import HELD, Job, Problem, Workflow
from condorwatch.schema.transitions import Event, Transition

SHORT_ATTEMPT_S: Final = 600  # a longer attempt was probably preempted, not broken
HOLD_FOLLOWS_S: Final = 3  # most holds come just after an eviction
# What an interruption counts for. Opportunistic pools pre-empt healthy jobs.
FAULT_WEIGHT, SHORT_WEIGHT, LONG_WEIGHT = 1.0, 0.75, 0.3


class Bounces(Struct, omit_defaults=True):
    """One job's interruptions."""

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


class BouncingJobs(Struct):
    """A workflow's live jobs that have been interrupted."""

    jobs: dict[str, Bounces] = {}


BOUNCES = Memory("BouncingJobs", BouncingJobs)


class JobBouncing(Detector):
    """Reports jobs that keep going back to the queue."""

    name = kind = "job_bouncing"
    events = (Event.ERROR,)

    def on_event(self, workflow: Workflow, transition: Transition) -> None:
        if transition.job in workflow.jobs:
            bounces = BOUNCES.of(workflow).jobs.setdefault(transition.job, Bounces())
            bounces.error, bounces.error_at = transition.reason, workflow.now
            bounces.slots = add_example({"slots": bounces.slots}, "slots", transition.slot)
            workflow.jobs[transition.job].bounced = True

    def on_interrupted(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        job.bounced = True
        bounces = BOUNCES.of(workflow).jobs.setdefault(job.id, Bounces())
        if job.state == HELD:
            if workflow.now - bounces.last <= HOLD_FOLLOWS_S and bounces.last_weight:
                bounces.times -= 1
                bounces.weight -= bounces.last_weight
                bounces.last_weight = 0.0
            self.leave(workflow, job.key, "held")
            return
        ran = max(transition.time - job.started, 0.0) if job.started else 0.0
        ended_itself = transition.exit_code is not None or transition.signal is not None
        starter_failed = bounces.error and workflow.now - bounces.error_at <= HOLD_FOLLOWS_S
        if ran > SHORT_ATTEMPT_S and not (transition.exit_code or transition.signal):
            bounces.last_weight = LONG_WEIGHT
        elif ended_itself or starter_failed or not job.started:
            bounces.last_weight = FAULT_WEIGHT
        else:
            bounces.last_weight = SHORT_WEIGHT
        bounces.times += 1
        bounces.weight += bounces.last_weight
        bounces.last, bounces.longest_attempt = workflow.now, max(bounces.longest_attempt, ran)
        bounces.slots = add_example({"slots": bounces.slots}, "slots", job.slot or job.host)
        bounces.exit_code = transition.exit_code
        if not starter_failed:
            bounces.error = transition.reason or bounces.error
        if transition.diagnosis:
            bounces.cause = transition.diagnosis.cause
            bounces.error = transition.diagnosis.line or bounces.error
        if bounces.weight >= self.settings.bounce_limit:
            self.schedule(workflow, workflow.now + HOLD_FOLLOWS_S, job.id)

    def on_deadline(self, workflow: Workflow, key: str) -> None:
        job, bounces = workflow.jobs.get(key), BOUNCES.of(workflow).jobs.get(key)
        if job and bounces and job.state != HELD and bounces.weight >= self.settings.bounce_limit:
            self._fire(workflow, job, bounces)

    def on_periodic_check(self, workflow: Workflow) -> None:
        for problem in self.all_firing(workflow):
            for key in list(problem.jobs):
                self._check_calm(workflow, key)

    def _check_calm(self, workflow: Workflow, key: str) -> None:
        job, bounces = workflow.jobs.get(key), BOUNCES.of(workflow).jobs.get(key)
        ran = workflow.now - job.started if job and job.started else 0
        if bounces and ran > max(SHORT_ATTEMPT_S, 2 * bounces.longest_attempt):
            self.leave(workflow, key, "it has kept running")

    def on_ended(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        if job.bounced:
            BOUNCES.of(workflow).jobs.pop(job.id, None)
            self.leave(workflow, job.key, "left the queue")

    def _fire(self, workflow: Workflow, job: Job, bounces: Bounces) -> None:
        evidence = {
            "type": job.facts.type,
            "times": bounces.times,
            "slots": bounces.slots,
            "line": bounces.error,
            "exit_code": bounces.exit_code,
            "commands": [command for slot in bounces.slots if (command := fetch_log_command(slot))],
        }
        self.fire(workflow, group_key(job), job=job, cause=bounces.cause, evidence=evidence)

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        evidence = problem.evidence
        slots = f" on {', '.join(evidence['slots'][:3])}" if evidence["slots"] else ""
        summary = (
            f"{subject(problem, 'was', 'were')} started {evidence['times']} times{slots}"
            " and put back in the queue each time"
        )
        if evidence["exit_code"] is not None:
            return AlertText(
                f"{summary}, after exit code {evidence['exit_code']}",
                "on_exit_remove or max_retries runs it again whenever it fails. Read its standard"
                " error and fix the job, or limit its attempts.",
            )
        advice = "Read the end of the slot's StarterLog, which may need an administrator's rights"
        return with_optional_command(summary, advice, next(iter(evidence["commands"]), None))
