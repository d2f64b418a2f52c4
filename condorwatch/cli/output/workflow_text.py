"""Words for a workflow's jobs and its finish, for `status`, `scan` and `watch` alike."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import tzinfo

import click
import msgspec

from condorwatch.cli.output.lines import STATE_COLOURS, labelled, wrapped
from condorwatch.consumers.finish_text import finish_in_words
from condorwatch.schema.status import WorkflowStatus
from condorwatch.text import duration, plural
from condorwatch.usage_text import describe_lost

_BAR_WIDTH = 20
_DIFFERENCES = 4  # more would hide the largest


def workflow_facts(workflow: WorkflowStatus, zone: tzinfo | None) -> Iterator[str]:
    """The lines with which `status` begins for one workflow."""
    who = [workflow.owner, (cluster := cluster_of(workflow)) and f"cluster {cluster}"]
    details = ", ".join(part for part in who if part)
    yield click.style(wrapped(workflow.name + (f" ({details})" if details else ""), 0), bold=True)
    if workflow.path:
        yield labelled("in", _from_home(workflow.path), wrap=False)
    state = click.style(workflow.state, fg=STATE_COLOURS.get(workflow.state))
    yield f"{labelled('state', '')}{state}  {_progress(workflow)}"
    yield labelled("jobs", job_counts([workflow]) or "none yet")
    yield labelled("time", _times(workflow, zone))
    if finish := finish_in_words(workflow, zone):
        yield labelled("finish", finish)
    if lost := describe_lost(workflow.totals):
        yield labelled("lost", lost)
    if before := workflow.last_good_run:
        began = f"{before.started.astimezone(zone):%Y-%m-%d %H:%M}"
        differs = "Now:" if before.differences else "No job type clearly differs."
        took = f"The last good run ({began}) took {duration(before.seconds)}."
        yield labelled("before", f"{took} {differs}")
        for each in before.differences[:_DIFFERENCES]:
            yield labelled("", f"{each.type} {each.describe()}")


def _progress(workflow: WorkflowStatus) -> str:
    done, total = workflow.done, workflow.total
    filled = _BAR_WIDTH * done // max(1, total)
    bar = f"[{click.style('#' * filled, fg='green')}{'.' * (_BAR_WIDTH - filled)}]"
    return f"{bar} {done:,} of {total:,} done"


def _times(workflow: WorkflowStatus, zone: tzinfo | None) -> str:
    began, now = workflow.started.astimezone(zone), workflow.time.astimezone(zone)
    span = duration((workflow.time - workflow.started).total_seconds())
    until = f"{now:%H:%M}" if now.date() == began.date() else f"{now:%Y-%m-%d %H:%M}"
    times = f"{began:%Y-%m-%d %H:%M %Z} to {until} ({span})"
    if workflow.state == "running":
        times = f"since {began:%Y-%m-%d %H:%M %Z} ({span}, as of {until})"
    runs = workflow.earlier_runs + 1
    return f"{times}, the latest of {runs:,} runs" if runs > 1 else times


def _from_home(path: str) -> str:
    home = os.path.expanduser("~") + "/"
    return "~/" + path.removeprefix(home) if path.startswith(home) else path


def job_counts(workflows: Sequence[WorkflowStatus]) -> str:
    """Such as "1 held, 4 succeeded, 1 still to come". It is empty if there is no job."""
    jobs: Counter[str] = Counter()
    for workflow in workflows:
        jobs.update(msgspec.structs.asdict(workflow.counts))
        if workflow.state == "running":
            known = max(workflow.done, sum(msgspec.structs.astuple(workflow.counts)))
            jobs["still to come"] += max(0, workflow.total - known)
    states = ", ".join(f"{count:,} {state}" for state, count in jobs.items() if count)
    if earlier := sum(workflow.earlier_attempts for workflow in workflows):
        states += f"; {plural(earlier, 'earlier attempt')}"
    return states


def cluster_of(workflow: WorkflowStatus) -> int | None:
    """DAGMan's own, or else the newest."""
    return workflow.cluster or (workflow.clusters[-1][1] if workflow.clusters else None)
