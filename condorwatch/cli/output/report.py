"""Prints alerts and `scan`'s report, as text or as JSON."""

import os
import re
import select
import shutil
import sys
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import tzinfo

import click
import msgspec
import orjson

from condorwatch.consumers.alerts.grouping import (
    VAGUE_CAUSES,
    AlertGroup,
    by_root,
    cause_in_words,
    split_advice,
)
from condorwatch.consumers.live_state.snapshot import SiteSnapshot, View
from condorwatch.schema.alerts import Alert
from condorwatch.schema.status import Counts
from condorwatch.text import plural, printable

COLOURS = {"critical": "red", "warning": "yellow", "info": "blue", "resolved": "green"}
_EXAMPLES = 4  # jobs named for each alert
_BRIEF_LINES = 10  # of resolved alerts or consequences, so that open problems stay in view
_LABEL_WIDTH = 10
_WIDTH = 100  # longer lines are hard to read
# JSON does not escape these control characters, and some terminals obey them.
_C1_CONTROL = re.compile(rb"\xc2([\x80-\x9f])")


def print_json(rows: Iterable[object]) -> None:
    output = sys.stdout.buffer
    for row in rows:
        line = orjson.dumps(msgspec.to_builtins(row), option=orjson.OPT_APPEND_NEWLINE)
        if not line.isascii():
            line = _C1_CONTROL.sub(lambda found: b"\\u%04x" % found[1][0], line)
        output.write(line)
    output.flush()


def reader_has_gone(wait_ms: int | None) -> bool:
    """Whether standard output is a pipe that was closed at its other end."""
    poller = select.poll()
    poller.register(sys.stdout, select.POLLERR)
    return any(events & (select.POLLERR | select.POLLHUP) for _, events in poller.poll(wait_ms))


def print_alert(alert: Alert, zone: tzinfo | None = None) -> None:
    """One record as one block."""
    if alert.status == "resolved":
        _print([_headline("resolved", _brief(alert)), _where(alert, zone), ""])
    else:
        _print([*_block(AlertGroup(alert, [], alert.severity), zone), ""])


def print_open(firing: Sequence[Alert]) -> None:
    """A block for each open problem, and then their number by severity, as on the Site page."""
    problems = by_root(firing)
    for problem in problems:
        _print([*_block(problem, None), ""])
    counts = Counter(problem.severity for problem in problems)
    serious = counts["critical"] + counts["warning"]
    verdict = plural(serious, "open problem") if serious else "No open problem"
    levels = f"{counts['critical']:,} critical, {plural(counts['warning'], 'warning')}"
    _print([f"{verdict} ({levels}, {counts['info']:,} for information)."])


def print_report(snapshot: SiteSnapshot, zone: tzinfo | None) -> None:
    """A block for each open problem, a line for each resolved one, and then the verdict."""
    view = snapshot.view()
    over: list[Alert] = []
    notes: list[Alert] = []
    for alert in [each.root for each in view.problems[len(view.serious) :]] + view.over:
        if warned := [each for each in snapshot.history(alert.id) if each.severity != "info"]:
            over.append(warned[-1])
        else:
            notes.append(alert)
    for problem in view.serious:
        _print([*_block(problem, zone), ""])
    if over:
        lines = [_headline("resolved", _brief(alert, placed=True)) for alert in over[:_BRIEF_LINES]]
        _print([*lines, *_rest(over), ""])
    verdict, info = click.style("All is well", fg="green", bold=True), _info_summary(notes)
    if view.serious or over:
        verdict = plural(len(view.serious), "open problem") if view.serious else "No open problem"
        verdict = click.style(verdict, bold=True) + (f", {len(over):,} resolved" if over else "")
    elif not view.went_well:
        verdict = click.style(_why_not_well(view), bold=True)
    gap = "\n" if view.serious else " "
    _print([f"{verdict}{_what_was_read(view)}.{gap}{info}".rstrip()])


def _why_not_well(view: View) -> str:
    """The verdict when nothing needs a person, and yet the work is not known to have succeeded."""
    workflows = view.workflows.values()
    counts = [each.counts for each in workflows]
    if all(each == Counts(removed=each.removed) for each in counts) and any(
        each.removed for each in counts
    ):
        return "Every job was removed"
    if any(each.state == "unknown" for each in workflows):
        return "No open problem, but logs stop before their jobs have ended"
    return "No open problem"


def _what_was_read(view: View) -> str:
    """Names the workflows and counts the jobs, so that a scan of the wrong directory shows."""
    workflows = list(view.workflows.values())
    if not workflows:
        return " in these logs (no jobs)"
    jobs: Counter[str] = Counter()
    for workflow in workflows:
        jobs.update(msgspec.structs.asdict(workflow.counts))
        if workflow.state == "running":
            known = max(workflow.done, sum(msgspec.structs.astuple(workflow.counts)))
            jobs["still to come"] += max(0, workflow.total - known)
    states = ", ".join(f"{count:,} {state}" for state, count in jobs.items() if count)
    if earlier := sum(workflow.earlier_attempts for workflow in workflows):
        states += f"; {plural(earlier, 'earlier attempt')}"
    name = printable(workflows[0].name) if len(workflows) == 1 else f"{len(workflows):,} workflows"
    return f" in {name} ({f'jobs: {states}' if states else 'no jobs'})"


def _info_summary(notes: Sequence[Alert]) -> str:
    """Counts the `info` alerts by kind, and quotes the first that is still firing."""
    current = [alert for alert in notes if alert.status == "firing" and alert.kind != "rate_shift"]
    quoted = current[:1]
    kinds = Counter(alert.kind for alert in notes if alert not in quoted)
    counted = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
    text = "; also ".join(filter(None, [*(alert.summary for alert in quoted), counted]))
    return printable(f"For information: {text}.") if text else ""


def _block(problem: AlertGroup, zone: tzinfo | None) -> Iterator[str]:
    alert, consequences, severity = problem
    yield _headline(severity, alert.summary)
    yield _where(alert, zone)
    if alert.permanent is not None or alert.cause not in VAGUE_CAUSES:
        yield _line("cause", cause_in_words(alert))
    if alert.jobs:
        yield _line("jobs", _examples(alert))
    if line := alert.evidence.get("line"):
        yield _line("says", str(line))
        if file := alert.evidence.get("file"):
            yield _line("in", str(file))
    for consequence in consequences[:_BRIEF_LINES]:
        yield _line("led to", consequence.summary)
    yield from _rest(consequences)
    advice = split_advice(alert)
    # A command is never broken into lines, so that it can be copied. Nor is text that may hold one.
    yield _line("do", advice.before, wrap=bool(advice.command) or ": " not in advice.before)
    if advice.command:
        yield " " * _LABEL_WIDTH + click.style(printable(advice.command), fg="cyan")
    if advice.after:
        yield _line("", advice.after)


def _headline(level: str, text: str) -> str:
    label = click.style(level.upper().ljust(_LABEL_WIDTH), fg=COLOURS[level], bold=True)
    return label + click.style(_wrapped(text), bold=level != "resolved")


def _line(label: str, text: str, wrap: bool = True) -> str:
    start = click.style(f"  {label}".ljust(_LABEL_WIDTH), dim=True)
    return start + (_wrapped(text) if wrap else printable(text))


def _wrapped(text: str) -> str:
    """In a pipe each fact stays on one line, for grep."""
    if not sys.stdout.isatty():
        return printable(text)
    width = max(30, min(_WIDTH, shutil.get_terminal_size().columns - _LABEL_WIDTH))
    lines = textwrap.wrap(printable(text), width, break_long_words=False, break_on_hyphens=False)
    return ("\n" + " " * _LABEL_WIDTH).join(lines)


def _where(alert: Alert, zone: tzinfo | None) -> str:
    workflow = alert.workflow
    place = alert.source
    if workflow:
        place = f"{workflow.name} in {workflow.path}" if workflow.path else workflow.name
    since = f"{alert.started.astimezone(zone):%Y-%m-%d %H:%M:%S %Z}"
    if alert.status == "resolved":
        since += f", until {alert.time.astimezone(zone):%Y-%m-%d %H:%M:%S}"
    where = _line("where", place + (f" ({alert.owner})" if alert.owner else ""))
    return f"{where}\n{_line('since', f'{since} ({alert.kind} {alert.id})')}"


def _brief(alert: Alert, placed: bool = False) -> str:
    place = f"{alert.workflow.name}: " if placed and alert.workflow else ""
    how = alert.evidence.get("resolution")
    return place + alert.summary + (f" ({how})" if how else "")


def _examples(alert: Alert) -> str:
    names = [
        f"{job.node} ({job.job})" if job.node and job.job else job.node or job.job or "?"
        for job in alert.jobs[:_EXAMPLES]
    ]
    rest = alert.count - len(names)
    return ", ".join(names) + (f" and {rest:,} more" if rest > 0 else "")


def _rest(alerts: Sequence[Alert]) -> Iterator[str]:
    if len(alerts) > _BRIEF_LINES:
        yield _line("", f"and {len(alerts) - _BRIEF_LINES:,} more, which --json lists")


def _print(lines: Iterable[str]) -> None:
    click.echo("\n".join(lines), color=False if os.environ.get("NO_COLOR") else None)
