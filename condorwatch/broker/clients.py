"""kafka-python's clients, connected as the settings say. None creates topics implicitly."""

from functools import partial
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer

from condorwatch.broker import security
from condorwatch.broker.patches import network_client
from condorwatch.settings.kafka import KafkaSettings


def producer(kafka: KafkaSettings, **overrides: Any) -> KafkaProducer:
    defaults = {
        "compression_type": "zstd",
        "max_block_ms": int(kafka.timeout * 1000),
        "allow_auto_create_topics": False,
        "metrics_enabled": False,
    }
    return KafkaProducer(**_connection(kafka) | defaults | overrides)


def consumer(kafka: KafkaSettings, **overrides: Any) -> KafkaConsumer:
    """Starts from the oldest record, and commits only when told to."""
    defaults = {
        "auto_offset_reset": "earliest",
        "enable_auto_commit": False,
        "allow_auto_create_topics": False,
        "metrics_enabled": False,
    }
    return KafkaConsumer(**_connection(kafka) | defaults | overrides)


def admin(kafka: KafkaSettings) -> KafkaAdminClient:
    return KafkaAdminClient(**_connection(kafka))


def _connection(kafka: KafkaSettings) -> dict[str, Any]:
    return {
        "bootstrap_servers": kafka.brokers,
        "client_id": "condorwatch",
        "reconnect_backoff_max_ms": 2000,
        "security_protocol": security.protocol(kafka),
        "ssl_context": security.ssl_context(kafka),
        "sasl_mechanism": kafka.mechanism if kafka.username else None,
        "sasl_plain_username": kafka.username,
        "sasl_plain_password": security.password(kafka),
        "kafka_client": partial(network_client, kafka),
    }
