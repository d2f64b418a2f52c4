"""Prints alerts and `scan`'s report, as text or as JSON."""

import re
import select
import sys
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from datetime import tzinfo

import click
import msgspec
import orjson

from condorwatch.cli.output.lines import headline, labelled, print_lines, to_copy
from condorwatch.cli.output.workflow_text import job_counts
from condorwatch.consumers.alerts.grouping import (
    VAGUE_CAUSES,
    AlertGroup,
    by_root,
    cause_in_words,
    split_advice,
)
from condorwatch.consumers.finish_text import finish_in_words, stale_time
from condorwatch.consumers.live_state.snapshot import SiteSnapshot, View
from condorwatch.schema.alerts import Alert
from condorwatch.schema.status import Counts
from condorwatch.text import plural, printable

_EXAMPLES = 4  # jobs named for each alert
_BRIEF_LINES = 10  # of resolved alerts or consequences, so that open problems stay in view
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
        print_lines([headline("resolved", _brief(alert)), _where(alert, zone), ""])
    else:
        print_lines([*problem_block(AlertGroup(alert, [], alert.severity), zone), ""])


def print_open(firing: Sequence[Alert], stale_ids: Container[str]) -> None:
    """A block for each open problem, and then their number by severity, as `scan` counts them."""
    problems = by_root(firing)
    for problem in problems:
        print_lines([*problem_block(problem, None), ""])
    counts = Counter(problem.severity for problem in problems)
    serious = counts["critical"] + counts["warning"]
    verdict = plural(serious, "open problem") if serious else "No open problem"
    levels = f"{counts['critical']:,} critical, {plural(counts['warning'], 'warning')}"
    stale = sum(problem.root.id in stale_ids for problem in problems)
    apart = f" Of these, {stale:,} {'is' if stale == 1 else 'are'} stale." if stale else ""
    print_lines([f"{verdict} ({levels}, {counts['info']:,} for information).{apart}"])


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
        print_lines([*problem_block(problem, zone), ""])
    if over:
        lines = [headline("resolved", _brief(alert, placed=True)) for alert in over[:_BRIEF_LINES]]
        print_lines([*lines, *_rest(over), ""])
    verdict, info = click.style("All is well", fg="green", bold=True), _info_summary(notes)
    if view.serious or over:
        verdict = plural(len(view.serious), "open problem") if view.serious else "No open problem"
        verdict = click.style(verdict, bold=True) + (f", {len(over):,} resolved" if over else "")
    elif not view.went_well:
        verdict = click.style(_why_not_well(view), bold=True)
    gap = "\n" if view.serious else " "
    print_lines([f"{verdict}{_what_was_read(view)}{_outlook(view, zone)}.{gap}{info}".rstrip()])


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
    jobs, earlier = job_counts(workflows), sum(workflow.earlier_runs for workflow in workflows)
    counted = f"jobs: {jobs}" if jobs else "no jobs"
    if earlier:
        latest = "the latest" if len(workflows) == 1 else f"the {len(workflows):,} latest"
        counted = f"jobs in {latest} of {len(workflows) + earlier:,} runs: {jobs or 'none'}"
    name = printable(workflows[0].name) if len(workflows) == 1 else f"{len(workflows):,} workflows"
    return f" in {name} ({counted})"


def _outlook(view: View, zone: tzinfo | None) -> str:
    """When the last of the running workflows will finish, or else what blocks one."""
    running = [each for each in view.ranked if each.state == "running"]
    tops = [each for each in running if (each.source, each.parent) not in view.workflows]
    known = {each.finish.expected: each for each in tops if each.finish}
    last = next((each for each in tops if each.blocked), known[max(known)] if known else None)
    if last is None:
        return ""
    which = f" of {printable(last.name)}" if len(view.workflows) > 1 else ""
    if last.finish and (then := stale_time(last, zone)):
        which += f", as of {then}"
    return f". Finish{which}: {finish_in_words(last, zone)}"


def _info_summary(notes: Sequence[Alert]) -> str:
    """Counts the `info` alerts by kind, and quotes the first that is still firing."""
    current = [alert for alert in notes if alert.status == "firing" and alert.kind != "rate_shift"]
    quoted = current[:1]
    kinds = Counter(alert.kind for alert in notes if alert not in quoted)
    counted = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
    text = "; also ".join(filter(None, [*(alert.summary for alert in quoted), counted]))
    return printable(f"For information: {text}.") if text else ""


def problem_block(problem: AlertGroup, zone: tzinfo | None, placed: bool = True) -> Iterator[str]:
    """All about one problem. Unless `placed`, it does not say where and since when."""
    alert, consequences, severity = problem
    yield headline(severity, alert.summary)
    if placed:
        yield _where(alert, zone)
    if alert.permanent is not None or alert.cause not in VAGUE_CAUSES:
        yield labelled("cause", cause_in_words(alert))
    if alert.jobs:
        yield labelled("jobs", _examples(alert))
    if line := alert.evidence.get("line"):
        yield labelled("says", str(line))
        if file := alert.evidence.get("file"):
            yield labelled("in", str(file))
    for consequence in consequences[:_BRIEF_LINES]:
        yield labelled("led to", consequence.summary)
    yield from _rest(consequences)
    yield from advice_lines(alert)


def advice_lines(alert: Alert) -> Iterator[str]:
    advice = split_advice(alert)
    # A command is never broken into lines, so that it can be copied. Nor is text that may hold one.
    yield labelled("do", advice.before, wrap=bool(advice.command) or ": " not in advice.before)
    if advice.command:
        yield to_copy(advice.command)
    if advice.after:
        yield labelled("", advice.after)


def _where(alert: Alert, zone: tzinfo | None) -> str:
    workflow = alert.workflow
    place = alert.source
    if workflow:
        place = f"{workflow.name} in {workflow.path}" if workflow.path else workflow.name
    since = f"{alert.started.astimezone(zone):%Y-%m-%d %H:%M:%S %Z}"
    if alert.status == "resolved":
        since += f", until {alert.time.astimezone(zone):%Y-%m-%d %H:%M:%S}"
    where = labelled("where", place + (f" ({alert.owner})" if alert.owner else ""))
    return f"{where}\n{labelled('since', f'{since} ({alert.kind} {alert.id})')}"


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
        yield labelled("", f"and {len(alerts) - _BRIEF_LINES:,} more, which --json lists")
