"""Retires a source, and waits for a worker to confirm it."""

import time
from collections.abc import Iterable
from contextlib import suppress
from difflib import get_close_matches
from typing import Final

import msgspec
from msgspec import Struct

from condorwatch import clock
from condorwatch.broker.ending import send_ending
from condorwatch.broker.reader import Record, TopicReader
from condorwatch.broker.topics import Topics
from condorwatch.errors import InputError
from condorwatch.schema.status import SourceStatus
from condorwatch.schema.transitions import Event, Transition, encode_batch
from condorwatch.settings.kafka import KafkaSettings

CONFIRMATION_S: Final = 15  # enough for a takeover from a dead worker


class Retirement(Struct):
    """The outcome of a request to retire a source."""

    source: str
    retired: bool  # a worker has confirmed it
    open_alerts: int  # before the request


def retire(kafka: KafkaSettings, source: str) -> Retirement:
    with TopicReader(kafka, Topics(kafka.prefix).sources) as reader:
        known = _statuses(reader.backlog())
        if (status := known.get(source)) is None:
            close = get_close_matches(source, known, n=1)
            hint = f"did you mean {close[0]}?" if close else "check the name and --prefix."
            raise InputError(f"The workers know no source {source}; {hint}")
        if status.parked:
            raise InputError(
                f"{source} is parked, so no worker would read the request; "
                "first follow the advice of its source_fault alert."
            )
        open_alerts = status.open_alerts
        send_ending(kafka, source, encode_batch(source, [Transition(clock.now(), Event.RETIRED)]))
        deadline = time.monotonic() + CONFIRMATION_S
        while not status.retired and time.monotonic() < deadline:
            status = _statuses(reader.poll()).get(source, status)
    return Retirement(source, status.retired, open_alerts)


def _statuses(records: Iterable[Record]) -> dict[str, SourceStatus]:
    newest = {}
    for record in records:
        with suppress(ValueError):
            status = msgspec.json.decode(record.value or b"", type=SourceStatus)
            newest[status.source] = status
    return newest
