"""Chooses the files to check in each poll, so that its cost does not grow with their number."""

from collections import deque
from collections.abc import Hashable, Iterator
from typing import Final, Generic, TypeVar

_ACTIVE_S: Final = 60  # a file that has just changed is likely to change again
_LEAST_TURNS: Final = 50  # with this few files, every one is checked in every poll

T = TypeVar("T", bound=Hashable)


class PollSchedule(Generic[T]):
    """Items that changed lately are due in every poll. The rest share `rate` checks a second.

    Its times are those of `time.monotonic`.
    """

    def __init__(self, rate: float) -> None:
        self.swept = 0.0  # everything has been checked since this time
        self._rate = rate
        self._items: dict[T, None] = {}
        self._active: dict[T, float] = {}
        self._waiting: deque[T] = deque()
        self._sweep_began = 0.0
        self._last_turn = 0.0

    def __iter__(self) -> Iterator[T]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __contains__(self, item: object) -> bool:
        return item in self._items

    def add(self, item: T) -> None:
        self._items[item] = None

    def remove(self, item: T) -> None:
        self._items.pop(item, None)
        self._active.pop(item, None)

    def mark_active(self, item: T, now: float) -> None:
        self._active[item] = now + _ACTIVE_S

    def due(self, now: float) -> list[T]:
        if not self._waiting:
            self._waiting.extend(self._items)
            self._sweep_began = now
        turns = max(int((now - self._last_turn) * self._rate), _LEAST_TURNS)
        self._last_turn = now
        idle = [self._waiting.popleft() for _ in range(min(turns, len(self._waiting)))]
        if not self._waiting:
            self.swept = self._sweep_began
        self._active = active = {item: until for item, until in self._active.items() if until > now}
        return [*active, *[item for item in idle if item in self._items and item not in active]]
