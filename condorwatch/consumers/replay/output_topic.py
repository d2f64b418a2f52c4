"""Writes a replay's alerts to a topic of the user's own."""

import re
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from condorwatch.broker import clients
from condorwatch.broker.errors import explained
from condorwatch.broker.topics import Topics, ensure_topics, partition_count
from condorwatch.errors import InputError, UnreachableError
from condorwatch.schema.alerts import Alert, encode_alert
from condorwatch.settings.kafka import KafkaSettings

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,248}")
_IN_FLIGHT = 1000  # unacknowledged records; enough to fill batches, in bounded memory


def write_alerts(kafka: KafkaSettings, topic: str, alerts: Iterable[Alert]) -> int:
    """Returns how many records Kafka has acknowledged."""
    if not _NAME.fullmatch(topic):
        raise InputError(f"{topic!r} is not a topic name; use letters, digits, '.', '_' and '-'.")
    if _is_production(kafka, topic):
        raise InputError(f"{topic} is a production topic; name one of your own, like trial.alerts.")
    ensure_topics(kafka, topic)
    count = 0
    with explained(kafka), clients.producer(kafka) as producer:
        sending: deque[Any] = deque()
        for alert in alerts:
            sending.append(producer.send(topic, encode_alert(alert), alert.id.encode()))
            count += 1
            if len(sending) > _IN_FLIGHT:
                sending.popleft().get()
        for future in sending:
            future.get()
    return count


def _is_production(kafka: KafkaSettings, topic: str) -> bool:
    """Whether any deployment uses it. `NAME.alerts` is free while nothing is shipped to NAME."""
    prefix = topic.rpartition(".")[0]
    topics = Topics(prefix)
    if topic not in vars(topics).values():
        return "__assignor" in topic  # Faust's own
    if prefix == kafka.prefix or topic != topics.alerts:
        return True
    with suppress(UnreachableError):  # a login for one's own topic may not ask about others
        return partition_count(kafka, topics.transitions) > 0
    return False
