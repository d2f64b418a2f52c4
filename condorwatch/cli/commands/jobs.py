"""`condorwatch jobs` prints a row for each job, failures first."""

from collections import Counter
from pathlib import Path
from typing import Final

import click
from msgspec.structs import replace

from condorwatch.cli.options import json_option, with_settings
from condorwatch.cli.output.job_rows import JobRow, print_as_csv, print_table
from condorwatch.cli.output.report import print_json
from condorwatch.cli.pipeline import log_options, read_logs
from condorwatch.consumers.attempts import AttemptHistory, Attempts
from condorwatch.gc_tuning import collect_rarely
from condorwatch.models.engine import Engine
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
from condorwatch.settings import Settings

STATES: Final = (IDLE, RUNNING, HELD, SUCCEEDED, FAILED, REMOVED, LOST)
_WENT_WRONG: Final = (FAILED, HELD, LOST)
_NO_ATTEMPTS: Final = Attempts()


class JobCollector(Observer):
    """Keeps every job. The engine reports some twice, as when a POST script fails later."""

    def __init__(self) -> None:
        self._jobs: list[tuple[Workflow, Job]] = []

    def job_left(self, workflow: Workflow, job: Job) -> None:
        self._jobs.append((workflow, job))

    def rows(self, history: AttemptHistory) -> list[JobRow]:
        rows: dict[tuple[str, str], JobRow] = {}
        attempts = history.by_job()
        for workflow, job in self._jobs:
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
    return row.state not in _WENT_WRONG, not row.alerts, row.state != REMOVED, -row.score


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


@click.command("jobs")
@log_options
@with_settings("timezone")
@click.option(
    "--state",
    "states",
    multiple=True,
    type=click.Choice(STATES, case_sensitive=False),
    help="Print only the jobs in this state. It may be repeated.",
)
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, for a spreadsheet.")
def command(
    paths: tuple[Path, ...],
    at: str | None,
    settings: Settings,
    states: tuple[str, ...],
    as_json: bool,
    as_csv: bool,
) -> None:
    """Print a row for each job, with what it used. Failures come first."""
    if as_json and as_csv:
        raise click.UsageError("Give either --json or --csv.")
    collect_rarely()
    jobs, history = JobCollector(), AttemptHistory()
    engines: dict[str, Engine] = {}
    for source, transitions in read_logs(paths, settings, at):
        if source not in engines:
            engines[source] = Engine(source, settings.detection, jobs)
        history.add(transitions)
        engines[source].process(transitions)
    rows = [row for row in jobs.rows(history) if not states or row.state in states]
    show = print_json if as_json else print_as_csv if as_csv else print_table
    show(rows)
