"""Every use of kafka-python's private parts. `test_patches.py` shows when each can go."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from kafka import KafkaConsumer, KafkaProducer, errors
from kafka.consumer.fetcher import Fetcher
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector
from msgspec import Struct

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


def set_compression(producer: KafkaProducer, wanted: bool) -> None:
    """Applies to later batches. Readers lose time on small compressed ones, and save little."""
    codec = producer.config["compression_attrs"] if wanted else 0
    producer._accumulator.config["compression_attrs"] = codec


class Record(Struct, gc=False):
    """The fields that we use of a fetched record."""

    partition: int
    offset: int
    timestamp: int  # when it was sent, in milliseconds
    key: bytes | None
    value: bytes | None


class _PartitionRecords(Fetcher.PartitionRecords):  # type: ignore[misc]
    next_fetch_offset: int

    def _unpack_records(self, where: Any, fetched: Any, *_: object) -> Iterator[Record]:
        from aiokafka.record.memory_records import MemoryRecords  # a shipper never needs it

        self.bytes_read = fetched.size_in_bytes()  # so that the next partition gets its turn
        partition = where.partition
        for batch in iter(MemoryRecords(bytes(fetched._buffer)).next_batch, None):
            if not batch.validate_crc():
                raise errors.CorruptRecordError(f"{where} is damaged at {self.next_fetch_offset}")
            if not batch.is_control_batch:
                for each in batch:
                    self.next_fetch_offset = (offset := each.offset) + 1
                    yield Record(partition, offset, each.timestamp, each.key, each.value)
            self.next_fetch_offset = batch.next_offset  # compaction may have taken its last record
        self.drain()


def unpack_quickly(consumer: KafkaConsumer) -> None:
    """Decodes with aiokafka's compiled reader, as kafka-python's is slow on small batches."""
    consumer._fetcher.PartitionRecords = _PartitionRecords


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
