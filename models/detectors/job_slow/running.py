"""What is remembered of running jobs, and the limits that apply to each."""

from typing import Final

from msgspec import Struct, field

from condorwatch.models.detectors.job_groups import ENFORCEMENT_S, MOST_TYPES, identity
from condorwatch.models.detectors.job_slow.limits import RUN_TIMES, RunningJob, RunTimeLimits
from condorwatch.models.learners.run_time import RunTime
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import NEVER, Job, Owner, Workflow
from condorwatch.schema.status import SlowRun

MOST_SLOW: Final = 20  # of a type's slow jobs are shown, so that a status stays small


class RunningGroup(Struct):
    """The jobs of one type in one workflow. They share one deadline."""

    set_limit: float = NEVER
    seconds: RunTime = field(default_factory=RunTime)
    running: dict[str, RunningJob] = {}  # without those already called slow
    limits: RunTimeLimits = field(default_factory=RunTimeLimits, name="stick")
    due: float = NEVER
    last_on_time: float = field(default=0.0, name="brisk")  # when one last ended in its usual time
    own_limit: float | None = None  # in the submit description of the job that started last
    ended_slow: list[SlowRun] = []

    def note_slow_end(self, job: Job, seconds: float) -> None:
        self.ended_slow.append(SlowRun(job.id, seconds, round(job.slow_limit, 1), running=False))
        del self.ended_slow[:-MOST_SLOW]


class Pauses(Struct, array_like=True):
    """The time for which an attempt was suspended or disconnected."""

    since: float = 0.0  # 0 while it runs
    total: float = 0.0


class RunningJobs(Struct):
    """A workflow's running jobs, by type."""

    types: dict[str, RunningGroup] = {}
    room: int = MOST_TYPES
    pauses: dict[str, Pauses] = {}


RUNNING_JOBS = Memory("RunningJobs", RunningJobs)


def learned_limit(owner: Owner, workflow: Workflow, job: Job) -> float | None:
    """How long a running job may take, or None if there is nothing to compare it with."""
    peers = RUNNING_JOBS.of(workflow).types.get(job.facts.type)
    if peers is None:
        return None
    limit = job.slow_limit or peers.limits.limit(earlier_seconds(owner, workflow, job))
    return limit if limit < NEVER else None


def earlier_seconds(owner: Owner, workflow: Workflow, job: Job) -> float:
    """What the same work took in earlier runs, or 0."""
    work = identity(workflow, job)
    return (work and RUN_TIMES.of(owner).identities.get(work)) or 0


def began(job: Job) -> float:
    return job.staging_in or job.started or job.since


def declared_limit(peers: RunningGroup, job: Job) -> float:
    own = job.facts.run_limit
    return min(peers.set_limit, own + ENFORCEMENT_S) if own else peers.set_limit


def declared_due(peers: RunningGroup, job: Job, now: float) -> float:
    """When the job passes a declared limit. Those do not count the input transfer."""
    return (job.started or now) + declared_limit(peers, job)
