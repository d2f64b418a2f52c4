"""What `status` shows of each job type: its use against its request, and what to request."""

from collections.abc import Iterator, Sequence
from statistics import median

from condorwatch.cli.output.table import Cell, table
from condorwatch.schema.status import TypeStatus
from condorwatch.text import duration

_TITLES = ("JOB TYPE", ">DONE", ">MEDIAN RUN")


def type_table(types: Sequence[TypeStatus]) -> Iterator[str]:
    if types:
        yield from table(_TITLES, [[Cell(text) for text in _row(each)] for each in types])


def _row(kind: TypeStatus) -> Iterator[str]:
    yield kind.type
    yield f"{kind.usage.jobs if kind.usage else kind.finished:,}"
    yield duration(median(kind.recent)) if kind.recent else ""
