"""Sums runs into a report, in one pass and without keeping them."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, Final

from msgspec.structs import astuple

from condorwatch.consumers.past_runs import owner_spellings, read_runs
from condorwatch.consumers.report.rows import DIMENSIONS, ExampleRun, Report, ReportRow, ordered
from condorwatch.models.state.shares import rounded
from condorwatch.schema.runs import RunRow
from condorwatch.schema.totals import Totals
from condorwatch.settings.kafka import KafkaSettings

_RUNS_AT_ONCE: Final = 4000  # summing many by column is several times quicker than one by one
_QUIET: Final = timedelta(days=3)  # a long weekend without runs is no lack of records
_LEAST_COVER: Final = 0.25  # of the period before; with less, all would seem to have grown
_STEPS: Final[tuple[float, ...]] = (60, 600, 3600, 6 * 3600, 86400, 7 * 86400, 28 * 86400)
_MOST_STEPS: Final = 100  # more make a plot hard to read
_EPOCH: Final = datetime.fromtimestamp(0, UTC)
_OF_WHOLE_RUNS: Final = ("owner", "source")  # the other dimensions divide a run
_ZEROS: Final = astuple(Totals())
# Hosts and sites are most of the shares, and have no figure after this one.
_ZEROS_OF_PLACES: Final = _ZEROS[: Totals.__struct_fields__.index("slot_hours_lost") + 1]


class _Sum:
    """The totals under one name."""

    __slots__ = ("_added", "_figures", "_runs", "_worst", "example")

    def __init__(self, zeros: tuple[Any, ...] = _ZEROS) -> None:
        """Only as many figures are summed as there are `zeros`."""
        self._added: list[Totals] = []
        self._figures, self._runs = zeros, 0
        self._worst = (False, -1.0, 0.0)
        self.example: ExampleRun | None = None

    def add(self, part: Totals, run: RunRow, job: str | None) -> None:
        self._added.append(part)
        if (rank := (job is not None, part.slot_hours_lost, part.slot_hours)) > self._worst:
            self._worst = rank
            self.example = ExampleRun(run.id, run.workflow, run.owner, run.source, run.time, job)

    def settle(self) -> None:
        if self._added:
            columns = zip(self._figures, *map(astuple, self._added), strict=False)
            self._figures = tuple(map(sum, columns))
            self._runs += len(self._added)
            self._added = []

    def totals(self) -> Totals:
        self.settle()
        return rounded(Totals(*self._figures))

    def row(self, name: str | None, before: "_Sum | None") -> ReportRow:
        totals = self.totals()
        return ReportRow(
            name, self._runs, totals, before.totals() if before else None, self.example
        )


class _Period:
    """The sums of one period."""

    def __init__(self, dimensions: Sequence[str]) -> None:
        self.whole, self.runs = _Sum(), 0
        self.by: dict[str, dict[str | None, _Sum]] = {
            each: defaultdict(
                partial(_Sum, _ZEROS_OF_PLACES if each in ("host", "site") else _ZEROS)
            )
            for each in dimensions
        }

    def add(self, run: RunRow) -> None:
        job = run.by.cause[0].example if run.by.cause else None
        self.whole.add(run.totals, run, job)
        for dimension, sums in self.by.items():
            if dimension in _OF_WHOLE_RUNS:
                sums[getattr(run, dimension)].add(run.totals, run, job)
            else:
                for share in getattr(run.by, dimension):
                    sums[share.name or None].add(share, run, share.example)
        self.runs += 1
        if self.runs % _RUNS_AT_ONCE == 0:
            self.whole.settle()
            for sums in self.by.values():
                for each in sums.values():
                    each.settle()


def start_of_before(since: datetime, until: datetime) -> datetime:
    return since - min(until - since, since - _EPOCH)


def report_of(
    runs: Iterable[RunRow],
    since: datetime,
    until: datetime,
    dimensions: Sequence[str] = DIMENSIONS,
) -> Report:
    """Each run must come once. It counts whole in the period in which it ended."""
    present, before = _Period(dimensions), _Period(dimensions)
    start, first = start_of_before(since, until), since
    outcomes: Counter[str] = Counter()
    seconds = (until - since).total_seconds()
    step = next((each for each in _STEPS if seconds / each <= _MOST_STEPS), _STEPS[-1])
    steps = max(1, math.ceil(seconds / step))
    step = seconds / steps or step  # a short last step would look like a fall
    spent, lost = [0.0] * steps, [0.0] * steps
    for run in runs:
        if since <= run.time <= until:
            present.add(run)
            outcomes[run.state] += 1
            index = min(steps - 1, int((run.time - since).total_seconds() // step))
            spent[index] += run.totals.slot_hours
            lost[index] += run.totals.slot_hours_lost
        elif start <= run.time < since:
            before.add(run)
            first = min(first, run.time)
    late = before.runs and first - start > min(_QUIET, (since - start) / 2)
    if late and since - first < (since - start) * _LEAST_COVER:
        before = _Period(dimensions)
    return Report(
        since=since,
        until=until,
        whole=present.whole.row(None, before.whole if before.runs else None),
        outcomes=dict(outcomes.most_common()),
        by={each: _rows(present, before, each) for each in dimensions},
        step=step,
        slot_hours=spent,
        slot_hours_lost=lost,
        before_from=first if late else None,
    )


def _rows(present: _Period, before: _Period, dimension: str) -> list[ReportRow]:
    """What has stopped losing time is a change too, so it keeps its row."""
    now, earlier = present.by[dimension], before.by[dimension]
    names = now.keys() | {name for name, each in earlier.items() if each.totals().slot_hours_lost}
    rows = [now[name].row(name, earlier[name] if before.runs else None) for name in names]
    return ordered(rows, "lost")


def read_report(
    kafka: KafkaSettings,
    since: datetime,
    until: datetime,
    dimensions: Sequence[str] = DIMENSIONS,
    *,
    owners: Collection[str] = (),
    sources: Collection[str] = (),
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Report:
    """From the runs topic."""
    start = start_of_before(since, until)
    runs = read_runs(
        kafka, since=start, until=until, owners=owner_spellings(owners), progress=progress
    )
    chosen = (run for run in runs if not sources or run.source in sources)
    return report_of(chosen, since, until, dimensions)
