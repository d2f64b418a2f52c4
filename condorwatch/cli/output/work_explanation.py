"""Prints what happened to a job, a cluster or a run."""

from collections.abc import Iterator, Mapping
from datetime import tzinfo

import click
import msgspec

from condorwatch.cli.output.explanation import (
    TIMELINES,
    fact_lines,
    lost_in_words,
    print_section,
    timeline_lines,
)
from condorwatch.cli.output.lines import headline, labelled, print_lines
from condorwatch.cli.output.report import advice_lines, problem_block
from condorwatch.cli.output.run_rows import finish_from_now, run_table
from condorwatch.consumers.alerts.acknowledgements import KnownProblems, known_line
from condorwatch.consumers.alerts.filters import worst_first
from condorwatch.consumers.alerts.grouping import by_root, has_expired
from condorwatch.consumers.alerts.newest import marked_if_stale
from condorwatch.consumers.explain.work import WorkExplanation
from condorwatch.consumers.freshness import Health
from condorwatch.schema.runs import RunRow
from condorwatch.text import duration, plural, printable

_PROBLEMS = 5  # with their advice; the rest get a line each
_ALERTS = 10  # a run of many weeks may have had hundreds
_CAUSES = 5
_SUB_DAGS = 10
_LEAST_HOURS = 0.1  # less would be shown mostly as zeros
_OUT_OF_DATE = ("silent", "closed", "parked", "behind")
_HOUR = 3600


def print_work(
    work: WorkExplanation,
    known: KnownProblems,
    health: Mapping[str, Health],
    command: str | None,
    zone: tzinfo | None,
) -> None:
    """`command` is the one that lists every job, or None to print them all here."""
    run = work.run
    title = run.workflow.name
    if work.named:
        title = f"{'Job' if '.' in work.named else 'Cluster'} {work.named} of {title}"
    print_lines([click.style(printable(title), bold=True)])
    facts = _facts(run, zone) | ({} if work.named else _totals(run))
    if run.state == "running" and (state := health.get(run.source)) in _OUT_OF_DATE:
        facts["stale"] = f"{run.source} is {state}, so this may have changed"
    print_section(None, fact_lines(facts))
    if work.earlier_runs:
        print_lines([_heading("The runs before it"), *run_table(work.earlier_runs, zone)])
    if work.sub_dags:
        shown = sorted(work.sub_dags, key=lambda each: each.state == "succeeded")[:_SUB_DAGS]
        print_lines([_heading(plural(len(work.sub_dags), "sub-DAG")), *run_table(shown, zone)])
    if work.alerts:
        print_lines([_heading("Alerts"), *_alerts(work, known, health, zone)])
    print_section("Jobs", _jobs(work, command, zone))


def _heading(text: str) -> str:
    return f"\n{click.style(text, bold=True)}"


def _facts(run: RunRow, zone: tzinfo | None) -> dict[str, object]:
    finish = finish_from_now(run, zone)
    forecast = None if finish == run.state else finish
    took = duration((run.time - run.started).total_seconds())
    return {
        "run": run.id,
        "directory": run.workflow.path,
        "owner": run.owner,
        "source": run.source,
        "started": f"{run.started.astimezone(zone):%Y-%m-%d %H:%M:%S %Z}",
        "workflow": f"{run.state}, {run.done:,} of {run.total:,} done after {took}",
        "finish": run.blocked.describe() if run.blocked else forecast,
    }


def _totals(run: RunRow) -> dict[str, object]:
    totals, counts = run.totals, msgspec.structs.asdict(run.counts)
    lost = (totals.lost_to_failures, totals.lost_to_holds, totals.lost_to_evictions)
    used = (
        ("CPU hours", totals.cpu_hours_used, totals.cpu_hours_requested),
        ("GPU hours", totals.gpu_hours_used, totals.gpu_hours_requested),
        ("GB hours of memory", totals.memory_gb_hours_used, totals.memory_gb_hours_requested),
    )
    return {
        "jobs": ", ".join(f"{count:,} {state}" for state, count in counts.items() if count),
        "causes": [
            each.name.replace("_", " ") + (f", as in {each.example}" if each.example else "")
            for each in run.by.cause[:_CAUSES]
            if each.name
        ],
        "used": [f"{a:,.2f} of {b:,.2f} {unit}" for unit, a, b in used if b >= _LEAST_HOURS],
        "lost": lost_in_words(*(hours * _HOUR for hours in lost)),
    }


def _alerts(
    work: WorkExplanation, known: KnownProblems, health: Mapping[str, Health], zone: tzinfo | None
) -> Iterator[str]:
    """What needs attention, then what is over, and then what is acknowledged."""
    newest = {each.alert.id: each.alert for each in work.alerts}
    acknowledged = {name: found for name, alert in newest.items() if (found := known.of(alert))}
    firing = [
        marked_if_stale(alert, health)
        for alert in newest.values()
        if alert.status == "firing" and alert.id not in acknowledged
    ]
    over = [each.then for each in work.alerts if each.alert.status == "resolved"]
    groups = [
        group for alerts in (firing, over) for group in by_root(sorted(alerts, key=worst_first))
    ]
    for number, group in enumerate(groups[:_ALERTS]):
        alert = newest[group.root.id]
        level = "resolved" if alert.status == "resolved" else group.severity
        if number >= _PROBLEMS or (group.severity == "info" and not group.root.cause):
            yield headline(level, f"{group.root.summary} ({alert.id})")
            continue
        yield headline(level, group.root.summary)
        lines = list(problem_block(group, zone))[1:]
        if alert.status == "resolved" and not has_expired(alert):  # nothing is left to do
            del lines[-len(list(advice_lines(group.root))) :]
        yield from lines
        if alert.status == "resolved":
            how = alert.evidence.get("resolution")
            when = f"{alert.time.astimezone(zone):%Y-%m-%d %H:%M:%S}"
            yield labelled("ended", when + (f" ({how})" if how else ""))
    if rest := groups[_ALERTS:]:
        still_open = sum(newest[each.root.id].status == "firing" for each in rest)
        yield labelled("", f"and {len(rest):,} more ({still_open:,} open), which --json lists")
    yield from (known_line(newest[name], found) for name, found in acknowledged.items())


def _jobs(work: WorkExplanation, command: str | None, zone: tzinfo | None) -> Iterator[str]:
    shown = work.jobs[:TIMELINES] if command else work.jobs
    for timeline in shown:
        yield from timeline_lines(timeline, zone)
    if work.job_count > len(shown):
        yield f"and {work.job_count - len(shown):,} more: {command}"
    if not shown and any(msgspec.structs.astuple(work.run.counts)):
        yield "Their transitions are no longer stored, or this login may not read them."
