"""Writes to the topics that a worker can do without, because an upgraded site may lack them."""

import logging
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Final

from kafka import KafkaProducer

from condorwatch.broker import clients
from condorwatch.broker.errors import RefusedError, explained
from condorwatch.broker.topics import Topics, ensure_topics, partition_count
from condorwatch.errors import InputError
from condorwatch.settings.kafka import KafkaSettings

log = logging.getLogger(__name__)

RETRY_S: Final = 30  # how soon a worker notices that the topic or the right has come
MOST_WAITING_BYTES: Final = 64 * 2**20  # for a refused topic; then the oldest records are dropped

Write = Callable[[KafkaProducer], list[Any]]  # sends records, and returns their futures


class OptionalTopic:
    """Writes in a thread, with a producer of its own, which a refusal cannot spoil for others."""

    def __init__(self, kafka: KafkaSettings, name: str, consequence: str) -> None:
        """`consequence` tells the log what is lost while Kafka refuses the topic."""
        self._kafka, self._name, self._consequence = kafka, name, consequence
        self._thread = ThreadPoolExecutor(1, name)
        self._producer: KafkaProducer | None = None
        self._new: list[tuple[int, Write]] = []
        self._waiting: deque[tuple[int, Write]] = deque()  # only the thread uses it
        self._refused_at: float | None = None

    def put(self, size: int, write: Write) -> None:
        self._new.append((size, write))

    def flush(self) -> Future[None]:
        """Is done once Kafka has all that was put, or has refused it. It fails in an outage."""
        new, self._new = self._new, []
        return self._thread.submit(self._flush, new)

    def _flush(self, new: list[tuple[int, Write]]) -> None:
        self._waiting.extend(new)
        if self._waiting and time.monotonic() - (self._refused_at or -RETRY_S) >= RETRY_S:
            try:
                self._write_waiting()
            except (RefusedError, InputError) as error:
                self._note_refusal(error)
        size = sum(size for size, _ in self._waiting) if new else 0
        while size > MOST_WAITING_BYTES:
            size -= self._waiting.popleft()[0]

    def _write_waiting(self) -> None:
        with explained(self._kafka):
            if self._producer is None:
                self._prepare_topic()
                self._producer = clients.producer(self._kafka, linger_ms=20)
            try:
                receipts = [each for _, write in self._waiting for each in write(self._producer)]
                for receipt in receipts:
                    receipt.get(self._kafka.timeout)
            except BaseException:
                self._producer.close(timeout=0)
                self._producer = None
                raise
        self._waiting.clear()
        if self._refused_at is not None:
            log.info("Writing to %s again.", self._name)
        self._refused_at = None

    def _prepare_topic(self) -> None:
        ensure_topics(self._kafka, self._name)
        is_snapshots = self._name == Topics(self._kafka.prefix).snapshots
        if is_snapshots and partition_count(self._kafka, self._name) == 1:
            raise InputError("It has one partition, and needs two.")

    def _note_refusal(self, error: Exception) -> None:
        if self._refused_at is None:
            log.warning("Going on without %s, so %s. %s", self._name, self._consequence, error)
        self._refused_at = time.monotonic()
