"""Prints an alert's explanation, and the timelines of jobs."""

from collections.abc import Iterable, Iterator
from datetime import datetime, tzinfo

import click

from condorwatch.cli.output.lines import COLOURS
from condorwatch.consumers.alerts.acknowledgements import KnownProblems, in_words
from condorwatch.consumers.alerts.grouping import cause_in_words, level_of
from condorwatch.consumers.explain.timeline import Explanation, Timeline
from condorwatch.schema.alerts import Alert
from condorwatch.text import duration, printable

TIMELINES = 5  # enough to show a pattern; --json has the rest
_RECORDS = 10  # of the alert's history: the first and the newest few


def print_explanation(
    explanation: Explanation, known: KnownProblems, stale: str, command: str, zone: tzinfo | None
) -> None:
    """`command` is the one that lists every job."""
    alert = explanation.alert
    found = known.of(alert)
    label = click.style(
        _level(alert, known).upper(), fg=COLOURS.get(_level(alert, known)), bold=True
    )
    click.echo(f"{label} {click.style(printable(alert.summary), bold=True)}")
    notes = {"stale": stale and f"{stale}, so this may be over", "known": found and in_words(found)}
    print_section(None, fact_lines(_facts(alert, zone) | notes))
    print_section("What to do", [alert.advice])
    print_section("Evidence", fact_lines(alert.evidence))
    print_section("History", _history(explanation.records, zone))
    print_section("Jobs", _jobs(explanation, command, zone))
    print_section("Related alerts", _related(explanation, known))


def _level(alert: Alert, known: KnownProblems) -> str:
    return "known" if known.of(alert) else level_of(alert)


def print_section(heading: str | None, lines: Iterable[str]) -> None:
    if text := "\n".join(f"  {printable(line)}".rstrip() for line in lines):
        click.echo(f"\n{click.style(heading, bold=True)}\n{text}" if heading else text)


def _facts(alert: Alert, zone: tzinfo | None) -> dict[str, object]:
    return {
        "alert": f"{alert.kind} {alert.id}",
        "cause": cause_in_words(alert),
        "workflow": alert.workflow and alert.workflow.name,
        "directory": alert.workflow and alert.workflow.path,
        "owner": alert.owner,
        "source": alert.source,
        "host": alert.host,
        "since": f"{alert.started.astimezone(zone):%Y-%m-%d %H:%M:%S %Z}",
    }


def fact_lines(values: dict[str, object]) -> Iterator[str]:
    width = max(map(len, values), default=0)
    for name, value in values.items():
        if text := _words(value):
            yield f"{name.replace('_', ' '):{width}}  {text}"


def _words(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_words(item)}" for name, item in value.items())
    if isinstance(value, list):
        return "; ".join(map(_words, value))
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return "" if value is None else str(value)


def _history(records: list[Alert], zone: tzinfo | None) -> Iterator[str]:
    lines = [f"{_when(each.time, zone)}  {level_of(each):8}  {each.summary}" for each in records]
    if len(lines) > _RECORDS:
        lines[1 : 2 - _RECORDS] = [f"... {len(lines) - _RECORDS + 1:,} more records"]
    return iter(lines)


def _jobs(explanation: Explanation, command: str, zone: tzinfo | None) -> Iterator[str]:
    shown = explanation.jobs[:TIMELINES]
    for timeline in shown:
        yield from timeline_lines(timeline, zone)
    attempts = sum(len({step.job for step in each.steps} - {None}) or 1 for each in shown)
    most = max(record.count for record in explanation.records)
    rest = max(len(explanation.jobs) - len(shown), most - attempts)
    if shown and rest > 0:
        yield f"and {rest:,} more: {command}"


def timeline_lines(timeline: Timeline, zone: tzinfo | None) -> Iterator[str]:
    name = " ".join(filter(None, (timeline.node, timeline.job)))
    yield f"{name}, on {', '.join(timeline.hosts)}" if timeline.hosts else name
    if not timeline.steps:
        yield "  its transitions are no longer stored, or this login may not read them"
    several = len({step.job for step in timeline.steps if step.job}) > 1
    for number, step in enumerate(timeline.steps):
        if timeline.omitted and number == len(timeline.steps) // 2:
            yield f"  ... {timeline.omitted:,} more"
        parts = (step.job if several else None, step.host and f"on {step.host}", step.note)
        yield f"  {_when(step.time, zone)}  {step.event:12}  {'  '.join(filter(None, parts))}"
    if lost := lost_in_words(
        timeline.lost_to_failures_seconds,
        timeline.lost_to_holds_seconds,
        timeline.lost_to_evictions_seconds,
    ):
        yield f"  Run time lost: {lost}."


def lost_in_words(failures: float, holds: float, evictions: float) -> str:
    seconds = {"failures and removals": failures, "holds": holds, "evictions": evictions}
    return ", ".join(f"{duration(lost)} to {what}" for what, lost in seconds.items() if lost >= 1)


def _related(explanation: Explanation, known: KnownProblems) -> Iterator[str]:
    for each in explanation.related:
        other = each.alert
        yield f"{other.id}  {each.relation:13}  {_level(other, known):8}  {other.summary}"


def _when(time: datetime, zone: tzinfo | None) -> str:
    return f"{time.astimezone(zone):%Y-%m-%d %H:%M:%S}"
