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


class Difference(Struct, frozen=True):
    change: Literal["appear", "vanish", "move"]
    moved: dict[str, tuple[object, object]]  # raised, severity, count or resolved: before, after
    before: Alert | None  # the newest record of each
    after: Alert | None


@dataclass(eq=False)
class Life:
    """All the records of one alert."""

    newest: Alert
    raised: datetime
    severity: Severity = "info"  # the highest
    count: int = 0  # the highest
    jobs: dict[JobRef, None] = field(default_factory=dict)
    wanted: bool = False
    whole: bool = True  # False if the topic has lost its first records

    @property
    def resolved(self) -> datetime | None:
        return self.newest.time if self.newest.status == "resolved" else None

    @property
    def problem(self) -> tuple[object, ...]:
        alert = self.newest
        return alert.source, alert.workflow and alert.workflow.id, alert.kind, alert.cause


def lives(records: Iterable[Alert], wanted: Callable[[Alert], bool]) -> dict[str, Life]:
    found: dict[str, Life] = {}
    for record in records:
        life = found.get(record.id)
        if life is None:
            life = found[record.id] = Life(record, record.time, whole=record.revision == 1)
        elif record.revision > life.newest.revision:
            life.newest = record
        else:
            continue  # a repeat
        life.severity = max(life.severity, record.severity, key=SEVERITY_RANK.__getitem__)
        life.count = max(life.count, record.count)
        life.jobs.update(dict.fromkeys(record.jobs))
        life.wanted |= wanted(record)
    return found


def compare(before: dict[str, Life], after: dict[str, Life]) -> tuple[list[Difference], int]:
    """The differences in the order of time, and how many alerts are the same."""
    old, new = dict(before), dict(after)
    pairs: list[tuple[Life, Life]] = []
    for pairing in (_by_id, _by_job, _by_time):
        for first, second in list(pairing(old, new)):
            pairs.append((old.pop(first.newest.id), new.pop(second.newest.id)))
    pairs = [(first, second) for first, second in pairs if first.wanted or second.wanted]
    moves = [
        (second.raised, Difference("move", moved, first.newest, second.newest))
        for first, second in pairs
        if (moved := _moved(first, second))
    ]
    gone = [(x.raised, Difference("vanish", {}, x.newest, None)) for x in old.values() if x.wanted]
    come = [(x.raised, Difference("appear", {}, None, x.newest)) for x in new.values() if x.wanted]
    ordered = sorted([*moves, *gone, *come], key=lambda each: each[0])
    return [difference for _, difference in ordered], len(pairs) - len(moves)


def _moved(first: Life, second: Life) -> dict[str, tuple[object, object]]:
    names = ["resolved"]
    if first.whole and second.whole:
        names = ["raised", "severity", "count", *names]
    values = {name: (getattr(first, name), getattr(second, name)) for name in names}
    return {name: pair for name, pair in values.items() if pair[0] != pair[1]}


def _by_id(old: dict[str, Life], new: dict[str, Life]) -> Iterator[tuple[Life, Life]]:
    return ((old[alert_id], life) for alert_id, life in new.items() if alert_id in old)


def _by_job(old: dict[str, Life], new: dict[str, Life]) -> Iterator[tuple[Life, Life]]:
    listing: dict[object, list[Life]] = defaultdict(list)
    for life in old.values():
        for job in life.jobs:
            listing[life.problem, job].append(life)
    taken: set[Life] = set()
    for life in new.values():
        sharing = (other for job in life.jobs for other in listing.get((life.problem, job), ()))
        if free := [other for other in sharing if other not in taken]:
            nearest = min(free, key=lambda other: abs(other.raised - life.raised))
            taken.add(nearest)
            yield nearest, life


def _by_time(old: dict[str, Life], new: dict[str, Life]) -> Iterator[tuple[Life, Life]]:
    """For alerts about no job, or about more than they list."""
    groups: dict[object, tuple[list[Life], list[Life]]] = defaultdict(lambda: ([], []))
    for side, run in enumerate((old, new)):
        for life in sorted(run.values(), key=lambda life: life.raised, reverse=True):
            if not life.jobs or life.count > len(life.jobs):
                groups[life.problem, life.newest.host][side].append(life)
    for firsts, seconds in groups.values():
        while firsts and seconds:
            if (firsts[-1].resolved or _NEVER) < seconds[-1].newest.started:
                firsts.pop()
            elif (seconds[-1].resolved or _NEVER) < firsts[-1].newest.started:
                seconds.pop()
            else:
                yield firsts.pop(), seconds.pop()
