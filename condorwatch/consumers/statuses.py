"""Reads the state of the sources and the workers, which shows whether alerts are current."""

from contextlib import suppress

import msgspec

from condorwatch.broker.reader import MissingTopicError, Record, read_topic
from condorwatch.broker.topics import Topics
from condorwatch.broker.workers import Workers
from condorwatch.consumers.freshness import WorkersAre
from condorwatch.schema.status import SourceStatus
from condorwatch.settings.kafka import KafkaSettings


def workers_are(state: Workers) -> WorkersAre:
    return "running" if state is Workers.RUNNING else "absent" if state.absent else "unknown"


def source_status(record: Record) -> SourceStatus | None:
    """None if the source was retired. Raises `ValueError` if the record is not a status."""
    status = msgspec.json.decode(record.value, type=SourceStatus) if record.value else None
    return None if status is None or status.retired else status


def read_sources(kafka: KafkaSettings) -> tuple[list[SourceStatus], dict[str, float]]:
    """The newest status of each source, and when each was written."""
    newest: dict[bytes | None, Record] = {}
    with suppress(MissingTopicError):
        newest = {each.key: each for each in read_topic(kafka, Topics(kafka.prefix).sources)}
    sources, written = [], {}
    for record in newest.values():
        with suppress(ValueError, RecursionError):
            if status := source_status(record):
                sources.append(status)
                written[status.source] = record.timestamp / 1000
    return sources, written
