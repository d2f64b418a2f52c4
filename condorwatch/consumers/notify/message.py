"""The words of a notification, as plain text."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from urllib.parse import quote

from condorwatch.consumers.alerts.grouping import cut, level_of, place_of
from condorwatch.consumers.notify.receivers.base import NO_WORKER
from condorwatch.schema.alerts import Alert
from condorwatch.text import printable

_TITLE_LENGTH = 150  # fits a mail's subject and chat services' titles
_IN_FULL = 5  # alerts with details, so that a digest stays readable
_LISTED = 50  # alerts in one message; the rest are counted
_EXAMPLES = 5  # jobs named for each alert
# What starts a mention or a disguised link in chat services: @here, <!channel>, <url|x>, [x](url).
_TRIGGER = re.compile(r"(?<![^\W_])@(?=\S)|<(?=[!@#]|[a-zA-Z]{1,20}:|at>)|\](?=\()")


def without_mentions(text: str) -> str:
    """Looks the same, but has a zero-width space in whatever a chat service would obey."""
    return _TRIGGER.sub("\\g<0>\u200b", text)


def link(dashboard: str, alert: Alert) -> str:
    if alert.kind == NO_WORKER:
        return dashboard
    return f"{dashboard.rstrip('/')}/alert?id={quote(alert.id, safe='')}"


def title(alerts: Sequence[Alert]) -> str:
    if len(alerts) == 1:
        text = _headline(alerts[0])
    else:
        levels = ", ".join(f"{n:,} {level}" for level, n in Counter(map(level_of, alerts)).items())
        text = f"{len(alerts):,} alerts: {levels}"
    return as_title(text)


def as_title(text: str) -> str:
    return cut(f"[condorwatch] {printable(text)}", _TITLE_LENGTH)


def body(alerts: Sequence[Alert], dashboard: str | None, limit: int) -> str:
    entries = ((_headline(alert), _details(alert, dashboard)) for alert in alerts)
    return listing(entries, len(alerts), limit)


def listing(entries: Iterable[tuple[str, Iterable[str]]], count: int, limit: int) -> str:
    """The first few in full and then a headline each, in at most `limit` characters."""
    room = limit - 40  # for the last line
    parts: list[str] = []
    for headline, details in islice(entries, _LISTED):
        part = printable(headline)
        if len(parts) < _IN_FULL:
            whole = "\n".join([part, *details, ""])
            part = whole if len(whole) < room / 2 or not parts else part
        if parts and len(part) >= room:
            break
        parts.append(cut(part, room))
        room -= len(part) + 1
    if count > len(parts):
        parts.append(f"and {count - len(parts):,} more")
    return "\n".join(parts).strip()


def _headline(alert: Alert) -> str:
    return f"{level_of(alert).upper()} {place_of(alert)}: {alert.summary}"


def _details(alert: Alert, dashboard: str | None) -> Iterator[str]:
    firing = alert.status == "firing"
    directory = alert.workflow.path if alert.workflow else None
    jobs = [" ".join(filter(None, (job.node, job.job))) for job in alert.jobs[:_EXAMPLES]]
    if jobs and alert.count > len(jobs):
        jobs.append(f"and {alert.count - len(jobs):,} more")
    fields = {
        "Do": firing and alert.advice,
        "Says": firing and alert.evidence.get("line"),
        "Ended": not firing and alert.evidence.get("resolution"),
        "Jobs": ", ".join(jobs),
        "Where": ", ".join(filter(None, (alert.owner, alert.source, directory, alert.host))),
        "Since": f"{alert.started.astimezone():%Y-%m-%d %H:%M:%S %Z}",
        "Alert": link(dashboard, alert) if dashboard else f"{alert.kind} {alert.id}",
    }
    return (f"  {name + ':':7}{printable(str(text))}" for name, text in fields.items() if text)
