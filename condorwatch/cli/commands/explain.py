"""`condorwatch explain` shows the evidence and the timeline behind one alert."""

from collections.abc import Iterable, Iterator
from datetime import datetime

import click

from condorwatch.broker.workers import find_workers
from condorwatch.cli.options import KAFKA, json_option, with_settings
from condorwatch.cli.output.lines import COLOURS
from condorwatch.cli.output.old_data import read_health, warn_of_workers
from condorwatch.cli.output.progress import ProgressBar
from condorwatch.cli.output.report import print_json
from condorwatch.consumers.alerts.grouping import cause_in_words, level_of
from condorwatch.consumers.explain.fetch import explain, find_records
from condorwatch.consumers.explain.timeline import Explanation, Timeline
from condorwatch.consumers.freshness import why_stale
from condorwatch.schema.alerts import Alert
from condorwatch.settings import Settings
from condorwatch.text import printable

_TIMELINES = 5  # enough to show a pattern; --json has the rest
_RECORDS = 10  # of the alert's history: the first and the newest few


@click.command()
@click.argument("alert_id")
@click.option("--jobs", is_flag=True, help="List every job behind the count, by a replay.")
@json_option
@with_settings(*KAFKA)
def command(settings: Settings, alert_id: str, jobs: bool, as_json: bool) -> None:
    """Show the evidence and the timeline behind one alert. The start of its id is enough."""
    if jobs:
        _list_jobs(settings, alert_id, as_json)
    elif as_json:
        print_json([explain(settings, alert_id)])
    else:
        explanation = explain(settings, alert_id)
        _print_explanation(explanation, _why_stale(settings, explanation))


def _why_stale(settings: Settings, explanation: Explanation) -> str:
    if explanation.alert.status != "firing":
        return ""
    workers = find_workers(settings.kafka)
    warn_of_workers(settings.kafka, workers, follow=False)
    return why_stale(explanation.alert, read_health(settings.kafka, [], workers))


def _list_jobs(settings: Settings, alert_id: str, as_json: bool) -> None:
    from condorwatch.consumers.replay.run import jobs_behind  # the engine is slow to import

    with ProgressBar("Replaying") as bar:
        jobs = jobs_behind(settings, find_records(settings.kafka, alert_id), bar.update)
    if as_json:
        print_json(jobs)
        return
    for job in jobs:
        click.echo(printable(f"{job.job or '-'} {job.node or '-'}"))


def _print_explanation(explanation: Explanation, stale: str) -> None:
    alert = explanation.alert
    label = click.style(level_of(alert).upper(), fg=COLOURS[level_of(alert)], bold=True)
    click.echo(f"{label} {click.style(printable(alert.summary), bold=True)}")
    _section(None, _table(_facts(alert) | {"stale": stale and f"{stale}, so this may be over"}))
    _section("What to do", [alert.advice])
    _section("Evidence", _table(alert.evidence))
    _section("History", _history(explanation.records))
    _section("Jobs", _jobs(explanation))
    _section("Related alerts", _related(explanation))


def _section(heading: str | None, lines: Iterable[str]) -> None:
    if text := "\n".join(f"  {printable(line)}".rstrip() for line in lines):
        click.echo(f"\n{click.style(heading, bold=True)}\n{text}" if heading else text)


def _facts(alert: Alert) -> dict[str, object]:
    return {
        "alert": f"{alert.kind} {alert.id}",
        "cause": cause_in_words(alert),
        "workflow": alert.workflow and alert.workflow.name,
        "directory": alert.workflow and alert.workflow.path,
        "owner": alert.owner,
        "source": alert.source,
        "host": alert.host,
        "since": f"{alert.started.astimezone():%Y-%m-%d %H:%M:%S %Z}",
    }


def _table(values: dict[str, object]) -> Iterator[str]:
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


def _history(records: list[Alert]) -> Iterator[str]:
    lines = [f"{_when(each.time)}  {level_of(each):8}  {each.summary}" for each in records]
    if len(lines) > _RECORDS:
        lines[1 : 2 - _RECORDS] = [f"... {len(lines) - _RECORDS + 1:,} more records"]
    return iter(lines)


def _jobs(explanation: Explanation) -> Iterator[str]:
    shown = explanation.jobs[:_TIMELINES]
    for timeline in shown:
        yield from _timeline(timeline)
    attempts = sum(len({step.job for step in each.steps} - {None}) or 1 for each in shown)
    most = max(record.count for record in explanation.records)
    rest = max(len(explanation.jobs) - len(shown), most - attempts)
    if shown and rest > 0:
        yield f"and {rest:,} more: condorwatch explain {explanation.alert.id} --jobs"


def _timeline(timeline: Timeline) -> Iterator[str]:
    name = " ".join(filter(None, (timeline.node, timeline.job)))
    yield f"{name}, on {', '.join(timeline.hosts)}" if timeline.hosts else name
    if not timeline.steps:
        yield "  its transitions are no longer stored, or this login may not read them"
    several = len({step.job for step in timeline.steps if step.job}) > 1
    for number, step in enumerate(timeline.steps):
        if timeline.omitted and number == len(timeline.steps) // 2:
            yield f"  ... {timeline.omitted:,} more"
        parts = (step.job if several else None, step.host and f"on {step.host}", step.note)
        yield f"  {_when(step.time)}  {step.event:12}  {'  '.join(filter(None, parts))}"


def _related(explanation: Explanation) -> Iterator[str]:
    for each in explanation.related:
        other = each.alert
        yield f"{other.id}  {each.relation:13}  {level_of(other):8}  {other.summary}"


def _when(time: datetime) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M:%S}"
