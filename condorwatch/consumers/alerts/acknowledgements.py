"""Reads and writes the acknowledgements topic."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec

from condorwatch import clock
from condorwatch.broker import clients
from condorwatch.broker.errors import RefusedError, explained
from condorwatch.broker.reader import MissingTopicError, Record, read_topic
from condorwatch.broker.topics import Topics, ensure_topics
from condorwatch.schema.acknowledgements import Acknowledgement
from condorwatch.schema.alerts import Alert
from condorwatch.settings.kafka import KafkaSettings
from condorwatch.text import printable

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
