"""Reads and writes the acknowledgements topic."""

import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from math import inf

import msgspec

from condorwatch import clock
from condorwatch.broker import clients
from condorwatch.broker.errors import RefusedError, explained
from condorwatch.broker.reader import MissingTopicError, Record, read_topic
from condorwatch.broker.topics import Topics, ensure_topics
from condorwatch.consumers.alerts.grouping import place_of
from condorwatch.errors import UnreachableError
from condorwatch.schema.acknowledgements import Acknowledgement
from condorwatch.schema.alerts import Alert
from condorwatch.settings.kafka import KafkaSettings
from condorwatch.text import printable

_REREAD_S = 10  # a read takes a fraction of a second, so this delays few records
_decoder = msgspec.json.Decoder(Acknowledgement)


def decoded(records: Iterable[Record]) -> Iterator[Acknowledgement]:
    for record in records:
        with suppress(ValueError, RecursionError):
            yield _decoder.decode(record.value or b"")


class KnownProblems:
    """The newest acknowledgement of each alert. A view that follows the topic calls `add`."""

    def __init__(self) -> None:
        self._newest: dict[str, Acknowledgement] = {}

    def add(self, acknowledgements: Iterable[Acknowledgement]) -> None:
        self._newest.update((each.alert, each) for each in acknowledgements)

    def of(self, alert: Alert, now: float | None = None) -> Acknowledgement | None:
        """The acknowledgement that takes the alert out of what needs attention, if any does."""
        found = self._newest.get(alert.id)
        return found if found and found.covers(alert, now or clock.now()) else None


def read_known_problems(kafka: KafkaSettings) -> KnownProblems:
    """Without the topic or the right to read it, no alert is hidden."""
    known = KnownProblems()
    with suppress(MissingTopicError, RefusedError):
        known.add(decoded(read_topic(kafka, Topics(kafka.prefix).acknowledgements)))
    return known


class CurrentKnownProblems:
    """For a reader that goes on: it reads the topic again when its copy has grown old."""

    def __init__(self, kafka: KafkaSettings) -> None:
        self._kafka, self._known, self._read_at = kafka, KnownProblems(), -inf

    def of(self, alert: Alert) -> Acknowledgement | None:
        if alert.status == "firing" and time.monotonic() - self._read_at > _REREAD_S:
            with suppress(UnreachableError):  # the reader of the alerts waits out an outage
                self._known = read_known_problems(self._kafka)
            self._read_at = time.monotonic()
        return self._known.of(alert)


def publish(kafka: KafkaSettings, acknowledgement: Acknowledgement) -> None:
    """Returns once Kafka has the record."""
    topic, value = Topics(kafka.prefix).acknowledgements, msgspec.json.encode(acknowledgement)
    ensure_topics(kafka, topic)
    with explained(kafka), clients.producer(kafka) as producer:
        producer.send(topic, value, acknowledgement.alert.encode()).get(timeout=kafka.timeout)


def in_words(acknowledgement: Acknowledgement) -> str:
    until = f"{acknowledgement.until.astimezone():%Y-%m-%d %H:%M %Z}"
    note = f": {acknowledgement.note}" if acknowledgement.note else ""
    return printable(f"acknowledged by {acknowledgement.by} until {until}{note}")


def known_line(alert: Alert, acknowledgement: Acknowledgement) -> str:
    """The one line that an acknowledged alert gets on a terminal."""
    what = printable(f"{place_of(alert)}: {alert.summary} ({alert.id})")
    return f"Known: {what}, {in_words(acknowledgement)}"
