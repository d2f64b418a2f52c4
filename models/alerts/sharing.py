"""Where a problem is kept: in an alert of its own or, past a limit, in one that it shares.

A member of a shared alert is still a whole `Problem`, with its own jobs and evidence, so a detector
need not know. Only the shared alert is published, in the words of one member.
"""

from condorwatch.models.state.structs import Problem, Workflow
from condorwatch.schema.alerts import SEVERITY_RANK


def locate(workflow: Workflow, detector: str, key: str) -> Problem | None:
    """Maps a detector's key to its problem, which may be shared or recently resolved."""
    key = f"{detector}/{key}"
    problem = workflow.problems.get(key)
    if problem is None and (member := workflow.shared_members.get(key)):
        return None if workflow.problems[member.shared_in].resolution else member
    return problem


def open_problem(workflow: Workflow, detector: str, key: str) -> Problem | None:
    problem = locate(workflow, detector, key)
    return problem if problem and problem.resolution is None else None


def members(workflow: Workflow, problem: Problem) -> list[Problem]:
    """The problems that an alert stands for."""
    return [workflow.shared_members[key] for key in problem.members] or [problem]


def members_with(workflow: Workflow, problem: Problem, job_key: str) -> list[Problem]:
    """Those of them that one of the alert's jobs is in."""
    return [workflow.shared_members[key] for key in problem.holders.get(job_key, ())] or [problem]


def example(workflow: Workflow, problem: Problem) -> Problem:
    """Returns the member that words a shared alert: the oldest of the most severe."""
    return max(members(workflow, problem), key=lambda each: SEVERITY_RANK[each.severity])


def drop_job(shared: Problem, member: Problem, job_key: str) -> None:
    holders = shared.holders[job_key]
    holders.remove(member.key)
    if not holders:
        del shared.holders[job_key], shared.jobs[job_key]


def drop_member(workflow: Workflow, shared: Problem, member: Problem) -> None:
    for job_key in member.jobs:
        drop_job(shared, member, job_key)
    del shared.members[member.key], workflow.shared_members[member.key]


def drop_members(workflow: Workflow, shared: Problem) -> None:
    for key in shared.members:
        del workflow.shared_members[key]
    shared.members, shared.holders = {}, {}
