"""One input partition while this worker owns it: its order, its gaps and its checkpoints."""

import asyncio
import logging
import time
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass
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
from condorwatch.streams.processor import Edition, InputRecord, Missed, PartitionProcessor
from condorwatch.streams.publisher import Publisher
from condorwatch.streams.watchdog import StalledError, Watchdog

log = logging.getLogger(__name__)

STATUS_INTERVAL_S: Final = 1.0
COST_SHARE: Final = 0.04  # of the time, at most, goes to statuses, and as much to checkpoints
STARVED_S: Final = 3.0
STARVED_TIMES: Final = 10


@dataclass
class InputTopic:
    """An input topic, with the table and the kind of machine that belong to it."""

    topic: str
    shape: TopicIdentity
    table: Any
    machine: Callable[[], PartitionProcessor]
    edition: Callable[[], Edition | None]
    receiving: bool = False  # its agent is busy with a record


class Pace:
    """Spaces a recurring task by an interval, or by its cost if that is high."""

    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._due = 0.0

    def due(self) -> bool:
        return time.monotonic() >= self._due

    def done(self, cost: float) -> None:
        self._due = time.monotonic() + max(self._interval, cost / COST_SHARE)


class Partition:
    """Keeps its own position. Faust may repeat or drop records, and neither changes the result."""

    def __init__(
        self,
        feed: InputTopic,
        number: int,
        outbox: Publisher,
        watchdog: Watchdog,
        settings: WorkerSettings,
    ) -> None:
        self.name = f"{feed.topic}:{number}"
        self.where = TP(feed.topic, number)
        self.machine = feed.machine()
        self.opened = asyncio.Event()
        self.position = self.end = 0
        self.checkpoint_pause = 0.0
        self.active = True  # False while a rebalance may be giving it away
        self._feed = feed
        self._app = feed.table.app
        self._outbox = outbox
        self._watchdog = watchdog
        self._ledger = CheckpointWriter(number, feed.shape, [])
        self._earlier_terms: list[str] | None = None  # their keys, if a new term is to begin
        self._saved: int | None = 0  # the position of the last checkpoint
        self._saved_at = self._moved_at = time.monotonic()
        self._checkpoints = Pace(settings.checkpoint_interval)
        self._statuses = Pace(STATUS_INTERVAL_S)
        self._saving = asyncio.Lock()
        self._filling = asyncio.Lock()
        self._starved = 0
        self._edition: Edition | None = None
        self._mark: tuple[int, float] | None = None  # an end offset, and when the broker gave it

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
                    await self._tend()
                await asyncio.sleep(0.1)
        finally:
            self.active = False
            self.opened.set()
            self._watchdog.forget(self.name)

    async def receive(self, records: list[InputRecord]) -> None:
        await self.opened.wait()
        self._starved = 0
        for record in records:
            if record.offset > self.position:
                await self._fill(record.offset)
            if record.offset == self.position and self.active:
                self._apply(record)
        await self._outbox.room()

    def reaches(self, end: int, at: float) -> None:
        """The broker's word that the partition ended there at that wall-clock time."""
        if end < self.end:
            raise StalledError(f"{self.name} has become shorter")
        if self.end <= self.position:
            self._moved_at = time.monotonic()
        self.end = end
        self._mark = self._mark or (end, at)

    def reassigned(self) -> None:
        """Another worker may have had the partition in between, so a new term begins."""
        self._earlier_terms = list(entries_of(self.where.partition, self._feed.table))
        self._moved_at = time.monotonic()
        self.active = True

    async def checkpoint(self) -> None:
        """The order of these steps is what keeps the promise that nothing is lost."""
        async with self._saving:
            if self._saved == self.position:
                return
            began = time.process_time()

            # Nothing is awaited here, so the state is exactly that after `offset` records.
            offset = self.position
            self.machine.send_statuses()
            changes = self.machine.dump_changes(offset)

            self.checkpoint_pause = time.process_time() - began
            if self._earlier_terms is not None:
                self._ledger.begin_term(self._earlier_terms)
                self._earlier_terms = None
            writes = await asyncio.to_thread(self._ledger.plan, offset, changes)

            # Whoever resumes from this checkpoint will not make its alerts again.
            await self._outbox.delivered()
            await self._store(writes.pieces)
            await self._store(writes.manifest)  # the checkpoint exists from here on
            await self._store(writes.deletions)
            await faust_patches.commit(self._app, self.where, offset)

            self._saved, self._saved_at = offset, time.monotonic()
            self._checkpoints.done(self.checkpoint_pause)

    async def _store(self, entries: Parts) -> None:
        self._watchdog.check_lease()
        send, number = self._feed.table.send_changelog, self.where.partition
        await asyncio.gather(*[send(number, key, value) for key, value in entries.items()])

    async def _open(self) -> None:
        entries, checkpoint = await self._find_checkpoint()
        if checkpoint:
            before, now = checkpoint.manifest.topic, self._feed.shape
            if before.partitions != now.partitions:
                raise partitions_changed(self._feed.topic, before.partitions, now.partitions)
            end = (await self._app.consumer.highwaters(self.where))[self.where]
            if before.id == now.id and checkpoint.manifest.offset <= end:
                self.position = checkpoint.manifest.offset
            else:  # the engines count once what they have already seen
                log.warning("%s was replaced or cut, so it is read from its start.", self.name)
            self._ledger = CheckpointWriter(self.where.partition, now, checkpoint.segments)
            await asyncio.to_thread(self.machine.restore, checkpoint.parts(), self.position)
            await self.machine.resume(lambda start: self._read(start, self.position))
            self._saved = None  # a parked source may have moved, and earlier terms are to go
        self._ledger.begin_term(entries)
        self._moved_at = time.monotonic()
        self.opened.set()

    async def _find_checkpoint(self) -> tuple[list[str], Checkpoint | None]:
        entries = entries_of(self.where.partition, self._feed.table)
        checkpoint = newest_checkpoint(entries)
        changelog = TP(self._feed.table.changelog_topic_name, self.where.partition)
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

    async def _tend(self) -> None:
        if (edition := self._feed.edition()) and edition != self._edition:
            self.machine.repeat_alerts(edition)
            self._edition = edition
            if self.position:
                self._saved = None  # or the next owner would repeat them too
        if self._mark and self.position >= self._mark[0]:
            self.machine.caught_up(self._mark[1])
            self._mark = None
        if self._statuses.due():
            began = time.process_time()
            self.machine.send_statuses()
            self._statuses.done(time.process_time() - began)
        if self._checkpoints.due():
            await self.checkpoint()
        # Records that Faust dropped show as a gap at the next one, but there may be no next one.
        starved = self.position < self.end and time.monotonic() - self._moved_at > STARVED_S
        if starved and not self._filling.locked():
            self._starved += not self._feed.receiving
            if self._starved > STARVED_TIMES:
                raise StalledError(f"Faust no longer delivers {self.name}")
            await self._fill(min(self.end, self.position + 1000))

    async def _fill(self, end: int) -> None:
        async with self._filling:
            if self.position >= end:
                return
            async for item in self._read(self.position, end):
                if not self.active:
                    return
                if isinstance(item, Missed):
                    log.warning("Kafka deleted %d unread records of %s.", item.records, self.name)
                    self.machine.miss(item)
                    self.position += item.records
                    self._moved_at = time.monotonic()
                elif item.offset >= self.position:
                    self._apply(item)
                    await self._outbox.room()
            self.position = max(self.position, end)

    async def _read(self, start: int, end: int) -> AsyncGenerator[InputRecord | Missed, None]:
        async for item in faust_patches.read_range(self._app, self.where, start, end):
            self._watchdog.progress(self.name)
            await asyncio.sleep(0)
            yield item

    def _apply(self, record: InputRecord) -> None:
        self.machine.feed(record)
        self.position = record.offset + 1
        self._moved_at = time.monotonic()


def partitions_changed(topic: str, before: int, now: int) -> InputError:
    return InputError(
        f"The topic {topic} has {now} partitions, but its state is laid out for {before}; "
        "the count cannot change, so move the shippers and workers to a new --prefix."
    )
