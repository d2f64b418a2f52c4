"""What an idle job is compared with, and when its wait becomes a warning."""

from typing import Any, Final

from condorwatch.models.detectors.delays import Delay, tolerated
from condorwatch.models.detectors.job_groups import ENFORCEMENT_S
from condorwatch.models.detectors.job_waiting.queues import PEERS, WAITS, IdleGroup
from condorwatch.models.learners.queue_wait import Standing
from condorwatch.models.state.structs import NEVER, Job, Owner, Workflow
from condorwatch.settings.detection import DetectionSettings

UNMATCHABLE_S: Final = 30  # leaves a moment for condor_qedit or condor_rm
WELL_AFTER_S: Final = 30  # the order of jobs that are queued together means little
CLEAR_MARGIN: Final = 2  # times its peers' longest wait; anything less is much like theirs


def idle_delay(
    owner: Owner,
    workflow: Workflow,
    queue: IdleGroup,
    job: Job,
    basis: str,
    settings: DetectionSettings,
) -> Delay | None:
    """`basis` is that of the job's alert, which other jobs may have given it."""
    said = {"no_match": queue.reason} if queue.reason else {}
    if basis == "unmatchable":  # waiting cannot fix it
        return Delay(job.since, job.since, {"basis": basis, **said})
    set_due = job.since + min(queue.set_limit, own_limit(job))
    if basis == "no_slot" and (mismatch := queue.mismatches.get(job.id)):
        due = job.since + tolerated(settings, doubtful=mismatch.pool_grows)
        found = {"basis": basis, "mismatch": mismatch.line, "pool_grows": mismatch.pool_grows}
        return Delay(job.since, min(due, set_due), found | said)
    if basis != "history" and set_due <= workflow.now:
        limit = round(min(queue.set_limit, job.facts.queue_limit or NEVER))
        return Delay(job.since, set_due, {"basis": "limit", "limit_seconds": limit, **said})
    waits = WAITS.of(owner).types.get(job.facts.type)
    if waits is None or (standing := waits.get(job.since)).longest >= workflow.now - job.since:
        return None
    if basis == "history":
        return Delay(job.since, NEVER, _peer_evidence(basis, standing) | said)
    # The cost counts from when its turn should have come.
    turn, in_order = job.since + standing.longest, False
    if waits.get(job.since + WELL_AFTER_S).overtaken_by >= PEERS:
        basis = "overtaken"
    elif job.starts:  # it can match, so only a wait that holds up its whole workflow tells
        basis, in_order = "left_behind", True
        turn = max(turn, workflow.now if workflow.counts.running else workflow.last_progress)
    else:
        basis, turn = "left_behind", max(turn, queue.freed or workflow.now)
        in_order = _queue_order(queue.last_started or job.id) <= _queue_order(job.id)
    clear = job.since + CLEAR_MARGIN * standing.longest if settings.min_delay else 0
    due = max(turn + tolerated(settings, doubtful=in_order), clear)
    return Delay(job.since, min(due, set_due), _peer_evidence(basis, standing) | said)


def own_limit(job: Job) -> float:
    if job.facts.unmatchable:
        return UNMATCHABLE_S
    return (job.facts.queue_limit or NEVER) + ENFORCEMENT_S


def _queue_order(job_id: str) -> list[tuple[int, str]]:
    """Sorts ids by their numbers, whatever text a log gave for them."""
    return [(len(number), number) for number in job_id.split(".")]


def _peer_evidence(basis: str, standing: Standing) -> dict[str, Any]:
    return {
        "basis": basis,
        "peers": standing.peers,
        "longest_wait_seconds": round(standing.longest),
        "overtaken_by": standing.overtaken_by,
    }
