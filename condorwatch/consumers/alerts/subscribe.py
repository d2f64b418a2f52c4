"""The Python API for the alerts topic."""

import logging
import os
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from kafka import OffsetAndMetadata, TopicPartition
from kafka.errors import AuthorizationError, KafkaError
from kafka.structs import MemberState

from condorwatch.broker import clients
from condorwatch.broker.errors import explained
from condorwatch.broker.patches import request_rejoin
from condorwatch.broker.reader import (
    METADATA_MS,
    POLL_MS,
    Record,
    TopicChanges,
    TopicReader,
    partitions_of,
    read_topic,
)
from condorwatch.broker.topics import Topics
from condorwatch.consumers.alerts.filters import (
    AlertDecoder,
    Filter,
    Names,
    Period,
    Selection,
    names,
)
from condorwatch.schema.alerts import Alert, Severity
from condorwatch.settings.kafka import KafkaSettings
from condorwatch.settings.load import load_settings

_READ_BACK = 100_000  # records of a partition that a group member reads back when it takes it over
_HANDLER_LIMIT_MS = 7 * 86400 * 1000  # a slow handler must not be dropped from its group
_SESSION_MS = 10_000  # how soon a standby takes over from a member that died
_COMMIT_MS = 10_000  # after this we go on, since the next commit covers this one

log = logging.getLogger(__name__)


def subscribe(
    brokers: Names = None,
    *,
    group: str | None = None,
    min_severity: Severity = "info",
    owner: Names = None,
    workflow: Names = None,
    kind: Names = None,
    source: Names = None,
    since: datetime | None = None,
    follow: bool = True,
    prefix: str | None = None,
    config: str | os.PathLike[str] | None = None,
) -> Generator[Alert, None, None]:
    """Yields each change to each alert, from the start of the topic, without repeats.

    With a `group`, an alert counts as handled when you ask for the next one, and a restart
    resumes at the first that was not. Further members of one group stand by.
    An alert that was yielded is followed to its resolution, even below `min_severity`.
    `follow=False` stops at the end of the topic. `config` is a settings file, for TLS and SASL;
    `CONDORWATCH_*` variables apply as they do to the commands.

    Raises `InputError` or `UnreachableError`, from `condorwatch.errors`.
    """
    file = config or os.environ.get("CONDORWATCH_CONFIG")
    options = {"kafka.brokers": ",".join(names(brokers)) or None, "kafka.prefix": prefix}
    kafka = load_settings(Path(file) if file else None, options).kafka
    wanted = Filter.given(min_severity, owner, workflow, kind, source)
    return (alert for alert, _ in Subscription(kafka, wanted, group, since, follow))


@dataclass(frozen=True)
class Subscription:
    """Iterates over alerts, each with its bytes, which keep the fields that we do not know."""

    kafka: KafkaSettings
    wanted: Filter
    group: str | None = None
    since: datetime | None = None
    follow: bool = False
    until: datetime | None = None

    def __iter__(self) -> Iterator[tuple[Alert, bytes]]:
        period = Period.between(self.since, self.until)
        decoder, selection = AlertDecoder(), Selection(self.wanted, period)

        def select(record: Record) -> Alert | None:
            alert = decoder.decode(record)
            return alert if alert and selection.admits(alert) else None

        topic = Topics(self.kafka.prefix).alerts
        if self.group is None:
            records = read_topic(self.kafka, topic, follow=self.follow, since=period.first_sent)
            for record in records:
                if alert := select(record):
                    yield alert, record.value or b""
            return
        with closing(_Member(self.kafka, topic, self.group)) as member, explained(self.kafka):
            for batch in member.batches(self.follow):
                # Earlier records show which of these are repeats, and which alerts were yielded.
                for record in member.handled_before(batch[0]):
                    select(record)
                for record in batch:
                    if alert := select(record):
                        yield alert, record.value or b""
                        member.commit(record)
                member.commit(batch[-1])


class _Member:
    """One member of a consumer group, which commits only when it is told to."""

    def __init__(self, kafka: KafkaSettings, topic: str, group: str) -> None:
        self._kafka, self._topic = kafka, topic
        self._next: dict[int, int] = {}
        self._consumer = clients.consumer(
            kafka,
            group_id=group,
            fetch_max_wait_ms=POLL_MS,
            metadata_max_age_ms=METADATA_MS,
            max_poll_interval_ms=_HANDLER_LIMIT_MS,
            session_timeout_ms=_SESSION_MS,
            heartbeat_interval_ms=1000,
        )

    def batches(self, follow: bool) -> Iterator[list[Record]]:
        """Runs of records, each from one partition."""
        partitions = partitions_of(self._kafka, self._consumer, self._topic, wait=follow)
        ends = self._consumer.end_offsets(partitions)
        changes = TopicChanges(self._consumer, self._topic)
        self._consumer.subscribe([self._topic])
        while True:
            if changes.was_made_anew():
                ends = self._consumer.end_offsets(list(changes.partitions()))
                self._next.clear()
                if self._consumer.assignment():
                    self._consumer.seek_to_beginning()
            # Asked before the poll: the group is stable a moment before we have our partitions.
            joined = self._consumer.group_metadata().state == MemberState.STABLE
            if not joined:
                request_rejoin(self._consumer)
            yield from self._consumer.poll(POLL_MS).values()
            if not follow and joined and self._has_reached(ends):
                return

    def _has_reached(self, ends: dict[Any, int]) -> bool:
        mine = self._consumer.assignment()
        positions = {each: self._consumer.position(each, POLL_MS) or 0 for each in mine}
        return all(position >= ends.get(each, 0) for each, position in positions.items())

    def handled_before(self, record: Record) -> Iterator[Record]:
        """What this group handled ahead of `record`, and this process has not seen."""
        ends = {record.partition: record.offset}
        # Where partitions were added, another may hold a later record of the same alert.
        for other in self._consumer.assignment():
            if other.partition not in ends and other.partition not in self._next:
                ends[other.partition] = self._consumer.committed(other) or 0
        for partition, end in ends.items():
            start = max(self._next.get(partition, 0), end - _READ_BACK)
            if start < end:
                with TopicReader(self._kafka, self._topic) as reader:
                    reader.narrow(partition, start, end)
                    yield from reader.backlog()
            self._next[partition] = end

    def commit(self, record: Record) -> None:
        offset = record.offset + 1
        if self._next.get(record.partition) == offset:
            return
        self._next[record.partition] = offset
        partition = TopicPartition(self._topic, record.partition)
        try:
            self._consumer.commit({partition: OffsetAndMetadata(offset, "", -1)}, _COMMIT_MS)
        except AuthorizationError:
            raise
        except KafkaError as error:  # an outage or a rebalance: the next commit covers this one
            log.warning("Could not commit the offset, so an alert may come again: %s", error)

    def close(self) -> None:
        self._consumer.close(autocommit=False)
