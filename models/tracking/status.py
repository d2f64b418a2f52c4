"""A workflow's record for the workflows topic."""

from itertools import pairwise
from typing import Any

from msgspec.structs import replace

from condorwatch.models.alerts.lifecycle import AlertLifecycle
from condorwatch.models.forecast.forecaster import Forecaster
from condorwatch.models.state.structs import Workflow
from condorwatch.models.tracking.blockers import blockers
from condorwatch.models.tracking.factories import jobs_to_come
from condorwatch.schema.alerts import to_datetime
from condorwatch.schema.status import OpenAlert, Series, WorkflowStatus


def summarise(
    workflow: Workflow, source: str, now: float, alerting: AlertLifecycle
) -> WorkflowStatus:
    """Returns the workflow's status, without its rates and what the detectors add."""
    facts, counts = workflow.facts, workflow.counts
    seen = workflow.done + workflow.failed + len(workflow.nodes or workflow.jobs)
    seen += 0 if facts.dag else counts.removed + jobs_to_come(workflow)
    total = workflow.total or facts.nodes or seen
    state: Any = workflow.outcome
    return WorkflowStatus(
        id=workflow.id,
        name=facts.name,
        path=facts.path,
        source=source,
        owner=facts.owner,
        parent=facts.parent,
        state=state,
        started=to_datetime(workflow.started),
        time=to_datetime(workflow.ended or now),
        done=min(workflow.done, total),
        total=total,
        counts=replace(counts),
        earlier_attempts=workflow.earlier_attempts,
        earlier_runs=workflow.earlier_runs,
        cluster=facts.cluster,
        batch=dict(pairwise(facts.resubmit)).get("-batch-name"),
        clusters=workflow.clusters.copy(),
        rates={},
        series=Series(0, []),
        types=[],
        alerts=[
            OpenAlert(problem.id, alerting.kind_of(problem), problem.severity)
            for problem in workflow.problems.values()
            if problem.firing
        ],
    )


def add_forecast(
    status: WorkflowStatus, workflow: Workflow, now: float, forecaster: Forecaster
) -> None:
    """Adds a running workflow's finish, or else what blocks it."""
    status.blocked = blockers(workflow, forecaster)
    if not status.blocked and (forecast := forecaster.forecast(workflow, now)):
        status.finish = forecast.finish(now)
