"""Stands in for the transitions topic where there is no Kafka, so that pages can list the jobs."""

import threading
import zlib
from collections import OrderedDict, defaultdict, deque
from collections.abc import Callable, Container, Iterable, Iterator

import msgspec

from condorwatch.consumers.live_state.snapshot import WorkflowKey
from condorwatch.schema.status import WorkflowStatus
from condorwatch.schema.transitions import Transition

# Each call gives those of a workflow's transitions that it has not given before.
Feed = Callable[[], Iterable[Transition]]
OpenFeed = Callable[[WorkflowStatus], Feed]

_CHUNK_BYTES = 1 << 16  # enough to compress well
_ENTRY_BYTES = 1000  # what a workflow's entry itself takes
_encode, _decode = (
    msgspec.json.Encoder().encode_lines,
    msgspec.json.Decoder(Transition).decode_lines,
)


def no_feed(workflow: WorkflowStatus) -> Feed:
    return tuple


class _Lines:
    """One workflow's transitions as lines of JSON. A position counts bytes from the first."""

    def __init__(self) -> None:
        self.size = _ENTRY_BYTES
        self._chunks: deque[tuple[int, int, bytes]] = deque()  # start, end and compressed lines
        self._tail, self._tail_start = bytearray(), 0

    def append(self, lines: bytes) -> None:
        self._tail += lines
        self.size += len(lines)
        if len(self._tail) >= _CHUNK_BYTES:
            chunk, end = zlib.compress(self._tail, 1), self._tail_start + len(self._tail)
            self._chunks.append((self._tail_start, end, chunk))
            self.size += len(chunk) - len(self._tail)
            self._tail, self._tail_start = bytearray(), end

    def shrink_to(self, size: int) -> None:
        while self._chunks and self.size > size:
            self.size -= len(self._chunks.popleft()[2])

    def after(self, position: int) -> tuple[Iterator[Transition], int]:
        """The transitions, which may be read without a lock, and the position after them."""
        chunks = [(start, chunk) for start, end, chunk in self._chunks if end > position]
        tail = self._tail[max(0, position - self._tail_start) :]

        def decoded() -> Iterator[Transition]:
            for start, chunk in chunks:
                yield from _decode(zlib.decompress(chunk)[max(0, position - start) :])
            yield from _decode(tail)

        return decoded(), self._tail_start + len(self._tail)


class KeptTransitions:
    """Compressed, within `most_bytes`. The workflow that has been quiet longest goes first."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._size = 0
        self._lock = threading.Lock()
        self._kept: OrderedDict[WorkflowKey, _Lines] = OrderedDict()

    def add(self, source: str, transitions: Iterable[Transition]) -> None:
        by_workflow = defaultdict(list)
        for each in transitions:
            by_workflow[each.workflow].append(each)
        by_workflow.pop("", None)
        with self._lock:
            for workflow, own in by_workflow.items():
                if lines := self._kept.pop((source, workflow), None):
                    self._size -= lines.size
                lines = self._kept[source, workflow] = lines or _Lines()
                lines.append(_encode(own))
                lines.shrink_to(self._most_bytes)
                self._size += lines.size
            while self._size > self._most_bytes and len(self._kept) > 1:
                self._size -= self._kept.popitem(last=False)[1].size

    def keep_only(self, workflows: Container[WorkflowKey]) -> None:
        with self._lock:
            for key in [key for key in self._kept if key not in workflows]:
                self._size -= self._kept.pop(key).size

    def feed(self, workflow: WorkflowStatus) -> Feed:
        read, position = None, 0

        def news() -> Iterable[Transition]:
            nonlocal read, position
            with self._lock:
                if (lines := self._kept.get((workflow.source, workflow.id))) is None:
                    return ()
                transitions, position = lines.after(position if lines is read else 0)
            read = lines
            return transitions

        return news
