"""The shipper's connection to the transitions topic, which waits out any outage."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from kafka import KafkaProducer
from kafka.errors import KafkaError

from condorwatch import clock
from condorwatch.broker import clients
from condorwatch.broker.errors import RefusedError, explained
from condorwatch.broker.patches import set_compression, stop_sending
from condorwatch.broker.topics import Topics, describe, ensure_topics
from condorwatch.errors import CondorwatchError, UnreachableError
from condorwatch.settings.kafka import KafkaSettings
from condorwatch.text import duration

RETRY_S = 1  # between attempts, so that shipping resumes soon after an outage
REMIND_S = 60  # between warnings about one outage
PACKED_FROM = 2000  # bytes; unpacking a smaller record would cost its readers more than using it

log = logging.getLogger(__name__)
T = TypeVar("T")


class Stopped(Exception):
    """The shipper was told to stop while it waited for Kafka."""


class TopicReplacedError(Exception):
    """The topic was created anew, so the logs must be read and sent again."""


class KafkaConnection:
    """Sends one source's records, and connects again after any failure."""

    def __init__(self, kafka: KafkaSettings, source: str) -> None:
        self.topic = Topics(kafka.prefix).transitions
        self.destination = ""  # the cluster's id and the topic's, once connected
        self.problem: str | None = None  # why we are waiting
        self.acknowledged_at = 0.0
        self._kafka = kafka
        self._key = source.encode()
        self._producer: KafkaProducer | None = None

    def connect(self) -> KafkaProducer:
        if self._producer:
            return self._producer
        ensure_topics(self._kafka, self.topic)
        with explained(self._kafka), clients.admin(self._kafka) as admin:
            cluster = admin.describe_cluster()["cluster_id"]
            topic = describe(admin, [self.topic]).get(self.topic)
        if not topic:
            raise UnreachableError(f"Not every broker knows the topic {self.topic} yet.")
        destination = f"{cluster}/{self.topic}/{topic.get('topic_id')}"
        if self.destination not in ("", destination):
            self.destination = ""  # the next connection accepts the new topic
            raise TopicReplacedError
        self.destination = destination
        timeout_ms = int(self._kafka.timeout * 1000)
        # Idempotence would not span our reconnections, and the engine drops repeats in any case.
        self._producer = clients.producer(
            self._kafka,
            enable_idempotence=False,
            acks="all",
            request_timeout_ms=timeout_ms,
            delivery_timeout_ms=timeout_ms,
        )
        return self._producer

    def send(self, value: bytes) -> None:
        """Returns once Kafka has acknowledged the record."""
        with explained(self._kafka):
            producer = self.connect()
            set_compression(producer, len(value) >= PACKED_FROM)
            # The worker compares the events' times with this one, so both use the same clock.
            sent = producer.send(self.topic, value, self._key, timestamp_ms=int(clock.now() * 1000))
            sent.get(self._kafka.timeout + 1)
        self.acknowledged_at = clock.now()

    def retry(self, attempt: Callable[[], T], stop: threading.Event) -> T:
        """Repeats `attempt` until it works. Until the first send, only outages are retried."""
        began = told = time.monotonic()
        while True:
            try:
                result = attempt()
            except CondorwatchError as error:
                self.close()
                if stop.is_set():
                    raise Stopped from None
                outage = isinstance(error, UnreachableError) and not isinstance(error, RefusedError)
                if not (outage or self.acknowledged_at):
                    raise
                if not self.problem or time.monotonic() > told + REMIND_S:
                    log.warning("Waiting for Kafka. %s", error)
                    told = time.monotonic()
                self.problem = str(error)
                if stop.wait(RETRY_S):
                    raise Stopped from None
            else:
                if self.problem:
                    log.info("Kafka is back after %s.", duration(time.monotonic() - began))
                self.problem = None
                return result

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            stop_sending(producer)
            with suppress(KafkaError):
                producer.close(timeout=1)
