"""The site topic: what the workers tell the site agent."""

from typing import Final

import msgspec
from msgspec import Struct

from condorwatch.schema.alerts import Alert
from condorwatch.schema.ids import stable_id

SCHEMA: Final = 1
# Causes that lie outside the job, so that several people can share one.
SHARED_CAUSES: Final = ("out_of_space", "certificate", "proxy_expired", "transfer", "submit")
# These are shared only when it is the very same file.
FILE_CAUSES: Final = ("missing_input", "missing_executable", "permission")
_JOB_KINDS: Final = ("job_failed", "job_held")
_KINDS: Final = (*_JOB_KINDS, "host_failing", "resource_down", "daemon_fault")


class Subject(Struct, frozen=True, order=True):
    """What an incident is about."""

    type: str  # host, resource, daemon, cause or file
    name: str
    cause: str = ""


class SourceHeartbeats(Struct, tag="Roll"):
    """A worker has read all that the broker had for these sources at `time`, by its wall clock."""

    schema: int
    time: float
    seen: dict[str, float | None]  # when each one's newest record was sent; None if none is due
    retired: list[str] = []


class AlertSummary(Struct, tag="Sighting"):
    """What the site agent needs to know of an alert that may be part of an incident."""

    schema: int
    id: str
    revision: int
    time: float
    source: str
    owners: list[str]
    hosts: list[str]  # on which its jobs failed
    jobs: int
    subject: Subject | None  # None once it no longer counts
    listed: list[str] = []  # ids for its listed jobs, which do not depend on the source's name


def summary_of(alert: Alert) -> AlertSummary | None:
    subject = _subject(alert) if alert.kind in _KINDS else None
    if not subject:
        return None
    counts = alert.status == "firing" and alert.severity != "info"
    counts &= not (alert.kind in _JOB_KINDS and alert.evidence.get("caused_by"))
    owners = [alert.owner] if alert.owner else alert.evidence.get("owners", [])
    directory = alert.workflow and alert.workflow.path
    return AlertSummary(
        SCHEMA,
        alert.id,
        alert.revision,
        alert.time.timestamp(),
        alert.source,
        owners,
        alert.evidence.get("hosts", []),
        alert.count,
        subject if counts else None,
        [stable_id(owners, directory, each.job, each.node) for each in alert.jobs if each.job],
    )


def _subject(alert: Alert) -> Subject | None:
    if alert.kind == "host_failing":
        return Subject("host", alert.host or "")
    if alert.kind == "resource_down":
        return Subject("resource", str(alert.evidence.get("resource")))
    if not alert.cause or alert.cause == "other":
        return None
    if alert.kind == "daemon_fault":
        return Subject("daemon", alert.cause, alert.cause)
    if alert.cause in SHARED_CAUSES:
        return Subject("cause", alert.cause, alert.cause)
    file = alert.evidence.get("subjects", [""])[0]
    # A relative name is a different file for each user.
    if alert.cause in FILE_CAUSES and (file.startswith("/") or "://" in file):
        return Subject("file", file, alert.cause)
    return None


SiteReport = SourceHeartbeats | AlertSummary
_decoder: msgspec.json.Decoder[SiteReport] = msgspec.json.Decoder(SiteReport)


def decode_report(value: bytes) -> SiteReport:
    """Raises `ValueError` if the value is not a report that this release can read."""
    report = _decoder.decode(value)
    if report.schema != SCHEMA:
        raise ValueError(f"it has schema {report.schema}")
    return report
