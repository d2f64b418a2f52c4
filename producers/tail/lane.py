"""One input of the merge."""

from abc import ABC, abstractmethod
from itertools import accumulate
from math import inf
from typing import Final

from condorwatch.producers.formats.kinds import Kind
from condorwatch.schema.transitions import Transition

# The logs that know a job's workflow for certain are attributed first.
_PRECEDENCE: Final = {
    kind: rank
    for rank, kind in enumerate(
        [Kind.NODES, Kind.DAGMAN_OUT, Kind.JOBSTATE, Kind.MANAGER, Kind.JOB, Kind.GLOBAL]
    )
}


def sort_keys(transitions: list[Transition], floor: float) -> list[float]:
    """Their times, except that where a log's clock steps back its keys stand still."""
    times = [each.time for each in transitions]
    if times and (times[0] < floor or times != sorted(times)):
        return list(accumulate(times, max, initial=floor))[1:]
    return times


class Lane(ABC):
    """`fill` and `prepare` may block on a file; the other steps never do."""

    __slots__ = (
        "_filled", "_pending", "_ready", "_taken", "keys", "order", "precedence",
        "reached", "unread",
    )  # fmt: skip

    def __init__(self, kind: Kind, family: str, start: float) -> None:
        self.order = kind.value, family, start
        self.precedence = _PRECEDENCE.get(kind, len(_PRECEDENCE))
        self.unread = True
        self.keys: list[float] = []
        self._pending: list[Transition] = []
        self._taken: list[Transition] = []
        self._ready: list[Transition] = []
        self._filled = 0
        self.reached = start  # the key of the last transition read

    @property
    @abstractmethod
    def path(self) -> str: ...

    @property
    @abstractmethod
    def device(self) -> object: ...

    @abstractmethod
    def _read(self, size: int) -> list[Transition]:
        """Reads on, and clears `unread` at the end."""

    @abstractmethod
    def _attribute(self, transitions: list[Transition]) -> list[Transition]: ...

    @property
    def has_more(self) -> bool:
        return self.unread or bool(self.keys or self._taken or self._ready)

    @property
    def is_low(self) -> bool:
        return self.unread and len(self.keys) * 2 <= self._filled

    @property
    def next_time(self) -> float:
        return self.keys[0] if self.keys else self.reached

    @property
    def known_until(self) -> float:
        return self.reached if self.unread else inf

    def fill(self, size: int) -> None:
        if transitions := self._read(size):
            self.keys += sort_keys(transitions, self.keys[-1] if self.keys else self.reached)
            self._pending += transitions
            self.reached = self.keys[-1]
        self._filled = len(self.keys)

    def take(self, count: int) -> None:
        self._taken += self._pending[:count]
        del self._pending[:count], self.keys[:count]

    def prepare(self) -> None:
        taken, self._taken = self._taken, []
        if taken:
            self._ready += self._attribute(taken)

    def collect(self) -> list[Transition]:
        ready, self._ready = self._ready, []
        return ready
