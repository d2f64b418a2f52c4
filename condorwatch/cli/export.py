"""Reads exported transitions: JSON Lines, each line one record of the transitions topic."""

import codecs
import re
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO

from condorwatch.errors import InputError
from condorwatch.producers.access.open import open_as, owner_of, vouch_for
from condorwatch.schema.transitions import (
    BadRecordError,
    Event,
    NewerSchemaError,
    Transition,
    decode_batch,
)

MAX_LINE = 64 * 2**20  # a record on the topic has under 1 MB
_HEAD_BYTES = 4096
_BATCH_START = re.compile(rb'\s*\{.*"transitions" ?: ?\[')


def _open(path: Path) -> BinaryIO:
    """With its owner's rights, as logs are: `scan run/*` may name a user's link."""
    vouch_for(path.absolute().parent)
    return open_as(path, owner_of(path))


def is_export(path: Path) -> bool:
    try:
        with _open(path) as file:
            head = file.read(_HEAD_BYTES)
    except OSError:
        return False  # the collector says what is wrong with it
    return bool(_BATCH_START.match(head.removeprefix(codecs.BOM_UTF8)))


class Export:
    """The records of some files, up to the time `at` if there is one."""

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
            raise InputError(
                f"No transitions can be read: {self.first_damage or 'there are none'}."
            )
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
