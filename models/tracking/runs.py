"""The runs of a workflow. `begin` and `finish` are the only places where one starts and is over.

A workflow has ended whenever nothing is left to run. A script or a workflow manager may be about
to submit more, so its run is over only when a pause has passed too.
"""

from collections.abc import Callable
from typing import Final

from msgspec import Struct

from condorwatch.models.context import EngineContext
from condorwatch.models.detectors.hooks import Hooks
from condorwatch.models.forecast.counting import count_afresh
from condorwatch.models.forecast.forecaster import Forecaster
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import (
    FAILED,
    NEVER,
    REMOVED,
    RUNNING,
    SUCCEEDED,
    UNKNOWN,
    Workflow,
)
from condorwatch.models.tracking.blockers import SPENT_NODES
from condorwatch.models.tracking.counts import start_afresh
from condorwatch.models.tracking.factories import has_paused_factory, jobs_to_come
from condorwatch.models.tracking.node_outcomes import LOST_JOBS
from condorwatch.models.tracking.resubmissions import forget_failures
from condorwatch.schema.transitions import Transition

SETTLE_S: Final = 60  # after DAGMan's exit, for its other logs, and for the jobs that it removed
PAUSE_S: Final = 600  # workflow managers poll every few minutes before they submit the next step


class EarlierRuns(Struct):
    """The jobs of earlier runs that are still in an alert, and when the run of each ended."""

    jobs: dict[str, float] = {}


EARLIER_RUNS = Memory("EarlierRuns", EarlierRuns)


def over_at(workflow: Workflow) -> float:
    """When the run of an ended workflow is over, unless more work comes first."""
    return workflow.ended + (SETTLE_S if workflow.facts.dag else PAUSE_S)


class RunTracker:
    """Decides when a run begins, when it has ended, with which outcome, and when it is over."""

    def __init__(
        self,
        context: EngineContext,
        hooks: Hooks,
        kept_after_end: set[str],
        on_changed: Callable[[Workflow], None],
    ) -> None:
        """`on_changed` is called when a workflow has ended, or runs again."""
        self._timers, self._alerting = context.timers, context.alerting
        self._expire_after = context.settings.expire_after
        self._hooks = hooks
        self._forecaster = Forecaster(context.workflows, context.owners)
        self._kept_after_end = kept_after_end
        self._on_changed = on_changed
        context.timers.register("earlier_runs", self._expire_earlier_runs)

    def begin(self, workflow: Workflow, time: float) -> None:
        """Begins the workflow's first run, or another one, whose counts start afresh."""
        if workflow.started:
            self.finish(workflow)
            self._note_earlier_run(workflow)
            start_afresh(workflow)
            LOST_JOBS.forget(workflow)
            SPENT_NODES.forget(workflow)
            workflow.earlier_runs += 1
            workflow.factories = {}
            workflow.has_node_log, workflow.removed_node = False, None
            workflow.managed, workflow.dagman = False, None
        else:
            workflow.finished_since = time
        workflow.started = workflow.last_progress = time
        count_afresh(workflow, from_start=True)
        self._run(workflow)
        for hook in self._hooks.run_began:
            hook(workflow)

    def finish(self, workflow: Workflow) -> None:
        """The run is over, and its outcome and counts are final."""
        if not workflow.run_over:
            workflow.run_over = True
            self._forecaster.learn(workflow)
            for hook in self._hooks.run_ended:
                hook(workflow)

    def resume(self, workflow: Workflow, event: Transition) -> None:
        """There is work again. The event's own time decides, since its log may be found late."""
        # Only DAGMan's start tells a rescue run from a DAG that was merely silent for long.
        finished_dag = workflow.outcome == SUCCEEDED and workflow.done >= (
            workflow.total or workflow.facts.nodes or NEVER
        )
        may_begin = finished_dag or not workflow.facts.dag
        if workflow.ended and may_begin and event.time > over_at(workflow):
            self.begin(workflow, workflow.now)
        else:
            workflow.last_progress = workflow.now
            self._run(workflow)

    def hold_ended(self, workflow: Workflow) -> None:
        """A workflow whose jobs are all held is seldom checked, so it needs a check soon."""
        if not workflow.ended:
            self._on_changed(workflow)

    def drained(self, workflow: Workflow) -> None:
        """The workflow has no live job. It has ended unless more are known to come."""
        if workflow.ended or workflow.awaiting_post or workflow.managed:
            return
        if not _has_work_left(workflow) and (workflow.facts.nodes or not workflow.facts.dag):
            self.end_by_count(workflow)

    def end_by_count(self, workflow: Workflow) -> None:
        """Ends a workflow whose outcome no DAGMan has reported."""
        if workflow.failed:
            outcome = FAILED
        elif LOST_JOBS.get(workflow):
            outcome = UNKNOWN
        elif workflow.done and not _has_work_left(workflow):
            outcome = SUCCEEDED
        else:
            outcome = REMOVED if workflow.counts.removed else UNKNOWN
        self.end(workflow, outcome, None)

    def end(self, workflow: Workflow, outcome: str, event: Transition | None) -> None:
        workflow.ended, workflow.outcome = workflow.ended or workflow.now, outcome
        for hook in self._hooks.workflow_ended:
            hook(workflow, event)
        self.resolve_ended(workflow)
        self._on_changed(workflow)

    def resolve_ended(self, workflow: Workflow) -> None:
        for problem in workflow.problems.values():
            if problem.detector not in self._kept_after_end:
                self._alerting.resolve(workflow, problem, "the workflow ended")

    def _run(self, workflow: Workflow) -> None:
        workflow.ended, workflow.outcome, workflow.run_over = 0.0, RUNNING, False
        self._on_changed(workflow)

    def _note_earlier_run(self, workflow: Workflow) -> None:
        """A plain workflow that is used every day is never forgotten, but its failures expire."""
        if workflow.facts.dag:
            return
        keys = [key for p in workflow.problems.values() if not p.resolution for key in p.jobs]
        if keys:
            earlier = EARLIER_RUNS.of(workflow)
            earlier.jobs = dict.fromkeys(keys, workflow.ended) | earlier.jobs
            self._timers.add(workflow, workflow.ended + self._expire_after, "earlier_runs")

    def _expire_earlier_runs(self, workflow: Workflow, _: str) -> None:
        earlier = EARLIER_RUNS.of(workflow).jobs
        expired = {
            key: earlier.pop(key)
            for key, ended in list(earlier.items())
            if ended + self._expire_after <= workflow.now
        }
        for problem in list(workflow.problems.values()):
            for key in [key for key in problem.jobs if key in expired]:
                self._alerting.remove(workflow, problem, key, "expired")
        forget_failures(workflow, max(expired.values(), default=0.0))


def _has_work_left(workflow: Workflow) -> bool:
    if workflow.facts.dag:
        return workflow.done < (workflow.facts.nodes or 0)
    return bool(jobs_to_come(workflow)) or has_paused_factory(workflow)
