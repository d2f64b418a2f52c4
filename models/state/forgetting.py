"""Forgets what was learned of job types, nodes and hosts that have not been used for months.

A table keeps its most recently used entry last. Each sweep appends a marker to it, so whatever
still comes before an old marker has been unused since then. That costs a job nothing, and works on
stored tables that have no timestamps.
"""

from itertools import takewhile
from typing import Final, NamedTuple, Protocol, TypeVar, runtime_checkable

SWEEP_GAP_S: Final = 30 * 86400  # at least; a source on which no run ends forgets nothing
UNUSED_SWEEPS: Final = 4  # so that work which runs once a quarter keeps its history
MARKER: Final = "\0sweep "  # begins no real name

Entry = TypeVar("Entry")


class Sweep(NamedTuple):
    """One pass over the learned state of an owner, or of the site."""

    number: int
    now: float

    def drop_unused(self, table: dict[str, Entry], blank: Entry) -> list[str]:
        """Returns the names that it dropped. The marker gets `blank`, as it must be stored too."""
        old = f"{MARKER}{self.number - UNUSED_SWEEPS}"
        unused = [*takewhile(old.__ne__, table), old] if old in table else []
        for name in unused:
            del table[name]
        if all(name.startswith(MARKER) for name in table):
            table.clear()
        else:
            table[f"{MARKER}{self.number}"] = blank
        return unused


@runtime_checkable
class Learned(Protocol):
    """A memory that outlasts workflows and has an entry for each name it meets."""

    def forget_unused(self, sweep: Sweep) -> bool:
        """Returns whether anything is left."""
