"""Decides how current each source's data is, and so which open alerts are stale."""

from collections.abc import Iterable, Mapping
from typing import Literal

from condorwatch.schema.alerts import Alert
from condorwatch.schema.status import SourceStatus
from condorwatch.settings.worker import WorkerSettings

# A shipper reports every few seconds, so a source is out of date by the workers' default limit.
OLD_S = WorkerSettings().silent_after

Health = Literal["parked", "silent", "behind", "unknown", "live", "closed"]  # worst first
WorkersAre = Literal["running", "absent", "unknown"]


def health_of_sources(
    sources: Iterable[SourceStatus],
    written: Mapping[str, float],
    firing: Iterable[Alert],
    workers: WorkersAre,
    now: float,
) -> dict[str, Health]:
    """`written` is when a worker last wrote each status. Times are in Unix seconds."""
    silent = {alert.source for alert in firing if alert.kind == "source_silent"}
    health: dict[str, Health] = dict.fromkeys(silent, "silent")
    for source in sources:
        name, seen = source.source, (source.seen or source.clock).timestamp()
        if source.parked or source.closed:
            health[name] = "parked" if source.parked else "closed"
        elif name in silent or source.expired:
            health[name] = "silent"
        elif workers == "absent":
            health[name] = "unknown"
        elif now - max(seen, written.get(name, seen)) > OLD_S:
            # Only a worker passes a source's reports on, so without one the source may be fine.
            health[name] = "silent" if workers == "running" else "unknown"
        elif max(now, seen) - min(seen, source.clock.timestamp()) > OLD_S:
            health[name] = "behind"
        else:
            health[name] = "live"
    return health


def why_stale(alert: Alert, health: Mapping[str, Health]) -> str:
    """Says why an open alert's resolution would not reach us. It is empty if it would."""
    state = health.get(alert.source)
    if alert.status != "firing" or state not in ("silent", "closed", "parked"):
        return ""
    if alert.kind == "source_silent" or (state, alert.kind) == ("parked", "source_fault"):
        return ""  # these alerts report that very state
    return f"{alert.source} is {state}"
