"""`source_silent`: a shipper stopped reporting."""

import shlex
from typing import Final

from msgspec import Struct, field
from msgspec.structs import replace

from condorwatch.models.engine import RESOLUTIONS
from condorwatch.schema.alerts import Alert, to_datetime
from condorwatch.schema.ids import stable_id
from condorwatch.schema.transitions import Event
from condorwatch.streams.site.reports import SourceHeartbeats
from condorwatch.text import duration

EXPIRY_S: Final = 7 * 86400  # after a week of silence, the source is taken to be gone
# A former owner may send a few late heartbeats. More in a row mean that the clock was set back.
LATE_HEARTBEATS: Final = 3


def heartbeat_interval(silent_after: float) -> float:
    """Seconds between heartbeats: several must fit into `silent_after`."""
    return min(5, silent_after / 4)


class SourceSilence(Struct):
    """When a source last sent a record, and how long it has been silent since."""

    seen: float
    checked: float
    quiet: float = 0  # seconds in which we listened and heard nothing
    alert: Alert | None = None
    late_heartbeats: int = field(default=0, name="late_rolls")  # in a row


class SilenceDetector:
    """Raises `source_silent`, counting only time in which a worker was caught up with Kafka.

    So neither a backlog, nor an outage, nor a shipper's wrong clock makes a source silent.
    """

    def __init__(self, silent_after: float, engine: str, sources: dict[str, SourceSilence]) -> None:
        self.sources = sources
        self._silent_after = silent_after
        self._longest_step = 2 * max(1, heartbeat_interval(silent_after))
        self._engine = engine

    def check(self, heartbeats: SourceHeartbeats) -> list[Alert]:
        retired = [
            self.sources.pop(source) for source in heartbeats.retired if source in self.sources
        ]
        alerts = [
            resolved(each.alert, heartbeats.time, RESOLUTIONS[Event.RETIRED]) for each in retired
        ]
        alerts += [
            self._check_source(source, seen, heartbeats.time)
            for source, seen in heartbeats.seen.items()
        ]
        return [alert for alert in alerts if alert]

    def open_alerts(self) -> list[Alert]:
        alerts = [known.alert for known in self.sources.values()]
        return [alert for alert in alerts if alert and alert.status == "firing"]

    def _check_source(self, source: str, seen: float | None, now: float) -> Alert | None:
        known = self.sources.get(source)
        if known and now <= known.checked:
            known.late_heartbeats += 1
            if known.late_heartbeats <= LATE_HEARTBEATS:
                return None
        if not known or seen != known.seen:
            self.sources.pop(source, None)
            if seen is not None:
                self.sources[source] = SourceSilence(seen, now)
            return resolved(known.alert, now, "it reports again") if known else None

        known.quiet += min(max(0, now - known.checked), self._longest_step)
        known.checked, known.late_heartbeats = now, 0
        if not known.alert and known.quiet >= self._silent_after:
            known.alert = self._alert(source, known)
            return known.alert
        if known.alert and now - known.alert.started.timestamp() > EXPIRY_S:
            expired = resolved(known.alert, now, "expired")
            known.alert = expired or known.alert
            return expired
        return None

    def _alert(self, source: str, known: SourceSilence) -> Alert:
        last = to_datetime(known.seen).strftime("%Y-%m-%dT%H:%M:%SZ")
        return Alert(
            id=stable_id("source_silent", source, known.seen),
            revision=1,
            status="firing",
            severity="warning",
            kind="source_silent",
            started=to_datetime(known.checked),
            time=to_datetime(known.checked),
            source=source,
            summary=f"{source} has sent nothing for {duration(known.quiet)}, "
            "so its workflows are not being watched",
            advice=f"On {source}, check that `condorwatch ship` runs, then run `condorwatch "
            "doctor`. The shipper will go on from where it stopped. If the source will not "
            f"return, run `condorwatch retire {shlex.quote(source)}`.",
            evidence={"last_seen": last, "silent_after": self._silent_after},
            engine=self._engine,
        )


def resolved(alert: Alert | None, now: float, resolution: str) -> Alert | None:
    """The last record of a site agent's alert, or None if it is not firing."""
    if not alert or alert.status == "resolved":
        return None
    evidence = alert.evidence | {"resolution": resolution}
    revision, when = alert.revision + 1, max(alert.time, to_datetime(now))
    return replace(alert, revision=revision, status="resolved", time=when, evidence=evidence)
