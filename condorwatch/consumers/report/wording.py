"""A report's headings, figures and notes, as the terminal and the page both show them."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from datetime import tzinfo
from typing import Final, NamedTuple

from condorwatch.consumers.report.rows import (
    ExampleRun,
    Report,
    ReportRow,
    lost_attempts,
    ordered,
    unused,
)
from condorwatch.schema.totals import Totals
from condorwatch.text import plural

FAR_LESS: Final = 0.25  # of a request; with more use than this, a safety margin may explain it
_NOUNS: Final = {"type": "job type"}
_LEAST_HOURS: Final = 0.005  # less would be shown as 0.00


class Column(NamedTuple):
    """A column of figures. An empty cell means that there is none, or that it is not known."""

    title: str
    cell: Callable[[ReportRow], str]


class ReportSection(NamedTuple):
    """One table of a report."""

    title: str
    dimension: str
    order: str
    rows: list[ReportRow]
    has_remainder: bool  # some runs had more names than their summaries list

    @property
    def noun(self) -> str:
        return _NOUNS.get(self.dimension, self.dimension)

    def name(self, row: ReportRow) -> str:
        return row.name or ("(unknown)" if self.dimension == "owner" else "(not listed)")

    def columns(self, rows: Sequence[ReportRow]) -> list[Column]:
        """Those in which one of the rows has a figure."""
        wanted: tuple[Column, ...] = _USE if self.order == "unused" else _LOSS
        if self.dimension == "cause":  # all of its hours are lost
            wanted = tuple(each for each in wanted if each not in (_HOURS, _LOST_SHARE))
        elif self.has_remainder and self.dimension in ("host", "site"):
            # Summaries name the hosts with losses first, so a host's successes may be missing.
            wanted = tuple(each for each in wanted if each is not _LOST_SHARE)
        return [each for each in wanted if any(map(each.cell, rows))]


def hours(value: float) -> str:
    if 0 < value < _LEAST_HOURS:
        return "<0.01"
    return f"{value:,.{0 if value >= 100 else 1 if value >= 1 else 2}f}"


def percent(part: float, whole: float) -> str:
    if not whole:
        return ""
    return "<1%" if 0 < part < whole / 100 else f"{part / whole:.0%}"


def change(row: ReportRow) -> str:
    if abs(row.change) < _LEAST_HOURS:
        return ""
    return ("+" if row.change > 0 else "-") + hours(abs(row.change))


def _count(title: str, count: Callable[[Totals], int]) -> Column:
    return Column(title, lambda row: f"{count(row.totals):,}" if count(row.totals) else "")


def _hours(title: str, field: str) -> Column:
    return Column(title, lambda row: hours(value) if (value := getattr(row.totals, field)) else "")


def _use(name: str, resource: str, unit: str) -> tuple[Column, Column]:
    used, requested = f"{resource}_hours_used", f"{resource}_hours_requested"
    return _hours(f"{name} {unit}", requested), Column(
        "Used", lambda row: percent(getattr(row.totals, used), getattr(row.totals, requested))
    )


_RUNS: Final = Column("Runs", lambda row: f"{row.runs:,}")
_HOURS: Final = _hours("Slot h", "slot_hours")
_LOST_SHARE: Final = Column(
    "Lost",
    lambda row: percent(
        row.totals.slot_hours_lost, row.totals.slot_hours_lost and row.totals.slot_hours
    ),
)
_LOSS: Final = (
    _RUNS,
    _count("Succeeded", lambda totals: totals.succeeded),
    _count("Failed", lambda totals: totals.failed + totals.script_failures),
    _count("Held", lambda totals: totals.held),
    _count("Removed", lambda totals: totals.removed),
    _count("Evicted", lambda totals: totals.evicted),
    _HOURS,
    _hours("Lost h", "slot_hours_lost"),
    _LOST_SHARE,
    Column("Change", change),
)
_USE: Final = (
    _RUNS,
    *_use("CPU", "cpu", "h"),
    *_use("Memory", "memory_gb", "GB h"),
    *_use("GPU", "gpu", "h"),
)


def section_of(report: Report, dimension: str, order: str) -> ReportSection:
    noun = _NOUNS.get(dimension, dimension)
    title = f"Requested and used, by {noun}" if order == "unused" else f"By {noun}"
    rows = ordered(report.by[dimension], order)
    return ReportSection(title, dimension, order, rows, any(row.name is None for row in rows))


def overview(report: Report, order: str = "lost") -> list[ReportSection]:
    """A table for each question that has an answer."""
    causes, owners, types, hosts, sites, sources = (
        section_of(report, each, order)
        for each in ("cause", "owner", "type", "host", "site", "source")
    )
    requests = section_of(report, "owner" if len(owners.rows) > 1 else "type", "unused")
    changes = section_of(report, "cause", "change")
    sections = [
        _only(causes, "What went wrong", lambda row: bool(row.runs)),
        _only(changes, "What changed from the period before", lambda row: bool(change(row))),
        _only(owners, owners.title, lambda _: len(owners.rows) > 1),
        _only(requests, "Requests far above use", _uses_far_less),
        _only(types, types.title, lambda _: True),
        _only(hosts, "Hosts where attempts were lost", _has_losses),
        _only(sites, "Sites where attempts were lost", _has_losses),
        _only(sources, sources.title, lambda _: len(sources.rows) > 1),
    ]
    return [each for each in sections if each.rows]


def _only(section: ReportSection, title: str, wanted: Callable[[ReportRow], bool]) -> ReportSection:
    return section._replace(title=title, rows=list(filter(wanted, section.rows)))


def _has_losses(row: ReportRow) -> bool:
    return bool(row.totals.slot_hours_lost or lost_attempts(row.totals))


def _uses_far_less(row: ReportRow) -> bool:
    totals = row.totals
    return unused(totals) >= 1 and (
        totals.cpu_hours_used < FAR_LESS * totals.cpu_hours_requested
        or totals.memory_gb_hours_used < FAR_LESS * totals.memory_gb_hours_requested
        or totals.gpu_hours_used < FAR_LESS * totals.gpu_hours_requested
    )


def explain_command(example: ExampleRun) -> str:
    return f"condorwatch explain {shlex.quote(example.run)}"


def period(report: Report, zone: tzinfo | None) -> str:
    since, until = report.since.astimezone(zone), report.until.astimezone(zone)
    return f"{since:%Y-%m-%d %H:%M} to {until:%Y-%m-%d %H:%M %Z}"


def summary(report: Report, zone: tzinfo | None) -> Iterator[str]:
    """Sentences about the whole period."""
    whole, totals = report.whole, report.whole.totals
    if not whole.runs:
        yield "No run ended in this period."
        return
    outcomes = ", ".join(f"{count:,} {state}" for state, count in report.outcomes.items())
    spent = f"{hours(totals.slot_hours)} slot hours"
    if lost := totals.slot_hours_lost:
        spent += f", of which {hours(lost)} ({percent(lost, totals.slot_hours)}) were lost"
    yield f"{plural(whole.runs, 'run')} ({outcomes}) took {spent}."
    if before := whole.before:
        yield (
            f"The period before took {hours(before.slot_hours)} and lost "
            f"{hours(before.slot_hours_lost)}. The change shown is in lost hours."
        )
    if first := report.before_from:
        effect = "the comparison may mislead" if before else "no change is shown"
        yield (
            f"The period before has no runs until {first.astimezone(zone):%Y-%m-%d %H:%M}, "
            f"so {effect}."
        )
