"""Every use of kafka-python's private parts. `test_patches.py` shows when each can go."""

from functools import partial
from typing import Any

from kafka import KafkaConsumer, KafkaProducer, errors
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector

from condorwatch.broker.errors import RefusedError, explain_connecting
from condorwatch.settings.kafka import KafkaSettings


def cluster_metadata(consumer: KafkaConsumer) -> Any:
    """No public method gives a topic's id, or its partitions without waiting for a broker."""
    return consumer._cluster


def request_rejoin(consumer: KafkaConsumer) -> None:
    """kafka-python can forget a rejoin that a poll's time-out cut short, and never commit again."""
    consumer._coordinator.request_rejoin()


def stop_sending(producer: KafkaProducer) -> None:
    """`close` alone raises at an undelivered record, and leaves its thread retrying."""
    producer._sender.force_close()


def network_client(kafka: KafkaSettings, **configs: Any) -> KafkaNetClient:
    selector = NetworkSelector(**configs)
    return KafkaNetClient(net=selector, manager=_Connections(kafka, selector, **configs))


class _Connections(KafkaConnectionManager):  # type: ignore[misc]
    """Tries each broker once at the start, and says why none could be used.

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
        # A broker hangs up as it refuses a login, and kafka-python can drop that last answer.
        logging_in = connection.sasl_enabled and connection.broker_version_data is not None
        if logging_in and "socket disconnected" in str(error):
            error = errors.SaslAuthenticationFailedError()
        self._failures.setdefault(node_id, error)
