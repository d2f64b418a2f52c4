"""The run times and limits in a workflow's status."""

from itertools import islice
from typing import Final

from condorwatch.models.alerts.sharing import open_problem
from condorwatch.models.detectors.job_slow.limits import RUN_TIMES, measure
from condorwatch.models.detectors.job_slow.running import MOST_SLOW, RUNNING_JOBS, began
from condorwatch.models.state.structs import NEVER, Owner, Workflow
from condorwatch.schema.status import SlowRun, TypeStatus

# These keep a workflow's status small.
REPORTED_TYPES: Final = 50
REPORTED_RUNNING: Final = 50


def type_statuses(owner: Owner, workflow: Workflow, sensitivity: float) -> list[TypeStatus]:
    types, statuses = RUNNING_JOBS.of(workflow).types, []
    for name in sorted(types, key=lambda name: -types[name].seconds.n)[:REPORTED_TYPES]:
        peers = types[name]
        history = RUN_TIMES.of(owner).types.get(name)
        limits = peers.limits
        if history and not peers.running:  # no check has kept it up to date
            limits = measure(peers.seconds, history, (), 0, sensitivity)
        oldest = islice(peers.running.values(), REPORTED_RUNNING)
        declared = min(peers.set_limit, peers.own_limit or NEVER)
        statuses.append(
            TypeStatus(
                name,
                peers.seconds.n,
                peers.seconds.recent[:],
                round(limits.seconds, 1) if limits.seconds < NEVER else None,
                slow=(peers.ended_slow + _running_slow(workflow, name))[-MOST_SLOW:],
                running=[max(round(workflow.now - job.began), 0) for job in oldest],
                declared_limit=declared if declared < NEVER else None,
            )
        )
    return statuses


def _running_slow(workflow: Workflow, job_type: str) -> list[SlowRun]:
    problem = open_problem(workflow, "job_slow", job_type)
    return [
        SlowRun(job.id, round(workflow.now - began(job)), round(job.slow_limit, 1), running=True)
        for key in islice(problem.jobs if problem else (), MOST_SLOW)
        if (job := workflow.jobs.get(key))
    ]
