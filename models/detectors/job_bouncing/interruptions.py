"""Sorts the reasons for which a job goes back to the queue."""

from typing import Final

from condorwatch.models.state.structs import Job
from condorwatch.schema.transitions import Plan, Transition

# These are stored, and are part of alert ids.
FAULT: Final = ""  # the job or its slot failed, and nothing limits the attempts
PREEMPTED: Final = "preempted"  # the slot was taken away
RETRIED: Final = "retried"  # it failed, and its policy allows only so many attempts
IDLING: Final = "idling"  # it went back by design, but had done no work
HELD_AGAIN: Final = "held_again"  # its policy releases it, and the same hold follows
PROGRESS: Final = "progress"  # it went back by design, after doing some work

SHORT_ATTEMPT_S: Final = 600  # a longer attempt was probably preempted, not broken
AT_START_S: Final = 60  # an error this early is a fault of the start
LEAST_WORK_CPU_S: Final = 5  # starting and saving a checkpoint can take this much

# HTCondor's VacateReasonCodes, from condor_holdcodes.h.
_PLANNED: Final = (1000, 1025)  # periodic_vacate, and a checkpoint
_OUT_OF_RESOURCES: Final = 34  # without a hold, retry_request_memory has raised the request
_SLOT_TAKEN: Final = frozenset({1001, 1004, 1005, *range(1008, 1012), *range(1013, 1020), 1022})


def kind_of(job: Job, eviction: Transition, ran: float, starter_failed: bool) -> str:
    plan = eviction.policy.plan if eviction.policy else None
    cause = eviction.diagnosis.cause if eviction.diagnosis else None
    exited = eviction.exit_code is not None or eviction.signal is not None
    if eviction.exit_code == 0 and job.facts.deferred:
        return PROGRESS  # a cron job may have little to do
    if eviction.code in _PLANNED or eviction.exit_code == 0 or (exited and plan == Plan.CONTINUE):
        return PROGRESS if _did_work(eviction, ran) else IDLING
    if exited:
        return RETRIED if plan in (Plan.RETRY, Plan.UNKNOWN) else FAULT
    if eviction.code == _OUT_OF_RESOURCES or cause == "out_of_memory":
        return RETRIED
    if ran <= SHORT_ATTEMPT_S and eviction.code not in _SLOT_TAKEN:
        error = eviction.code or (eviction.reason and ran < AT_START_S)
        if starter_failed or cause or error or not job.started:
            return FAULT
    return PROGRESS if plan == Plan.CONTINUE and ran > SHORT_ATTEMPT_S else PREEMPTED


def _did_work(eviction: Transition, ran: float) -> bool:
    if ran > SHORT_ATTEMPT_S:
        return True
    return ran >= AT_START_S if eviction.cpu is None else eviction.cpu >= LEAST_WORK_CPU_S
