"""One input partition while this worker owns it: its order, its gaps and its checkpoints."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, field
from math import inf
from typing import Any, Final

from faust.types import TP

from condorwatch.errors import InputError
from condorwatch.settings.worker import WorkerSettings
from condorwatch.streams import faust_patches
from condorwatch.streams.checkpoints import (
    Checkpoint,
    CheckpointWriter,
    Parts,
    TopicIdentity,
    entries_of,
    newest_checkpoint,
)
from condorwatch.streams.processor import (
    AlertsTopicVersion,
    InputRecord,
    MissedRecords,
    PartitionProcessor,
)
from condorwatch.streams.publisher import Publisher
from condorwatch.streams.watchdog import StalledError, Watchdog

log = logging.getLogger(__name__)

STATUS_INTERVAL_S: Final = 1.0  # often enough for a dashboard to look live
COST_SHARE: Final = 0.04  # statuses and checkpoints may each take this share of the time
# Faust gives other tasks one turn for each message, and a checkpoint needs dozens. So costly
# records are followed by a pause, or the watchdog would restart the worker before it saved them.
LONGEST_BUSY_S: Final = 0.1
PAUSE_SHARE: Final = 0.03  # of the time that those records took
UNDELIVERED_S: Final = 3.0  # many fetches long; then we read the waiting records ourselves
UNDELIVERED_RECORDS: Final = 1000  # read at a time, so that checkpoints go on in between
UNDELIVERED_TIMES: Final = 10  # this many such reads in a row mean that Faust has stopped
# An earlier owner that the network had cut off may yet overwrite our statuses with its last ones.
# After this long it has given up, and so has its kernel, so we send them all again.
LATE_WRITES_S: Final = 600


@dataclass
class InputTopic:
    """An input topic, with the table for its checkpoints and the maker of its processors."""

    name: str
    identity: TopicIdentity
    table: Any
    make_processor: Callable[[], PartitionProcessor]
    version: Callable[[], AlertsTopicVersion | None]
    receiving: asyncio.Lock = field(default_factory=asyncio.Lock)  # held while its agent is busy


class TaskInterval:
    """Spaces a recurring task by an interval, or by its cost if that is high."""

    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._due = 0.0

    def due(self) -> bool:
        return time.monotonic() >= self._due

    def done(self, cost: float) -> None:
        self._due = time.monotonic() + max(self._interval, cost / COST_SHARE)


class Partition:
    """Feeds each record once and in order, even if Faust repeats or drops records."""

    def __init__(
        self,
        input_topic: InputTopic,
        number: int,
        publisher: Publisher,
        watchdog: Watchdog,
        settings: WorkerSettings,
    ) -> None:
        self.name = f"{input_topic.name}:{number}"
        self.where = TP(input_topic.name, number)
        self.processor = input_topic.make_processor()
        self.opened = asyncio.Event()
        self.position = self.end = 0
        self.checkpoint_pause = 0.0
        self.active = True  # False while a rebalance may be giving it away
        self._input = input_topic
        self._app = input_topic.table.app
        self._publisher = publisher
        self._watchdog = watchdog
        self._writer = CheckpointWriter(number, input_topic.identity, [])
        self._earlier_keys: list[str] | None = None  # set when a new ownership is to begin
        self._saved: int | None = 0  # the position of the last checkpoint
        self._saved_at = self._moved_at = time.monotonic()
        self._checkpoints = TaskInterval(settings.checkpoint_interval)
        self._statuses = TaskInterval(STATUS_INTERVAL_S)
        self._saving = asyncio.Lock()
        self._reading_gap = asyncio.Lock()
        self._undelivered = 0
        self._repeat_statuses_at = time.monotonic() + LATE_WRITES_S
        self._version: AlertsTopicVersion | None = None
        self._catch_up_to: tuple[int, float] | None = None  # an end offset and its time

    @property
    def checkpoint_age(self) -> float:
        return 0 if self._saved == self.position else time.monotonic() - self._saved_at

    async def run(self) -> None:
        try:
            self._watchdog.progress(self.name)
            await self._open()
            while True:
                self._watchdog.progress(self.name)
                if self.active:
                    await self._periodic()
                await asyncio.sleep(0.1)
        finally:
            self.active = False
            self.opened.set()
            self._watchdog.forget(self.name)

    async def receive(self, records: list[InputRecord]) -> None:
        await self.opened.wait()
        self._undelivered, began = 0, time.monotonic()
        for record in records:
            if record.offset > self.position:
                await self._read_gap(record.offset)
            if record.offset == self.position and self.active:
                self._apply(record)
                if (busy := self._moved_at - began) > LONGEST_BUSY_S:
                    await asyncio.sleep(busy * PAUSE_SHARE)
                    began = time.monotonic()
        await self._publisher.keep_up()

    def note_end(self, end: int, at: float) -> None:
        """Takes the end offset that the broker reported at this wall-clock time."""
        if end < self.end:
            raise StalledError(f"{self.name} has become shorter")
        if self.end <= self.position:
            self._moved_at = time.monotonic()
        self.end = end
        self._catch_up_to = self._catch_up_to or (end, at)

    def pause(self) -> None:
        self.active = False

    def reassigned(self) -> None:
        """Another worker may have had the partition in between, so a new ownership begins."""
        self._earlier_keys = list(entries_of(self.where.partition, self._input.table))
        self._moved_at = time.monotonic()
        self._repeat_statuses_at = self._moved_at + LATE_WRITES_S
        self.active = True

    async def checkpoint(self) -> None:
        """Saves the state. The order of these steps ensures that no alert is lost."""
        async with self._saving:
            if self._saved == self.position:
                return
            began = time.process_time()

            # Nothing is awaited here, so the state is exactly that after `offset` records.
            offset = self.position
            self.processor.send_statuses()
            changes = self.processor.dump_changes(offset)

            self.checkpoint_pause = time.process_time() - began
            if self._earlier_keys is not None:
                self._writer.begin_ownership(self._earlier_keys)
                self._earlier_keys = None
            writes = await asyncio.to_thread(self._writer.plan, offset, changes)

            # Whoever resumes from this checkpoint will not make its alerts again.
            await self._publisher.delivered()
            await self.processor.delivered()
            await self._store(writes.pieces)
            await self._store(writes.manifest)  # the checkpoint exists from here on
            await self._store(writes.deletions)
            await faust_patches.commit(self._app, self.where, offset)

            self._saved, self._saved_at = offset, time.monotonic()
            self._checkpoints.done(self.checkpoint_pause)

    async def _store(self, entries: Parts) -> None:
        self._watchdog.check_lease()
        send, number = self._input.table.send_changelog, self.where.partition
        await asyncio.gather(*[send(number, key, value) for key, value in entries.items()])

    async def _open(self) -> None:
        entries, checkpoint = await self._find_checkpoint()
        if checkpoint:
            before, now = checkpoint.manifest.topic, self._input.identity
            if before.partitions != now.partitions:
                raise partitions_changed(self._input.name, before.partitions, now.partitions)
            end = (await self._app.consumer.highwaters(self.where))[self.where]
            if before.id == now.id and checkpoint.manifest.offset <= end:
                self.position = checkpoint.manifest.offset
            else:  # the engines ignore events that they have already seen
                log.warning("%s was replaced or cut, so it is read from its start.", self.name)
            self._writer = CheckpointWriter(self.where.partition, now, checkpoint.segments)
            await asyncio.to_thread(self.processor.restore, checkpoint.parts(), self.position)
            await self.processor.resume(lambda start: self._read(start, self.position))
            self._saved = None  # a parked source may have moved, and old keys must be deleted
        self._writer.begin_ownership(entries)
        self._moved_at = time.monotonic()
        self.opened.set()

    async def _find_checkpoint(self) -> tuple[list[str], Checkpoint | None]:
        entries = entries_of(self.where.partition, self._input.table)
        checkpoint = newest_checkpoint(entries)
        changelog = TP(self._input.table.changelog_topic_name, self.where.partition)
        if not checkpoint and (await self._app.consumer.highwaters(changelog))[changelog]:
            # A rebalance that interrupts Faust's recovery can leave holes in the table.
            async for record in faust_patches.read_range(self._app, changelog, 0):
                self._watchdog.progress(self.name)
                if isinstance(record, InputRecord) and record.key:
                    entries.pop(record.key.decode(), None)
                    if record.value:
                        entries[record.key.decode()] = record.value
            checkpoint = newest_checkpoint(entries)
        return list(entries), checkpoint

    async def _periodic(self) -> None:
        if (version := self._input.version()) and version != self._version:
            self.processor.repeat_alerts(version)
            self._version = version
            if self.position:
                self._saved = None  # or the next owner would repeat them too
        if self._catch_up_to and self.position >= self._catch_up_to[0]:
            self.processor.caught_up(self._catch_up_to[1])
            self._catch_up_to = None
        if time.monotonic() >= self._repeat_statuses_at:
            self._repeat_statuses_at = inf
            self.processor.repeat_statuses()
        if self._statuses.due():
            began = time.process_time()
            self.processor.send_statuses()
            self._statuses.done(time.process_time() - began)
        if self._checkpoints.due():
            await self.checkpoint()
        # Records that Faust dropped show as a gap at the next one, but there may be no next one.
        undelivered = self.position < self.end and time.monotonic() - self._moved_at > UNDELIVERED_S
        if undelivered and not self._reading_gap.locked():
            self._undelivered += not self._input.receiving.locked()
            if self._undelivered > UNDELIVERED_TIMES:
                raise StalledError(f"Faust no longer delivers {self.name}")
            await self._read_gap(min(self.end, self.position + UNDELIVERED_RECORDS))

    async def _read_gap(self, end: int) -> None:
        async with self._reading_gap:
            if self.position >= end:
                return
            async for item in self._read(self.position, end):
                if not self.active:
                    return
                if isinstance(item, MissedRecords):
                    log.warning("Kafka deleted %d unread records of %s.", item.records, self.name)
                    self.processor.miss(item)
                    self.position += item.records
                    self._moved_at = time.monotonic()
                elif item.offset >= self.position:
                    self._apply(item)
                    await self._publisher.keep_up()
            self.position = max(self.position, end)

    async def _read(
        self, start: int, end: int
    ) -> AsyncGenerator[InputRecord | MissedRecords, None]:
        async for item in faust_patches.read_range(self._app, self.where, start, end):
            self._watchdog.progress(self.name)
            await asyncio.sleep(0)
            yield item

    def _apply(self, record: InputRecord) -> None:
        self.processor.feed(record)
        self.position = record.offset + 1
        self._moved_at = time.monotonic()


def partitions_changed(topic: str, before: int, now: int) -> InputError:
    return InputError(
        f"The topic {topic} has {now} partitions, but its state is laid out for {before}; "
        "the count cannot change, so move the shippers and workers to a new --prefix."
    )
