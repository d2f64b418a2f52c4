"""Keeps each run's `Progress` in step with its jobs. This is all that a job's event costs."""

from condorwatch.models.forecast.progress import Progress
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import FAILED, HELD, IDLE, RUNNING, SUCCEEDED, Job, Workflow

PROGRESS = Memory("Progress", Progress)


def count_afresh(workflow: Workflow, *, from_start: bool) -> None:
    """Counts the jobs that are live now, as a run begins or in state that has no such counts."""
    progress = Progress(workflow.started, from_start=from_start and not workflow.jobs)
    workflow.memory[PROGRESS.key] = progress
    for job in workflow.jobs.values():
        count_in(workflow, job)


def count_in(workflow: Workflow, job: Job) -> None:
    """Adds a job in its present state."""
    facts = job.facts
    if facts.service:
        return
    progress = PROGRESS.of(workflow)
    stage = progress.stage(facts.type, facts.level, job.since)
    if job.state == HELD:
        stage.held += 1
    else:
        progress.queue(stage, job.since)
    if job.state == RUNNING:
        job.matched = job.matched or job.since
        progress.start(stage, job.since, job.matched)
    if job.id.endswith(".0"):
        progress.clusters += 1
        if facts.cluster_size and job.node is None:
            progress.factories[job.cluster] = stage.key
    if facts.subdag:
        progress.sub_dags[job.id] = None


def count_out(workflow: Workflow, job: Job) -> None:
    """Takes back a job that is no work of the run, or whose facts are about to change."""
    count_change(workflow, job, "", job.since)
    if job.id.endswith(".0") and not job.facts.service:
        PROGRESS.of(workflow).clusters -= 1


def count_change(workflow: Workflow, job: Job, state: str, time: float, memory_mb: int = 0) -> None:
    """Call it while the job still has its old state. `memory_mb` is what an ended job used."""
    facts, before = job.facts, job.state
    if facts.service:
        return
    progress = PROGRESS.of(workflow)
    stage = progress.stage(facts.type, facts.level, time)
    if before == HELD:
        stage.held -= 1
        progress.queue(stage, time)
    if before != RUNNING and state in (RUNNING, SUCCEEDED):
        job.matched = time if state == RUNNING else job.since  # its start went missing
        progress.start(stage, job.since, job.matched)
    elif before != RUNNING:
        stage.idle -= 1
    elif state != SUCCEEDED:
        progress.stop(stage, job.matched, time)
    if state == RUNNING:
        return
    if memory_mb > stage.memory_mb:
        stage.memory_mb = memory_mb
    if state == SUCCEEDED:
        progress.succeed(stage, job.matched, time)
        if not job.submitted:
            progress.from_start = False
    elif state == IDLE:
        progress.queue(stage, time)
    elif state == HELD:
        stage.held += 1
    elif state == FAILED:
        stage.failures += 1
    if facts.subdag and state not in (IDLE, HELD):
        progress.sub_dags.pop(job.id, None)
