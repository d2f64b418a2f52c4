"""Prints the result of `condorwatch report` as tables, JSON or CSV."""

from collections.abc import Callable, Iterator, Sequence
from datetime import tzinfo
from typing import Final

import click
from msgspec.structs import asdict, astuple

from condorwatch.cli.output.report import print_json
from condorwatch.cli.output.spreadsheet import print_csv
from condorwatch.cli.output.table import Cell, table
from condorwatch.consumers.explain.timeline import SHORT_ID
from condorwatch.consumers.report.rows import ExampleRun, Report, ReportRow
from condorwatch.consumers.report.wording import ReportSection, period, summary
from condorwatch.schema.totals import Totals
from condorwatch.text import plural, printable

_FIGURES: Final = Totals.__struct_fields__
_EXAMPLE: Final = ("workflow", "workflow_id", "run", "owner", "source", "time", "job", "command")


CommandFor = Callable[[ExampleRun], str]


def print_tables(
    report: Report,
    sections: Sequence[ReportSection],
    limit: int,
    zone: tzinfo | None,
    command_for: CommandFor,
) -> None:
    click.secho(period(report, zone), bold=True)
    click.echo("\n".join(summary(report, zone)))
    for section in sections:
        if rows := section.rows[:limit]:
            columns = section.columns(rows)
            titles = [section.noun, *(f">{each.title}" for each in columns), "example"]
            cells = [
                [Cell(section.name(row)), *(Cell(each.cell(row)) for each in columns), _id(row)]
                for row in rows
            ]
            click.secho(f"\n{section.title}", bold=True)
            click.echo("\n".join(table([title.upper() for title in titles], cells)))
            if more := len(section.rows) - len(rows):
                options = f"--by {section.dimension} --sort {section.order} --limit 0"
                click.secho(f"and {plural(more, 'more row')}; see {options}", dim=True)
        elif report.whole.runs:
            click.echo(f"\nThese runs name no {section.noun}.")
    if example := next((row.example for s in sections for row in s.rows if row.example), None):
        click.echo(f"\nTo look into an example: {printable(command_for(example))}")


def _id(row: ReportRow) -> Cell:
    return Cell(row.example.run[:SHORT_ID] if row.example else "")


def print_as_json(report: Report, section: ReportSection, command_for: CommandFor) -> None:
    print_json(
        {
            "by": section.dimension,
            "name": row.name,
            "since": report.since,
            "until": report.until,
            "runs": row.runs,
            **asdict(row.totals),
            "before": row.before and asdict(row.before),
            "example": row.example and asdict(row.example) | {"command": command_for(row.example)},
        }
        for row in section.rows
    )


def print_as_csv(section: ReportSection, command_for: CommandFor) -> None:
    header = [
        *(section.dimension, "runs", *_FIGURES),
        *(f"before_{name}" for name in _FIGURES),
        *(f"example_{name}" for name in _EXAMPLE),
    ]
    print_csv(header, (_cells(row, command_for) for row in section.rows))


def _cells(row: ReportRow, command_for: CommandFor) -> Iterator[object]:
    yield from (row.name, row.runs, *astuple(row.totals))
    yield from astuple(row.before) if row.before else [None] * len(_FIGURES)
    if each := row.example:
        yield from (each.workflow.name, each.workflow.id, each.run, each.owner, each.source)
        yield from (f"{each.time:%Y-%m-%dT%H:%M:%SZ}", each.job, command_for(each))
    else:
        yield from [None] * len(_EXAMPLE)
