"""What the successful jobs of each type used in this run, against what they requested."""

from typing import Final

from msgspec import Struct, field

from condorwatch.caches import drop_older_half
from condorwatch.models.detectors.resource_mismatch.needs import Needs
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import Job, Workflow
from condorwatch.schema.transitions import Resources, Usage
from condorwatch.schema.usage import TypeUsage, Use

MOST_TYPES: Final = 100  # of a run, to keep its state and status small; the rest share OTHER_TYPES
OTHER_TYPES: Final = ""
RECENT_KILLS: Final = 50  # so many evictions may be logged before the first one's hold
OVERRUN: Final = 1.2  # times its slot; less is within the error of HTCondor's samples
NO_RESOURCES: Final = Resources()


class ResourceTotals(Struct, omit_defaults=True, gc=False):
    """One resource of the jobs that succeeded. One that fails early says nothing of its need."""

    jobs: int = 0
    used: float = 0.0
    largest: float = 0.0
    latest_request: float = 0.0
    killed: int = 0
    # Of the jobs whose request is known. "Hours" of an amount are that amount times the hours.
    requests: int = 0
    requested: float = 0.0
    hours: float = 0.0
    used_hours: float = 0.0
    requested_hours: float = 0.0
    overruns: int = 0
    overrun_hours: float = 0.0
    worst_used: float = 0.0  # by the job that passed its slot by most
    worst_limit: float = 0.0

    def add(self, used: float, requested: int | None, allocated: int | None, hours: float) -> None:
        self.jobs += 1
        self.used += used
        if used > self.largest:
            self.largest = used
        if not requested:
            return
        self.latest_request = requested
        self.requests += 1
        self.requested += requested
        self.hours += hours
        self.used_hours += used * hours
        self.requested_hours += requested * hours
        limit = allocated if allocated and allocated > requested else requested
        if used > OVERRUN * limit:
            self.overruns += 1
            self.overrun_hours += (used - limit) * hours
            if used - limit > self.worst_used - self.worst_limit:
                self.worst_used, self.worst_limit = used, limit

    def add_killed(self, limit: float) -> None:
        self.killed += 1
        self.latest_request = limit

    def expect(self, requested: int | None) -> None:
        """Notes a submitted job's request, until a job that has ended shows its own."""
        self.latest_request = self.latest_request or requested or 0.0

    def saved_by(self, request: float | None) -> float:
        return max(0.0, self.requested_hours - request * self.hours) if request else 0.0

    def summary(self) -> Use:
        requested = self.latest_request or None
        if not self.jobs:
            return Use(requested=requested, killed=self.killed)
        return Use(round(self.used / self.jobs, 2), round(self.largest, 2), requested, self.killed)


class TypeTotals(Struct):
    """One job type in one run."""

    succeeded: int = 0
    memory: ResourceTotals = field(default_factory=ResourceTotals)
    disk: ResourceTotals = field(default_factory=ResourceTotals)
    cpus: ResourceTotals = field(default_factory=ResourceTotals)
    gpus: ResourceTotals = field(default_factory=ResourceTotals)
    needs: Needs | None = None  # made with the first usage, which many workflows never have
    shift: tuple[float, float] | None = None  # the median peak before and after, in MB

    def add_success(self, hours: float, usage: Usage, cpus: float | None, asked: Resources) -> None:
        """HTCondor logs 0 for memory that it never sampled, so that counts as unknown."""
        self.succeeded += 1
        slot = usage.allocated or NO_RESOURCES
        if usage.memory_mb:
            self.memory.add(usage.memory_mb, asked.memory_mb, slot.memory_mb, hours)
        if usage.disk_mb:
            self.disk.add(usage.disk_mb, asked.disk_mb, slot.disk_mb, hours)
        if cpus:
            self.cpus.add(cpus, asked.cpus, slot.cpus, hours)
        if usage.gpus is not None and asked.gpus:
            self.gpus.add(usage.gpus, asked.gpus, slot.gpus, hours)

    def ensure_needs(self) -> Needs:
        if self.needs is None:
            self.needs = Needs()
        return self.needs

    def note_shift(self, before: float, after: float) -> None:
        self.shift = before, after

    def summary(self) -> TypeUsage:
        return TypeUsage(
            self.succeeded,
            self.memory.killed + self.disk.killed,
            *(each.summary() for each in (self.memory, self.disk, self.cpus, self.gpus)),
        )


class RunUsage(Struct):
    """All job types of one run."""

    types: dict[str, TypeTotals] = {}
    kills: dict[str, int] = {}  # each lately killed job's number of starts by then
    unchecked: dict[str, None] = {}  # the types with new successes

    def of_job(self, job: Job) -> TypeTotals:
        name = job.facts.type
        if (totals := self.types.get(name)) is None:
            name = name if len(self.types) < MOST_TYPES else OTHER_TYPES
            totals = self.types.setdefault(name, TypeTotals())
        return totals

    def is_new_kill(self, job: Job) -> bool:
        """False for the hold or removal that follows the eviction of the same attempt."""
        known = self.kills.pop(job.id, None)
        drop_older_half(self.kills, 2 * RECENT_KILLS)
        self.kills[job.id] = job.starts
        return known != job.starts


RUN_USAGE = Memory("RunUsage", RunUsage)


def totals_of_type(workflow: Workflow, name: str) -> TypeTotals | None:
    run = RUN_USAGE.get(workflow)
    return run.types.get(name) if run else None
