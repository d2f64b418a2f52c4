"""Forecasts the engine's workflows, when a status or a check asks for it."""

from collections.abc import Iterator
from itertools import islice
from typing import Final, NamedTuple

from condorwatch.models.forecast.counting import PROGRESS
from condorwatch.models.forecast.differences import compare
from condorwatch.models.forecast.finish import time_left
from condorwatch.models.forecast.good_runs import other_runs, remember
from condorwatch.models.forecast.history import EarlierRun, record
from condorwatch.models.forecast.progress import Progress
from condorwatch.models.forecast.stages import stages_of_clusters, stages_of_dag
from condorwatch.models.forecast.time_left import SubDagLeft, TimeLeft
from condorwatch.models.state.structs import RUNNING, SUCCEEDED, Job, Owner, Workflow
from condorwatch.schema.alerts import to_datetime
from condorwatch.schema.forecast import Basis, Finish, LastGoodRun
from condorwatch.schema.shape import Stage, stage_key
from condorwatch.schema.transitions import LAST_TIMESTAMP

MOST_SUB_DAGS: Final = 30  # that are forecast for one workflow; the others count as plain jobs


class Forecast(NamedTuple):
    """The time that a run has left if all its jobs succeed."""

    left: TimeLeft
    basis: Basis
    submitted_only: bool

    def finish(self, now: float) -> Finish:
        times = (to_datetime(min(round(now + left), LAST_TIMESTAMP)) for left in self.left)
        expected, earliest, latest = times
        return Finish(expected, earliest, latest, self.basis, self.submitted_only)


class Forecaster:
    """It keeps nothing itself. Only `learn` changes any state."""

    def __init__(self, workflows: dict[str, Workflow], owners: dict[str, Owner]) -> None:
        self._workflows, self._owners = workflows, owners

    def forecast(self, workflow: Workflow, now: float) -> Forecast | None:
        """None where no known work is left."""
        return self._forecast(workflow, now, {workflow.id})

    def learn(self, workflow: Workflow) -> None:
        """Keeps a run that is over, if it succeeded and all of its work was seen."""
        progress, shape = PROGRESS.of(workflow), workflow.facts.shape
        if workflow.outcome != SUCCEEDED or not (progress.from_start and progress.done):
            return
        if progress.done >= workflow.done or (shape and progress.done >= shape.nodes):
            run = record(self.stages(workflow), progress)
            remember(self._owners[workflow.owner], workflow, run)

    def last_good_run(self, workflow: Workflow, now: float) -> LastGoodRun | None:
        runs = self.other_runs(workflow)
        return compare(PROGRESS.of(workflow), runs, now) if runs else None

    def other_runs(self, workflow: Workflow) -> list[EarlierRun]:
        return other_runs(self._owners[workflow.owner], workflow)

    def stages(self, workflow: Workflow) -> list[Stage]:
        progress, facts = PROGRESS.of(workflow), workflow.facts
        if facts.shape:
            nodes = workflow.total or facts.nodes or 0
            left = max(0, nodes - workflow.done - len(workflow.awaiting_post))
            return stages_of_dag(facts.shape, progress, left)
        to_come: dict[str, int] = {}
        for cluster, key in progress.factories.items():
            to_come[key] = to_come.get(key, 0) + (workflow.factories.get(cluster) or 0)
        return stages_of_clusters(progress, to_come)

    def running_sub_dags(self, workflow: Workflow) -> Iterator[tuple[Job, Workflow]]:
        """Each sub-DAG that is running, with the job of its node."""
        for job_id in PROGRESS.of(workflow).sub_dags:
            job = workflow.jobs[job_id]
            inner = self._workflows.get(job.facts.subdag or "")
            if job.state == RUNNING and inner and inner.started and not inner.ended:
                yield job, inner

    def _forecast(self, workflow: Workflow, now: float, visited: set[str]) -> Forecast | None:
        progress, shape = PROGRESS.of(workflow), workflow.facts.shape
        submitted_only = not shape and (workflow.facts.dag or _may_submit_more(progress))
        sub_dags: dict[str, list[SubDagLeft]] = {}
        for job, inner in islice(self.running_sub_dags(workflow), MOST_SUB_DAGS):
            if inner.id in visited or len(visited) > MOST_SUB_DAGS:
                continue
            visited.add(inner.id)
            if own := self._forecast(inner, now, visited):
                key = stage_key(job.facts.type, job.facts.level)
                sub_dags.setdefault(key, []).append(SubDagLeft(now - job.matched, own.left))
                submitted_only |= own.submitted_only
        stages, runs = self.stages(workflow), self.other_runs(workflow)
        found = time_left(stages, progress, runs, now, shape.limit if shape else 0, sub_dags)
        return found and Forecast(*found, submitted_only)


def _may_submit_more(progress: Progress) -> bool:
    """One cluster of several jobs is a whole piece of work. A script or a front end goes on."""
    jobs = sum(stage.jobs + stage.failures for stage in progress.stages.values())
    return progress.clusters != 1 or (jobs == 1 and not progress.factories)
