"""The rows of `condorwatch jobs`, and their forms as a table and as CSV."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Final

from condorwatch.cli.output.spreadsheet import print_csv
from condorwatch.consumers.job_rows import JobRow
from condorwatch.schema.transitions import Resources, Usage
from condorwatch.sizes import size
from condorwatch.text import duration, printable

_NO_USAGE: Final = Usage()
_NO_RESOURCES: Final = Resources()
# Fixed columns, because a table that measures its cells is too slow for a million rows.
_LAYOUT: Final = "{:>6}  {:>11}  {:20} {:14} {:10}{:>8}  {:>17}  {:>7}  {}"
_HEADINGS: Final = ("SCORE", "JOB", "NODE", "TYPE", "STATE", "RAN", "MEMORY", "LOST")

_OWN_COLUMNS: Final = tuple(name for name in JobRow.__struct_fields__ if name != "usage")
_USED: Final = (*Resources.__struct_fields__, "gpu_memory_mb", "sent_bytes", "received_bytes")


def print_table(rows: Iterable[JobRow]) -> None:
    print(_LAYOUT.format(*_HEADINGS, "ALERTS AND CAUSES"))
    for row in rows:
        ran = "-" if row.run_seconds is None else duration(row.run_seconds)
        line = _LAYOUT.format(
            *(f"{row.score:.2f}", row.job or "-", row.node or "-", row.type, row.state, ran),
            _memory(row.usage or _NO_USAGE),
            duration(row.lost_seconds) if row.lost_seconds >= 1 else "-",
            " ".join(row.alerts + row.causes),
        )
        print(printable(line.rstrip()))


def _memory(usage: Usage) -> str:
    used = size(usage.memory_mb) if usage.memory_mb else "-"
    requested = usage.requested and usage.requested.memory_mb
    return f"{used} of {size(requested)}" if requested else used


def print_as_csv(rows: Iterable[JobRow]) -> None:
    given = [
        f"{how}_{name}"
        for how in ("requested", "allocated")
        for name in Resources.__struct_fields__
    ]
    print_csv([*_OWN_COLUMNS, *_USED, *given, "cluster", "process"], map(_cells, rows))


def _cells(row: JobRow) -> Iterator[object]:
    for name in _OWN_COLUMNS:
        value = getattr(row, name)
        if isinstance(value, datetime):
            value = f"{value:%Y-%m-%dT%H:%M:%SZ}"
        yield " ".join(value) if isinstance(value, tuple) else value
    usage = row.usage or _NO_USAGE
    yield from (getattr(usage, name) for name in _USED)
    for resources in (usage.requested, usage.allocated):
        yield from (getattr(resources or _NO_RESOURCES, n) for n in Resources.__struct_fields__)
    # A spreadsheet reads the ids 12.1 and 12.10 as the same number.
    cluster, _, process = (row.job or "").partition(".")
    yield from (int(part) if part.isdecimal() else None for part in (cluster, process))
