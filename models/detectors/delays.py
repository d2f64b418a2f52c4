"""When a delay is worth a person's time. The models only say that it is unusual."""

from collections.abc import Sequence
from itertools import islice
from typing import Any, ClassVar, Final, NamedTuple

from msgspec import Struct

from condorwatch.models.detectors.base import Detector
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import NEVER, Job, Problem, Workflow
from condorwatch.schema.alerts import LISTED_JOBS, Severity, to_datetime
from condorwatch.settings.detection import DetectionSettings
from condorwatch.text import duration

DOUBT_MARGIN: Final = 8  # times `min_delay`, so that a doubtful delay must cost hours
REVISE_GROWTH: Final = 1.25  # a delay gets a new record when it has grown by this factor
REVISE_S: Final = 900  # and by this much, so that its records stay few


def tolerated(settings: DetectionSettings, *, doubtful: bool = False) -> float:
    """The cost below which a delay is only `info`.

    A delay is doubtful if it may be an orderly wait, or if it is judged by a poor history.
    """
    return settings.min_delay * (DOUBT_MARGIN if doubtful else 1)


def severity_of(cost: float, tolerance: float, caused_by: Sequence[str] = ()) -> Severity:
    """A delay that only repeats another problem is never a warning of its own."""
    return "warning" if cost >= tolerance and not caused_by else "info"


def has_grown(reported: float, seconds: float) -> bool:
    """Whether the time in an alert's last record is too far out of date."""
    return seconds >= max(REVISE_GROWTH * reported, reported + REVISE_S)


def lasted(evidence: dict[str, Any], seconds: str) -> str:
    """Such as "3 h or more (since 2026-01-05 08:17 UTC)", which stays true between records."""
    if "since" not in evidence:  # release 0.1.0 stored it
        return duration(evidence[seconds])
    since = f"{to_datetime(evidence['since']):%Y-%m-%d %H:%M} UTC"
    return f"{duration(evidence[seconds])} or more (since {since})"


class Delay(NamedTuple):
    """One job's delay as it stands now."""

    since: float
    warns_at: float
    evidence: dict[str, Any]  # with a `basis`


JobDelay = tuple[Job, Delay]


class DelayReviews(Struct):
    """For each of a workflow's delay alerts that is still `info`, when it becomes a warning."""

    due: dict[str, float] = {}


REVIEWS = Memory("DelayReviews", DelayReviews)


class DelayDetector(Detector):
    """A detector whose alerts describe, and are as severe as, the worst delay now in them."""

    seconds_name: ClassVar[str]  # of the evidence that says how long the delay has lasted
    only_reviews = True

    def assess(self, workflow: Workflow, problem: Problem, job: Job) -> Delay | None:
        """The present delay of one of the problem's jobs. None if it is no longer unusual."""
        raise NotImplementedError

    def withdraw(self, workflow: Workflow, job: Job) -> None:
        """Takes a job out of its alert, because `assess` found nothing unusual."""
        self.leave(workflow, job.id, "it is no longer unusual")

    def report_delay(
        self, workflow: Workflow, key: str, job: Job, delay: Delay, permanent: bool | None = None
    ) -> None:
        severity = severity_of(workflow.now, delay.warns_at)
        problem, evidence = self.firing(workflow, key), None
        if problem is None or (problem.severity, severity) == ("info", "warning"):
            evidence = self._evidence(workflow, job, delay)
            if problem:
                problem.evidence.clear()  # the other job's may have had another basis
        problem = self.fire(
            workflow, key, job=job, severity=severity, permanent=permanent, evidence=evidence
        )
        self._plan_review(workflow, problem, delay.warns_at)

    def leave(self, workflow: Workflow, job_key: str, why: str) -> None:
        for problem in self.firing_with(workflow, job_key):
            if problem.evidence.get("job") == job_key:  # no record may describe a job that has left
                self._describe_worst(workflow, problem, self._delays(workflow, problem, job_key))
        super().leave(workflow, job_key, why)

    def on_periodic_check(self, workflow: Workflow) -> None:
        for problem in self.all_firing(workflow):
            self.review(workflow, problem)

    def on_deadline(self, workflow: Workflow, key: str) -> None:
        """A subclass must call this too, with every key."""
        due = REVIEWS.of(workflow).due
        if due.get(key, NEVER) <= workflow.now:
            del due[key]
            if problem := self.firing(workflow, key.partition("/")[2]):
                self.review(workflow, problem)

    def review(self, workflow: Workflow, problem: Problem) -> None:
        """Brings the alert up to date, and drops the jobs that are no longer unusual."""
        jobs, delays = _oldest_jobs(workflow, problem), []
        for job in jobs:
            if delay := self.assess(workflow, problem, job):
                delays.append((job, delay))
            else:
                self.withdraw(workflow, job)
        if self.firing(workflow, problem.key.partition("/")[2]) is problem:
            if len(delays) < len(jobs):
                delays = self._delays(workflow, problem)
            self._describe_worst(workflow, problem, delays)

    def _delays(self, workflow: Workflow, problem: Problem, without: str = "") -> list[JobDelay]:
        return [
            (job, delay)
            for job in _oldest_jobs(workflow, problem)
            if job.id != without and (delay := self.assess(workflow, problem, job))
        ]

    def _describe_worst(self, workflow: Workflow, problem: Problem, delays: list[JobDelay]) -> None:
        if not delays:
            return
        job, delay = min(delays, key=lambda each: each[1].warns_at)
        severity = severity_of(workflow.now, delay.warns_at)
        old, new = problem.evidence, self._evidence(workflow, job, delay)
        if (
            severity != problem.severity
            or any(old.get(name) != new.get(name) for name in ("job", "basis", "phase", "no_match"))
            or has_grown(old[self.seconds_name], new[self.seconds_name])
        ):
            old.clear()
            self.amend(workflow, problem, new, severity)
        self._plan_review(workflow, problem, delay.warns_at)

    def _evidence(self, workflow: Workflow, job: Job, delay: Delay) -> dict[str, Any]:
        return {
            "type": job.facts.type,
            "job": job.id,
            "since": int(delay.since),
            self.seconds_name: round(workflow.now - delay.since),
            **delay.evidence,
        }

    def _plan_review(self, workflow: Workflow, problem: Problem, time: float) -> None:
        due = REVIEWS.of(workflow).due
        if problem.severity == "info" and workflow.now < time < due.get(problem.key, NEVER):
            due[problem.key] = time
            self.schedule(workflow, time, problem.key)


def _oldest_jobs(workflow: Workflow, problem: Problem) -> list[Job]:
    """The worst delay is among those reported first, and an alert may have a million jobs."""
    return [job for key in islice(problem.jobs, LISTED_JOBS) if (job := workflow.jobs.get(key))]
