"""Reads the state of the workflows, the sources and the workers."""

from contextlib import suppress

import msgspec

from condorwatch.broker.reader import MissingTopicError, Record, read_topic
from condorwatch.broker.topics import Topics
from condorwatch.broker.workers import Workers
from condorwatch.consumers.freshness import WorkersAre
from condorwatch.schema.status import SourceStatus, WorkflowStatus
from condorwatch.settings.kafka import KafkaSettings


def workers_are(state: Workers) -> WorkersAre:
    return "running" if state is Workers.RUNNING else "absent" if state.absent else "unknown"


def source_status(record: Record) -> SourceStatus | None:
    """None if the source was retired. Raises `ValueError` if the record is not a status."""
    status = msgspec.json.decode(record.value, type=SourceStatus) if record.value else None
    return None if status is None or status.retired else status


def read_workflows(kafka: KafkaSettings) -> list[WorkflowStatus]:
    """The newest status of each workflow."""
    decoder, workflows = msgspec.json.Decoder(WorkflowStatus), []
    for record in _newest_records(kafka, Topics(kafka.prefix).workflows):
        with suppress(ValueError, RecursionError):
            workflows.append(decoder.decode(record.value or b""))
    return workflows


def _newest_records(kafka: KafkaSettings, topic: str) -> list[Record]:
    try:
        return list({each.key: each for each in read_topic(kafka, topic)}.values())
    except MissingTopicError:
        return []


def read_sources(kafka: KafkaSettings) -> tuple[list[SourceStatus], dict[str, float]]:
    """The newest status of each source, and when each was written."""
    sources, written = [], {}
    for record in _newest_records(kafka, Topics(kafka.prefix).sources):
        with suppress(ValueError, RecursionError):
            if status := source_status(record):
                sources.append(status)
                written[status.source] = record.timestamp / 1000
    return sources, written
