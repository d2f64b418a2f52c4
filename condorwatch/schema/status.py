"""The compacted topics: the newest state of each workflow and of each source."""

from datetime import datetime
from typing import Final, Literal

from msgspec import Struct, field

from condorwatch.schema.alerts import Severity
from condorwatch.schema.forecast import Blocked, Finish, LastGoodRun
from condorwatch.schema.totals import Breakdown, Totals
from condorwatch.schema.usage import Advice, TypeUsage

SCHEMA: Final = 1
RATE_EVENTS: Final = ("submitted", "started", "succeeded", "failed", "held")
RATE_WINDOWS: Final = {"1m": 60, "5m": 300, "15m": 900, "1h": 3600}


class OpenAlert(Struct, frozen=True):
    """An alert of this workflow that is firing."""

    id: str
    kind: str
    severity: Severity


class Counts(Struct):
    """The jobs of the latest run by their present state, without earlier attempts."""

    idle: int = 0
    running: int = 0
    held: int = 0
    succeeded: int = 0
    failed: int = 0
    removed: int = 0


class Series(Struct):
    """Event counts over time. A row is an interval's start, then a count for each rate event."""

    step: int  # seconds
    rows: list[list[int]]


class SlowRun(Struct, frozen=True):
    """A job that was found slow. Times are in seconds."""

    job: str
    seconds: float
    limit: float  # the one that it passed
    running: bool


class TypeStatus(Struct):
    """Run times of one job type, in seconds."""

    type: str
    finished: int
    recent: list[float]
    limit: float | None  # the learned limit; None while there is too little history
    usage: TypeUsage | None = None
    advice: Advice | None = None
    slow: list[SlowRun] = []  # a sample; most are not learned from, so `recent` lacks them
    running: list[float] = []  # the time so far of the longest-running jobs that are not slow
    declared_limit: float | None = None  # from the settings or the submit description


class WorkflowStatus(Struct, kw_only=True):
    """A record of the workflows topic, keyed by `SOURCE/ID`."""

    schema: int = SCHEMA
    id: str
    name: str
    path: str
    source: str
    owner: str | None
    parent: str | None
    state: Literal["running", "succeeded", "failed", "removed", "halted", "unknown"]
    started: datetime
    time: datetime
    done: int  # of `total`: nodes of a DAG, jobs of a plain cluster
    total: int
    counts: Counts
    rates: dict[str, dict[str, float]]  # jobs a minute, by event and then by window
    series: Series
    types: list[TypeStatus]
    alerts: list[OpenAlert]
    earlier_attempts: int = 0  # jobs that failed or were removed, and were submitted again
    clusters: list[tuple[int, int]] = []  # its cluster numbers, as ranges that include both ends
    totals: Totals = field(default_factory=Totals)  # of this run's attempts that have ended
    by: Breakdown = field(default_factory=Breakdown)
    finish: Finish | None = None  # None once it has ended, if it is blocked, or if no work is known
    blocked: Blocked | None = None
    last_good_run: LastGoodRun | None = None
    earlier_runs: int = 0  # runs of it that began before the latest
    rerun: str | None = None  # the command that runs an ended DAG's failed work again
    cluster: int | None = None  # DAGMan's own, or the newest plain cluster
    batch: str | None = None  # a DAG's batch name; that of plain clusters is their `name`


class SourceStatus(Struct, kw_only=True):
    """A record of the sources topic, keyed by the source's name."""

    schema: int = SCHEMA
    source: str
    clock: datetime  # its event time
    seen: datetime | None = None  # when its newest record was sent
    closed: bool = False
    parked: bool = False
    workflows: int = 0
    live_jobs: int = 0
    open_alerts: int = 0
    skipped_records: int = 0
    retired: bool = False  # by `condorwatch retire`; it is then closed too
    expired: bool = False  # it has been away so long that its alerts have expired
