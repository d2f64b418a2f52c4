"""Reads what a page needs in the background, since on a large topic that can take many seconds."""

import asyncio
import logging
import queue
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from condorwatch.errors import CondorwatchError

T = TypeVar("T")
Read = Callable[[T | None], T]  # it is given the previous value, if there is one

# A page that is left open must not keep the brokers busy: at most a quarter of the time.
_FRESH_S, _FRESH_FOR_READS = 1, 3
_WAIT_S = 0.15  # after this a page is sent without what is being read, and an update brings it

log = logging.getLogger(__name__)


class CachedRead(Generic[T]):
    """The newest value that could be read, and why the latest read failed, if it did."""

    def __init__(self) -> None:
        self.value: T | None = None
        self.problem = ""
        self.done = threading.Event()
        self._version: Hashable = None
        self._asked_at = 0.0
        self._stale_at: float | None = None

    def begin_refresh(self, version: Hashable) -> bool:
        """Returns False if it is current, or is already being read."""
        if self._stale_at is not None:
            is_current = self._version == version and time.monotonic() <= self._stale_at
            if is_current or not self.done.is_set():
                return False
        self._version, self._stale_at = version, 0
        self._asked_at = time.monotonic()
        self.done.clear()
        return True

    async def wait_briefly(self) -> None:
        """A read that has already proved slow is not waited for again."""
        if not self.done.is_set() and (left := self._asked_at + _WAIT_S - time.monotonic()) > 0:
            await asyncio.to_thread(self.done.wait, left)

    def refresh(self, read: Read[T]) -> None:
        began = time.monotonic()
        try:
            self.value, self.problem = read(self.value), ""
        except CondorwatchError as error:
            self.problem = str(error)
        except Exception:
            log.exception("Cannot read what a page needs.")
            self.problem = "This could not be read; the dashboard's log says why."
        now = time.monotonic()
        self._stale_at = now + max(_FRESH_S, _FRESH_FOR_READS * (now - began))
        self.done.set()


class Background(Generic[T]):
    """A cache that one thread fills, so that many visitors cannot overload the brokers."""

    def __init__(self, capacity: int, size: Callable[[T], int] = lambda value: 1) -> None:
        """The sizes of the values that are kept add up to at most `capacity`."""
        self._capacity, self._size = capacity, size
        self._cache: OrderedDict[Hashable, CachedRead[T]] = OrderedDict()
        # The page that was opened last is the likeliest to be open still.
        self._wanted: queue.LifoQueue[tuple[Hashable, Read[T]]] = queue.LifoQueue()
        threading.Thread(target=self._work, daemon=True).start()

    def ask(self, key: Hashable, version: Hashable, read: Read[T]) -> CachedRead[T]:
        """Returns at once. `done` is set when it is up to date. A new version is read at once."""
        cached = self._cache[key] = self._cache.get(key) or CachedRead()
        self._cache.move_to_end(key)
        total = sum(map(self._size_of, self._cache.values()))
        while total > self._capacity and len(self._cache) > 1:
            total -= self._size_of(self._cache.popitem(last=False)[1])
        if cached.begin_refresh(version):
            self._wanted.put((key, read))
        return cached

    def _size_of(self, cached: CachedRead[T]) -> int:
        return 1 if cached.value is None else self._size(cached.value)

    def _work(self) -> None:
        while True:
            key, read = self._wanted.get()
            if cached := self._cache.get(key):
                cached.refresh(read)
