"""Which jobs are alike, which limits the settings give them, and which are in transfer."""

from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Final, TypeVar

from condorwatch.models.state.structs import Job, Workflow
from condorwatch.settings.detection import Limit

MOST_TYPES: Final = 1000  # bounds the job types in an owner's history
MOST_IDENTITIES: Final = 5000  # of one workflow, so that a huge one does not push out the others
ENFORCEMENT_S: Final = 65  # HTCondor checks a job's own limits each minute, and goes first

Group = TypeVar("Group")


def identity(workflow: Workflow, job: Job) -> str:
    """Names the job's work across runs, or is empty. A DAG's size stands for its input."""
    facts = job.facts
    if workflow.counts.succeeded >= MOST_IDENTITIES or not (job.node or facts.arguments):
        return ""
    if job.node:
        return f"{workflow.facts.name}/{workflow.facts.nodes}/{job.node}/{facts.arguments or ''}"
    return f"{facts.type}/{facts.arguments}"


@lru_cache(maxsize=1024)
def configured(limits: tuple[Limit, ...], owner: str, job_type: str) -> Limit:
    """For running and for waiting, the first limit in the settings that matches."""
    found = [
        limit
        for limit in limits
        if fnmatchcase(owner, limit.owner) and fnmatchcase(job_type, limit.type)
    ]
    run = next((limit.run for limit in found if limit.run), None)
    queue = next((limit.queue for limit in found if limit.queue), None)
    return Limit(owner, job_type, run, queue)


def transfer_began(job: Job) -> float:
    """0 while its program runs, as it does again after the transfer of a checkpoint."""
    if not job.started:
        return job.staging_in
    return job.staging_out if job.in_transfer_queue or job.staging_out > job.staged_out else 0


def prune(groups: dict[str, Group], in_use: Callable[[str, Group], object]) -> int:
    """Forgets a workflow's types that have no live job. Returns the size at which to do it next."""
    for job_type in [job_type for job_type, group in groups.items() if not in_use(job_type, group)]:
        del groups[job_type]
    return 2 * len(groups) + MOST_TYPES
