"""One run of a workflow as a row: for `status`, `runs`, the runs topic and the mail at its end."""

from datetime import datetime
from typing import Final, Literal

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from condorwatch.schema.alerts import WorkflowRef
from condorwatch.schema.forecast import Blocked, Finish, LastGoodRun
from condorwatch.schema.ids import stable_id
from condorwatch.schema.status import Counts, OpenAlert, WorkflowStatus
from condorwatch.schema.totals import Breakdown, Totals
from condorwatch.schema.usage import Advice, TypeUsage

SCHEMA: Final = 1


class RunType(Struct):
    """One job type of a run."""

    type: str
    finished: int
    usage: TypeUsage | None = None
    advice: Advice | None = None


class RunRow(Struct, kw_only=True):
    """A record of the runs topic, keyed by its owner, with the run's end as its timestamp.

    A record may be repeated, and a run that goes on after all is recorded again. The last record
    with an `id` counts.
    """

    schema: int = SCHEMA
    id: str  # of this run; all the runs of a workflow share `workflow.id`
    workflow: WorkflowRef
    owner: str | None
    source: str
    parent: str | None = None  # the workflow whose sub-DAG this is
    state: Literal["running", "succeeded", "failed", "removed", "halted", "unknown"]
    started: datetime
    time: datetime  # when it ended, or else the time that the row describes
    done: int
    total: int
    counts: Counts
    earlier_attempts: int = 0
    clusters: list[tuple[int, int]] = []
    finish: Finish | None = None
    blocked: Blocked | None = None
    last_good_run: LastGoodRun | None = None
    rerun: str | None = None  # the command that runs an ended DAG's failed work again
    types: list[RunType] = []
    alerts: list[OpenAlert] = []
    totals: Totals = field(default_factory=Totals)
    by: Breakdown = field(default_factory=Breakdown)


_decoder = msgspec.json.Decoder(RunRow)


def row_of(status: WorkflowStatus) -> RunRow:
    return RunRow(
        id=stable_id(status.source, status.id, int(status.started.timestamp())),
        workflow=WorkflowRef(status.id, status.name, status.path),
        owner=status.owner,
        source=status.source,
        parent=status.parent,
        state=status.state,
        started=status.started,
        time=status.time,
        done=status.done,
        total=status.total,
        counts=status.counts,
        earlier_attempts=status.earlier_attempts,
        clusters=status.clusters,
        finish=status.finish,
        blocked=status.blocked,
        last_good_run=status.last_good_run,
        rerun=status.rerun,
        types=[RunType(each.type, each.finished, each.usage, each.advice) for each in status.types],
        alerts=status.alerts,
        totals=status.totals,
        by=status.by,
    )


def row_of_ended(status: WorkflowStatus) -> RunRow:
    """The row of a run that is over, even if no log shows its end and only another run began."""
    row = row_of(status)
    if row.state == "running":
        return replace(row, state="unknown", finish=None, blocked=None)
    return row


def decode_row(value: bytes) -> RunRow:
    """Raises `ValueError` if the value is not a row."""
    return _decoder.decode(value)
