"""A row for each job, from what the engine makes of it and from its attempts."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from itertools import chain
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from condorwatch.consumers.attempts import AttemptHistory, Attempts
from condorwatch.models.observer import Observer
from condorwatch.models.state.structs import (
    FAILED,
    HELD,
    IDLE,
    LOST,
    REMOVED,
    RUNNING,
    SUCCEEDED,
    Job,
    Workflow,
)
from condorwatch.schema.alerts import to_datetime
from condorwatch.schema.transitions import Usage

STATES: Final = (IDLE, RUNNING, HELD, SUCCEEDED, FAILED, REMOVED, LOST)
WENT_WRONG: Final = (FAILED, HELD, LOST)
_NO_ATTEMPTS: Final = Attempts()


class JobRow(Struct, gc=False):
    """One job, as `condorwatch jobs` and the pages list it."""

    job: str | None
    node: str | None
    type: str
    state: str
    alerts: tuple[str, ...]
    causes: tuple[str, ...]
    score: float
    workflow: str  # its name, with its id if another workflow has that name too
    workflow_id: str
    host: str | None
    submitted: datetime | None
    run_seconds: float | None
    site: str | None
    starts: int
    cpu_seconds: float | None
    transfer_queue_seconds: float | None
    transfer_seconds: float | None
    lost_to_evictions_seconds: float
    lost_to_holds_seconds: float
    lost_to_failures_seconds: float
    usage: Usage | None  # of its latest attempt, with its requests

    @property
    def lost_seconds(self) -> float:
        stopped = self.lost_to_evictions_seconds + self.lost_to_holds_seconds
        return stopped + self.lost_to_failures_seconds


class JobCollector(Observer):
    """Keeps every job. The engine reports some twice, as when a POST script fails later."""

    def __init__(self) -> None:
        self._jobs: list[tuple[Workflow, Job]] = []

    def job_left(self, workflow: Workflow, job: Job) -> None:
        self._jobs.append((workflow, job))

    def rows(self, history: AttemptHistory, unfinished: Iterable[Workflow] = ()) -> list[JobRow]:
        """`unfinished` adds the live jobs of workflows whose source has not closed."""
        live = ((workflow, job) for workflow in unfinished for job in workflow.jobs.values())
        rows: dict[tuple[str, str], JobRow] = {}
        attempts = history.by_job()
        for workflow, job in chain(self._jobs, live):
            key = workflow.id, job.key
            if row := rows.get(key):
                alerts = tuple(dict.fromkeys(row.alerts + job.alerts))
                causes = tuple(dict.fromkeys(row.causes + job.causes))
                rows[key] = replace(row, state=job.state, alerts=alerts, causes=causes)
            else:
                rows[key] = _row(workflow, job, attempts.get(key, _NO_ATTEMPTS))
        namesakes = Counter(
            name for name, _ in {(r.workflow, r.workflow_id) for r in rows.values()}
        )
        for row in rows.values():
            if namesakes[row.workflow] > 1:
                row.workflow += f" ({row.workflow_id})"
        return sorted(rows.values(), key=_failures_first)


def _failures_first(row: JobRow) -> tuple[bool, bool, bool, float]:
    return row.state not in WENT_WRONG, not row.alerts, row.state != REMOVED, -row.score


def _row(workflow: Workflow, job: Job, attempts: Attempts) -> JobRow:
    return JobRow(
        job.id or None,
        job.node,
        job.facts.type,
        job.state,
        job.alerts,
        job.causes,
        round(job.score, 4),
        workflow.facts.name,
        workflow.id,
        job.host,
        to_datetime(job.submitted) if job.submitted else None,
        round(job.ended - job.started, 3) if job.started and job.ended else None,
        attempts.site,
        job.starts,
        attempts.cpu,
        attempts.transfer_queue and round(attempts.transfer_queue, 3),
        attempts.transfer and round(attempts.transfer, 3),
        round(attempts.lost_to_evictions, 3),
        round(attempts.lost_to_holds, 3),
        0.0 if job.facts.service else round(attempts.lost_to_failures, 3),
        _with_requests(attempts.usage, job),
    )


def _with_requests(usage: Usage | None, job: Job) -> Usage | None:
    """The submit description's requests stand in for those that the log does not give."""
    if not job.facts.requests or (usage and usage.requested):
        return usage
    return replace(usage or Usage(), requested=job.facts.requests)
