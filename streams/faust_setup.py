"""Creates the Faust app and its tables from our settings."""

from typing import Any, Final

import faust

from condorwatch.broker import security
from condorwatch.broker.workers import worker_group
from condorwatch.settings import Settings
from condorwatch.settings.kafka import KafkaSettings
from condorwatch.streams.faust_patches import PatchedApp, PatchedTransport

RECORD_BYTES: Final = 1_000_000  # Kafka's default limit


def create_app(settings: Settings) -> Any:
    session = settings.worker.session_timeout
    app = PatchedApp(
        worker_group(settings.kafka),
        broker=[f"kafka://{address}" for address in settings.kafka.brokers.split(",")],
        broker_credentials=_credentials(settings.kafka),
        broker_client_id="condorwatch",
        broker_session_timeout=session,
        broker_heartbeat_interval=1.0,  # also how soon a worker learns of a rebalance
        broker_rebalance_timeout=session + 20,
        broker_request_timeout=session + 30,
        broker_max_poll_records=5000,  # enough to fill a message with small records
        consumer_metadata_max_age_ms=15_000,
        producer_request_timeout=40,
        producer_max_request_size=RECORD_BYTES + 10_000,
        producer_max_batch_size=2**18,
        producer_compression_type="zstd",
        stream_buffer_maxsize=100,  # messages, each of up to a megabyte
        stream_wait_empty=False,  # it waits for acks, which we do not use
        key_serializer="raw",
        value_serializer="raw",
        store="memory://",
        table_standby_replicas=0,  # a memory standby reads the whole changelog again anyway
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
        env={},  # or variables such as BROKER_URL, meant for other programs, would win
    )
    app.transport = PatchedTransport(app.conf.broker, app)
    return app


def create_table(app: Any, changelog: str) -> Any:
    """Bytes by name. Faust fills it from the changelog when it assigns us a partition."""
    topic = app.topic(changelog, key_type=str, value_type=bytes, acks=False, allow_empty=True)
    table = app.Table(
        changelog, key_type=str, value_type=bytes, changelog_topic=topic, recovery_buffer_size=20
    )
    table.key_serializer = "raw"
    return table


def _credentials(kafka: KafkaSettings) -> Any:
    context = security.ssl_context(kafka)
    if kafka.username:
        return faust.SASLCredentials(
            username=kafka.username,
            password=security.password(kafka),
            mechanism=kafka.mechanism,
            ssl_context=context,
        )
    return context and faust.SSLCredentials(context)
