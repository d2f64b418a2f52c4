"""Reads a topic without joining a group, so that it leaves no trace on the cluster."""

import heapq
import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from operator import attrgetter
from typing import Any

from kafka import TopicPartition
from kafka.errors import KafkaError
from kafka.partitioner.default import murmur2

from condorwatch.broker import clients, patches
from condorwatch.broker.errors import explained
from condorwatch.broker.patches import Record as Record
from condorwatch.broker.topics import RUNS_PARTITIONS, Topics, partition_count
from condorwatch.errors import InputError, UnreachableError
from condorwatch.settings.kafka import KafkaSettings

POLL_MS = 200  # short, so that a command stops promptly
METADATA_MS = 2000  # how soon a reader learns of added partitions, or of a topic created again
_BACKOFF_MS = 20  # kafka-python also waits this long after connecting, which each reader does
_NO_ANSWER_S = 30  # long enough for a cluster to replace a dead leader
_FETCH_BYTES = 4 << 20  # large fetches and polls make reading a backlog cheaper
_POLL_RECORDS = 10_000

log = logging.getLogger(__name__)


class MissingTopicError(InputError):
    """The topic to be read does not exist."""

    def __init__(self, topic: str) -> None:
        super().__init__(f"There is no topic {topic}; check --prefix, or start a worker.")


def partitions_of(kafka: KafkaSettings, consumer: Any, topic: str, *, wait: bool) -> list[Any]:
    """With `wait`, a missing topic is waited for: services start in any order."""
    warned = False
    while not (numbers := consumer.partitions_for_topic(topic)):
        # A consumer cannot tell a missing topic from a forbidden one, for which this raises.
        if not warned and partition_count(kafka, topic) and consumer.partitions_for_topic(topic):
            continue
        if not wait:
            raise MissingTopicError(topic)
        if not warned:
            log.warning("Waiting for the topic %s; a worker creates it.", topic)
            warned = True
        time.sleep(0.5)
    return [TopicPartition(topic, number) for number in sorted(numbers)]


def partition_of(key: bytes, partitions: int) -> int:
    """Where Kafka's producers put a key."""
    return int(murmur2(key) & 0x7FFFFFFF) % partitions


class TopicChanges:
    """Notices added partitions and a recreated topic in a consumer's metadata. Never blocks."""

    def __init__(self, consumer: Any, topic: str) -> None:
        self._cluster, self._topic = patches.cluster_metadata(consumer), topic
        self._id = self._cluster.topic_id(topic)

    def partitions(self) -> set[Any]:
        numbers = self._cluster.partitions_for_topic(self._topic) or ()
        return {TopicPartition(self._topic, number) for number in numbers}

    def was_made_anew(self) -> bool:
        """True once after the topic was deleted and created again, which voids all offsets."""
        current = self._cluster.topic_id(self._topic)
        if current in (None, self._id) or not self.partitions():
            return False
        log.warning("The topic %s was made anew; reading it from its start.", self._topic)
        self._id = current
        return True


class TopicReader(AbstractContextManager["TopicReader"]):
    """A pass over one topic. Records of one key come in order; there is no order between keys.

    `since` skips what was sent before that Unix time. `key` reads that key's records alone.
    """

    def __init__(
        self,
        kafka: KafkaSettings,
        topic: str,
        *,
        since: float | None = None,
        key: str | None = None,
        wait: bool = False,
        progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> None:
        self._kafka, self._topic = kafka, topic
        self._progress = progress
        self._key = None if key is None else key.encode(errors="replace")
        self._consumer = clients.consumer(
            kafka,
            fetch_max_wait_ms=POLL_MS,
            metadata_max_age_ms=METADATA_MS,
            retry_backoff_ms=_BACKOFF_MS,
            max_partition_fetch_bytes=_FETCH_BYTES,
            max_poll_records=_POLL_RECORDS,
        )
        patches.unpack_quickly(self._consumer)
        try:
            with explained(kafka):
                self._locate(since, wait)
        except BaseException:
            self.close()
            raise

    def _locate(self, since: float | None, wait: bool) -> None:
        partitions = partitions_of(self._kafka, self._consumer, self._topic, wait=wait)
        self._changes = TopicChanges(self._consumer, self._topic)
        topics = Topics(self._kafka.prefix)
        # Any other topic may have been given more partitions, which moves its keys.
        self._keys_stay = self._topic == topics.transitions or (
            self._topic == topics.runs and len(partitions) == RUNS_PARTITIONS
        )
        if self._key is not None and self._keys_stay:
            partitions = [partitions[partition_of(self._key, len(partitions))]]
        self._consumer.assign(partitions)
        self._ends: dict[Any, int] = self._consumer.end_offsets(partitions)
        self._starts: dict[Any, int] = self._consumer.beginning_offsets(partitions)
        self.first_offsets = {each.partition: start for each, start in self._starts.items()}
        if since is not None:
            times = dict.fromkeys(partitions, max(0, int(since * 1000)))
            for partition, first in self._consumer.offsets_for_times(times).items():
                self._starts[partition] = first.offset if first else self._ends[partition]

    def narrow(self, partition: int, start: int, end: int = sys.maxsize) -> None:
        """Limits the backlog to these offsets of one partition."""
        only = TopicPartition(self._topic, partition)
        self._consumer.assign([only])
        self._starts, self._ends = (
            {only: max(start, self._starts[only])},
            {only: min(end, self._ends[only])},
        )

    def backlog(self) -> Iterator[Record]:
        """What the topic held when it was opened."""
        for partition, start in self._starts.items():
            self._consumer.seek(partition, start)
        unread = {each for each, end in self._ends.items() if self._starts[each] < end}
        self._done, self._total = 0, sum(self._ends[each] - self._starts[each] for each in unread)
        with explained(self._kafka):
            if len(unread) > 1 and not self._keys_stay:
                parts = [self._read({each}) for each in sorted(unread)]
                yield from heapq.merge(*parts, key=attrgetter("timestamp"))
            else:
                yield from self._read(unread)
        self._consumer.resume(*self._ends)
        for partition, end in self._ends.items():
            self._consumer.seek(partition, end)

    def _read(self, unread: set[Any]) -> Iterator[Record]:
        while unread:
            self._consumer.pause(*self._ends.keys() - unread)
            self._consumer.resume(*unread)
            for partition, records in self._fetch(unread).items():
                self._progress(self._done, self._total)
                self._done += len(records)
                end = self._ends[partition]
                yield from [each for each in self._wanted(records) if each.offset < end]

    def _fetch(self, unread: set[Any]) -> dict[Any, list[Record]]:
        """The next records. Partitions that have been read to their end leave `unread`."""
        deadline = time.monotonic() + _NO_ANSWER_S
        while time.monotonic() < deadline:
            fetched: dict[Any, list[Record]] = self._consumer.poll(POLL_MS)
            positions = {each: self._consumer.position(each, POLL_MS) or 0 for each in unread}
            done = {each for each in unread if positions[each] >= self._ends[each]}
            self._consumer.pause(*done)
            unread -= done
            if fetched or not unread:
                return fetched
        raise UnreachableError(f"Kafka stopped answering while we read {self._topic}.")

    def poll(self) -> list[Record]:
        """What has come since the backlog, or nothing after a short wait.

        It survives outages, and reads added partitions and a topic created again from their start.
        """
        with explained(self._kafka):
            self._keep_up_with_topic()
            fetched = self._consumer.poll(POLL_MS)
        return [each for records in fetched.values() for each in self._wanted(records)]

    def _keep_up_with_topic(self) -> None:
        made_anew, partitions = self._changes.was_made_anew(), self._changes.partitions()
        if made_anew or (self._key is None and partitions > self._ends.keys()):
            self._consumer.assign(list(partitions))
            self._ends = dict.fromkeys(partitions, 0)
        if made_anew:
            self._consumer.seek_to_beginning()

    def exists(self) -> bool:
        """False from the topic's deletion until it is created again."""
        return bool(self._changes.partitions())

    def reachable(self) -> bool:
        """Whether the cluster answers. A quiet topic and an outage look alike to `poll`."""
        try:
            self._consumer.end_offsets(list(self._ends), timeout_ms=5000)
        except KafkaError:
            return False
        return True

    def _wanted(self, records: list[Record]) -> list[Record]:
        return records if self._key is None else [each for each in records if each.key == self._key]

    def close(self) -> None:
        self._consumer.close()

    def __exit__(self, *exception: object) -> None:
        self.close()


def read_topic(
    kafka: KafkaSettings,
    topic: str,
    *,
    follow: bool = False,
    since: float | None = None,
    key: str | None = None,
) -> Iterator[Record]:
    with TopicReader(kafka, topic, since=since, key=key, wait=follow) as reader:
        yield from reader.backlog()
        while follow:
            yield from reader.poll()
