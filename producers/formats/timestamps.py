"""Turns the timestamps of one log into Unix time."""

import re
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache

from condorwatch import clock

DAY_S = 86400
SKEW_S = 300  # writers' clocks and flushes differ by less than this
BACKWARDS_S = 60 * DAY_S  # a year-less date further back than this is next year's
ZONE_STEP_S = 900  # time zones differ by multiples of 15 minutes
WIDEST_ZONE_GAP_S = 26 * 3600  # between any two zones
_SAME_MOMENT_S = 20  # two programs log one happening within this time
_HALF_YEAR_S = 183 * DAY_S  # the logs of one run end closer together than this

_TIMESTAMP = re.compile(
    rb"(?:(?P<iso>\d{4})-)?(?P<month>\d\d?)[-/](?P<day>\d\d?)(?:/(?P<year>\d{4}|\d\d))?[ T]"
    rb"(?P<hour>\d\d?):(?P<minute>\d\d):(?P<second>[0-6]\d(?:\.\d{1,9})?)"
    rb"(?P<zone>Z|[-+]\d\d:?\d\d)?"
)
_EPOCH = re.compile(rb"\d{9,10}(?:\.\d{1,9})?")


class TimestampParser:
    """Parses a log's timestamps in order, inferring the year and the hour that autumn repeats.

    A `zone` of None is this machine's. `reference` is when the file was last written. A timestamp
    later than `reference`, `now` and the clock is in the future, and is moved back.

    >>> parser = TimestampParser(UTC, reference=1767312000)  # 2 January 2026
    >>> parser.parse(b"01/01 00:00:01") - parser.parse(b"12/31 23:59:59")
    2.0
    """

    __slots__ = (
        "_asked_for", "_ceiling", "_minute", "_minute_start", "_not_before", "_previous",
        "_reference", "_seconds_at", "_suffix", "_usual_zone", "_zone", "future",
    )  # fmt: skip

    def __init__(self, zone: tzinfo | None, reference: float, now: float = 0) -> None:
        self._zone = self._usual_zone = zone
        self._previous: float | None = None
        self._seconds_at = 0
        self._minute_start = 0.0
        self._suffix = b""
        self.future = 0  # timestamps that were clamped
        self._asked_for = now if now > clock.now() else 0
        self.expect(0, reference)

    def expect(self, not_before: float, reference: float) -> None:
        """Says when the bytes that come next were written."""
        self._not_before = not_before
        self._reference = reference
        self._ceiling = max(reference, self.present)
        self._minute: bytes | None = None

    @property
    def present(self) -> float:
        """The latest time at which an event can have happened."""
        return max(self._asked_for, clock.now())

    def parse(self, text: bytes) -> float:
        """The time of the file's next timestamp. Raises `ValueError` if `text` is not one."""
        if text[: self._seconds_at] == self._minute and text.endswith(self._suffix):
            try:
                seconds = float(text[self._seconds_at :].removesuffix(self._suffix))
                if 0 <= seconds < 61:
                    return self._minute_start + seconds
            except ValueError:
                pass  # the same minute in another form
        self._minute = None
        found = _TIMESTAMP.fullmatch(text)
        when = self._resolve(found) if found else self.peek(text)
        if clock.has_stepped():
            when, found = clock.correct(when), None  # the rest of its minute may differ
        if when > self._ceiling + SKEW_S:
            self.future += 1
            # Hours ahead is a wrong zone, and the event is recent; beyond that it is garbage.
            return self._ceiling if when < self._ceiling + DAY_S else self.latest
        self._previous = when
        if found:
            self._seconds_at = found.start("second")
            self._minute = text[: self._seconds_at]
            self._minute_start = float(round(when - float(found["second"])))
            self._suffix = found["zone"] or b""
        return when

    def peek(self, text: bytes) -> float:
        """What a timestamp says, without clamping it or affecting later ones."""
        if found := _TIMESTAMP.fullmatch(text):
            return self._resolve(found)
        if _EPOCH.fullmatch(text):
            return float(text)
        raise ValueError(f"{text[:40]!r} is not a timestamp")

    def align(self, own: bytes, usual: bytes) -> None:
        """Learns the file's own zone from one moment, as it and a log in the usual zone have it."""
        self._zone, self._minute = self._usual_zone, None
        with suppress(ValueError):
            gap = self.peek(own) - (when := self.peek(usual))
            shift = round(gap / ZONE_STEP_S) * ZONE_STEP_S
            if shift and abs(gap - shift) <= _SAME_MOMENT_S:
                offset = datetime.fromtimestamp(when, UTC).astimezone(self._zone).utcoffset()
                self._zone = timezone(timedelta(seconds=shift) + (offset or timedelta()))

    @property
    def latest(self) -> float:
        """The last time that was parsed, or else when the file was written."""
        return min(self._reference, self._ceiling) if self._previous is None else self._previous

    def end_of_file(self, last: bytes, near: float | None = None) -> float:
        """When a file ends, given its last timestamp. `near` is a time in the same run."""
        found = _TIMESTAMP.fullmatch(last)
        if near is None or found is None or has_year(last):
            return self.peek(last)
        return self._newest_year(found, min(near + _HALF_YEAR_S, self._ceiling + DAY_S))

    def start_of_file(self, first: bytes, end: float) -> float:
        """Dates the first timestamp from the file's end, because a copy's mtime says nothing."""
        found = _TIMESTAMP.fullmatch(first)
        if found is None or has_year(first):
            start = self.peek(first)
        else:
            start = self._newest_year(found, min(end + BACKWARDS_S, self._ceiling + DAY_S))
        self._previous = min(start, self._ceiling)
        return self._previous

    def _resolve(self, found: re.Match[bytes]) -> float:
        if year := found["iso"] or found["year"]:
            return self._in_year(found, int(year) + (2000 if len(year) == 2 else 0))
        limit = self._reference + DAY_S
        if self._previous is not None:
            limit = min(self._previous + 365 * DAY_S - BACKWARDS_S, self._ceiling + DAY_S)
        return self._newest_year(found, max(limit, self._not_before + DAY_S))

    def _newest_year(self, found: re.Match[bytes], limit: float) -> float:
        newest = time.gmtime(limit + DAY_S).tm_year
        for year in range(newest, newest - 9, -1):  # 29 February may be eight years back
            try:
                when = self._in_year(found, year)
            except ValueError:
                continue
            if when <= limit:
                return when
        raise ValueError(f"{found[0]!r} is not a date")

    def _in_year(self, found: re.Match[bytes], year: int) -> float:
        if not 1971 <= year <= 9000:
            raise ValueError(f"{found[0]!r} is not a date")
        _, month, day, _, hour, minute, second, stated = found.groups()
        zone = _stated_zone(stated) if stated else self._zone
        when = _start_of_minute(year, month, day, hour, minute, zone) + float(second)
        if when < (self._previous or 0) - SKEW_S or SKEW_S < self._not_before - when < 7200:
            # A step back is the second pass through the repeated hour, if there is one.
            again = _start_of_minute(year, month, day, hour, minute, zone, fold=1)
            return max(when, again + float(second))
        return when


def has_year(text: bytes) -> bool:
    found = _TIMESTAMP.fullmatch(text)
    return found is None or bool(found["iso"] or found["year"])


@lru_cache(maxsize=2**12)
def _start_of_minute(
    year: int,
    month: bytes,
    day: bytes,
    hour: bytes,
    minute: bytes,
    zone: tzinfo | None,
    fold: int = 0,
) -> float:
    """It is cached, because the logs of one run have the same minutes."""
    fields = int(month), int(day), int(hour), int(minute)
    return datetime(year, *fields, tzinfo=zone, fold=fold).timestamp()


def _stated_zone(suffix: bytes) -> tzinfo:
    if suffix == b"Z":
        return UTC
    offset = timedelta(hours=int(suffix[1:3]), minutes=int(suffix[-2:]))
    return timezone(-offset if suffix.startswith(b"-") else offset)
