"""What an alert says of a job that is still idle."""

from shlex import quote
from typing import Any

from condorwatch.models.alerts.wording import AlertText, of_type, subject
from condorwatch.models.detectors.delays import lasted
from condorwatch.models.state.structs import Problem
from condorwatch.text import duration


def describe_waiting(problem: Problem) -> AlertText:
    evidence = problem.evidence
    job_id = evidence.get("job") or next(iter(problem.jobs))
    example, jobs = quote(job_id), subject(problem, "is", "are")
    many, time = len(problem.jobs) > 1, lasted(evidence, "idle_seconds")
    if evidence["basis"] == "unmatchable":
        return AlertText(
            f"{jobs} unable to start: the requirements are false on every slot",
            "Fix the requirements in the submit file, and those of each queued job",
            f"condor_qedit {example} Requirements 'EXPRESSION'",
        )
    if evidence["basis"] == "no_slot":
        grows = "This pool gains slots on demand, so one may yet appear. If none does, change"
        return AlertText(
            f"{jobs} unable to start: {job_id if many else 'it'} {evidence['mismatch']};"
            f" idle {time}",
            f"{grows if evidence['pool_grows'] else 'Change'} the request or requirement, in the"
            " submit file and with condor_qedit. See how many slots satisfy each clause",
            f"condor_q -better-analyze {example}",
        )
    said = f" (the negotiator says: {evidence['no_match']})" if "no_match" in evidence else ""
    return AlertText(
        f"{jobs} still waiting: {f'{job_id} has been ' if many else ''}idle {time};"
        f" {_comparison(evidence)}{said}",
        "Compare its requirements and requests with those of the jobs that started, see your"
        " priority with condor_userprio, and ask why no slot takes it",
        f"condor_q -better-analyze {example}",
    )


def _comparison(evidence: dict[str, Any]) -> str:
    if evidence["basis"] == "limit":
        return f"the limit is {duration(evidence['limit_seconds'])}"
    peers = of_type(evidence["peers"], "job", evidence["type"])
    why = f"the last {peers} waited {duration(max(1, evidence['longest_wait_seconds']))} at most"
    if later := evidence["overtaken_by"]:
        why += f", and {'all' if later == evidence['peers'] else later} of them were queued later"
    return why
