"""The requests that a type's jobs should make."""

from typing import Final

from condorwatch.models.detectors.resource_mismatch.needs import OWNER_NEEDS, EarlierNeeds
from condorwatch.models.detectors.resource_mismatch.totals import RunUsage, TypeTotals
from condorwatch.models.learners.memory_use import mean_slack
from condorwatch.models.state.structs import Owner, Workflow
from condorwatch.schema.usage import Advice
from condorwatch.sizes import MB_PER_GB

OWN_JOBS: Final = 20  # from this many on, a run's own jobs are a better guide than earlier runs
ALIKE: Final = 2  # mean peaks further apart than this factor belong to different work


def slack_of(run: RunUsage) -> float:
    """What a kill is priced by. It is the same for all of a run's types."""
    return mean_slack(each.needs.memory for each in run.types.values() if each.needs)


def advise(
    workflow: Workflow, owner: Owner, name: str, totals: TypeTotals, slack: float
) -> Advice | None:
    history = OWNER_NEEDS.get(owner)
    earlier = history.types.get(name) if history else None
    if earlier and not _adds_to(earlier, totals, workflow):
        earlier = None
    needs = earlier.needs if earlier else totals.needs
    if needs is None:
        return None
    memory = needs.memory.advise(None if earlier else slack)
    disk, cpus = needs.disk.advise(), needs.cpus.advise()
    if not (memory or disk or cpus):
        return None
    reserved = memory.reserved_mb if memory else None
    return Advice(
        memory_mb=memory.first_mb if memory else None,
        retry_memory_mb=memory.retries_mb if memory else (),
        disk_mb=disk,
        cpus=cpus,
        saves_memory_gb_hours=round(totals.memory.saved_by(reserved) / MB_PER_GB, 2),
        saves_disk_gb_hours=round(totals.disk.saved_by(disk) / MB_PER_GB, 2),
        saves_cpu_hours=round(totals.cpus.saved_by(cpus), 2),
        from_earlier_runs=earlier is not None,
        has_retry_command=workflow.facts.has_memory_retries,
    )


def _adds_to(earlier: EarlierNeeds, totals: TypeTotals, workflow: Workflow) -> bool:
    """Whether the owner has more jobs of this work. Unlike work may share a name such as `run`."""
    own, known = totals.memory, earlier.needs.memory
    if own.jobs >= OWN_JOBS or known.jobs <= own.jobs:
        return False
    if not own.jobs:
        return earlier.path == workflow.facts.path or earlier.request_mb == own.latest_request
    return 1 / ALIKE <= own.used / own.jobs / known.mean <= ALIKE
