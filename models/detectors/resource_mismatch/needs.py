"""The models of what a type's jobs need: one for the run, and one over its owner's runs."""

from typing import Final

from msgspec import Struct, field

from condorwatch.caches import drop_older_half
from condorwatch.models.learners.disk_and_cpus import CpuNeed, DiskUse
from condorwatch.models.learners.memory_shift import MemoryShift
from condorwatch.models.learners.memory_use import MemoryUse
from condorwatch.models.state.forgetting import Sweep
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import Workflow
from condorwatch.schema.transitions import Usage

MOST_WAITING: Final = 40  # then the run is large enough for River to be loaded anyway
MOST_OWNER_TYPES: Final = 200  # of about 3 KB each; those unused for longest are forgotten first


class Needs(Struct):
    """What one type's jobs need."""

    learned: MemoryUse | None = None
    # Peaks and run times that wait until an answer is needed, so that a small scan is spared
    # the loading of River's statistics.
    waiting: list[tuple[int, float]] = []
    disk: DiskUse = field(default_factory=DiskUse)
    cpus: CpuNeed = field(default_factory=CpuNeed)

    @property
    def memory(self) -> MemoryUse:
        self.learned = self.learned or MemoryUse()
        for peak, seconds in self.waiting:
            self.learned.update(peak, seconds)
        self.waiting.clear()
        return self.learned

    def learn(self, usage: Usage, cpus: float | None, seconds: float) -> None:
        if usage.memory_mb:
            if len(self.waiting) < MOST_WAITING:
                self.waiting.append((usage.memory_mb, seconds))
            else:
                self.memory.update(usage.memory_mb, seconds)
        if usage.disk_mb:
            self.disk.update(usage.disk_mb)
        if cpus:
            self.cpus.update(cpus * seconds, seconds)


class EarlierNeeds(Struct):
    """One type over an owner's runs, the present ones included."""

    needs: Needs = field(default_factory=Needs)
    shift: MemoryShift = field(default_factory=MemoryShift)
    # Of its latest job. They help to tell whether a type with the same name is the same work.
    path: str = ""
    request_mb: int | None = None


class OwnerNeeds(Struct):
    """An owner's job types."""

    types: dict[str, EarlierNeeds] = {}

    def use(self, name: str, workflow: Workflow, request_mb: int | None) -> EarlierNeeds:
        if (earlier := self.types.pop(name, None)) is None:
            drop_older_half(self.types, MOST_OWNER_TYPES)
            earlier = EarlierNeeds()
        earlier.path, earlier.request_mb = workflow.facts.path, request_mb
        self.types[name] = earlier
        return earlier

    def forget_unused(self, sweep: Sweep) -> bool:
        sweep.drop_unused(self.types, EarlierNeeds())
        return bool(self.types)


OWNER_NEEDS = Memory("OwnerNeeds", OwnerNeeds)
