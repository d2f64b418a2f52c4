"""`condorwatch events` prints the transitions in logs."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click
import msgspec

from condorwatch.cli.options import json_option, with_settings
from condorwatch.cli.output.report import print_json
from condorwatch.cli.pipeline import log_options, read_logs
from condorwatch.consumers.attempts import describe_facts
from condorwatch.schema.duplicates import DuplicateFilter
from condorwatch.schema.transitions import Event, Transition
from condorwatch.settings import Settings
from condorwatch.text import printable

# These steer the engine, and say nothing of a job.
HIDDEN = frozenset((Event.WORKFLOW, Event.TICK, Event.CLOSED, Event.SURVEYED))


@click.command("events")
@log_options
@with_settings("timezone")
@json_option
@click.option("--repeats", is_flag=True, help="Print an event for each log that has it.")
def command(
    paths: tuple[Path, ...], at: str | None, settings: Settings, as_json: bool, repeats: bool
) -> None:
    """Print the job state transitions in logs, in order of time."""
    zone, duplicates = settings.logs.zone, DuplicateFilter()
    for _, transitions in read_logs(paths, settings, at):
        shown = [each for each in transitions if each.event not in HIDDEN]
        shown = shown if repeats else list(filter(duplicates.is_first, shown))
        if as_json:
            print_json(_rows(shown))
        else:
            lines = (
                f"{datetime.fromtimestamp(each.time, zone):%Y-%m-%d %H:%M:%S} {_line(each)}\n"
                for each in shown
            )
            click.echo("".join(lines), nl=False)


def _rows(transitions: list[Transition]) -> Iterator[dict[str, Any]]:
    for row in msgspec.to_builtins(transitions):
        yield {"job": None, "node": None, **row, "time": datetime.fromtimestamp(row["time"], UTC)}


def _line(event: Transition) -> str:
    notes = (
        event.host,
        event.exit_code and f"exit code {event.exit_code}",
        event.signal and f"signal {event.signal}",
        event.diagnosis and event.diagnosis.cause,
        describe_facts(event),
        event.reason,
    )
    said = ", ".join(str(note) for note in notes if note)
    line = f"{event.role:7}{event.job or '-':>11}  {event.event:16} {event.node or '-':20} {said}"
    return printable(line.rstrip())
