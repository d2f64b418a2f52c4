"""Merges logs by time in bounded memory, keeping each one's order."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from heapq import heapify, heappop, heappush
from math import inf
from operator import attrgetter
from typing import Final

from condorwatch.producers.tail.hang_timeout import Runner
from condorwatch.producers.tail.lane import Lane, sort_keys
from condorwatch.schema.transitions import Transition

SLICE: Final = 5000
_READ_AHEAD: Final = 2**24  # bytes, for all logs together
_LEAST_READ: Final = 2**13
_MOST_READ: Final = 2**19
_ROUND: Final = 20_000  # transitions that are read before any is passed on


def read_size(lanes: int) -> int:
    return min(max(_READ_AHEAD // max(lanes, 1), _LEAST_READ), _MOST_READ)


def merge(unordered: Iterable[Lane], run: Runner) -> Iterator[list[Transition]]:
    """One list for each round. Between rounds all state is in the lanes, so it may be dropped.

    A round takes from each lane up to a horizon, before which nothing unread can fall.
    """
    lanes = sorted(unordered, key=attrgetter("order"))
    size = read_size(len(lanes))
    heap = [(lane.next_time, place) for place, lane in enumerate(lanes) if lane.has_more]
    heapify(heap)
    while heap:
        horizon, taking, read = (inf, 0), [], 0
        while heap and heap[0] <= horizon:
            if read >= _ROUND:
                horizon = heap[0]
                break
            place = heappop(heap)[1]
            lane = lanes[place]
            before = len(lane.keys)
            if lane.is_low and not run([lane], lambda each: each.fill(size)):
                continue
            read += len(lane.keys) - before
            horizon = min(horizon, (lane.known_until, place))
            taking.append(place)
        taking.sort()
        for place in taking:
            cut = bisect_right if place <= horizon[1] else bisect_left
            lanes[place].take(cut(lanes[place].keys, horizon[0]))
        by_knowledge = sorted([lanes[place] for place in taking], key=attrgetter("precedence"))
        done = set(run(by_knowledge, lambda each: each.prepare()))
        taking = [place for place in taking if lanes[place] in done]
        for place in taking:
            if lanes[place].has_more:
                heappush(heap, (lanes[place].next_time, place))
        yield _interleave([part for place in taking if (part := lanes[place].collect())])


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
