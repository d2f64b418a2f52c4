"""What a slow job is compared with, and when its delay becomes a warning."""

from typing import Any, Final

from condorwatch.models.detectors.delays import Delay, tolerated
from condorwatch.models.detectors.job_slow.limits import ENOUGH_JOBS, RUN_TIMES, RunTimeLimits
from condorwatch.models.detectors.job_slow.running import (
    RUNNING_JOBS,
    RunningGroup,
    began,
    declared_due,
    earlier_seconds,
)
from condorwatch.models.detectors.job_slow.wording import phase_of
from condorwatch.models.learners.run_time import RunTime
from condorwatch.models.state.structs import NEVER, Job, Owner, Workflow
from condorwatch.settings.detection import DetectionSettings

TRIAL_S: Final = 300  # a run that took longer did real work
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
    history = RUN_TIMES.of(owner).types.get(job.facts.type)
    # A DAG's earlier nodes are no trial of its later ones.
    trial = not (workflow.facts.dag and peers.seconds.n) and (
        history is not None and history.may_be_trial(job.submitted, len(workflow.jobs))
    )
    delay, ordinary = _learned_delay(job, peers.seconds, peers.limits, before, trial, settings)
    if now - delay.since <= ordinary:
        return None
    paused = jobs.pauses[job.id].total if job.id in jobs.pauses else 0
    return delay._replace(warns_at=min(delay.warns_at + paused, set_due))


def _learned_delay(
    job: Job,
    peers: RunTime,
    limits: RunTimeLimits,
    before: float,
    trial: bool,
    settings: DetectionSettings,
) -> tuple[Delay, float]:
    """Compares the job with what is known now. Also returns the time that would be ordinary."""
    evidence: dict[str, Any]
    if before and limits.ratio:
        usual = high = before
        evidence = {"basis": "same_work", "earlier_seconds": round(before)}
    else:
        own = peers.n >= ENOUGH_JOBS
        known = peers.get() if own else limits
        usual, high = known.median, known.high
        evidence = {
            "basis": "peers" if own else "history",
            "earlier_jobs": known.jobs,
            "low_seconds": round(known.low),
            "high_seconds": round(high),
        }
    evidence |= {"limit_seconds": round(job.slow_limit), **_whereabouts(job)}
    # Peers that have ended since it was found slow may have taken nearly as long.
    clear = CLEAR_MARGIN * high if settings.min_delay else 0
    allowed = max(usual + tolerated(settings, turn=job.in_transfer_queue), clear)
    if trial and usual < min(TRIAL_S, settings.min_delay):
        allowed = NEVER
    return Delay(began(job), began(job) + allowed, evidence), high


def _whereabouts(job: Job) -> dict[str, Any]:
    return {"phase": phase_of(job), "latest_host": job.host}
