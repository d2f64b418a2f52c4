"""`condorwatch jobs` prints a row for each job, most anomalous first."""

from collections import Counter
from datetime import datetime
from pathlib import Path

import click
from msgspec import Struct

from condorwatch.cli.options import json_option, with_settings
from condorwatch.cli.output.report import print_json
from condorwatch.cli.pipeline import log_options, read_logs
from condorwatch.gc_tuning import collect_rarely
from condorwatch.models.engine import Engine
from condorwatch.models.observer import Observer
from condorwatch.models.state.structs import Job, Workflow
from condorwatch.schema.alerts import to_datetime
from condorwatch.settings import Settings
from condorwatch.text import duration, printable


class JobRow(Struct, gc=False):
    """One job, as the command prints it."""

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

    def merge(self, job: Job) -> None:
        self.state = job.state
        self.alerts = tuple(dict.fromkeys(self.alerts + job.alerts))
        self.causes = tuple(dict.fromkeys(self.causes + job.causes))


class JobCollector(Observer):
    """Keeps every job. The engine reports some twice, as when a POST script fails later."""

    def __init__(self) -> None:
        self._jobs: list[tuple[Workflow, Job]] = []

    def job_left(self, workflow: Workflow, job: Job) -> None:
        self._jobs.append((workflow, job))

    def rows(self) -> list[JobRow]:
        rows: dict[tuple[str, str], JobRow] = {}
        for workflow, job in self._jobs:
            if row := rows.get((workflow.id, job.key)):
                row.merge(job)
            else:
                rows[workflow.id, job.key] = _row(workflow, job)
        namesakes = Counter(
            name for name, _ in {(r.workflow, r.workflow_id) for r in rows.values()}
        )
        for row in rows.values():
            if namesakes[row.workflow] > 1:
                row.workflow += f" ({row.workflow_id})"
        return sorted(rows.values(), key=lambda row: -row.score)


def _row(workflow: Workflow, job: Job) -> JobRow:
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
    )


@click.command("jobs")
@log_options
@with_settings("timezone")
@json_option
def command(paths: tuple[Path, ...], at: str | None, settings: Settings, as_json: bool) -> None:
    """Print a row for each job, most anomalous first."""
    collect_rarely()
    jobs = JobCollector()
    engines: dict[str, Engine] = {}
    for source, transitions in read_logs(paths, settings, at):
        if source not in engines:
            engines[source] = Engine(source, settings.detection, jobs)
        engines[source].process(transitions)
    if as_json:
        print_json(jobs.rows())
        return
    # Fixed columns, because a table that measures its cells is too slow for a million rows.
    layout = "{:>6}  {:>11}  {:24} {:14} {:10}{:>8}  {}"
    click.echo(layout.format("SCORE", "JOB", "NODE", "TYPE", "STATE", "RAN", "ALERTS AND CAUSES"))
    for row in jobs.rows():
        ran = "-" if row.run_seconds is None else duration(row.run_seconds)
        cells = (row.job or "-", row.node or "-", row.type, row.state, ran)
        line = layout.format(f"{row.score:.2f}", *cells, " ".join(row.alerts + row.causes))
        print(printable(line.rstrip()))
