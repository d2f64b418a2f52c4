"""Ends a source by a record in its own stream, so that a replay ends it at the same point."""

from condorwatch.broker import clients
from condorwatch.broker.errors import explained
from condorwatch.broker.topics import Topics
from condorwatch.settings.kafka import KafkaSettings


def send_ending(kafka: KafkaSettings, source: str, batch: bytes) -> None:
    """Returns once Kafka has the record."""
    with explained(kafka), clients.producer(kafka) as producer:
        topic = Topics(kafka.prefix).transitions
        producer.send(topic, batch, source.encode()).get(timeout=kafka.timeout)
