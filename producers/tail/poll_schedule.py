"""Whose turn it is to be looked at. The cost of polling does not grow with the number of files."""

from collections import deque
from collections.abc import Hashable, Iterator
from typing import Final, Generic, TypeVar

_HOT_S: Final = 60
_LEAST_TURNS: Final = 50

T = TypeVar("T", bound=Hashable)


class PollSchedule(Generic[T]):
    """What changed lately has every turn. The rest share `rate` turns a second.

    Its times are those of `time.monotonic`.
    """

    def __init__(self, rate: float) -> None:
        self.swept = 0.0  # everything has had a turn since then
        self._rate = rate
        self._items: dict[T, None] = {}
        self._hot: dict[T, float] = {}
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
        self._hot.pop(item, None)

    def heat(self, item: T, now: float) -> None:
        self._hot[item] = now + _HOT_S

    def due(self, now: float) -> list[T]:
        if not self._waiting:
            self._waiting.extend(self._items)
            self._sweep_began = now
        turns = max(int((now - self._last_turn) * self._rate), _LEAST_TURNS)
        self._last_turn = now
        cold = [self._waiting.popleft() for _ in range(min(turns, len(self._waiting)))]
        if not self._waiting:
            self.swept = self._sweep_began
        self._hot = hot = {item: until for item, until in self._hot.items() if until > now}
        return [*hot, *[item for item in cold if item in self._items and item not in hot]]
