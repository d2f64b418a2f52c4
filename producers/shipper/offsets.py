"""The offsets that Kafka has acknowledged. If they are lost, the worker drops the repeats."""

import errno
import fcntl
import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Final, Literal, TextIO

import msgspec

from condorwatch.errors import InputError
from condorwatch.producers.tail.log_stream import UnfinishedLog
from condorwatch.schema.ids import stable_id

SCHEMA: Final = 1
FINISHED_LOGS_KEPT: Final = 20_000  # bounds the file; a forgotten log is at worst sent again
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)

log = logging.getLogger(__name__)


class OffsetsFile(msgspec.Struct):
    """The contents of the shipper's state file."""

    schema: Literal[1]
    source: str
    destination: str
    offsets: dict[str, int]  # by log id, the most recently written last
    unfinished: dict[str, UnfinishedLog] = msgspec.field(default_factory=dict)  # by log id


class SavedOffsets:
    """One source's progress towards one topic of one cluster, locked until `close`."""

    def __init__(self, folder: Path, source: str, destination: str) -> None:
        self.path = folder / f"{stable_id(source, destination)}.json"
        self.failing = False
        self._lock = self._claim(source)
        self._saved = self._load() or OffsetsFile(SCHEMA, source, destination, {})
        self._changed = False

    @property
    def offsets(self) -> Mapping[str, int]:
        return self._saved.offsets

    @property
    def unfinished(self) -> Mapping[str, UnfinishedLog]:
        return self._saved.unfinished

    def note_unfinished(self, logs: dict[str, UnfinishedLog]) -> None:
        if logs != self._saved.unfinished:
            self._saved = msgspec.structs.replace(self._saved, unfinished=logs)
            self._changed = True

    def earlier_names(self) -> list[str]:
        """For a source with no offsets yet, the others that shipped from here to its topic."""
        names = []
        for path in [] if self.offsets else sorted(self.path.parent.glob("*.json")):
            with suppress(OSError, ValueError), path.with_suffix(".lock").open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)  # fails while its shipper runs
                other = msgspec.json.decode(path.read_bytes(), type=OffsetsFile)
                if other.destination == self._saved.destination:
                    names.append(other.source)
        return names

    def advance(self, offsets: Mapping[str, int], live_logs: Callable[[], set[str]]) -> None:
        known = self._saved.offsets
        for name, offset in offsets.items():
            known[name] = max(offset, known.pop(name, offset))
            self._changed = True
        # Finished logs are remembered for a while, since someone may ship the same directory again.
        if offsets and len(known) > FINISHED_LOGS_KEPT:
            live = live_logs()
            finished = [name for name in known if name not in live]
            for name in islice(finished, max(0, len(finished) - FINISHED_LOGS_KEPT)):
                del known[name]

    def save(self) -> None:
        if not self._changed:
            return
        draft = self.path.with_suffix(".new")
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft.write_bytes(msgspec.json.encode(self._saved))
            draft.replace(self.path)
        except OSError as error:
            self._warn(error)
        else:
            self._changed = self.failing = False

    def close(self) -> None:
        self.save()
        if self._lock:
            self._lock.close()

    def _claim(self, source: str) -> TextIO | None:
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = self.path.with_suffix(".lock").open("a")
        except OSError as error:
            if error.errno in _DISK_FULL:
                self._warn(error)
                return None
            raise InputError(
                f"Cannot keep state in {self.path.parent}: {error.strerror}; give a --state-dir "
                "that this user can write to."
            ) from None
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
            raise InputError(
                f"Another shipper is already running as {source}; stop it, or give this one its "
                "own --name."
            ) from None
        except OSError as error:
            log.warning("Cannot lock %s against a second shipper: %s.", lock.name, error.strerror)
        return lock

    def _load(self) -> OffsetsFile | None:
        try:
            return msgspec.json.decode(self.path.read_bytes(), type=OffsetsFile)
        except FileNotFoundError:
            return None
        except (OSError, ValueError) as error:
            log.warning("Cannot use %s (%s), so the logs are sent again.", self.path, error)
            return None

    def _warn(self, error: OSError) -> None:
        if not self.failing:
            log.warning(
                "Cannot save %s: %s. Shipping goes on; a restart will send some events again.",
                self.path,
                error.strerror,
            )
        self.failing = True
