"""Reads the summaries of the runs that are over."""

import logging
from collections.abc import Callable, Collection, Iterator
from datetime import datetime

from condorwatch.broker.newest_first import BackwardReader
from condorwatch.broker.topics import Topics
from condorwatch.schema.runs import RunRow, decode_row
from condorwatch.settings.kafka import KafkaSettings
from condorwatch.text import plural

log = logging.getLogger(__name__)


def owner_spellings(owners: Collection[str]) -> set[str]:
    """A filter ignores an owner's case, but the topic's keys do not."""
    return {*owners, *map(str.lower, owners)}


def read_runs(
    kafka: KafkaSettings,
    *,
    since: datetime | None = None,
    until: datetime | None = None,
    owners: Collection[str] = (),
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Iterator[RunRow]:
    """Each run that ended in the period, both ends included: once, and in no particular order.

    It reads on past `until`, since a run that went on after all belongs to the period of its last
    end. Raises `MissingTopicError` if no worker has created the topic.
    """
    topic = Topics(kafka.prefix).runs
    only = next(iter(owners)) if len(owners) == 1 else None  # its runs are in one partition
    start = since.timestamp() if since else None
    seen: set[str] = set()
    damaged = 0
    with BackwardReader(kafka, topic, since=start, key=only, progress=progress) as reader:
        for record in reader.newest_first():
            try:
                row = decode_row(record.value or b"")
                in_period = not (since and row.time < since) and not (until and row.time > until)
            except (ValueError, TypeError, RecursionError):  # TypeError: a time without a zone
                damaged += 1
                continue
            if row.id not in seen:
                seen.add(row.id)
                if in_period and (not owners or row.owner in owners):
                    yield row
    if damaged:
        log.warning("Skipped %s of %s.", plural(damaged, "damaged record"), topic)
