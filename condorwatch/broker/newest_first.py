"""Reads a topic backwards, so that a later record can replace an earlier one without keeping it."""

import heapq
from collections.abc import Iterator
from itertools import chain
from operator import attrgetter
from typing import Any, Self

from condorwatch.broker.errors import explained
from condorwatch.broker.reader import Record, TopicReader

# Kafka reads only forwards, so this many records are held at once. Each step back wastes a fetch.
STEP = 20_000


class BackwardReader(TopicReader):
    """A pass over one topic, in which the records of each key come newest first."""

    def __enter__(self) -> Self:
        return self

    def newest_first(self) -> Iterator[Record]:
        """What the topic held when it was opened."""
        self._done = 0
        self._total = sum(self._ends[each] - start for each, start in self._starts.items())
        parts = [self._backwards(partition, start) for partition, start in self._starts.items()]
        with explained(self._kafka):
            if self._keys_stay:
                yield from chain(*parts)
            else:
                yield from heapq.merge(*parts, key=attrgetter("timestamp"), reverse=True)

    def _backwards(self, partition: Any, start: int) -> Iterator[Record]:
        while (end := self._ends[partition]) > start:
            begin, done = max(start, end - STEP), self._done
            self._consumer.seek(partition, begin)
            records = list(self._read({partition}))
            self._ends[partition], self._done = begin, done + end - begin
            yield from reversed(records)
