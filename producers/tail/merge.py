"""Merges logs by time in bounded memory, keeping each one's order."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from heapq import heapify, heappop, heappush
from itertools import pairwise
from math import inf
from operator import attrgetter
from typing import Final

from condorwatch.producers.attribution.attributor import PollState
from condorwatch.producers.tail.hang_timeout import Runner
from condorwatch.producers.tail.log_file import LogFile
from condorwatch.producers.tail.log_stream import LogStream, sort_keys
from condorwatch.schema.transitions import Transition

SLICE: Final = 5000  # transitions handed on at once, so that the caller gets control back often
_READ_AHEAD: Final = 2**24  # bytes, for all logs together
_LEAST_READ: Final = 2**13  # smaller reads would be mostly system calls
_MOST_READ: Final = 2**19  # larger reads are no faster
_ROUND: Final = 20_000  # transitions that are read before any is passed on
# While following, a round is short, so that live logs do not wait for a backlog's.
_LIVE_ROUND: Final = 2000
_LIVE_LOGS: Final = 100  # in one round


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
    successors = _successors(streams)
    waiting = set(successors.values())
    heap = [
        (stream.next_time, place)
        for place, stream in enumerate(streams)
        if stream.has_more and place not in waiting
    ]
    heapify(heap)
    most_read, most_logs = (_ROUND, inf) if state.final else (_LIVE_ROUND, _LIVE_LOGS)

    def start_successor(place: int) -> None:
        if (successor := successors.pop(place, None)) is not None:
            streams[successor].come_after(streams[place].reached)
            heappush(heap, (streams[successor].next_time, successor))

    while heap:
        taking: list[int] = []
        horizon, read = (inf, 0), 0
        while heap and heap[0] <= horizon:
            if read >= most_read or len(taking) >= most_logs:
                horizon = heap[0]
                break
            place = heappop(heap)[1]
            stream = streams[place]
            before = len(stream.keys)
            if stream.is_low and not run([stream], lambda each: each.fill(size, state)):
                start_successor(place)
                continue
            read += len(stream.keys) - before
            known_until = stream.reached if place in successors else stream.known_until
            horizon = min(horizon, (known_until, place))
            taking.append(place)
        taking.sort()
        for place in taking:
            cut = bisect_right if place <= horizon[1] else bisect_left
            streams[place].take(cut(streams[place].keys, horizon[0]))
        ranked = sorted(
            [streams[place] for place in taking], key=attrgetter("file.kind.attribution_rank")
        )
        done = set(run(ranked, lambda each: each.prepare(state)))
        for place in taking:
            if streams[place] in done and streams[place].has_more:
                heappush(heap, (streams[place].next_time, place))
            else:
                start_successor(place)
        taking = [place for place in taking if streams[place] in done]
        yield _interleave([part for place in taking if (part := streams[place].collect())])


def _successors(streams: list[LogStream]) -> dict[int, int]:
    """By place, the file that follows a rotated one. It is sent later, whatever its timestamps.

    Without a file at the base path, `job.log.1` and `job.log.2` may be the logs of two jobs.
    """
    rotated: dict[str, list[int]] = {}
    for place, stream in enumerate(streams):
        if stream.path != stream.file.base_path and stream.has_more:
            rotated.setdefault(stream.file.base_path, []).append(place)
    successors: dict[int, int] = {}
    for place, stream in enumerate(streams) if rotated else ():
        if stream.has_more and (earlier := rotated.pop(stream.path, None)):
            earlier.sort(key=lambda each: _age_order(streams[each].file))
            successors.update(pairwise([*earlier, place]))
    return successors


def _age_order(file: LogFile) -> tuple[int, int, str]:
    """Oldest first: a higher number is older, and a later date is newer."""
    suffix = file.path.removeprefix(file.base_path)[1:].partition(".")[0]
    return file.sequence, -int(suffix) if suffix.isdecimal() and len(suffix) < 4 else 0, file.path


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
