"""Which alerts appear, vanish or move between two runs.

An id includes the alert's start, so it changes when a threshold does. Alerts are paired by id
where they can be, then by a job that both list, and last by overlapping in time.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from msgspec import Struct

from condorwatch.schema.alerts import SEVERITY_RANK, Alert, JobRef, Severity

_NEVER = datetime.max.replace(tzinfo=UTC)


class AlertDifference(Struct, frozen=True):
    """One alert that differs between two runs."""

    change: Literal["appear", "vanish", "move"]
    moved: dict[str, tuple[object, object]]  # raised, severity, count or resolved: before, after
    before: Alert | None  # the newest record of each
    after: Alert | None


@dataclass(eq=False)
class AlertHistory:
    """A summary of all the records of one alert."""

    newest: Alert
    raised: datetime
    severity: Severity = "info"  # the highest
    count: int = 0  # the highest
    jobs: dict[JobRef, None] = field(default_factory=dict)
    wanted: bool = False
    whole: bool = True  # False if the topic has lost its first records

    def add(self, record: Alert, wanted: bool) -> None:
        self.newest = record
        self.severity = max(self.severity, record.severity, key=SEVERITY_RANK.__getitem__)
        self.count = max(self.count, record.count)
        self.jobs.update(dict.fromkeys(record.jobs))
        self.wanted |= wanted

    @property
    def resolved(self) -> datetime | None:
        return self.newest.time if self.newest.status == "resolved" else None

    @property
    def problem(self) -> tuple[object, ...]:
        alert = self.newest
        return alert.source, alert.workflow and alert.workflow.id, alert.kind, alert.cause


Run = dict[str, AlertHistory]  # by alert id
Pair = tuple[AlertHistory, AlertHistory]  # before and after


def histories(records: Iterable[Alert], wanted: Callable[[Alert], bool]) -> Run:
    found: Run = {}
    for record in records:
        if record.id not in found:
            found[record.id] = AlertHistory(record, record.time, whole=record.revision == 1)
        elif record.revision <= found[record.id].newest.revision:
            continue  # a repeat
        found[record.id].add(record, wanted(record))
    return found


def compare(before: Run, after: Run) -> tuple[list[AlertDifference], int]:
    """The differences in the order of time, and how many alerts are the same."""
    old, new = dict(before), dict(after)
    pairs: list[Pair] = []
    for pairing in (_by_id, _by_job, _by_time):
        for first, second in list(pairing(old, new)):
            pairs.append((old.pop(first.newest.id), new.pop(second.newest.id)))
    pairs = [(first, second) for first, second in pairs if first.wanted or second.wanted]
    moves = [
        (second.raised, AlertDifference("move", moved, first.newest, second.newest))
        for first, second in pairs
        if (moved := _moved(first, second))
    ]
    gone = [
        (x.raised, AlertDifference("vanish", {}, x.newest, None)) for x in old.values() if x.wanted
    ]
    come = [
        (x.raised, AlertDifference("appear", {}, None, x.newest)) for x in new.values() if x.wanted
    ]
    ordered = sorted([*moves, *gone, *come], key=lambda each: each[0])
    return [difference for _, difference in ordered], len(pairs) - len(moves)


def _moved(first: AlertHistory, second: AlertHistory) -> dict[str, tuple[object, object]]:
    names = ["resolved"]
    if first.whole and second.whole:
        names = ["raised", "severity", "count", *names]
    values = {name: (getattr(first, name), getattr(second, name)) for name in names}
    return {name: pair for name, pair in values.items() if pair[0] != pair[1]}


def _by_id(old: Run, new: Run) -> Iterator[Pair]:
    return ((old[alert_id], alert) for alert_id, alert in new.items() if alert_id in old)


def _by_job(old: Run, new: Run) -> Iterator[Pair]:
    listing: dict[object, list[AlertHistory]] = defaultdict(list)
    for alert in old.values():
        for job in alert.jobs:
            listing[alert.problem, job].append(alert)
    taken: set[AlertHistory] = set()
    for alert in new.values():
        sharing = (other for job in alert.jobs for other in listing.get((alert.problem, job), ()))
        if free := [other for other in sharing if other not in taken]:
            nearest = min(free, key=lambda other: abs(other.raised - alert.raised))
            taken.add(nearest)
            yield nearest, alert


def _by_time(old: Run, new: Run) -> Iterator[Pair]:
    """For alerts about no job, or about more than they list."""
    groups: dict[object, tuple[list[AlertHistory], list[AlertHistory]]] = defaultdict(
        lambda: ([], [])
    )
    for side, run in enumerate((old, new)):
        for alert in sorted(run.values(), key=lambda each: each.raised, reverse=True):
            if not alert.jobs or alert.count > len(alert.jobs):
                groups[alert.problem, alert.newest.host][side].append(alert)
    for firsts, seconds in groups.values():
        while firsts and seconds:
            if (firsts[-1].resolved or _NEVER) < seconds[-1].newest.started:
                firsts.pop()
            elif (seconds[-1].resolved or _NEVER) < firsts[-1].newest.started:
                seconds.pop()
            else:
                yield firsts.pop(), seconds.pop()
