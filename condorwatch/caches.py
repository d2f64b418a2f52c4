"""Bounded tables. Stored state is plain dicts, so these work on a dict's order of insertion."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from itertools import islice
from typing import Any, Generic, TypeVar

T = TypeVar("T")


def drop_oldest(table: dict[Any, Any], capacity: int) -> None:
    """Call it after adding a key: drops the oldest keys until at most `capacity` are left."""
    while len(table) > capacity:
        del table[next(iter(table))]


def drop_older_half(table: dict[Any, Any], capacity: int) -> None:
    """Call it before adding a key: halves a full table, which is cheaper for large, busy ones."""
    if len(table) >= capacity:
        for key in list(islice(table, (capacity + 1) // 2)):
            del table[key]


class LruCache(Generic[T]):
    """Makes each value when it is first asked for, and drops the least recently used."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._values: OrderedDict[Hashable, T] = OrderedDict()

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        value = self._values.pop(key, None)
        value = self._values[key] = make() if value is None else value
        if len(self._values) > self._capacity:
            self._values.popitem(last=False)
        return value

    def clear(self) -> None:
        self._values = OrderedDict()


class lazy(Generic[T]):
    """`cached_property` without the lock that Python 3.11 shares between all instances.

    Under that lock, one read that hangs would hold up every other user's.
    """

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, instance: object, owner: type | None = None) -> T:
        value = instance.__dict__[self._compute.__name__] = self._compute(instance)
        return value
