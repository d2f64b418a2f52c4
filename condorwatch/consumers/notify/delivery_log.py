"""Records in an SQLite file what each receiver has been sent, and what is still due."""

import sqlite3
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from condorwatch.consumers.notify.database import Database
from condorwatch.schema.acknowledgements import Acknowledgement
from condorwatch.schema.alerts import Alert
from condorwatch.schema.ids import stable_id
from condorwatch.schema.runs import RunRow, decode_row

_KEEP_RESOLVED_S = 86400  # long enough to recognise a repeat, or a problem that comes back
_KEEP_UNSENT_S = 14 * 86400  # or an address that never works would fill the file
_KEEP_UNSEEN_S = 30 * 86400  # for alerts whose end we missed; long enough for any outage
_FIND_OPEN_S = 3600  # for a new process to read the open alerts, before any is forgotten
# Reminders are only for alerts that this process has seen: it would miss the others' end.
_DUE = "receiver = :receiver AND due <= :until AND (NOT reminder OR seen >= :started)"


class Notice(Struct):
    """The delivery state of one alert for one receiver. Times are our clock's Unix seconds."""

    address: str
    alert: Alert  # the newest record
    seen: float = 0  # when it was last offered
    ended: float | None = None  # when its resolution was offered
    told: Alert | None = None  # the last record that was delivered
    tried: bool = False  # a delivery was begun, and is not known to have arrived
    peak: int = -1  # the highest rank of severity delivered since it fired
    muted: int = -1  # up to this rank it counts as flapping, and waits longer
    due: float | None = None
    acknowledgement: Acknowledgement | None = None
    set_aside: bool = False  # it was acknowledged since it was last delivered

    def has_come_back(self, now: float) -> bool:
        """Whether its acknowledgement has run out or was undone, and it was not sent since."""
        known = self.acknowledgement
        return self.set_aside and known is not None and known.until.timestamp() <= now

    def is_acknowledged(self, now: float) -> bool:
        return bool(self.acknowledgement and self.acknowledgement.covers(self.alert, now))


def problem_of(alert: Alert) -> str:
    """Stays the same when a problem comes back under a new id."""
    workflow = alert.workflow and alert.workflow.id
    return stable_id(alert.source, workflow, alert.kind, alert.cause, alert.host)


class DeliveryLog:
    """One receiver's part of the file. Use it within `transaction`."""

    def __init__(self, directory: Path, receiver: str, now: float) -> None:
        self._db = Database(directory / "notify.sqlite")
        self._started = now
        self._keys = {"receiver": receiver, "started": now}
        self.transaction = self._db.transaction
        self.close = self._db.close
        with self.transaction():
            self.since = self._first_used(receiver)

    def _first_used(self, name: str) -> float:
        self._save(name, "INSERT OR IGNORE INTO receivers VALUES (:name, :started)", name=name)
        query = "SELECT since FROM receivers WHERE receiver = :name"
        return float(self._run(query, name=name).fetchone()[0])

    @property
    def in_memory(self) -> bool:
        return self._db.in_memory

    def _run(self, statement: str, **values: object) -> sqlite3.Cursor:
        return self._db.run(statement, self._keys | values)

    def _save(self, row: str, statement: str, **values: object) -> None:
        self._db.save(row, statement, self._keys | values)

    def _notices(self, condition: str, **values: object) -> list[Notice]:
        rows = self._run(f"SELECT notice FROM notices WHERE {condition}", **values)
        return [msgspec.json.decode(row[0], type=Notice) for row in rows]

    def get(self, alert_id: str) -> Notice | None:
        return next(iter(self._notices("receiver = :receiver AND id = :id", id=alert_id)), None)

    def put(self, notice: Notice) -> None:
        self._save(
            notice.alert.id,
            "REPLACE INTO notices VALUES"
            " (:receiver, :id, :address, :problem, :due, :reminder, :seen, :ended, :notice)",
            id=notice.alert.id,
            address=notice.address,
            problem=problem_of(notice.alert),
            due=notice.due,
            reminder=notice.told == notice.alert,
            seen=notice.seen,
            ended=notice.ended,
            notice=msgspec.json.encode(notice),
        )

    def ids(self) -> set[str]:
        return {row[0] for row in self._run("SELECT id FROM notices WHERE receiver = :receiver")}

    def lately_ended(self, alert: Alert, since: float) -> list[Notice]:
        """The newest few resolved alerts of the same problem."""
        return self._notices(
            "receiver = :receiver AND problem = :problem AND ended >= :since"
            " ORDER BY ended DESC LIMIT 5",
            problem=problem_of(alert),
            since=since,
        )

    def firing_like(self, alert: Alert) -> list[Notice]:
        """The open alerts of the same problem."""
        condition = "receiver = :receiver AND problem = :problem AND ended IS NULL"
        return self._notices(condition, problem=problem_of(alert))

    def queues(self, until: float) -> list[Any]:
        """For each address with anything due by then: the count, and first and last due time."""
        columns = "address, count(*), min(due), max(due)"
        query = f"SELECT {columns} FROM notices WHERE {_DUE} GROUP BY address"
        return self._run(query, until=until).fetchall()

    def due(self, address: str, until: float) -> list[Notice]:
        return self._notices(f"{_DUE} AND address = :address", address=address, until=until)

    def told_of_runs_since(self) -> float:
        return self._first_used(f"{self._keys['receiver']} runs")

    def queue_run(self, row: RunRow, address: str, due: float) -> None:
        """A run that was sent stays sent, and one that waits keeps its turn."""
        query = "SELECT due FROM runs WHERE receiver = :receiver AND id = :id"
        if first_due := (self._run(query, id=row.id).fetchone() or [due])[0]:
            self._put_run(row, address, due=first_due, sent=None, run=msgspec.json.encode(row))

    def note_run_sent(self, row: RunRow, address: str, now: float) -> None:
        self._put_run(row, address, due=None, sent=now, run=None)

    def _put_run(self, row: RunRow, address: str, **values: object) -> None:
        statement = "REPLACE INTO runs VALUES (:receiver, :id, :address, :ended, :due, :sent, :run)"
        ended = row.time.timestamp()
        self._save(f"run {row.id}", statement, id=row.id, address=address, ended=ended, **values)

    def run_queues(self, until: float, quiet_since: float) -> list[str]:
        """The addresses with a run that is due by then, which were sent none lately."""
        rows = self._run(
            "SELECT DISTINCT address FROM runs AS waiting INDEXED BY runs_by_due"
            " WHERE receiver = :receiver AND due <= :until AND NOT EXISTS (SELECT 1 FROM runs"
            " WHERE receiver = :receiver AND address = waiting.address AND sent > :since)",
            until=until,
            since=quiet_since,
        )
        return [row[0] for row in rows]

    def queued_runs(self, address: str) -> list[RunRow]:
        query = "SELECT run FROM runs WHERE receiver = :receiver AND address = :to AND sent IS NULL"
        return [decode_row(row[0]) for row in self._run(query, to=address)]

    def prune_runs(self, ended_before: float) -> None:
        self._run(
            "DELETE FROM runs WHERE receiver = :receiver"
            " AND (sent IS NOT NULL AND ended < :sent OR ended < :unsent)",
            sent=ended_before,
            unsent=ended_before - _KEEP_UNSENT_S,
        )

    def prune(self, now: float) -> None:
        """Deletes old rows. Open alerts that we follow stay, or a repeat would be sent again."""
        self._run(
            "UPDATE notices SET seen = :now"
            " WHERE receiver = :receiver AND ended IS NULL AND seen >= :started",
            now=now,
        )
        self._run(
            "DELETE FROM notices"
            " WHERE (due IS NULL AND ended < :resolved) OR ended < :unsent OR seen < :unseen",
            unsent=now - _KEEP_UNSENT_S,
            resolved=now - _KEEP_RESOLVED_S,
            unseen=now - _KEEP_UNSEEN_S if now - self._started >= _FIND_OPEN_S else 0,
        )
