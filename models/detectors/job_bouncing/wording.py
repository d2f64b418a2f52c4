"""What an alert says of jobs that keep going back to the queue."""

from condorwatch.models.alerts.causes import explain, instead_of_reading_error
from condorwatch.models.alerts.wording import AlertText, subject, with_optional_command
from condorwatch.models.detectors.job_bouncing.interruptions import (
    HELD_AGAIN,
    IDLING,
    PREEMPTED,
    RETRIED,
)
from condorwatch.models.state.structs import Problem
from condorwatch.text import duration, plural


def describe(problem: Problem) -> AlertText:
    evidence = problem.evidence
    basis = evidence.get("basis")
    if basis == PREEMPTED:
        return _preempted(problem)
    if basis == HELD_AGAIN:
        meaning, advice = explain(problem)
        return AlertText(
            f"{subject(problem, 'has', 'have')} been held and released again and again for"
            f" {duration(evidence['futile_seconds'])}: {meaning}",
            f"Its release policy retries it, but a release alone does not help. {advice}.",
        )
    summary = (
        f"{subject(problem, 'was', 'were')} started {_times(problem)}"
        " and put back in the queue each time"
    )
    if evidence["exit_code"] is not None:
        summary += f", after exit code {evidence['exit_code']}"
    read = instead_of_reading_error(evidence) or "Read its standard error"
    if basis == IDLING:
        return AlertText(
            f"{summary}, with almost no work done",
            "Its policy restarts it by design, but it stops as soon as it starts. Check that it"
            f" can save and read its checkpoint. {read}.",
        )
    if problem.cause == "out_of_memory":
        return AlertText(
            f"{summary}, out of memory",
            "HTCondor tries it again by itself. A larger request_memory saves these attempts.",
        )
    if basis == RETRIED:
        return AlertText(
            summary,
            f"Its own policy retries it, so check whether that can succeed. {read}.",
        )
    if evidence["exit_code"] is not None:
        return AlertText(
            summary,
            f"on_exit_remove runs it again whenever it fails. {read}. Fix the job, or limit its"
            " attempts with max_retries.",
        )
    advice = "Read the end of the slot's StarterLog, which may need an administrator's rights"
    return with_optional_command(summary, advice, next(iter(evidence["commands"]), None))


def _preempted(problem: Problem) -> AlertText:
    evidence = problem.evidence
    summary = (
        f"Pre-emption has cost this workflow {duration(evidence['lost_seconds'])} of run time"
        f" in {plural(evidence['preemptions'], 'eviction')}"
    )
    if not problem.jobs:
        return AlertText(
            summary,
            "HTCondor runs such jobs again by itself. Shorter jobs lose less, and so do jobs that"
            " save checkpoints (checkpoint_exit_code).",
        )
    if len(problem.jobs) == 1:
        who = subject(problem, "was", "were")
    else:
        who = f"{len(problem.jobs):,} jobs keep restarting, and job {evidence['example']} was"
    return AlertText(
        f"{summary}. {who} started {_times(problem)}",
        "The slot is taken away before the job can finish. Make the job shorter, let it save"
        " checkpoints (checkpoint_exit_code), or use requirements to avoid these machines.",
    )


def _times(problem: Problem) -> str:
    evidence = problem.evidence
    span = f" in {duration(evidence['seconds'])}" if evidence.get("seconds") else ""
    slots = f" on {', '.join(evidence['slots'][:3])}" if evidence["slots"] else ""
    return f"{evidence['times']:,} times{span}{slots}"
