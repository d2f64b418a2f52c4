"""Merges logs by time in bounded memory, keeping each one's order."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from heapq import heapify, heappop, heappush
from math import inf
from operator import attrgetter
from typing import Final

from condorwatch.producers.attribution.attributor import PollState
from condorwatch.producers.tail.hang_timeout import Runner
from condorwatch.producers.tail.log_stream import LogStream, sort_keys
from condorwatch.schema.transitions import Transition

SLICE: Final = 5000  # transitions handed on at once, so that the caller gets control back often
_READ_AHEAD: Final = 2**24  # bytes, for all logs together
_LEAST_READ: Final = 2**13  # smaller reads would be mostly system calls
_MOST_READ: Final = 2**19  # larger reads are no faster
_ROUND: Final = 20_000  # transitions that are read before any is passed on


def read_size(streams: int) -> int:
    return min(max(_READ_AHEAD // max(streams, 1), _LEAST_READ), _MOST_READ)


def merge(
    unordered: Iterable[LogStream], state: PollState, run: Runner
) -> Iterator[list[Transition]]:
    """Yields a list for each round. The streams hold all state, so a caller may stop after any.

    A round takes each stream's transitions up to the earliest time that may still be unread.
    """
    streams = sorted(unordered, key=attrgetter("order"))
    size = read_size(len(streams))
    heap = [(stream.next_time, place) for place, stream in enumerate(streams) if stream.has_more]
    heapify(heap)
    while heap:
        horizon, taking, read = (inf, 0), [], 0
        while heap and heap[0] <= horizon:
            if read >= _ROUND:
                horizon = heap[0]
                break
            place = heappop(heap)[1]
            stream = streams[place]
            before = len(stream.keys)
            if stream.is_low and not run([stream], lambda each: each.fill(size, state)):
                continue
            read += len(stream.keys) - before
            horizon = min(horizon, (stream.known_until, place))
            taking.append(place)
        taking.sort()
        for place in taking:
            cut = bisect_right if place <= horizon[1] else bisect_left
            streams[place].take(cut(streams[place].keys, horizon[0]))
        ranked = sorted(
            [streams[place] for place in taking], key=attrgetter("file.kind.attribution_rank")
        )
        done = set(run(ranked, lambda each: each.prepare(state)))
        taking = [place for place in taking if streams[place] in done]
        for place in taking:
            if streams[place].has_more:
                heappush(heap, (streams[place].next_time, place))
        yield _interleave([part for place in taking if (part := streams[place].collect())])


def sliced(transitions: list[Transition]) -> Iterator[list[Transition]]:
    for start in range(0, len(transitions), SLICE):
        yield transitions[start : start + SLICE]


def _interleave(parts: list[list[Transition]]) -> list[Transition]:
    if len(parts) == 1:
        return parts[0]
    transitions: list[Transition] = []
    keys: list[float] = []
    for part in parts:
        transitions += part
        keys += sort_keys(part, 0)
    return [transitions[index] for index in sorted(range(len(keys)), key=keys.__getitem__)]
