"""When a workflow will finish, what blocks it, and how it differs from its last good run."""

import re
from datetime import datetime, timedelta
from typing import Final, Literal

from msgspec import Struct

from condorwatch.text import duration, plural

Basis = Literal["earlier_runs", "this_run", "wait"]
Measure = Literal["run_seconds", "wait_seconds", "memory_mb", "failures"]

NARROW: Final = 0.25  # an interval within this share of the time left is given as one time
SOON: Final = timedelta(hours=1)  # up to here, "in 20 min" is plainer than a time of day
WIDE: Final = timedelta(hours=12)  # from here, hours and minutes would claim too much
_PARTS_OF_DAY: Final = ("night", "morning", "afternoon", "evening")  # of six hours each
BRIEF_WIDTH: Final = 22
_WEEKDAY: Final = re.compile(r"\b[A-Z][a-z]+day\b")
# What a brief wording gives up, in turn, until it fits.
_SHORTER: Final = (
    (r"early today|this \w+", "today"),
    (" to ", "-"),
    (r" \d\d:\d\d$| \d{4}\b", ""),
)


class Finish(Struct, frozen=True):
    """The expected end of a running workflow, and its 80% interval."""

    expected: datetime
    earliest: datetime
    latest: datetime
    basis: Basis = "this_run"  # with `wait`, no job has started, and the times are only a guess
    submitted_only: bool = False  # more work may be submitted, of which nothing is known


class Blocked(Struct, frozen=True):
    """What keeps a running workflow, with its sub-DAGs, from finishing well until someone acts."""

    held: int = 0  # jobs that no policy will release
    failed: int = 0  # nodes that have no attempt left
    paused: bool = False  # a late-materialized cluster makes no more jobs

    def describe(self) -> str:
        """Such as "blocked by 3 held jobs and 1 failed node"."""
        causes = [
            self.held and plural(self.held, "held job"),
            self.failed and plural(self.failed, "failed node"),
            self.paused and "a paused cluster",
        ]
        return "blocked by " + " and ".join(cause for cause in causes if cause)


class Difference(Struct, frozen=True):
    """A job type's mean run time or wait, its peak memory, or its count of failed attempts."""

    type: str
    measure: Measure
    now: float
    before: float

    def describe(self) -> str:
        """Such as "runs for 25 min, against 10 min". The type's name goes before it."""
        if self.measure == "failures":
            return f"has {plural(round(self.now), 'failure')}, against {self.before:,.0f}"
        if self.measure == "memory_mb":
            return f"uses up to {self.now:,.0f} MB of memory, against {self.before:,.0f} MB"
        verb = "runs" if self.measure == "run_seconds" else "waits"
        return f"{verb} for {duration(self.now)}, against {duration(self.before)}"


class LastGoodRun(Struct, frozen=True):
    """The owner's last run of this workflow that succeeded, and what is clearly different now."""

    started: datetime
    seconds: float
    differences: list[Difference]


def describe_finish(finish: Finish, now: datetime) -> str:
    """Words the interval no more exactly than it is known, in the time zone of `now`.

    A caller adds that it covers only the submitted jobs, if `finish.submitted_only`.

    Examples
    --------
    >>> now = datetime.fromisoformat("2026-03-02T15:00Z")
    >>> def words(*hours):
    ...     return describe_finish(Finish(*(now + timedelta(hours=h) for h in hours)), now)
    >>> words(0.5, 0.25, 0.75), words(4, 3.9, 4.2)
    ('in 15 to 45 min', 'about 19:00')
    >>> words(3, 2, 5), words(30, 7, 70)
    ('between 17:00 and 20:00', 'between tonight and Thursday')
    """
    if finish.basis == "wait":
        return "too early to say"
    expected, earliest, latest = (
        max(now, time).astimezone(now.tzinfo)
        for time in (finish.expected, finish.earliest, finish.latest)
    )
    narrow = latest - earliest <= NARROW * (expected - now)
    if latest - now <= SOON:
        least, likely, most = (_minutes(time - now) for time in (earliest, expected, latest))
        if not least or most == 1:
            return f"within {max(1, most)} min"
        return f"in about {likely} min" if narrow or least == most else f"in {least} to {most} min"
    if latest - earliest < WIDE:
        if narrow:
            return f"about {_time(expected, now)}"
        first = _time(earliest, now) if _minutes(earliest - now) else "now"
        same_day = earliest.date() == latest.date()
        return f"between {first} and {_time(latest, latest if same_day else now)}"
    first = _part_of_today(earliest) if earliest.date() == now.date() else _day(earliest, now)
    last = _part_of_today(latest) if latest.date() == now.date() else _day(latest, now)
    return f"some time {_on(last)}" if first == last else f"between {first} and {last}"


def describe_finish_briefly(finish: Finish, now: datetime) -> str:
    """The same for a table's cell, in at most 22 characters, such as "17:55 to 20:10"."""
    words = describe_finish(finish, now).removeprefix("between ").replace(" and ", " to ")
    words = _WEEKDAY.sub(lambda day: day[0][:3], words.removeprefix("some time "))
    for long, short in _SHORTER:
        if len(words) > BRIEF_WIDTH:
            words = re.sub(long, short, words)
    return words


def _minutes(span: timedelta) -> int:
    return round(span / timedelta(minutes=1))


def _time(time: datetime, now: datetime) -> str:
    return f"{time:%H:%M}" if time.date() == now.date() else f"{_day(time, now)} {time:%H:%M}"


def _part_of_today(time: datetime) -> str:
    part = _PARTS_OF_DAY[time.hour // 6]
    return {"night": "early today", "evening": "tonight"}.get(part, f"this {part}")


def _day(time: datetime, now: datetime) -> str:
    days = (time.date() - now.date()).days
    if days < 7:
        return "tomorrow" if days == 1 else f"{time:%A}"
    return f"{time.day} {time:%b}" + (f" {time.year}" if days > 300 else "")


def _on(day: str) -> str:
    return day if day == "tomorrow" else f"on {day}"
