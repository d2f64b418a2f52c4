"""Adds each ended attempt to its run's totals, and to the models of what its type needs."""

from typing import Final

from condorwatch.models.alerts.requests import MEMORY, Kill, kill_of
from condorwatch.models.detectors.resource_mismatch.needs import OWNER_NEEDS, Needs
from condorwatch.models.detectors.resource_mismatch.totals import (
    NO_RESOURCES,
    RUN_USAGE,
    TypeTotals,
)
from condorwatch.models.state.structs import HELD, SUCCEEDED, Job, Owner, Workflow
from condorwatch.schema.transitions import Transition, Usage

NO_USAGE: Final = Usage()
# A program can run out of a heap or a GPU's memory, far below its request. More would not help it.
NEAR_LIMIT: Final = 0.8


def record_submission(workflow: Workflow, job: Job) -> None:
    """Lets a type get advice from earlier runs before any of its jobs has ended."""
    run = RUN_USAGE.of(workflow)
    if job.facts.type not in run.types:
        totals, asked = run.of_job(job), job.facts.requests or NO_RESOURCES
        totals.memory.expect(asked.memory_mb)
        totals.disk.expect(asked.disk_mb)
        totals.cpus.expect(asked.cpus)
        totals.gpus.expect(asked.gpus)


def record_attempt(workflow: Workflow, owner: Owner, job: Job, end: Transition) -> None:
    run = RUN_USAGE.of(workflow)
    totals, usage = run.of_job(job), end.usage or NO_USAGE
    asked = usage.requested or job.facts.requests or NO_RESOURCES
    began = job.staging_in or job.started
    hours = max(0.0, end.time - began) / 3600 if began else 0.0
    seconds = max(0.0, (job.staging_out or end.time) - job.started) if job.started else 0.0
    cpus = end.cpu / seconds if end.cpu and seconds else usage.cpus

    if job.state == SUCCEEDED and not (end.diagnosis and end.diagnosis.crashed):
        totals.add_success(hours, usage, cpus, asked)
        if usage is not NO_USAGE:
            run.unchecked[job.facts.type] = None
            earlier = OWNER_NEEDS.of(owner).use(job.facts.type, workflow, asked.memory_mb)
            earlier.needs.learn(usage, cpus, seconds)
            totals.ensure_needs().learn(usage, cpus, seconds)
            if usage.memory_mb:
                earlier.shift.update(usage.memory_mb)
                if shift := earlier.shift.shift:
                    totals.note_shift(*shift)
    elif (
        (kill := kill_of(end, job.facts))
        and _met_its_limit(job, end, kill)
        and run.is_new_kill(job)
    ):
        earlier = OWNER_NEEDS.of(owner).use(job.facts.type, workflow, asked.memory_mb)
        _learn_kill(totals, earlier.needs, kill)


def _met_its_limit(job: Job, end: Transition, kill: Kill) -> bool:
    ended_by_itself = job.state != HELD and bool(end.exit_code or end.signal)
    return not ended_by_itself or kill.used_mb >= NEAR_LIMIT * kill.limit_mb


def _learn_kill(totals: TypeTotals, earlier: Needs, kill: Kill) -> None:
    is_memory = kill.limit == MEMORY
    (totals.memory if is_memory else totals.disk).add_killed(kill.limit_mb)
    for needs in (totals.ensure_needs(), earlier):
        (needs.memory if is_memory else needs.disk).update_killed(kill.limit_mb, kill.used_mb)
