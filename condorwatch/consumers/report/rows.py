"""What a report holds, and the orders of its rows."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Final

from msgspec import Struct

from condorwatch.schema.alerts import WorkflowRef
from condorwatch.schema.totals import Totals

DIMENSIONS: Final = ("cause", "owner", "type", "host", "site", "source")
USUAL_PERIOD: Final = timedelta(days=7)  # every weekday, so that two periods are alike
GB_PER_CPU: Final = 2  # what a core usually comes with, to weigh unused memory against unused CPU
CPUS_PER_GPU: Final = 10  # roughly what a GPU costs


class ExampleRun(Struct, frozen=True):
    """The run that lost the most in a row, or else its largest."""

    run: str
    workflow: WorkflowRef
    owner: str | None
    source: str
    time: datetime
    job: str | None  # a DAG node or a job id, with an attempt that was lost


class ReportRow(Struct):
    """The totals of one owner, cause, job type, host, site or source."""

    name: str | None  # None for all that the records do not name
    runs: int
    totals: Totals
    before: Totals | None  # None if the period before has too few records to compare with
    example: ExampleRun | None  # None if it occurs only in the period before

    @property
    def change(self) -> float:
        """In lost slot hours."""
        return self.totals.slot_hours_lost - self.before.slot_hours_lost if self.before else 0.0


class Report(Struct, kw_only=True):
    """The runs that ended in a period, beside those of an equally long period before it."""

    since: datetime
    until: datetime
    whole: ReportRow
    outcomes: dict[str, int]  # runs by their state
    by: dict[str, list[ReportRow]]  # the greatest loss first
    step: float  # seconds
    slot_hours: list[float]  # of the runs that ended in each step, from `since` on
    slot_hours_lost: list[float]
    before_from: datetime | None  # the first run, if runs cover only part of the period before


def lost_attempts(totals: Totals) -> int:
    """Without evictions, since one that left a checkpoint has lost nothing."""
    return totals.failed + totals.script_failures + totals.held + totals.removed


def unused(totals: Totals) -> float:
    """What was requested and not used, as CPU hours."""
    cpu = totals.cpu_hours_requested - totals.cpu_hours_used
    memory = totals.memory_gb_hours_requested - totals.memory_gb_hours_used
    gpu = totals.gpu_hours_requested - totals.gpu_hours_used
    return max(0.0, cpu) + max(0.0, memory) / GB_PER_CPU + max(0.0, gpu) * CPUS_PER_GPU


ORDERS: Final[dict[str, Callable[[ReportRow], float]]] = {
    "lost": lambda row: row.totals.slot_hours_lost,
    "failed": lambda row: lost_attempts(row.totals),
    "hours": lambda row: row.totals.slot_hours,
    "unused": lambda row: unused(row.totals),
    "change": lambda row: abs(row.change),
}


def ordered(rows: list[ReportRow], order: str) -> list[ReportRow]:
    """The greatest first, and the row without a name last."""
    figure = ORDERS[order]
    return sorted(
        rows,
        key=lambda row: (
            row.name is None,
            -figure(row),
            -lost_attempts(row.totals),
            -row.totals.slot_hours,
            row.name,
        ),
    )
