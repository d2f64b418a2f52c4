"""The words and commands that alerts about jobs share."""

import re
from typing import Any, Final, NamedTuple

from condorwatch.models.state.structs import Job, Problem, Workflow
from condorwatch.text import plural

MOST_EXAMPLES: Final = 10  # keeps each list in the evidence short
# A host or slot name is a user's text too, and must not pass as an option.
_SLOT = re.compile(r"(?:([\w.]+)@)?(\w[\w.@-]*)", re.ASCII)


class AlertText(NamedTuple):
    """What an alert says. Advice that leads up to a command has no full stop."""

    summary: str
    advice: str
    command: str | None = None


def with_optional_command(summary: str, advice: str, command: str | None) -> AlertText:
    return AlertText(summary, advice if command else f"{advice}.", command)


def of_type(count: int, noun: str, job_type: str | None) -> str:
    """Such as "3 jobs of type a". Types come from file names, so they make poor adjectives."""
    unnamed = job_type in (None, "", "job", "jobs")
    return plural(count, noun) + ("" if unnamed else f" of type {job_type}")


def subject(problem: Problem, one: str, many: str) -> str:
    """Such as "Node align_007 is held" or "412 jobs of type align are held"."""
    jobs, job_type = problem.jobs.values(), problem.evidence.get("type")
    first, nodes = next(iter(jobs), None), {job.node for job in jobs}
    if first and len(jobs) == 1:
        return f"Node {first.node} {one}" if first.node else f"Job {first.job} {one}"
    if None in nodes or len(nodes) == len(jobs):
        return f"{of_type(len(jobs), 'job', job_type)} {many}"
    if len({key.partition(".")[0] for key in problem.jobs}) < len(jobs):  # some share a cluster
        where = f"node {nodes.pop()}" if len(nodes) == 1 else of_type(len(nodes), "node", job_type)
        return f"{len(jobs):,} jobs of {where} {many}"
    if len(nodes) == 1:
        return f"Node {nodes.pop()} ({len(jobs):,} attempts) {one}"
    return f"{of_type(len(nodes), 'node', job_type)} ({len(jobs):,} attempts) {many}"


def fetch_log_command(slot: str) -> str | None:
    """The one slot of a small machine is named for the machine, and its log has no suffix."""
    found = _SLOT.fullmatch(slot)
    if found is None:
        return None
    log = f"STARTER.{found[1]}" if found[1] else "STARTER"
    return f"condor_fetchlog {found[2].rpartition('@')[2]} {log}"


def add_example(evidence: dict[str, Any], name: str, value: object) -> list[Any]:
    """The evidence's list of that name with the value in it, unless the list is full."""
    values: list[Any] = evidence.get(name) or []
    if value is None or value in values or len(values) >= MOST_EXAMPLES:
        return values
    return [*values, value]


def group_key(job: Job, *parts: object) -> str:
    return "/".join(map(str, (*parts, job.facts.type)))


def open_warning_ids(workflow: Workflow, *detectors: str) -> list[str]:
    """The ids of those detectors' open warnings, for a consequence to name as its cause."""
    return [
        problem.id
        for problem in workflow.problems.values()
        if problem.detector in detectors and not problem.resolution and problem.severity != "info"
    ][:MOST_EXAMPLES]
