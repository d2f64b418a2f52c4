"""Writes and reads exports: JSON Lines, each line one record of the transitions topic."""

import codecs
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from condorwatch.consumers.alerts.filters import Filter, Period, TopicRecord
from condorwatch.errors import InputError
from condorwatch.producers.access.open import open_as, owner_of, trust_directory
from condorwatch.schema.transitions import (
    BadRecordError,
    Event,
    NewerSchemaError,
    Transition,
    decode_batch,
    encode_batch,
)

MAX_LINE = 64 * 2**20  # a record on the topic has under 1 MB
_HEAD_BYTES = 4096  # enough to reach the start of the first record's transitions
_BATCH_START = re.compile(rb'\s*\{.*"transitions" ?: ?\[')
_OF_THE_SOURCE = (Event.TICK, Event.CLOCK_STEPPED, Event.CLOSED, Event.RETIRED, Event.EXPIRED)


def export_lines(
    records: Iterable[tuple[str, TopicRecord]], wanted: Filter, period: Period
) -> Iterator[bytes]:
    """Choosing owners or workflows leaves out everyone else's, but keeps sub-DAGs and the clock."""
    everything = not (wanted.owners or wanted.workflows)
    chosen: set[tuple[str, str]] = set()
    begun: set[str] = set()  # sources from which something other than a tick was kept

    def keeps(source: str, each: Transition) -> bool:
        if each.event == Event.WORKFLOW and (about := each.about):
            if wanted.fits_work(about.owner, about) or (source, about.parent) in chosen:
                chosen.add((source, about.id))
            return (source, about.id) in chosen and each.time <= period.end
        clock = each.event in _OF_THE_SOURCE and source in begun
        return (everything or clock or (source, each.workflow) in chosen) and each.time in period

    for source, record in records:
        with suppress(ValueError):  # the engine skips such a record too
            batch = decode_batch(record.value or b"", record.timestamp / 1000)
            kept = []
            for each in batch.transitions if batch.source == source else ():
                if keeps(source, each):
                    begun.add(source)
                    kept.append(each)
            if kept:
                yield encode_batch(source, kept) + b"\n"
    if not begun:
        raise InputError("There are no transitions to export; check the times and filters.")


def _open(path: Path) -> BinaryIO:
    """Opens with the file's owner's rights, as for logs: `scan run/*` may name a user's link."""
    trust_directory(path.absolute().parent)
    return open_as(path, owner_of(path))


def is_export(path: Path) -> bool:
    try:
        with _open(path) as file:
            head = file.read(_HEAD_BYTES)
    except OSError:
        return False  # the collector says what is wrong with it
    return bool(_BATCH_START.match(head.removeprefix(codecs.BOM_UTF8)))


class Export:
    """Reads the records of some export files, up to the time `at` if there is one."""

    def __init__(self, paths: Sequence[Path], at: float | None) -> None:
        self._paths = paths
        self._at = at
        self.progress = (0, sum(path.stat().st_size for path in paths))
        self.damaged = 0
        self.first_damage = ""

    def read_all(self) -> Iterator[tuple[str, list[Transition]]]:
        at = self._at
        last: dict[str, Transition] = {}
        for source, transitions in self._batches():
            if at is not None:
                transitions = [each for each in transitions if each.time <= at]
            if transitions:
                last[source] = transitions[-1]
                yield source, transitions
        if not last and at is None:
            why = self.first_damage or "there are none"
            raise InputError(f"No transitions can be read: {why}.")
        for source, transition in last.items():
            if at is not None:
                yield source, [Transition(at, Event.TICK), Transition(at, Event.CLOSED)]
            elif transition.event != Event.CLOSED:
                yield source, [Transition(transition.time, Event.CLOSED)]

    def _batches(self) -> Iterator[tuple[str, list[Transition]]]:
        now = time.time()
        for path in self._paths:
            with _open(path) as file:
                for number, line in enumerate(iter(partial(file.readline, MAX_LINE), b""), 1):
                    if len(line) == MAX_LINE:
                        raise InputError(f"Line {number} of {path} is past the limit of 64 MB.")
                    self.progress = (self.progress[0] + len(line), self.progress[1])
                    if line.isspace():
                        continue
                    try:
                        batch = decode_batch(line.removeprefix(codecs.BOM_UTF8), now)
                    except BadRecordError as error:
                        self.first_damage = self.first_damage or f"{path}, line {number}: {error}"
                        self.damaged += 1
                    except NewerSchemaError as error:
                        raise InputError(f"Cannot read {path}: {error}.") from None
                    else:
                        yield batch.source, batch.transitions
