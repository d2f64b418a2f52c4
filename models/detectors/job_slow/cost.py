"""What a slow job is compared with, and when its delay becomes a warning."""

from typing import Any, Final

from condorwatch.models.detectors.delays import Delay, tolerated
from condorwatch.models.detectors.job_slow.limits import ENOUGH_JOBS, RUN_TIMES
from condorwatch.models.detectors.job_slow.running import (
    RUNNING_JOBS,
    RunningGroup,
    began,
    declared_due,
    earlier_seconds,
)
from condorwatch.models.detectors.job_slow.wording import phase_of
from condorwatch.models.state.structs import NEVER, Job, Owner, Workflow
from condorwatch.settings.detection import DetectionSettings

TRIAL_S: Final = 300  # a run that took longer did real work
BRIEF_S: Final = 60  # a run that ended sooner may have done none
CLEAR_MARGIN: Final = 1.3  # times what most peers took; anything less is much like them


def running_delay(
    owner: Owner, workflow: Workflow, job: Job, settings: DetectionSettings
) -> Delay | None:
    """The delay of a job that was found slow. None if its time has become ordinary."""
    jobs, now = RUNNING_JOBS.of(workflow), job.ended or workflow.now
    peers = jobs.types.get(job.facts.type) or RunningGroup()
    set_due = declared_due(peers, job, now)
    if set_due <= now:
        limit = min(peers.set_limit, job.facts.run_limit or NEVER)
        evidence = {"basis": "limit", "limit_seconds": round(limit), **_whereabouts(job)}
        return Delay(began(job), set_due, evidence)
    before = earlier_seconds(owner, workflow, job)
    if peers.limits.limit(before) == NEVER:
        return None
    usual, evidence = _comparison(peers, before)
    if now - began(job) <= usual:
        return None
    allowed = usual + _tolerance(owner, workflow, job, usual, settings)
    if settings.min_delay:  # peers that have ended meanwhile may have taken nearly as long
        allowed = max(allowed, CLEAR_MARGIN * usual)
    if pauses := jobs.pauses.get(job.id):
        allowed += pauses.total
    evidence |= {"limit_seconds": round(job.slow_limit), **_whereabouts(job)}
    return Delay(began(job), min(began(job) + allowed, set_due), evidence)


def _comparison(peers: RunningGroup, before: float) -> tuple[float, dict[str, Any]]:
    """The longest time that is usual by what is known now, and the evidence for it."""
    if before and peers.limits.ratio:
        return before, {"basis": "same_work", "earlier_seconds": round(before)}
    own = peers.seconds.n >= ENOUGH_JOBS
    known = peers.seconds.get() if own else peers.limits
    return known.high, {
        "basis": "peers" if own else "history",
        "earlier_jobs": known.jobs,
        "low_seconds": round(known.low),
        "high_seconds": round(known.high),
    }


def _tolerance(
    owner: Owner, workflow: Workflow, job: Job, usual: float, settings: DetectionSettings
) -> float:
    """Short runs in other submissions may have been tests, or may have failed silently."""
    doubtful = job.in_transfer_queue
    history = RUN_TIMES.of(owner).types.get(job.facts.type)
    # A DAG's earlier nodes are no trial of its later ones.
    has_peer_nodes = (
        workflow.facts.dag and RUNNING_JOBS.of(workflow).types[job.facts.type].seconds.n
    )
    if history and not has_peer_nodes and usual < min(TRIAL_S, settings.min_delay):
        if history.may_be_trial(job.submitted, len(workflow.jobs)):
            return NEVER
        doubtful |= usual < BRIEF_S and history.is_from_other_submissions(job.submitted)
    return tolerated(settings, doubtful=doubtful)


def _whereabouts(job: Job) -> dict[str, Any]:
    return {"phase": phase_of(job), "latest_host": job.host}
