"""`condorwatch jobs` prints a row for each job, failures first."""

from pathlib import Path

import click

from condorwatch.cli.options import json_option, with_settings
from condorwatch.cli.output.job_rows import print_as_csv, print_table
from condorwatch.cli.output.report import print_json
from condorwatch.cli.pipeline import log_options, read_logs
from condorwatch.consumers.attempts import AttemptHistory
from condorwatch.consumers.job_rows import STATES, JobCollector
from condorwatch.models.engine import Engine
from condorwatch.settings import Settings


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
    jobs, history = JobCollector(), AttemptHistory()
    engines: dict[str, Engine] = {}
    for source, transitions in read_logs(paths, settings, at):
        if source not in engines:
            engines[source] = Engine(source, settings.detection, jobs, brief=True)
        history.add(transitions)
        engines[source].process(transitions)
    rows = [row for row in jobs.rows(history) if not states or row.state in states]
    show = print_json if as_json else print_as_csv if as_csv else print_table
    show(rows)
