"""kafka-python's clients, connected as the settings say. None of them creates a topic by use."""

from functools import partial
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector

from condorwatch.broker import security
from condorwatch.broker.errors import RefusedError, explain_connecting
from condorwatch.settings.kafka import KafkaSettings


def producer(kafka: KafkaSettings, **overrides: Any) -> KafkaProducer:
    defaults = {
        "compression_type": "zstd",
        "max_block_ms": int(kafka.timeout * 1000),
        "allow_auto_create_topics": False,
        "metrics_enabled": False,
    }
    return KafkaProducer(**_connection(kafka) | defaults | overrides)


def set_compression(sender: KafkaProducer, wanted: bool) -> None:
    """For the batches that it begins from now on."""
    codec = sender.config["compression_attrs"] if wanted else 0
    sender._accumulator.config["compression_attrs"] = codec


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
        "kafka_client": partial(_network, kafka),
    }


def _network(kafka: KafkaSettings, **configs: Any) -> KafkaNetClient:
    selector = NetworkSelector(**configs)
    return KafkaNetClient(net=selector, manager=_Connections(kafka, selector, **configs))


class _Connections(KafkaConnectionManager):  # type: ignore[misc]
    """Tries each broker once at the start, and says why none would do.

    kafka-python by itself retries even a refused login until its deadline, then reports only the
    time-out. It also waits for ever on a TLS handshake that is never answered.
    """

    def __init__(self, kafka: KafkaSettings, selector: NetworkSelector, /, **configs: Any) -> None:
        super().__init__(selector, **configs)
        self._kafka = kafka
        self._selector = selector
        self._failures: dict[object, BaseException] = {}
        self._starting = True

    def bootstrap(self, timeout_ms: float | None = None, refresh: bool = True) -> None:
        if not self._starting:
            super().bootstrap(timeout_ms, refresh)
            return
        limit_ms = self._kafka.timeout * 1000 * len(self.cluster.bootstrap_brokers())
        try:
            super().bootstrap(limit_ms, refresh)
        except errors.KafkaError as error:
            self.close()
            self._selector.close()
            causes = [
                explain_connecting(self._kafka, each) for each in [*self._failures.values(), error]
            ]
            refusals = [each for each in causes[:-1] if isinstance(each, RefusedError)]
            raise (refusals or causes)[0] from None
        self._starting = False

    def get_connection(self, node_id: object, **options: Any) -> Any:
        if not self._starting:
            return super().get_connection(node_id, **options)
        if len(self._failures) >= len(self.cluster.bootstrap_brokers()):
            raise errors.KafkaConnectionError("every broker failed")
        if node_id in self._failures:
            raise errors.NodeNotReadyError(node_id)
        connection = super().get_connection(node_id, **options)
        connection.close_future.add_errback(partial(self._note_failure, node_id, connection))
        timed_out = errors.KafkaConnectionError("timed out")
        self._selector.call_later(
            self._kafka.timeout, lambda: self._starting and connection.close(timed_out)
        )
        return connection

    def _note_failure(self, node_id: object, connection: Any, error: BaseException) -> None:
        # A broker hangs up as it refuses, and kafka-python drops an answer that comes with the end.
        logging_in = connection.sasl_enabled and connection.broker_version_data is not None
        if logging_in and "socket disconnected" in str(error):
            error = errors.SaslAuthenticationFailedError()
        self._failures.setdefault(node_id, error)
