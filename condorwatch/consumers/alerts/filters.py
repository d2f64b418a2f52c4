"""Turns the alerts topic's records into the alerts that one reader should see."""

import logging
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime
from difflib import get_close_matches
from math import inf
from typing import NamedTuple, Protocol, Self

from condorwatch.caches import drop_older_half
from condorwatch.errors import InputError
from condorwatch.schema.alerts import SEVERITY_RANK, Alert, WorkflowRef, decode_alert
from condorwatch.schema.status import WorkflowStatus
from condorwatch.schema.transitions import FUTURE_SLACK_S, WorkflowFacts

REMEMBERED = 200_000  # at least this many recent alerts' repeats are recognised
# Only to catch misspellings: a filter may also name a kind that a later release adds.
_KINDS = (
    *("job_failed", "job_held", "job_slow", "job_waiting", "job_retrying", "job_bouncing"),
    *("job_lost", "job_duplicated", "output_missing", "record_missing", "rate_shift"),
    *("workflow_stalled", "workflow_failing", "workflow_failed", "host_failing", "resource_down"),
    *("daemon_fault", "source_fault", "source_silent", "site_incident", "factory_paused"),
    *("job_unusual", "resource_mismatch", "workflow_late"),
)
_JOB_OR_CLUSTER = re.compile(r"(\d{1,12})(?:\.\d*)?", re.ASCII)

Names = str | Iterable[str] | None

log = logging.getLogger(__name__)


class TopicRecord(Protocol):
    """The fields of a Kafka record that we read, declared here to avoid importing the client."""

    partition: int
    offset: int
    timestamp: int
    value: bytes | None


def names(given: Names) -> tuple[str, ...]:
    """One name, several or none."""
    several = [given] if isinstance(given, str) else given or ()
    return tuple(filter(None, map(str.strip, several)))


def _words(given: Names) -> tuple[str, ...]:
    return names(",".join(names(given)).split(","))


def cluster_number(name: str) -> int | None:
    """The cluster of "4131" or "4131.7"."""
    found = _JOB_OR_CLUSTER.fullmatch(name)
    return int(found[1]) if found else None


def is_named(workflow: WorkflowRef | WorkflowFacts | WorkflowStatus, given: Iterable[str]) -> bool:
    """Whether one of `given` is the workflow's id, name or directory."""
    return any(
        name in (workflow.id, workflow.name) or name.rstrip("/") == workflow.path for name in given
    )


@dataclass(frozen=True)
class Filter:
    """Chooses alerts. An alert must match one value of every field that is set."""

    min_severity: str = "info"
    owners: Collection[str] = ()
    workflows: Collection[str] = ()  # ids, names, directories or cluster numbers
    kinds: Collection[str] = ()
    sources: Collection[str] = ()
    directories: Collection[str] = ()  # the absolute paths of those in `workflows`

    @classmethod
    def given(
        cls, min_severity: str, owner: Names, workflow: Names, kind: Names, source: Names
    ) -> Self:
        """Checks what a user typed, since a filter that matches nothing would lose alerts."""
        if min_severity not in SEVERITY_RANK:
            raise InputError(f"min_severity is {min_severity!r}; use info, warning or critical.")
        kinds = [each.lower() for each in _words(kind)]
        for each in kinds:
            near = get_close_matches(each, _KINDS, n=1, cutoff=0.66)
            if near and each not in _KINDS:
                raise InputError(f"There is no kind of alert {each}; the nearest is {near[0]}.")
        return cls(min_severity, _words(owner), names(workflow), kinds, _words(source))

    def fits(self, alert: Alert) -> bool:
        return (
            SEVERITY_RANK[alert.severity] >= SEVERITY_RANK[self.min_severity]
            and (not self.kinds or alert.kind in self.kinds)
            and (not self.sources or alert.source in self.sources)
            and self.fits_work(alert.owner, alert.workflow, (each.job for each in alert.jobs))
        )

    def fits_work(
        self,
        owner: str | None,
        workflow: WorkflowRef | WorkflowFacts | WorkflowStatus | None,
        jobs: Iterable[str | None] = (),
    ) -> bool:
        if self.owners and (owner or "").casefold() not in map(str.casefold, self.owners):
            return False
        if not self.workflows or workflow is None:
            return not self.workflows
        if is_named(workflow, (*self.workflows, *self.directories)):
            return True
        clusters = {cluster_number(name) for name in self.workflows} - {None}
        return bool(clusters) and any(cluster_number(job or "") in clusters for job in jobs)


@dataclass(frozen=True)
class Period:
    """A range of event time, in Unix seconds."""

    start: float = -inf
    end: float = inf

    @classmethod
    def between(cls, start: datetime | None, end: datetime | None = None) -> Self:
        return cls(start.timestamp() if start else -inf, end.timestamp() if end else inf)

    def __contains__(self, time: float) -> bool:
        return self.start <= time <= self.end

    @property
    def first_sent(self) -> float | None:
        """The earliest Kafka timestamp to read, allowing for a clock that is ahead."""
        return None if self.start == -inf else self.start - FUTURE_SLACK_S


class Selection:
    """Applies a filter, but follows an alert that was shown once to its resolution."""

    def __init__(self, wanted: Filter, period: Period) -> None:
        self._wanted, self._period = wanted, period
        self._shown: set[str] = set()

    def fits(self, alert: Alert) -> bool:
        return alert.time.timestamp() in self._period and self._wanted.fits(alert)

    def admits(self, alert: Alert) -> bool:
        followed = alert.id in self._shown and alert.time.timestamp() <= self._period.end
        if not followed and not self.fits(alert):
            return False
        if alert.status == "firing":
            self._shown.add(alert.id)
        else:
            self._shown.discard(alert.id)
        return True


class AlertVersion(NamedTuple):
    """Orders the records of one alert."""

    revision: int
    time: float
    resolved: bool

    @classmethod
    def of(cls, alert: Alert) -> Self:
        return cls(alert.revision, alert.time.timestamp(), alert.status == "resolved")

    def supersedes(self, known: Self) -> bool:
        """Compares revisions. A worker that lost its state restarts at 1, but may resolve."""
        if self.resolved and not known.resolved and self.time > known.time:
            return True
        return (self.revision, self.resolved) > (known.revision, known.resolved)


class AlertDecoder:
    """Decodes records, and skips unreadable ones, repeats and outdated revisions."""

    def __init__(self, remembered: int = REMEMBERED) -> None:
        self._remembered = remembered
        self._versions: dict[str, AlertVersion] = {}

    def decode(self, record: TopicRecord) -> Alert | None:
        if record.value is None:
            return None
        try:
            alert = decode_alert(record.value)
            if not (alert.started.tzinfo and alert.time.tzinfo):
                raise ValueError("a time has no zone")
        except (ValueError, RecursionError) as error:
            where = f"partition {record.partition}, offset {record.offset}"
            log.warning("Skipped a record that is not an alert (%s): %.200a", where, str(error))
            return None
        return alert if self._is_new(alert) else None

    def _is_new(self, alert: Alert) -> bool:
        version = AlertVersion.of(alert)
        known = self._versions.pop(alert.id, None)
        drop_older_half(self._versions, 2 * self._remembered)
        newest = known if known and not version.supersedes(known) else version
        self._versions[alert.id] = newest
        return newest is version


def worst_first(alert: Alert) -> tuple[object, ...]:
    """A sort key."""
    return alert.status == "resolved", -SEVERITY_RANK[alert.severity], -alert.count, alert.started
