"""What an alert says of a slow job, by what the job is doing."""

from shlex import quote
from typing import Final

from condorwatch.models.alerts.wording import AlertText, of_type, subject
from condorwatch.models.detectors.delays import lasted
from condorwatch.models.detectors.job_groups import transfer_began
from condorwatch.models.state.structs import Job, Problem
from condorwatch.text import duration

_QUEUE_ADVICE: Final = (
    "The access point limits how many transfers run at once. Tell its administrator if the queue"
    " does not move. See the transfers that are running and waiting"
)
_TRANSFER_ADVICE: Final = (
    "Check the size of its files, and the server or file system at the other end. See how the"
    " transfer stands"
)
# For each phase but `running`: what the job is doing, and what to do.
TRANSFERS: Final = {
    "input_queued": ("still waits in the transfer queue for its input", _QUEUE_ADVICE),
    "input": ("is still transferring its input", _TRANSFER_ADVICE),
    "output_queued": ("has run, but its output waits in the transfer queue", _QUEUE_ADVICE),
    "output": ("has run, but is still transferring its output", _TRANSFER_ADVICE),
}


def phase_of(job: Job) -> str:
    """What a job that has a slot is doing."""
    if not transfer_began(job):
        return "running"
    return ("output" if job.started else "input") + ("_queued" if job.in_transfer_queue else "")


def describe_slow(problem: Problem) -> AlertText:
    evidence = problem.evidence
    if evidence["basis"] == "limit":
        why = f"the limit is {duration(evidence['limit_seconds'])}"
    elif evidence["basis"] == "same_work":
        why = f"the same work took {duration(evidence['earlier_seconds'])} in earlier runs"
    else:
        low, high = duration(evidence["low_seconds"]), duration(evidence["high_seconds"])
        earlier = of_type(evidence["earlier_jobs"], "earlier job", evidence["type"])
        why = f"most of {earlier} took {high if low == high else f'{low} to {high}'}"
    example = evidence.get("job") or next(iter(problem.jobs))
    jobs, time = subject(problem, "is slow", "are slow"), lasted(evidence, "running_seconds")
    many = len(problem.jobs) > 1
    if transfer := TRANSFERS.get(evidence.get("phase", "")):
        doing, advice = transfer
        return AlertText(
            f"{jobs}: {example if many else 'it'} has had a slot for {time}, and {doing}; {why}",
            advice,
            "condor_q -allusers -io"
            if advice is _QUEUE_ADVICE
            else f"condor_q -io {quote(example)}",
        )
    return AlertText(
        f"{jobs}: {f'{example} has been ' if many else ''}running {time}; {why}",
        "See what it is doing with condor_tail or condor_ssh_to_job. If it is stuck, start it"
        " again",
        f"condor_vacate_job {quote(example)}",
    )
