"""Prometheus Alertmanager, through its v2 API. Grouping, silences and on-call are its job."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta

from condorwatch import clock
from condorwatch.consumers.notify.message import link, without_mentions
from condorwatch.consumers.notify.receivers import http
from condorwatch.consumers.notify.receivers.base import Change, Receiver
from condorwatch.schema.alerts import Alert
from condorwatch.settings.notify import NotifySettings
from condorwatch.text import printable

_API = "/api/v2/alerts"
# An alert outlives this many missed reminders, so a restart of ours resolves nothing.
_MISSED_REMINDERS = 60


class Alertmanager(Receiver):
    """Keeps an Alertmanager's list of firing alerts the same as ours."""

    mirrors_state = True

    def __init__(self, url: str, settings: NotifySettings) -> None:
        self._url = http.checked(url).rstrip("/").removesuffix(_API) + _API
        self._lifetime = timedelta(seconds=settings.resend * _MISSED_REMINDERS)
        self._dashboard = settings.dashboard

    def send(self, address: str, changes: Sequence[Change]) -> None:
        for portion in http.portions(list(self._entries(changes))):
            http.post(self._url, portion)

    def _entries(self, changes: Sequence[Change]) -> Iterator[dict[str, object]]:
        now = datetime.fromtimestamp(clock.now(), UTC)
        for alert, told in changes:
            # Labels are its identity, so a new severity is a new alert there: end the old one.
            if told and _labels(told) != _labels(alert):
                yield self._entry(told, now, now)
            yield self._entry(alert, now, now + self._lifetime if alert.status == "firing" else now)

    def _entry(self, alert: Alert, now: datetime, ends: datetime) -> dict[str, object]:
        annotations = {
            "summary": alert.summary,
            "description": alert.advice,
            "count": str(alert.count),
            "evidence": alert.evidence.get("line"),
        }
        entry: dict[str, object] = {
            "labels": _labels(alert),
            "annotations": _escaped(annotations),
            "startsAt": min(alert.started, now),
            "endsAt": ends,
        }
        if self._dashboard:
            entry["generatorURL"] = link(self._dashboard, alert)
        return entry


def _labels(alert: Alert) -> dict[str, str]:
    labels = {
        "alertname": alert.kind,
        "alert_id": alert.id,
        "service": "condorwatch",
        "severity": alert.severity,
        "cause": alert.cause,
        "source": alert.source,
        "owner": alert.owner,
        "host": alert.host,
        "workflow": alert.workflow.name if alert.workflow else None,
    }
    return _escaped(labels)


def _escaped(fields: dict[str, str | None]) -> dict[str, str]:
    """Disables mentions, since Alertmanager's templates put these into chat messages as is."""
    return {name: without_mentions(printable(str(text))) for name, text in fields.items() if text}
