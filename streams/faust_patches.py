"""Faust, set up for our use. All that reaches below its public interface is in this file."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Iterator
from typing import Any, Final

import aiokafka
import faust
from faust.transport.drivers import aiokafka as stock
from faust.types import TP, ConsumerMessage

from condorwatch.broker import security
from condorwatch.broker.workers import worker_group
from condorwatch.settings import Settings
from condorwatch.settings.kafka import KafkaSettings
from condorwatch.streams.processor import InputRecord, Missed

RECORD_BYTES: Final = 1_000_000
HEARTBEAT_S: Final = 1.0
RUN_BYTES: Final = 200_000
POLL_RECORDS: Final = 5000


class _RunMessage(ConsumerMessage):  # type: ignore[misc]
    """Consecutive records as one message, since Faust's cost for each is many times ours."""

    __slots__ = ("records",)

    def __init__(self, where: TP, records: list[InputRecord], generation: int) -> None:
        offset, sent_at = records[-1].offset, records[-1].sent_at
        fields = offset, sent_at, 0, None, None, None, None, 0, 0
        super().__init__(*where, *fields, where, generation_id=generation)
        self.records = records


def _as_record(fetched: Any) -> InputRecord:
    return InputRecord(fetched.offset, fetched.key, fetched.value, fetched.timestamp / 1000)


def _runs(fetched: list[Any]) -> Iterator[list[InputRecord]]:
    run: list[InputRecord] = []
    size = 0
    for each in fetched:
        run.append(_as_record(each))
        size += each.serialized_value_size
        if size >= RUN_BYTES:
            yield run
            run, size = [], 0
    if run:
        yield run


class _ConsumerThread(stock.AIOKafkaConsumerThread):  # type: ignore[misc]
    logger = logging.getLogger("faust")

    def _create_consumer(self, loop: Any) -> Any:
        consumer = super()._create_consumer(loop)
        # Faust fixes this at 1.5 s, and a fetch for idle partitions holds up the busy ones.
        consumer._fetch_max_wait_ms = 200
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
            fetched = await super()._getmany(active_partitions, min(timeout, 0.25))
        changelogs = self.app.tables.changelog_topics
        return {
            where: records if where.topic in changelogs else list(_runs(records))
            for where, records in fetched.items()
        }

    def _to_message(self, where: TP, fetched: Any) -> Any:
        if isinstance(fetched, list):
            return _RunMessage(where, fetched, self.app.consumer_generation_id)
        return super()._to_message(where, fetched)

    async def seek_wait(self, partitions: Any) -> None:
        async with self._fetching:
            await super().seek_wait(partitions)

    def _new_consumer_thread(self) -> Any:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    def verify_event_path(self, now: float, tp: Any) -> None:
        """Faust's check takes a paused changelog for a fault. We have a watchdog instead."""


class _Producer(stock.Producer):  # type: ignore[misc]
    logger = logging.getLogger("faust")

    def _settings_extra(self) -> dict[str, Any]:
        return {"acks": "all", "enable_idempotence": True}


class _Transport(stock.Transport):  # type: ignore[misc]
    Consumer = _Consumer
    Producer = _Producer


class _App(faust.App):  # type: ignore[misc]
    logger = logging.getLogger("faust")

    def _create_directories(self) -> None:
        """Tables in memory need none."""


def create_app(settings: Settings) -> Any:
    session = settings.worker.session_timeout
    app = _App(
        worker_group(settings.kafka),
        broker=[f"kafka://{address}" for address in settings.kafka.brokers.split(",")],
        broker_credentials=_credentials(settings.kafka),
        broker_client_id="condorwatch",
        broker_session_timeout=session,
        broker_heartbeat_interval=HEARTBEAT_S,
        broker_rebalance_timeout=session + 20,
        broker_request_timeout=session + 30,
        broker_max_poll_records=POLL_RECORDS,
        consumer_metadata_max_age_ms=15_000,
        producer_request_timeout=40,
        producer_max_request_size=RECORD_BYTES + 10_000,
        producer_max_batch_size=2**18,
        producer_compression_type="zstd",
        stream_buffer_maxsize=100,  # messages, each of up to a megabyte
        stream_wait_empty=False,  # it waits for acks, which we do not use
        key_serializer="raw",
        value_serializer="raw",
        store="memory://",
        table_standby_replicas=0,  # a memory standby reads the whole changelog again anyway
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
        env={},  # or variables such as BROKER_URL, meant for other programs, would win
    )
    app.transport = _Transport(app.conf.broker, app)
    return app


def create_table(app: Any, changelog: str) -> Any:
    """Bytes by name. Faust fills it from the changelog when it assigns us a partition."""
    topic = app.topic(changelog, key_type=str, value_type=bytes, acks=False, allow_empty=True)
    table = app.Table(
        changelog, key_type=str, value_type=bytes, changelog_topic=topic, recovery_buffer_size=20
    )
    table.key_serializer = "raw"
    return table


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
) -> AsyncGenerator[InputRecord | Missed, None]:
    """Reads with a consumer of our own, because Faust undoes a seek. No `end`: all there is."""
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
            yield Missed(oldest - start)
        consumer.seek(where, max(start, oldest))
        while await consumer.position(where) < end:
            for each in (await consumer.getmany(timeout_ms=1000, max_records=100)).get(where, ()):
                if each.offset < end:
                    yield _as_record(each)


def _credentials(kafka: KafkaSettings) -> Any:
    context = security.ssl_context(kafka)
    if kafka.username:
        return faust.SASLCredentials(
            username=kafka.username,
            password=security.password(kafka),
            mechanism=kafka.mechanism,
            ssl_context=context,
        )
    return context and faust.SSLCredentials(context)
