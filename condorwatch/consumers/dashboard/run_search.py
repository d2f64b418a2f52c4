"""The filters of the Runs and Report pages, and the runs that fit them."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, tzinfo
from typing import NamedTuple, Self
from urllib.parse import urlencode

from condorwatch.consumers.dashboard.search import MORE_ROWS, MOST_ROWS, words_of
from condorwatch.errors import InputError
from condorwatch.schema.runs import RunRow

_FIRST_ROWS = 50
_YEARS = range(1971, 9999)  # each day of these is a valid time in every zone


@dataclass(frozen=True)
class RunSearch:
    """What a visitor asked for, as it was typed. An empty field restricts nothing."""

    q: str = ""
    owner: str = ""
    source: str = ""
    state: str = ""
    since: str = ""
    until: str = ""
    rows: int = _FIRST_ROWS

    @classmethod
    def from_query(cls, query: Mapping[str, str], owner: str | None) -> Self:
        """`owner` is the only one whose runs this visitor may see, whatever the query says."""
        names = ("q", "owner", "source", "state", "since", "until")
        texts = {name: query.get(name, "").strip() for name in names}
        if owner is not None:
            texts["owner"] = owner
        rows = query.get("rows", "")
        return cls(**texts, rows=min(int(rows[:6]), MOST_ROWS) if rows.isdecimal() else _FIRST_ROWS)

    def period(self, zone: tzinfo | None) -> tuple[datetime | None, datetime | None]:
        """Both days count whole."""
        since, until = _moment(self.since, time.min, zone), _moment(self.until, time.max, zone)
        if since and until and since > until:
            raise InputError("The first day is later than the last, so the period is empty.")
        return since, until

    def chosen(self, runs: Iterable[RunRow]) -> Iterator[RunRow]:
        """The runs that fit all but the period."""
        words = words_of(self.q)
        for run in runs:
            if (
                self.owner in ("", run.owner)
                and self.source in ("", run.source)
                and self.state in ("", run.state)
                and all(word in text_of(run) for word in words)
            ):
                yield run

    def query_for_more(self) -> str | None:
        if self.rows >= MOST_ROWS:
            return None
        query = vars(self) | {"rows": self.rows + MORE_ROWS}
        return urlencode({name: value for name, value in query.items() if value})


class RunListing(NamedTuple):
    """The newest of the runs that ended in a period, and counts of them all."""

    since: datetime
    until: datetime
    newest: list[RunRow]
    states: Counter[str]
    owners: set[str | None]


def list_runs(runs: Iterable[RunRow], since: datetime, until: datetime, most: int) -> RunListing:
    """In one pass, since a year of runs does not fit in memory."""
    states: Counter[str] = Counter()
    owners: set[str | None] = set()

    def counted() -> Iterator[RunRow]:
        for run in runs:
            if run.state != "running" and since <= run.time <= until:
                states[run.state] += 1
                owners.add(run.owner)
                yield run

    newest = heapq.nlargest(max(most, 1), counted(), key=lambda run: (run.time, run.id))
    return RunListing(since, until, newest, states, owners)


def text_of(run: RunRow) -> str:
    """What a run can be found by."""
    workflow = run.workflow
    words = (run.id, workflow.id, workflow.name, workflow.path, run.owner or "", run.source)
    return " ".join(words).lower()


def _moment(text: str, at: time, zone: tzinfo | None) -> datetime | None:
    if not text:
        return None
    try:
        if (day := date.fromisoformat(text)).year in _YEARS:
            return datetime.combine(day, at, zone).astimezone(zone)
    except ValueError:
        pass
    raise InputError(f"{text[:40]} is not a day since {_YEARS.start}. Write it as YYYY-MM-DD.")
