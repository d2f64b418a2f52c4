"""Keeps a file system that has hung from holding up the rest."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from typing import Final, Generic, Protocol, Self, TypeVar, cast

HUNG_REASON: Final = "Reading it, or its jobs' files, does not return"
LAST_CHANCE_S: Final = 10  # a slow server or an automount takes less
_STEP_S: Final = 0.25  # a follower waits no longer, since it takes up the result later
_SUSPECT_S: Final = 1  # the longest wait for a device on which something is blocked already
_COMPUTING_SHARE: Final = 0.05  # a process that uses more of a core is busy, not blocked
_STUCK_PER_DEVICE: Final = 3  # with this many blocked, the whole device is skipped


class FileTask(Protocol):
    """Something whose work reads a file, and so may block."""

    @property
    def path(self) -> str: ...

    @property
    def device(self) -> object: ...


P = TypeVar("P", bound=FileTask)
T = TypeVar("T")


class Runner(Protocol):
    """`HangTimeout.run`, or a function that can stand in for it."""

    def __call__(self, items: Iterable[P], action: Callable[[P], None], /) -> list[P]:
        """Acts on the items in order, and returns those that are done."""


def run_directly(items: Iterable[P], action: Callable[[P], None], /) -> list[P]:
    done = list(items)
    for item in done:
        action(item)
    return done


class HangTimeout:
    """Acts in another thread, and leaves that thread behind if it blocks for `patience` seconds.

    An action must keep its result on its item, which nobody touches until `release` returns it.
    """

    def __init__(self, patience: float = _STEP_S) -> None:
        self._patience = patience
        self._stuck: dict[FileTask, tuple[threading.Thread, float]] = {}
        self._devices: Counter[object] = Counter()

    def run(self, items: Iterable[P], action: Callable[[P], None], /) -> list[P]:
        todo = deque(items)
        done: list[P] = []

        def work() -> None:
            while todo:
                done.extend(self._run_in_thread([todo.popleft()], action))

        while todo:
            self._finishes(_IoThread(work))
        return done

    def iterate(self, start: Callable[[Runner], Iterator[T]]) -> Iterator[T]:
        """Takes one thread for each value, where `run` would take one for each of many calls.

        If something blocks, `start` is called again, and its runner passes over that item.
        """
        values = start(self._run_in_thread)
        while True:
            thread = _IoThread(values.__next__)
            try:
                finished = self._finishes(thread)
            except StopIteration:
                return
            if finished:
                yield thread.result
            else:
                values = start(self._run_in_thread)

    @classmethod
    def patient(cls) -> Self:
        """For what is read only once, and so is not taken up later."""
        return cls(LAST_CHANCE_S)

    def holds_up(self, item: FileTask) -> bool:
        return item in self._stuck or self._devices[item.device] >= _STUCK_PER_DEVICE

    def stuck(self) -> dict[FileTask, float]:
        """What is blocked, and since when by the monotonic clock."""
        return {item: since for item, (_, since) in self._stuck.items()}

    def release(self) -> list[FileTask]:
        """The items whose action has ended at last."""
        freed = [item for item, (thread, _) in self._stuck.items() if not thread.is_alive()]
        for item in freed:
            del self._stuck[item]
        self._devices = Counter(item.device for item in self._stuck)
        return freed

    def _run_in_thread(self, items: Iterable[P], action: Callable[[P], None], /) -> list[P]:
        thread, done = cast("_IoThread[object]", threading.current_thread()), []
        for item in items:
            if not (self._stuck and self.holds_up(item)):
                thread.act(item, action)
                done.append(item)
        return done

    def _finishes(self, thread: "_IoThread[T]") -> bool:
        blocked = thread.wait(self._patience_with)
        if blocked is not None:
            self._stuck[blocked] = thread, time.monotonic()
            self._devices[blocked.device] += 1
        return blocked is None

    def _patience_with(self, item: FileTask) -> float:
        return min(self._patience, _SUSPECT_S) if self._devices[item.device] else self._patience


class _Abandoned(BaseException):
    """Ends a thread that was left behind, once its action has returned."""


class _IoThread(threading.Thread, Generic[T]):
    result: T

    def __init__(self, work: Callable[[], T]) -> None:
        super().__init__(name="files", daemon=True)
        self._work = work
        self._current: FileTask | None = None
        self._actions = 0
        self._abandoned = False
        self._error: BaseException | None = None
        self._lock = threading.Lock()

    def run(self) -> None:
        try:
            self.result = self._work()
        except _Abandoned:
            pass
        except BaseException as error:
            self._error, self._current = error, None
            if self._abandoned:
                raise

    def act(self, item: P, action: Callable[[P], None]) -> None:
        self._current = item
        action(item)
        with self._lock:
            if self._abandoned:
                raise _Abandoned
            self._current = None
            self._actions += 1

    def wait(self, patience: Callable[[FileTask], float]) -> FileTask | None:
        """Does the work. It returns when all is done, or with the item that blocked."""
        self.start()
        blocked_s = 0.0
        while self.is_alive():
            actions, cpu = self._actions, time.process_time()
            self.join(_STEP_S)
            computing = time.process_time() - cpu > _STEP_S * _COMPUTING_SHARE
            with self._lock:
                item = self._current
                if item is None or self._actions != actions:
                    blocked_s = 0
                elif not computing:
                    blocked_s += _STEP_S
                    if blocked_s >= patience(item):
                        self._abandoned = True
                        return item
        if self._error:
            raise self._error
        return None


def likely_mount(path: str) -> str:
    """The first two directories stand for the file system, since asking for it could hang."""
    return "/".join(path.split("/", 3)[:3])
