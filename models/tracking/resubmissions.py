"""Links a failed job outside a DAG to the later job that does the same work."""

from typing import Final

from msgspec import Struct

from condorwatch.caches import drop_oldest
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import FAILED, Job, Workflow
from condorwatch.models.tracking.counts import count_as_earlier

MOST_FAILED_WORK: Final = 100_000  # bounds the failures that wait for a resubmission
MOST_ATTEMPTS: Final = 1000  # bounds the job ids remembered for one piece of work


class FailedWork(Struct):
    """One piece of work whose attempts have all gone wrong so far."""

    jobs: list[str]  # the oldest first
    ended: float  # the last of them
    run: float  # when the run began whose counts include that job; 0 if none does
    state: str  # in which it is counted
    failed: bool  # it is counted in `Workflow.failed`, and otherwise in `done`


class Resubmissions(Struct):
    """Identical jobs share a digest, so each new job takes over just one failure."""

    waiting: dict[str, list[FailedWork]] = {}  # by `JobFacts.work`, the oldest first
    taken: dict[str, FailedWork] = {}  # by the id of the live job that tries it again


RESUBMISSIONS = Memory("Resubmissions", Resubmissions)


def note_failure(workflow: Workflow, job: Job, state: str, failed: bool) -> None:
    if not job.facts.work:
        return
    known = RESUBMISSIONS.of(workflow)
    earlier = known.taken.pop(job.id, None)
    jobs = [*(earlier.jobs if earlier else ()), job.id][-MOST_ATTEMPTS:]
    alike = known.waiting.setdefault(job.facts.work, [])
    if len(alike) < MOST_FAILED_WORK:
        alike.append(FailedWork(jobs, job.ended, workflow.started, state, failed))
    drop_oldest(known.waiting, MOST_FAILED_WORK)


def take_over(workflow: Workflow, job: Job, work: str) -> None:
    """A job that was submitted before a failure, or in its cluster, is no answer to it."""
    known = RESUBMISSIONS.get(workflow)
    alike = known.waiting.get(work) if known else None
    if not known or not alike:
        return
    if job.since < alike[0].ended or alike[0].jobs[-1].partition(".")[0] == job.cluster:
        return
    known.taken[job.id] = earlier = alike.pop(0)
    if not alike:
        del known.waiting[work]
    if earlier.run == workflow.started:
        count_as_earlier(workflow, [earlier.state])
        if earlier.failed:
            workflow.failed -= 1
        else:
            workflow.done -= 1


def take_answered(workflow: Workflow, job: Job) -> list[str]:
    """Returns the earlier jobs whose work this one has now done."""
    known = RESUBMISSIONS.get(workflow)
    earlier = known.taken.pop(job.id, None) if known else None
    return earlier.jobs if earlier else []


def give_back(workflow: Workflow, job: Job) -> None:
    """The job left without a result, so the failure that it took over waits for another."""
    if job.facts.work and (jobs := take_answered(workflow, job)):
        alike = RESUBMISSIONS.of(workflow).waiting.setdefault(job.facts.work, [])
        alike.insert(0, FailedWork(jobs, job.submitted, 0.0, FAILED, True))


def forget_failures(workflow: Workflow, ended_by: float) -> None:
    if known := RESUBMISSIONS.get(workflow):
        known.waiting = {
            work: recent
            for work, alike in known.waiting.items()
            if (recent := [each for each in alike if each.ended > ended_by])
        }
