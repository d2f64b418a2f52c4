"""Keeps what outlasts a checkpoint: the summaries of ended runs, and the snapshots for replay."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial
from typing import Final

import msgspec
from msgspec.structs import replace

from condorwatch import clock
from condorwatch.broker.snapshots import write_snapshot
from condorwatch.broker.topics import Topics
from condorwatch.errors import UnreachableError
from condorwatch.models.observer import Observer
from condorwatch.schema.runs import RunRow, row_of_ended
from condorwatch.schema.status import WorkflowStatus
from condorwatch.settings.kafka import KafkaSettings
from condorwatch.streams.faust_setup import RECORD_BYTES
from condorwatch.streams.optional_topics import OptionalTopic
from condorwatch.streams.snapshots import Snapshot

log = logging.getLogger(__name__)

FLUSH_S: Final = 0.5  # also the pause before another attempt in an outage


class Archive:
    """Queues its records, and writes them in the background."""

    def __init__(self, kafka: KafkaSettings, transitions_id: str) -> None:
        self._kafka, self._transitions_id = kafka, transitions_id
        self._topics = topics = Topics(kafka.prefix)
        self._runs = OptionalTopic(kafka, topics.runs, "ended runs are not recorded")
        self._snapshots = OptionalTopic(kafka, topics.snapshots, "replay has no snapshots")

    def add_run(self, row: RunRow) -> None:
        key, value = (row.owner or "").encode(errors="replace"), msgspec.json.encode(row)
        if len(key) + len(value) > RECORD_BYTES:
            log.error("Dropped the summary of the run %s: it is too large.", row.id)
            return
        ended = int(1000 * min(row.time.timestamp(), clock.now()))  # Kafka refuses the future
        topic = self._topics.runs
        self._runs.put(len(value), lambda to: [to.send(topic, value, key, timestamp_ms=ended)])

    def add_snapshot(self, snapshot: Snapshot) -> None:
        header = replace(snapshot.header, topic_id=self._transitions_id)
        size = sum(map(len, snapshot.parts.values()))
        self._snapshots.put(size, partial(write_snapshot, self._kafka, header, snapshot.parts))

    async def delivered(self) -> None:
        """Returns once Kafka has taken or refused all that was added before this call."""
        for topic in (self._runs, self._snapshots):
            while True:
                try:
                    await asyncio.wrap_future(topic.flush())
                    break
                except UnreachableError:  # the watchdog deals with an outage that lasts
                    await asyncio.sleep(FLUSH_S)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(FLUSH_S)
            await self.delivered()


class RunRecorder(Observer):
    """Gives the archive a summary of each run that is over."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive

    def run_ended(self, status: Callable[[], WorkflowStatus]) -> None:
        self._archive.add_run(row_of_ended(status()))
