"""The notifier's SQLite file, with a copy in memory that stands in while the disk is full."""

import errno
import logging
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from condorwatch.errors import InputError

FORMAT = 1
_TABLES = f"""
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS receivers (receiver PRIMARY KEY, since);
CREATE TABLE IF NOT EXISTS notices (
    receiver, id, address, problem, due, reminder, seen, ended, notice, PRIMARY KEY (receiver, id)
);
CREATE INDEX IF NOT EXISTS by_due ON notices (receiver, due) WHERE due IS NOT NULL;
CREATE INDEX IF NOT EXISTS by_problem ON notices (receiver, problem, ended);
CREATE TABLE IF NOT EXISTS runs (
    receiver, id, address, ended, due, sent, run, PRIMARY KEY (receiver, id)
);
CREATE INDEX IF NOT EXISTS runs_by_due ON runs (receiver, due) WHERE due IS NOT NULL;
CREATE INDEX IF NOT EXISTS runs_by_address ON runs (receiver, address, sent);
PRAGMA user_version = {FORMAT};
"""
_BUSY_S = 60  # other processes may share the file
_RETRY_S = 2  # short, because a kill repeats what was sent since the last save

Values = Mapping[str, object]

log = logging.getLogger(__name__)


class Database:
    """An SQLite connection that survives a full disk. Use it within `transaction`."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._lock = threading.Lock()
        self._unsaved: dict[str, tuple[str, Values]] = {}
        self._retry_at = 0.0
        self.in_memory = False
        with self._explained():
            try:
                self._db = self._open_file()
            except (OSError, sqlite3.OperationalError) as error:
                if isinstance(error, OSError) and error.errno not in (errno.ENOSPC, errno.EDQUOT):
                    raise
                self._db = self._copy_to_memory(error)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self._lock, self._explained():
            if self.in_memory and time.monotonic() >= self._retry_at:
                self._return_to_file()
            self.run("BEGIN IMMEDIATE", {})
            try:
                yield
                self.run("COMMIT", {})
            finally:
                self._db.rollback()
                if not self.in_memory:
                    self._unsaved.clear()

    def run(self, statement: str, values: Values) -> sqlite3.Cursor:
        try:
            return self._db.execute(statement, values)
        except sqlite3.OperationalError as error:
            if self.in_memory:
                raise
            with closing(self._db) as failed:
                failed.rollback()
                self._db = self._copy_to_memory(error)
        if not statement.startswith("BEGIN"):
            self._db.execute("BEGIN")
        return self._db.execute(statement, values)

    def save(self, row: str, statement: str, values: Values) -> None:
        """Runs a statement that writes the whole of `row`, and that must reach the file."""
        self._unsaved[row] = statement, values
        self.run(statement, values)

    def close(self) -> None:
        with self._lock:
            if self.in_memory:
                self._return_to_file()
            self._db.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise InputError(
                f"Cannot keep the notifier's state in {self._file} ({error}); check --state-dir, "
                "or delete the file if it is damaged."
            ) from None

    def _open_file(self) -> sqlite3.Connection:
        self._file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._file.touch(mode=0o600)
        return self._prepared(_connect(self._file))

    def _prepared(self, db: sqlite3.Connection) -> sqlite3.Connection:
        """Gives it the tables and the unsaved rows, or closes it and raises."""
        try:
            if db.execute("PRAGMA user_version").fetchone()[0] > FORMAT:
                raise InputError(f"A later release wrote {self._file}; upgrade, or delete it.")
            db.executescript(_TABLES)
            db.execute("BEGIN IMMEDIATE")
            for statement, values in self._unsaved.values():
                db.execute(statement, values)
            db.commit()
        except BaseException:
            db.close()
            raise
        return db

    def _copy_to_memory(self, error: Exception) -> sqlite3.Connection:
        text = "Cannot save the notifier's state in %s (%s); alerts are still delivered."
        log.warning(text, self._file, error)
        self.in_memory, self._retry_at = True, time.monotonic() + _RETRY_S
        memory = _connect(":memory:")
        # Even reading needs room for a shared index, unless the reader has the file to itself.
        for mode in ("NORMAL", "EXCLUSIVE") if self._file.exists() else ():
            with suppress(sqlite3.OperationalError), closing(_connect(self._file)) as file:
                file.execute(f"PRAGMA locking_mode = {mode}")
                file.execute("PRAGMA user_version")
                file.backup(memory)
                break
        return self._prepared(memory)

    def _return_to_file(self) -> None:
        self._retry_at = time.monotonic() + _RETRY_S
        with suppress(OSError, sqlite3.OperationalError):
            file = self._open_file()
            self._db.close()
            self._db, self.in_memory = file, False
            self._unsaved.clear()
            log.info("The notifier's state is being saved again.")


def _connect(file: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(file, _BUSY_S, isolation_level=None, check_same_thread=False)
