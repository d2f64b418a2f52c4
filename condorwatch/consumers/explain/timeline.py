"""Assembles an alert's explanation from alert records and transitions, without any I/O."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal, get_args

from msgspec import Struct

from condorwatch.errors import InputError
from condorwatch.schema.alerts import LISTED_JOBS, SEVERITY_RANK, Alert, JobRef, to_datetime
from condorwatch.schema.duplicates import without_copies
from condorwatch.schema.transitions import Event, Transition

MAX_STEPS = 60  # about a screenful; the middle of a longer timeline is left out
MAX_RELATED = 20  # the closest are kept

Relation = Literal[
    "cause", "consequence", "incident", "member", "same jobs", "same host", "same workflow"
]
_CLOSEST_FIRST = get_args(Relation)


class TimelineStep(Struct, frozen=True):
    """One event in a job's timeline."""

    time: datetime
    event: str
    job: str | None  # each attempt of a node is another job
    host: str | None
    note: str  # exit code, reason and error line, in words


class Timeline(Struct, frozen=True):
    """What happened to one listed job, and to the other attempts of its node."""

    job: str | None
    node: str | None
    hosts: list[str]
    steps: list[TimelineStep]
    omitted: int  # steps left out of the middle of a long timeline


class Related(Struct, frozen=True):
    """Another alert, and how it relates to the one being explained."""

    relation: Relation
    alert: Alert


class Explanation(Struct, frozen=True):
    """An alert with its history, its jobs' timelines and the alerts related to it."""

    alert: Alert  # the newest record
    records: list[Alert]  # oldest first
    jobs: list[Timeline]
    related: list[Related]


def assemble(
    alert_id: str, records: Iterable[Alert], transitions: Iterable[Transition]
) -> Explanation:
    """`records` may be of any alerts; `transitions` are of this alert's source, in order."""
    own: dict[int, Alert] = {}
    others: dict[str, Alert] = {}
    for record in records:
        if record.id == alert_id:
            own[record.revision] = record
        elif record.revision >= others.get(record.id, record).revision:
            others[record.id] = record
    if not own:
        raise InputError(f"There is no alert {alert_id}.")
    history = [own[revision] for revision in sorted(own)]
    related = _related(history[-1], others.values())
    return Explanation(history[-1], history, timelines(history, transitions), related)


def listed_jobs(history: Sequence[Alert]) -> list[JobRef]:
    """A job leaves an alert when it recovers, so older records fill up the newest one's list."""
    jobs = dict.fromkeys(job for record in reversed(history) for job in record.jobs)
    return list(jobs)[:LISTED_JOBS]


def timelines(history: Sequence[Alert], transitions: Iterable[Transition]) -> list[Timeline]:
    if not (jobs := listed_jobs(history)):
        return []
    workflow = history[-1].workflow.id if history[-1].workflow else None
    # A node's name means something only within its workflow.
    by_node = {job.node: job for job in reversed(jobs) if job.node and workflow}
    by_job = {job.job: by_node.get(job.node or "", job) for job in jobs if job.job}
    found: dict[JobRef, list[Transition]] = {by_node.get(job.node or "", job): [] for job in jobs}
    # The jobs of a node that queues many at once are not attempts of each other.
    procs = {job.job.partition(".")[2] for job in jobs if job.job} or {"0"}
    for each in transitions:
        listed = by_job.get(each.job or "")
        if listed is None and each.node in by_node and each.workflow == workflow:
            if each.job and each.job.partition(".")[2] not in procs:
                continue
            listed = by_node[each.node]
            if each.job:
                by_job[each.job] = listed
        if listed is not None and (each.event != Event.OBSERVED or each.reason):
            found[listed].append(each)
    return [_timeline(job, seen) for job, seen in found.items()]


def _timeline(job: JobRef, transitions: Sequence[Transition]) -> Timeline:
    events = without_copies(_without_repeats(transitions))
    steps = [
        TimelineStep(to_datetime(each.time), each.event, each.job, each.host, _note(each))
        for each in sorted(events, key=lambda each: each.time)
    ]
    hosts = list(dict.fromkeys(step.host for step in steps if step.host))
    omitted = max(0, len(steps) - MAX_STEPS)
    del steps[MAX_STEPS // 2 : MAX_STEPS // 2 + omitted]
    return Timeline(job.job, job.node, hosts, steps, omitted)


def _without_repeats(transitions: Sequence[Transition]) -> list[Transition]:
    """Drops what a shipper sent twice, and queue listings that give the same reason again."""
    first: dict[object, Transition] = {}
    for each in transitions:
        when = each.reason if each.event == Event.OBSERVED else (each.time, each.offset)
        first.setdefault((each.role, each.job, each.event, when), each)
    return list(first.values())


def _note(transition: Transition) -> str:
    parts: list[str | None] = []
    if transition.signal:
        parts.append(f"signal {transition.signal}")
    elif transition.exit_code:
        parts.append(f"exit code {transition.exit_code}")
    parts.append(transition.reason)
    line = transition.diagnosis.line if transition.diagnosis else None
    if line and line not in (transition.reason or ""):
        parts.append(line)
    parts += [f"{name} {value}" for name, value in (transition.detail or {}).items()]
    return "; ".join(filter(None, parts))


def _related(alert: Alert, others: Iterable[Alert]) -> list[Related]:
    related = [Related(how, other) for other in others if (how := _relation(alert, other))]
    related.sort(
        key=lambda each: (
            _CLOSEST_FIRST.index(each.relation),
            -SEVERITY_RANK[each.alert.severity],
            abs(each.alert.started - alert.started),
            each.alert.id,
        )
    )
    return related[:MAX_RELATED]


def causes_of(alert: Alert) -> list[str]:
    return _ids(alert, "caused_by")


def linked_ids(alert: Alert) -> list[str]:
    """Its causes, and the members of a site incident."""
    return causes_of(alert) + _ids(alert, "alerts")


def _ids(alert: Alert, name: str) -> list[str]:
    ids = alert.evidence.get(name)
    return list(map(str, ids)) if isinstance(ids, list) else []


def _relation(alert: Alert, other: Alert) -> Relation | None:
    if other.id in causes_of(alert):
        return "cause"
    if alert.id in causes_of(other):
        return "consequence"
    if alert.id in _ids(other, "alerts"):
        return "incident"
    if other.id in _ids(alert, "alerts"):
        return "member"
    same_source = other.source == alert.source
    if same_source and any(job.job and job in alert.jobs for job in other.jobs):
        return "same jobs"
    if _ended_before(alert, other) or _ended_before(other, alert):
        return None
    if alert.host and other.host == alert.host:
        return "same host"
    if same_source and alert.workflow and other.workflow == alert.workflow:
        return "same workflow"
    return None


def _ended_before(first: Alert, second: Alert) -> bool:
    return first.status == "resolved" and first.time < second.started
