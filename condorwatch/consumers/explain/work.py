"""Explains a job, a cluster or a run of a workflow, from Kafka or from logs alike."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import timedelta
from typing import Final, Protocol

from msgspec import Struct

from condorwatch.consumers.alerts.filters import Filter, cluster_number
from condorwatch.consumers.alerts.known_names import fits_run, has_cluster, with_directories
from condorwatch.consumers.explain.timeline import (
    SHORT_ID,
    Explanation,
    Timeline,
    job_timelines,
    work_of,
)
from condorwatch.errors import InputError
from condorwatch.schema.alerts import LISTED_JOBS, Alert, JobRef
from condorwatch.schema.runs import RunRow
from condorwatch.schema.transitions import Event, Transition

_AFTER_END: Final = timedelta(seconds=61)  # a DAG's run is over a minute after DAGMan's exit
_EARLIER_RUNS: Final = 3  # enough to lead from a rescue run to the failure
_NAMESAKES_LISTED: Final = 5
_GOING_WRONG: Final = frozenset(
    {Event.FAILED, Event.HELD, Event.PRE_FAILED, Event.POST_FAILED, Event.SUBMIT_FAILED}
)
_INTERRUPTING: Final = frozenset({Event.REMOVED, Event.EVICTED, Event.VANISHED})
_OF_NO_JOB: Final = ("workflow", "factory", Event.PROGRESS)  # the starts of these events' names


class History(Protocol):
    """Where the records are."""

    def alert_records(self, start: str) -> list[Alert]:
        """Those of the one alert whose id begins so, oldest first. Empty if there is none."""

    def explain_alert(self, records: list[Alert]) -> Explanation: ...

    def jobs_behind(self, records: list[Alert]) -> list[JobRef]: ...

    def runs(self) -> Iterator[list[RunRow]]:
        """The recent runs, and then ever more of them."""

    def workflows_with(self, cluster: int, runs: Sequence[RunRow]) -> set[tuple[str, str]]:
        """The source and id of workflows that have this cluster, though their rows omit it."""

    def transitions(self, runs: Sequence[RunRow]) -> list[Transition]:
        """At least those of these runs, which are of one workflow."""

    def alerts(self, runs: Sequence[RunRow]) -> Iterable[Alert]:
        """At least the records of these runs' workflows since the runs began, in order."""


class RunAlert(Struct, frozen=True):
    """An alert that fired during a run."""

    alert: Alert  # the newest record
    then: Alert  # its fullest record in that run, since jobs leave an alert as they recover


class WorkExplanation(Struct, frozen=True):
    """A run, with the alerts and the timelines of all its jobs or of those that were named."""

    named: str | None  # the job or the cluster; None for the whole run
    run: RunRow
    sub_dags: list[RunRow]
    alerts: list[RunAlert]
    jobs: list[Timeline]  # those that went wrong first
    job_count: int  # a node's attempts count once
    earlier_runs: list[RunRow] = []  # a few, newest first


def explain_work(
    history: History, name: str, wanted: Filter, every_job: bool
) -> list[WorkExplanation]:
    """Several only if several workflows have a job or a cluster with that number."""
    most = None if every_job else LISTED_JOBS
    is_number = cluster_number(name) is not None
    runs: list[RunRow] = []
    for known in history.runs():
        runs = [each for each in known if fits_run(wanted, each)]
        if is_number:
            listing = {_workflow(each) for each in runs if has_cluster(each, name)}
            if found := _explain_number(history, name, listing, runs, most):
                return found
        if run := _named_run(name, runs):
            return [_explain_run(history, run, runs, most)]
    if (cluster := cluster_number(name)) is None:
        return []
    return _explain_number(history, name, history.workflows_with(cluster, runs), runs, most)


def _workflow(run: RunRow) -> tuple[str, str]:
    return run.source, run.workflow.id


def run_matcher(name: str) -> Callable[[RunRow], bool]:
    """Tells whether a run or its workflow has that id, name or directory."""
    named, start = with_directories(Filter(workflows=[name])), name.lower()
    return lambda run: (
        named.fits_work(run.owner, run.workflow)
        or (
            len(start) >= SHORT_ID
            and (run.id.startswith(start) or run.workflow.id.startswith(start))
        )
    )


def _named_run(name: str, runs: Sequence[RunRow]) -> RunRow | None:
    """The run with that id, or else the latest run of the workflow with that name."""
    oldest_first = sorted(filter(run_matcher(name), runs), key=lambda run: run.started)
    latest = {_workflow(run): run for run in oldest_first}
    tops = [run for run in latest.values() if (run.source, run.parent) not in latest]
    if len(tops) > 1:
        tops.sort(key=lambda run: run.started, reverse=True)
        examples = "; ".join(
            f"{run.id[:SHORT_ID]} ({run.workflow.name} in {run.workflow.path} on {run.source})"
            for run in tops[:_NAMESAKES_LISTED]
        )
        raise InputError(f"{len(tops):,} workflows fit {name}. Give one of these runs: {examples}.")
    return tops[0] if tops else None


def _explain_run(
    history: History, run: RunRow, runs: Sequence[RunRow], most: int | None
) -> WorkExplanation:
    family = _with_sub_dags(run, runs)
    start, end = run.started.timestamp(), run.time.timestamp() + 1  # a row has whole seconds
    steps = [
        each
        for each in history.transitions([run])
        if start <= each.time and (each.time < end or run.state == "running")
    ]
    jobs = _worst_first(steps)
    lines = job_timelines(run.workflow.id, jobs[:most], steps)
    earlier = [r for r in runs if _workflow(r) == _workflow(run) and r.started < run.started]
    earlier = heapq.nlargest(_EARLIER_RUNS, earlier, key=lambda each: each.started)
    alerts = _alerts(history, family)
    return WorkExplanation(None, run, family[1:], alerts, lines, len(jobs), earlier)


def _with_sub_dags(top: RunRow, runs: Sequence[RunRow]) -> list[RunRow]:
    children: dict[tuple[str, str | None], list[RunRow]] = defaultdict(list)
    for run in sorted(runs, key=lambda run: run.started):
        if top.started <= run.started and (run.started <= top.time or top.state == "running"):
            children[run.source, run.parent].append(run)
    family = [top]
    for run in family:
        family += children.pop(_workflow(run), ())
    return family


def _explain_number(
    history: History,
    name: str,
    workflows: Collection[tuple[str, str]],
    runs: Sequence[RunRow],
    most: int | None,
) -> list[WorkExplanation]:
    cluster, _, process = name.partition(".")
    named = ".".join(str(int(part[:20])) for part in (cluster, process) if part)  # logs pad them
    found = []
    for workflow in sorted(workflows):
        own = sorted((run for run in runs if _workflow(run) == workflow), key=lambda r: r.started)
        listing = [run for run in own if has_cluster(run, name)] or own
        if not listing:
            continue
        steps = history.transitions(listing)
        of_number = [each for each in steps if f"{each.job}.".startswith(f"{named}.")]
        began = [run for run in own if of_number and run.started.timestamp() <= of_number[0].time]
        run = began[-1] if began else listing[0]
        if jobs := _worst_first(of_number):
            lines = job_timelines(run.workflow.id, jobs[:most], steps)
            work = {work_of(job.job, job.node) for job in jobs}
            alerts = _alerts(history, [run], work)
            found.append(WorkExplanation(named, run, [], alerts, lines, len(jobs)))
        elif of_number or not steps:  # it is DAGMan's own job, or only the summary is left
            found.append(_explain_run(history, run, runs, most))
    return found


def _worst_first(transitions: Iterable[Transition]) -> list[JobRef]:
    """Each job or node once: those that ended badly, those that recovered, and then the rest."""
    latest: dict[tuple[str | None, str], JobRef] = {}
    trouble: dict[tuple[str | None, str], int] = defaultdict(int)
    steps = [each for each in transitions if not each.event.startswith(_OF_NO_JOB)]
    nodes = {each.job: each.node for each in steps if each.job and each.node}
    for each in steps:
        if not (node := each.node or nodes.get(each.job or "")) and not each.job:
            continue
        work = work_of(each.job, node)
        if each.job or work not in latest:
            latest[work] = JobRef(each.job, node)
        if each.event in _GOING_WRONG or (each.event == Event.SUCCEEDED and each.diagnosis):
            trouble[work] = 3
        elif each.event in _INTERRUPTING:
            trouble[work] = max(trouble[work], 2)
        elif each.event in (Event.SUCCEEDED, Event.POST_SUCCEEDED):
            trouble[work] = min(trouble[work], 1)
    return [latest[work] for work in sorted(latest, key=lambda work: -trouble[work])]


def _alerts(
    history: History,
    runs: Sequence[RunRow],
    work: Collection[tuple[str | None, str]] | None = None,
) -> list[RunAlert]:
    """Those that fired in the first run or its sub-DAGs. With `work`, those that list any of it."""
    top, workflows = runs[0], set(map(_workflow, runs))
    newest: dict[str, Alert] = {}
    then: dict[str, Alert] = {}
    for alert in history.alerts(runs):
        if not alert.workflow or (alert.source, alert.workflow.id) not in workflows:
            continue
        newest[alert.id] = alert
        if work is None:
            in_time = top.state == "running" or alert.time <= top.time + _AFTER_END
            belongs = in_time and alert.time >= top.started
        else:
            belongs = any(work_of(job.job, job.node) in work for job in alert.jobs)
        if belongs and alert.status == "firing" and alert.count >= then.get(alert.id, alert).count:
            then[alert.id] = alert
    return [RunAlert(newest[alert.id], alert) for alert in then.values()]
