"""The Prometheus metrics of the site's work. No label holds an owner, a workflow or a host."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Final

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from condorwatch.streams.figures import WorkFigures
from condorwatch.streams.partition import Partition

# The counts of `Totals`, and their names as an outcome.
OUTCOMES: Final = {each: each for each in ("succeeded", "failed", "removed", "held", "evicted")}
OUTCOMES["script_failures"] = "script_failed"
RESOURCES: Final = ("cpu", "gpu", "memory_gb")
NO_CAUSE, OTHER_CAUSES = "none", "unlisted"


class WorkMetrics(Collector):
    """The counters are part of the checkpoints, so they move with their source between workers."""

    def __init__(self, partitions: Callable[[], list[Partition]]) -> None:
        self._partitions = partitions

    def collect(self) -> Iterator[Metric]:
        processors = [partition.processor for partition in self._partitions()]
        sources = {name: each for one in processors for name, each in one.figures().items()}
        alerts = GaugeMetricFamily(
            "condorwatch_firing_alerts", "Open alerts.", labels=["source", "kind", "severity"]
        )
        for processor in processors:
            for labels, count in processor.alert_counts().items():
                alerts.add_metric(labels, count)
        yield alerts
        for family_type, name, meaning, label_names, samples in _FAMILIES:
            family = family_type(f"condorwatch_{name}", meaning, labels=["source", *label_names])
            for source, figures in sources.items():
                for *values, value in samples(figures):
                    family.add_metric([source, *values], value)
            yield family


def _attempts(figures: WorkFigures) -> Iterator[tuple[str, str, int]]:
    for field, outcome in OUTCOMES.items():
        rest = getattr(figures.totals, field)
        for cause in figures.causes:
            if count := getattr(cause, field):
                yield outcome, cause.name or OTHER_CAUSES, count
                rest -= count
        yield outcome, NO_CAUSE, rest


def _slot_hours_lost(figures: WorkFigures) -> list[tuple[str, float]]:
    return [(each.name or OTHER_CAUSES, each.slot_hours_lost) for each in figures.causes]


def _hours(which: str) -> Callable[[WorkFigures], list[tuple[str, float]]]:
    return lambda figures: [
        (resource, getattr(figures.totals, f"{resource}_hours_{which}")) for resource in RESOURCES
    ]


_Samples = Callable[[WorkFigures], Iterable[tuple[Any, ...]]]  # label values, and then the value
_Gauge, _Counter = GaugeMetricFamily, CounterMetricFamily
_FAMILIES: Final[list[tuple[Any, str, str, list[str], _Samples]]] = [
    (_Gauge, "jobs", "Jobs that have not ended.", ["state"], lambda each: each.jobs.items()),
    (_Counter, "runs_ended", "Runs that are over.", ["outcome"], lambda each: each.runs.items()),
    (_Counter, "attempts_ended", "Attempts that have ended.", ["outcome", "cause"], _attempts),
    (_Counter, "slot_hours", "Hours in a slot.", [], lambda each: [(each.totals.slot_hours,)]),
    (_Counter, "slot_hours_lost", "Slot hours of lost attempts.", ["cause"], _slot_hours_lost),
    (_Counter, "hours_used", "Hours that attempts used.", ["resource"], _hours("used")),
    (_Counter, "hours_requested", "Hours that they requested.", ["resource"], _hours("requested")),
    (_Counter, "hours_lost", "Hours that lost attempts requested.", ["resource"], _hours("lost")),
]
