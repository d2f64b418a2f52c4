"""Assembles an alert's explanation from alert records and transitions, without any I/O."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Literal, get_args

from msgspec import Struct

from condorwatch.consumers.attempts import AttemptHistory, Attempts, describe_facts
from condorwatch.consumers.explain.order import in_log_order
from condorwatch.errors import InputError
from condorwatch.schema.alerts import LISTED_JOBS, SEVERITY_RANK, Alert, JobRef, to_datetime
from condorwatch.schema.duplicates import without_copies
from condorwatch.schema.transitions import Event, Transition, Usage

MAX_STEPS = 60  # about a screenful; the middle of a longer timeline is left out
SHORT_ID = 8  # two ids are very unlikely to share this many hexadecimal digits
MAX_RELATED = 20  # the closest are kept
_IN_USAGE = ("used_", "requested_", "allocated_")  # the starts of details that `usage` repeats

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
    note: str  # exit code, reason, error line and usage, in words


class Timeline(Struct, frozen=True):
    """What happened to one listed job, and to the other attempts of its node."""

    job: str | None
    node: str | None
    hosts: list[str]
    steps: list[TimelineStep]
    omitted: int  # steps left out of the middle of a long timeline
    usage: Usage | None = None  # of the latest attempt
    cpu_seconds: float | None = None  # likewise
    lost_to_evictions_seconds: float = 0.0
    lost_to_holds_seconds: float = 0.0  # the attempts that a hold cut short, not the time held
    lost_to_failures_seconds: float = 0.0  # and to removals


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


class NoSuchAlertError(InputError):
    """No alert's id begins with what was given."""


def records_of_one(start: str, found: Sequence[Alert]) -> list[Alert]:
    """Sorts the records whose id begins with `start`, which must all be of one alert."""
    if len(ids := sorted({alert.id for alert in found})) > 1:
        examples = ", ".join(ids[:3])
        raise InputError(f"{len(ids):,} alerts start with {start} ({examples}); give more.")
    return sorted(found, key=lambda alert: alert.revision)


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
    alert, jobs = history[-1], listed_jobs(history)
    if not jobs:
        return []
    if alert.workflow:
        return job_timelines(alert.workflow.id, jobs, transitions)
    by_job: dict[str | None, dict[str, list[Transition]]] = defaultdict(lambda: defaultdict(list))
    for each in transitions:
        if each.job:
            by_job[each.job][each.workflow].append(each)
    return [timeline_of(job, _closest_to(history, by_job[job.job])) for job in jobs]


def _closest_to(
    history: Sequence[Alert], by_workflow: dict[str, list[Transition]]
) -> list[Transition]:
    """An alert about a host names no workflow, and several may have a job with that number."""
    host, times = history[-1].host, [each.time.timestamp() for each in history]

    def distance(steps: list[Transition]) -> tuple[bool, bool, float]:
        elsewhere = bool(host) and all(each.host != host for each in steps)
        apart = min(abs(each.time - time) for each in steps for time in times)
        return not steps[0].workflow, elsewhere, apart

    return min(by_workflow.values(), key=distance, default=[])


def job_timelines(
    workflow: str, jobs: Sequence[JobRef], transitions: Iterable[Transition]
) -> list[Timeline]:
    """The timelines of some jobs of one workflow. The attempts of a node share one."""
    first: dict[tuple[str | None, str], JobRef] = {}
    for job in jobs:
        first.setdefault(work_of(job.job, job.node), job)
    found: dict[JobRef, list[Transition]] = {job: [] for job in first.values()}
    by_job = {job.job: first[work_of(job.job, job.node)] for job in jobs if job.job}
    shared: set[str | None] = set()  # job numbers that another workflow has too
    for each in transitions:
        if each.workflow not in (workflow, ""):  # the negotiator's log names no workflow
            shared.add(each.job)
        else:
            listed = by_job.get(each.job or "") or first.get(work_of(each.job, each.node))
            if listed:
                found[listed].append(each)
                if each.job:
                    by_job[each.job] = listed
    return [
        timeline_of(job, [each for each in seen if each.workflow or each.job not in shared])
        for job, seen in found.items()
    ]


def work_of(job: str | None, node: str | None) -> tuple[str | None, str]:
    """Equal for the attempts of a node. The jobs of a node that queues many at once differ."""
    return (node, (job or "").partition(".")[2] or "0") if node else (None, job or "")


def timeline_of(job: JobRef, transitions: Sequence[Transition]) -> Timeline:
    told = [each for each in transitions if each.event != Event.OBSERVED or each.reason]
    ordered = in_log_order(_without_repeats(told))
    steps = [
        TimelineStep(to_datetime(each.time), each.event, each.job, each.host, _note(each))
        for each in without_copies(ordered)
    ]
    hosts = list(dict.fromkeys(step.host for step in steps if step.host))
    omitted = max(0, len(steps) - MAX_STEPS)
    del steps[MAX_STEPS // 2 : MAX_STEPS // 2 + omitted]
    history = AttemptHistory()
    history.add(ordered)
    attempts = list(history.by_job().values()) or [Attempts()]
    is_service = any(each.facts and each.facts.service for each in ordered)  # it ends by removal
    return Timeline(
        job.job,
        job.node,
        hosts,
        steps,
        omitted,
        attempts[-1].usage,
        attempts[-1].cpu,
        round(sum(each.lost_to_evictions for each in attempts), 3),
        round(sum(each.lost_to_holds for each in attempts), 3),
        0.0 if is_service else round(sum(each.lost_to_failures for each in attempts), 3),
    )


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
    parts += [
        f"{name} {value}"
        for name, value in (transition.detail or {}).items()
        if not (transition.usage and name.startswith(_IN_USAGE))
    ]
    parts.append(describe_facts(transition))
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
    may_share_jobs = (
        not (alert.workflow and other.workflow) or alert.workflow.id == other.workflow.id
    )
    if same_source and may_share_jobs and any(job.job and job in alert.jobs for job in other.jobs):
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
