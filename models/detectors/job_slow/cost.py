"""What a slow job is compared with, and when its delay becomes a warning."""

from typing import Any, Final

from condorwatch.models.detectors.delays import Delay, tolerated
from condorwatch.models.detectors.job_slow.limits import ENOUGH_JOBS, RunTimeLimits
from condorwatch.models.detectors.job_slow.wording import phase_of
from condorwatch.models.learners.run_time import TAIL_MARGIN, RunTime
from condorwatch.models.state.structs import NEVER, Job
from condorwatch.settings.detection import DetectionSettings

TRIAL_S: Final = 300  # a run that took longer did real work


def began(job: Job) -> float:
    return job.staging_in or job.started or job.since


def learned_delay(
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
    evidence |= {"limit_seconds": round(job.slow_limit), **whereabouts(job)}
    # Peers that have ended since it was found slow may have taken nearly as long.
    clear = TAIL_MARGIN * high if settings.min_delay else 0
    allowed = max(usual + tolerated(settings, turn=job.in_transfer_queue), clear)
    if trial and usual < min(TRIAL_S, settings.min_delay):
        allowed = NEVER
    return Delay(began(job), began(job) + allowed, evidence), high


def whereabouts(job: Job) -> dict[str, Any]:
    return {"phase": phase_of(job), "latest_host": job.host}
