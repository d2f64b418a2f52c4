"""Every use of Faust's private parts. docs/worker.md lists them, each with its test."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Iterator
from typing import Any, Final

import aiokafka
import faust
from faust.transport.drivers import aiokafka as stock
from faust.types import TP, ConsumerMessage

from condorwatch.streams.processor import InputRecord, MissedRecords

MESSAGE_BYTES: Final = 200_000  # processing this much holds up the event loop only briefly
FETCH_WAIT_MS: Final = 200  # the most that a fetch for idle partitions delays a busy one
POLL_S: Final = 0.25  # the most that a poll delays a seek


class _GroupedMessage(ConsumerMessage):  # type: ignore[misc]
    """Consecutive records as one message, since Faust's cost for each is many times ours."""

    __slots__ = ("records",)

    def __init__(self, where: TP, records: list[InputRecord], generation: int) -> None:
        offset, sent_at = records[-1].offset, records[-1].sent_at
        fields = offset, sent_at, 0, None, None, None, None, 0, 0
        super().__init__(*where, *fields, where, generation_id=generation)
        self.records = records


def _as_record(fetched: Any) -> InputRecord:
    return InputRecord(fetched.offset, fetched.key, fetched.value, fetched.timestamp / 1000)


def _groups(fetched: list[Any]) -> Iterator[list[InputRecord]]:
    group: list[InputRecord] = []
    size = 0
    for each in fetched:
        size += each.serialized_value_size
        if group and size > MESSAGE_BYTES:  # so a small record's alerts wait for no large record
            yield group
            group, size = [], each.serialized_value_size
        group.append(_as_record(each))
    if group:
        yield group


class _ConsumerThread(stock.AIOKafkaConsumerThread):  # type: ignore[misc]
    logger = logging.getLogger("faust")

    def _create_consumer(self, loop: Any) -> Any:
        consumer = super()._create_consumer(loop)
        consumer._fetch_max_wait_ms = FETCH_WAIT_MS  # Faust always passes 1.5 s
        return consumer


class _Consumer(stock.Consumer):  # type: ignore[misc]
    logger = logging.getLogger("faust")

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        # A fetch from before a rebalance would take the records that recovery has just sought,
        # and drop them, so that recovery never ended.
        self._fetching = asyncio.Lock()

    async def _getmany(self, active_partitions: Any, timeout: float) -> Any:
        async with self._fetching:
            fetched = await super()._getmany(active_partitions, min(timeout, POLL_S))
        changelogs = self.app.tables.changelog_topics
        return {
            where: records if where.topic in changelogs else list(_groups(records))
            for where, records in fetched.items()
        }

    def _to_message(self, where: TP, fetched: Any) -> Any:
        if isinstance(fetched, list):
            return _GroupedMessage(where, fetched, self.app.consumer_generation_id)
        return super()._to_message(where, fetched)

    async def seek_wait(self, partitions: Any) -> None:
        async with self._fetching:
            await super().seek_wait(partitions)

    def _new_consumer_thread(self) -> Any:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    def verify_event_path(self, now: float, tp: Any) -> None:
        """Faust's check logs an error for a paused changelog. Our watchdog replaces it."""


class _Producer(stock.Producer):  # type: ignore[misc]
    logger = logging.getLogger("faust")

    def _settings_extra(self) -> dict[str, Any]:
        return {"acks": "all", "enable_idempotence": True}


class PatchedTransport(stock.Transport):  # type: ignore[misc]
    """Faust's aiokafka transport, with our consumer and an idempotent producer."""

    Consumer = _Consumer
    Producer = _Producer


class PatchedApp(faust.App):  # type: ignore[misc]
    """A Faust app that writes nothing to disk."""

    logger = logging.getLogger("faust")

    def _create_directories(self) -> None:
        """Tables in memory need none."""


def recovered(app: Any) -> bool:
    """Whether the tables are filled. Faust's `on_recover` also fires if that was interrupted."""
    recovery = app.tables.recovery
    return bool(recovery.completed.is_set() and not (app.rebalancing or recovery.need_recovery()))


def recovery_progress(app: Any) -> int | None:
    """A number that changes while the tables are being filled; None at other times."""
    recovery = app.tables.recovery
    offsets = recovery.active_offsets.values()
    return sum(each or 0 for each in offsets) if recovery.in_recovery else None


async def commit(app: Any, where: TP, offset: int) -> None:
    """Faust's acks can commit past a record that was not acknowledged, so we name the offset."""
    await app.consumer._commit({where: offset})


async def leave_group(app: Any) -> None:
    """Lets the others take over at once. Faust's own stop takes seconds and adds nothing."""
    thread = app.consumer._thread
    if thread._consumer:
        await thread.call_thread(thread._consumer._coordinator.close)


async def read_range(
    app: Any, source: TP, start: int, end: int | None = None
) -> AsyncGenerator[InputRecord | MissedRecords, None]:
    """Reads with a consumer of our own, because Faust undoes a seek. `end` defaults to all."""
    where = aiokafka.TopicPartition(*source)
    async with aiokafka.AIOKafkaConsumer(
        bootstrap_servers=stock.server_list(app.transport.url, app.transport.default_port),
        client_id=app.conf.broker_client_id,
        auto_offset_reset="none",
        fetch_max_wait_ms=100,
        **stock.credentials_to_aiokafka_auth(app.conf.broker_credentials),
    ) as consumer:
        consumer.assign([where])
        if end is None:
            end = (await consumer.end_offsets([where]))[where]
        oldest = (await consumer.beginning_offsets([where]))[where]
        if oldest > start:
            yield MissedRecords(oldest - start)
        consumer.seek(where, max(start, oldest))
        while await consumer.position(where) < end:
            for each in (await consumer.getmany(timeout_ms=1000, max_records=100)).get(where, ()):
                if each.offset < end:
                    yield _as_record(each)
