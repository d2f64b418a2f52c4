"""`source_silent`: a shipper stopped reporting."""

import shlex
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from condorwatch.models.engine import RESOLUTIONS
from condorwatch.schema.alerts import Alert, to_datetime
from condorwatch.schema.ids import stable_id
from condorwatch.schema.transitions import Event
from condorwatch.streams.site.reports import SourceHeartbeats
from condorwatch.text import duration

EXPIRY_S: Final = 7 * 86400
# A former owner may send a late roll or two. More in a row mean that the clock was set back.
LATE_ROLLS: Final = 3


def roll_interval(silent_after: float) -> float:
    return min(5, silent_after / 4)


class SourceSilence(Struct):
    seen: float
    checked: float
    quiet: float = 0  # seconds in which we listened and heard nothing
    alert: Alert | None = None
    late_rolls: int = 0  # in a row


class Silence:
    """Counts only the time in which a worker was caught up and the broker answered.

    So neither a backlog, nor an outage, nor a shipper's wrong clock makes a source silent.
    """

    def __init__(self, silent_after: float, engine: str) -> None:
        self.sources: dict[str, SourceSilence] = {}
        self._silent_after = silent_after
        self._longest_step = 2 * max(1, roll_interval(silent_after))
        self._engine = engine

    def hear(self, roll: SourceHeartbeats) -> list[Alert]:
        retired = [self.sources.pop(source) for source in roll.retired if source in self.sources]
        alerts = [_resolved(each.alert, roll.time, RESOLUTIONS[Event.RETIRED]) for each in retired]
        alerts += [self._hear(source, seen, roll.time) for source, seen in roll.seen.items()]
        return [alert for alert in alerts if alert]

    def open_alerts(self) -> list[Alert]:
        alerts = [known.alert for known in self.sources.values()]
        return [alert for alert in alerts if alert and alert.status == "firing"]

    def _hear(self, source: str, seen: float | None, now: float) -> Alert | None:
        known = self.sources.get(source)
        if known and now <= known.checked:
            known.late_rolls += 1
            if known.late_rolls <= LATE_ROLLS:
                return None
        if not known or seen != known.seen:
            self.sources.pop(source, None)
            if seen is not None:
                self.sources[source] = SourceSilence(seen, now)
            return _resolved(known.alert, now, "it reports again") if known else None

        known.quiet += min(max(0, now - known.checked), self._longest_step)
        known.checked, known.late_rolls = now, 0
        if not known.alert and known.quiet >= self._silent_after:
            known.alert = self._alert(source, known)
            return known.alert
        if known.alert and now - known.alert.started.timestamp() > EXPIRY_S:
            expired = _resolved(known.alert, now, "expired")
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


def _resolved(alert: Alert | None, now: float, resolution: str) -> Alert | None:
    if not alert or alert.status == "resolved":
        return None
    evidence = alert.evidence | {"resolution": resolution}
    when = max(alert.time, to_datetime(now))
    return replace(alert, revision=2, status="resolved", time=when, evidence=evidence)
