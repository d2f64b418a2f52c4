"""Runs as a table, for `runs` and `explain`."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, tzinfo

from msgspec.structs import replace

from condorwatch.cli.output.lines import STATE_COLOURS
from condorwatch.cli.output.table import Cell, count_cell, table
from condorwatch.consumers.explain.timeline import SHORT_ID
from condorwatch.consumers.finish_text import finish_in_brief
from condorwatch.schema.runs import RunRow

_TITLES = ("WORKFLOW", "OWNER", "SOURCE", "RUN", "STARTED", ">DONE", ">HELD", ">FAIL", "FINISH")


def run_table(runs: Sequence[RunRow], zone: tzinfo | None = None) -> Iterator[str]:
    """The owner and the source are left out if all the runs share them."""
    owners, sources = ({getattr(each, name) for each in runs} for name in ("owner", "source"))
    rows = [
        [
            Cell(run.workflow.name),
            Cell(run.owner or "" if len(owners) > 1 else ""),
            Cell(run.source if len(sources) > 1 else ""),
            Cell(run.id[:SHORT_ID]),
            Cell(f"{run.started.astimezone(zone):%Y-%m-%d %H:%M}"),
            Cell(f"{run.done:,}/{run.total:,}"),
            count_cell(run.counts.held, "yellow"),
            count_cell(run.counts.failed, "red"),
            Cell(finish_from_now(run, zone), STATE_COLOURS.get(run.state)),
            Cell(_main_cause(run)),
        ]
        for run in runs
    ]
    yield from table((*_TITLES, "CAUSE"), rows)
    if any(row[-2].text.endswith("+") for row in rows):
        yield "+ for the jobs submitted so far"


def finish_from_now(run: RunRow, zone: tzinfo | None) -> str:
    """A row may be old, and "in 20 min" is read as from now. A forecast that is past is dropped."""
    now = datetime.now(UTC)
    finish = run.finish if run.finish and run.finish.expected > now else None
    return finish_in_brief(replace(run, time=now, finish=finish), zone)


def _main_cause(run: RunRow) -> str:
    """That of the greatest loss, unless the run succeeded in spite of it."""
    causes = run.by.cause if run.state != "succeeded" else []
    return causes[0].name.replace("_", " ") if causes else ""
