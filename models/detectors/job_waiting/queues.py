"""What is remembered of idle jobs, and of the waits of those that started."""

from typing import Final

from msgspec import Struct

from condorwatch.models.detectors.job_groups import MOST_TYPES
from condorwatch.models.learners.queue_wait import QueueWait
from condorwatch.models.state.forgetting import Sweep
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import NEVER, Workflow
from condorwatch.schema.transitions import Mismatch

PEERS: Final = 3  # fewer jobs than this are no basis for a comparison


class IdleGroup(Struct):
    """The idle jobs of one type in one workflow. They share one deadline."""

    set_limit: float = NEVER
    idle: dict[str, float] = {}  # since when, oldest first; without those already reported
    due: float = NEVER
    slots: int = 0  # how many the workflow held at the latest start
    freed: float = 0.0  # since when it has held fewer, with no start
    reason: str | None = None  # the negotiator's latest reason for not matching
    is_sorted: bool = True  # false when a job has come back into `idle`
    last_started: str = ""  # the job that started last
    mismatches: dict[str, Mismatch] = {}  # by job, for those that no slot could run


class IdleJobs(Struct):
    """A workflow's idle jobs, by type."""

    types: dict[str, IdleGroup] = {}
    room: int = MOST_TYPES


IDLE_JOBS = Memory("IdleJobs", IdleJobs)


class OwnerWaits(Struct):
    """Queue waits by type over all of an owner's workflows, so that a lone job has peers."""

    types: dict[str, QueueWait] = {}

    def forget_unused(self, sweep: Sweep) -> bool:
        sweep.drop_unused(self.types, QueueWait())
        return bool(self.types)


WAITS = Memory("Waits", OwnerWaits)


def note_freed_slots(workflow: Workflow, queue: IdleGroup) -> None:
    """A workflow whose jobs of this type never had a slot has freed none for them."""
    running = workflow.counts.running
    if queue.slots and not queue.freed and (running == 0 or running <= queue.slots - PEERS):
        queue.freed = workflow.last_progress  # at the latest
