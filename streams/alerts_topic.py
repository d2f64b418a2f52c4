"""Watches the alerts topic for the changes after which it may lack an open alert."""

import logging
import threading
import time
from contextlib import suppress
from typing import Final

from kafka import KafkaAdminClient, TopicPartition
from kafka.admin import OffsetSpec
from kafka.errors import KafkaError

from condorwatch import clock
from condorwatch.broker.clients import admin
from condorwatch.broker.errors import RefusedError
from condorwatch.broker.topics import Topics, describe, ensure_topics
from condorwatch.errors import CondorwatchError
from condorwatch.settings.kafka import KafkaSettings
from condorwatch.streams.processor import AlertsTopicVersion

log = logging.getLogger(__name__)

LOOK_EVERY_S: Final = 2  # so that deleted open alerts are back within seconds
CREATE_AFTER_S: Final = 10  # whoever deleted the topic may want to make it in their own way
LONGEST_PERIOD_DAYS: Final = 1  # well within a week, which is the brokers' own retention
REPEATS_IN_RETENTION: Final = 4  # so that a few missed repeats lose nothing


class AlertsTopicWatch:
    """Polls the topic's metadata in a thread. It needs only the right to write to the topic."""

    def __init__(self, kafka: KafkaSettings) -> None:
        self._kafka = kafka
        self._topic = Topics(kafka.prefix).alerts
        self._period = 86400 * min(LONGEST_PERIOD_DAYS, kafka.alerts_days / REPEATS_IN_RETENTION)
        self._version: AlertsTopicVersion | None = None
        self._create_at = time.monotonic() + CREATE_AFTER_S
        threading.Thread(target=self._watch, name="alerts topic", daemon=True).start()

    def version(self) -> AlertsTopicVersion | None:
        """None until Kafka has first answered."""
        return self._version

    def _watch(self) -> None:
        while True:
            # The worker's health check reports an outage.
            with suppress(KafkaError, CondorwatchError), admin(self._kafka) as client:
                while True:
                    self._look(client)
                    time.sleep(LOOK_EVERY_S)
            time.sleep(LOOK_EVERY_S)

    def _look(self, client: KafkaAdminClient) -> None:
        if topic := describe(client, [self._topic]).get(self._topic):
            partitions = [TopicPartition(self._topic, n) for n in range(len(topic["partitions"]))]
            starts = client.list_partition_offsets(dict.fromkeys(partitions, OffsetSpec.EARLIEST))
            deleted = sum(start.offset for start in starts.values())
            period = int(clock.now() // self._period)
            self._version = AlertsTopicVersion(str(topic["topic_id"]), deleted, period)
        elif time.monotonic() < self._create_at:
            return
        else:
            log.warning("The topic %s is gone, so this worker makes it again.", self._topic)
            try:
                ensure_topics(self._kafka, self._topic)
            except RefusedError as error:
                log.error("%s", error)
        self._create_at = time.monotonic() + CREATE_AFTER_S
