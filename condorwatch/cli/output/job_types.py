"""What `status` shows of each job type: its use against its request, and what to request."""

from collections.abc import Callable, Iterator, Sequence
from statistics import median

from condorwatch.cli.output.lines import headline, to_copy
from condorwatch.cli.output.table import Cell, table
from condorwatch.schema.status import TypeStatus, WorkflowStatus
from condorwatch.schema.usage import Use
from condorwatch.sizes import size
from condorwatch.text import duration
from condorwatch.usage_text import describe_saving, submit_lines

_TITLES = ("JOB TYPE", ">DONE", ">MEDIAN RUN", ">PEAK MEMORY", ">PEAK DISK", ">CPUS", ">GPUS")


def type_table(types: Sequence[TypeStatus]) -> Iterator[str]:
    if types:
        yield from table(_TITLES, [[Cell(text) for text in _row(each)] for each in types])


def advised_types(workflows: Sequence[WorkflowStatus]) -> list[tuple[WorkflowStatus, TypeStatus]]:
    """The types whose requests should change. Those whose jobs were killed come first."""
    found = [
        (
            (
                kind.usage.killed > 0,
                kind.advice.saves_memory_gb_hours + kind.advice.saves_cpu_hours,
            ),
            each,
            kind,
        )
        for each in workflows
        for kind in each.types
        if kind.usage and kind.advice and submit_lines(kind.usage, kind.advice)
    ]
    found.sort(key=lambda entry: entry[0], reverse=True)
    return [(workflow, kind) for _, workflow, kind in found]


def advice_block(kind: TypeStatus, name: str) -> Iterator[str]:
    if kind.usage is None:
        return
    saving = describe_saving(kind.usage, kind.advice)
    why = f", which would have saved {saving}" if saving else ""
    yield headline("advice", f"Put this in the submit file of {name}{why}:")
    yield from map(to_copy, submit_lines(kind.usage, kind.advice))


def _row(kind: TypeStatus) -> Iterator[str]:
    yield kind.type
    yield f"{kind.usage.jobs if kind.usage else kind.finished:,}"
    yield duration(median(kind.recent)) if kind.recent else ""
    if (usage := kind.usage) is None:
        yield from [""] * 4
        return
    yield _against(usage.memory_mb.largest, usage.memory_mb, size)
    yield _against(usage.disk_mb.largest, usage.disk_mb, size)
    yield _against(usage.cpus.mean, usage.cpus, _cores)
    yield _against(usage.gpus.mean, usage.gpus, _cores)


def _against(used: float | None, use: Use, worded: Callable[[float], str]) -> str:
    """Such as "700 MB of 8 GB", or "1.5 of 8 GB"."""
    if used is None or not use.requested:
        return "" if used is None else worded(used)
    amount, requested = worded(used), worded(use.requested)
    return f"{amount.removesuffix(' ' + requested.partition(' ')[2])} of {requested}"


def _cores(count: float) -> str:
    return f"{round(count, 1):g}"
