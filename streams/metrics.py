"""The worker's Prometheus metrics. They are read at each scrape, so none outlives its partition."""

from collections.abc import Callable, Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from condorwatch.clock import now
from condorwatch.streams.partition import Partition


class WorkerMetrics(Collector):
    """A Prometheus collector over the partitions that the worker owns."""

    def __init__(self, partitions: Callable[[], list[Partition]]) -> None:
        self._partitions = partitions

    def collect(self) -> Iterator[Metric]:
        lag = _gauge("worker_lag_records", "Records not yet processed.", "partition")
        age = _gauge(
            "worker_checkpoint_age_seconds",
            "Time since the last checkpoint; 0 if nothing has changed since.",
            "partition",
        )
        pause = _gauge(
            "worker_checkpoint_pause_seconds",
            "CPU time for which the last checkpoint held up processing.",
            "partition",
        )
        clock = _gauge("source_clock_age_seconds", "How far an open source is behind.", "source")
        alerts = _gauge("open_alerts", "Alerts that are firing.", "source")
        jobs = _gauge("live_jobs", "Jobs that have not ended.", "source")
        parked = _gauge("source_parked", "1 while the source is parked.", "source")
        skipped = CounterMetricFamily(
            "condorwatch_skipped_records", "Records that were not batches.", labels=["source"]
        )
        for partition in self._partitions():
            lag.add_metric([partition.name], max(0, partition.end - partition.position))
            age.add_metric([partition.name], partition.checkpoint_age)
            pause.add_metric([partition.name], partition.checkpoint_pause)
            for status in partition.processor.statuses():
                label = [status.source or f"(none in {partition.name})"]
                skipped.add_metric(label, status.skipped_records)
                if status.seen:
                    alerts.add_metric(label, status.open_alerts)
                    jobs.add_metric(label, status.live_jobs)
                    parked.add_metric(label, status.parked)
                if status.seen and not status.closed:
                    clock.add_metric(label, now() - status.clock.timestamp())
        yield from (lag, age, pause, clock, alerts, jobs, parked, skipped)


def _gauge(name: str, meaning: str, label: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"condorwatch_{name}", meaning, labels=[label])
