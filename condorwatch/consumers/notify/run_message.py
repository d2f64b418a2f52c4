"""The words of the message about ended runs, as plain text."""

from collections import Counter
from collections.abc import Iterator, Sequence

from condorwatch.consumers.notify.message import as_title, listing
from condorwatch.consumers.notify.receivers.base import EndedRun
from condorwatch.models.alerts.rerun_jobs import rerun_failed_command
from condorwatch.schema.runs import RunRow
from condorwatch.text import duration, plural, printable
from condorwatch.usage_text import describe_lost, submit_lines

_LISTED = 5  # problems or job types of one run, so that the message stays readable
_OUTCOMES = {"removed": "was removed", "halted": "was halted", "unknown": "stopped"}


def title(rows: Sequence[RunRow]) -> str:
    if len(rows) == 1:
        return as_title(_headline(rows[0]))
    states = Counter(row.state for row in rows)
    outcomes = ", ".join(f"{count:,} {state}" for state, count in states.items())
    return as_title(f"{len(rows):,} runs ended: {outcomes}")


def body(runs: Sequence[EndedRun], limit: int) -> str:
    entries = ((_headline(run.row), _details(run)) for run in runs)
    return listing(entries, len(runs), limit)


def _headline(row: RunRow) -> str:
    took = duration((row.time - row.started).total_seconds())
    text = f"{row.workflow.name} {_OUTCOMES.get(row.state, row.state)} after {took}"
    text += f": {row.done:,} of {row.total:,} done"
    for count, state in ((row.counts.failed, "failed"), (row.counts.removed, "removed")):
        text += f", {plural(count, 'job')} {state}" if count else ""
    return text


def _details(run: EndedRun) -> Iterator[str]:
    row = run.row
    fields = {
        "Problem": _problems(run),
        "Lost": [describe_lost(row.totals)],
        "Advice": _advice(row),
        "Rerun": [_rerun(row)],
        "Where": [", ".join(filter(None, (row.owner, row.source, row.workflow.path)))],
        "Ended": [f"{row.time.astimezone():%Y-%m-%d %H:%M:%S %Z}"],
    }
    for name, lines in fields.items():
        for number, line in enumerate(filter(None, lines)):
            yield f"  {'' if number else name + ':':9}{printable(line)}"


def _problems(run: EndedRun) -> Iterator[str]:
    """The alerts that the receiver knows, and the kinds of the rest."""
    shown = run.alerts[:_LISTED]
    yield from (alert.summary for alert in shown)
    ids = {alert.id for alert in shown}
    rest = Counter(a.kind for a in run.row.alerts if a.id not in ids and a.severity != "info")
    yield from (f"{plural(count, 'alert')} of the kind {kind}" for kind, count in rest.items())


def _advice(row: RunRow) -> Iterator[str]:
    advised = [
        (each.type, lines)
        for each in row.types
        if each.usage and (lines := submit_lines(each.usage, each.advice))
    ]
    for job_type, lines in advised[:_LISTED]:
        yield f"In the submit file of {job_type}:"
        yield from (f"  {line}" for line in lines)


def _rerun(row: RunRow) -> str | None:
    if row.rerun or row.state == "succeeded" or not row.workflow.path:
        return row.rerun
    return rerun_failed_command(row.workflow.path)
