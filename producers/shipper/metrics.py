"""The shipper's metrics, which are gathered only when Prometheus asks."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from condorwatch.producers.shipper.shipper import Shipper


class ShipperMetrics(Collector):
    """The Prometheus collector of the `condorwatch_ship_*` metrics."""

    def __init__(self, shipper: Shipper) -> None:
        self._shipper = shipper

    def collect(self) -> Iterator[Metric]:
        connection, shipment = self._shipper.connection, self._shipper.shipment
        yield _gauge("healthy", "0 while /healthz fails.", not self._shipper.problem())
        yield _gauge("broker_up", "0 while waiting for Kafka.", not connection.problem)
        answered = connection.acknowledged_at
        yield _gauge("acknowledged_timestamp_seconds", "Kafka's last answer.", answered)
        if not shipment:
            return
        collector, buffer = shipment.collector, shipment.send_buffer
        read, known = collector.progress
        yield _gauge("lag_bytes", "Bytes of logs not yet read.", max(0, known - read))
        yield _gauge("backlog_transitions", "Read, but not yet acknowledged.", buffer.backlog)
        in_flight, failing = buffer.bytes_in_flight, shipment.saved_offsets.failing
        yield _gauge("in_flight_bytes", "The size of the record on its way.", in_flight)
        yield _gauge("state_failing", "1 while offsets cannot be saved.", failing)
        yield _counter("damaged_events", "Events skipped as damaged.", collector.damaged)
        yield _counter("transitions", "Transitions acknowledged.", buffer.sent_transitions)
        yield _counter("records", "Records acknowledged.", buffer.sent_records)
        yield _counter("sent_bytes", "Bytes acknowledged, before compression.", buffer.sent_bytes)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"condorwatch_ship_{name}", meaning, float(value))


def _counter(name: str, meaning: str, value: float) -> Metric:
    return CounterMetricFamily(f"condorwatch_ship_{name}", meaning, value)
