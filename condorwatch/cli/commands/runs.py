"""`condorwatch runs` lists the site's running and past workflows."""

import heapq
from collections.abc import Iterable
from datetime import datetime
from typing import get_args, get_type_hints

import click
import msgspec
import orjson

from condorwatch.broker.workers import find_workers
from condorwatch.cli.known_workflows import FilterCheck
from condorwatch.cli.options import KAFKA, json_option, names_option, period_options, with_settings
from condorwatch.cli.output.lines import print_lines
from condorwatch.cli.output.old_data import read_health, warn_of_sources, warn_of_workers
from condorwatch.cli.output.progress import ProgressBar
from condorwatch.cli.output.report import print_json
from condorwatch.cli.output.run_rows import run_table
from condorwatch.consumers.alerts.filters import Filter
from condorwatch.consumers.alerts.known_names import with_directories
from condorwatch.consumers.site_runs import find_runs
from condorwatch.schema.runs import RunRow
from condorwatch.settings import Settings
from condorwatch.text import plural

_STATES = get_args(get_type_hints(RunRow)["state"])
_ROWS = 50  # about a screenful


@click.command()
@names_option("owner", "Only this user's runs.")
@names_option("source", "Only this source's runs.")
@names_option("workflow", "Only this workflow's runs: its name, directory, id or a cluster number.")
@click.option(
    "--state",
    "states",
    multiple=True,
    type=click.Choice(_STATES, case_sensitive=False),
    help="Only runs in this state. Repeatable.",
)
@period_options
@click.option("--all", "every_row", is_flag=True, help=f"List more than the first {_ROWS}.")
@json_option
@with_settings(*KAFKA)
def command(
    settings: Settings,
    owner: tuple[str, ...],
    source: tuple[str, ...],
    workflow: tuple[str, ...],
    states: tuple[str, ...],
    since: datetime | None,
    until: datetime | None,
    every_row: bool,
    as_json: bool,
) -> None:
    """List the runs that were going at some time in a period: running ones, then the newest."""
    kafka = settings.kafka
    wanted = with_directories(Filter.given("info", owner, workflow, None, source))
    with ProgressBar("Reading runs") as bar:
        found = find_runs(kafka, wanted, since, until, bar.update)
        rows = _packed(run for run in found if not states or run.state in states)
    unknown = not rows and FilterCheck(kafka, wanted).warn_of_unknown_names()
    shown = heapq.nlargest(len(rows) if as_json or every_row else _ROWS, rows)
    if as_json:
        print_json(orjson.loads(value) for *_, value in shown)
    elif shown:
        _print_table([msgspec.json.decode(value, type=RunRow) for *_, value in shown], len(rows))
    elif not unknown:
        click.echo("No runs.")
    if until is None or any(running for running, *_ in shown):
        workers = find_workers(kafka)
        warn_of_sources(read_health(kafka, [], workers), [], wanted)
        warn_of_workers(kafka, workers, follow=False)


def _packed(runs: Iterable[RunRow]) -> list[tuple[bool, datetime, bytes]]:
    """Each row's rank and its JSON, which takes far less memory than the row itself."""
    return [(run.state == "running", run.started, msgspec.json.encode(run)) for run in runs]


def _print_table(runs: list[RunRow], total: int) -> None:
    count = plural(total, "run")
    if len(runs) < total:
        count = f"{len(runs):,} of {count}; --all lists the rest"
    print_lines([*run_table(runs), f"\n{count}. To see what happened: condorwatch explain RUN"])
