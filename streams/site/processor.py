"""Runs the site's two detectors on the site topic."""

import logging
from typing import Final

import msgspec

from condorwatch.broker.topics import Topics
from condorwatch.models.engine import engine_tag
from condorwatch.schema.alerts import decode_alert
from condorwatch.settings import Settings
from condorwatch.streams.checkpoints import Parts, StoredParts, pack
from condorwatch.streams.figures import AlertCounts
from condorwatch.streams.open_alerts import OpenAlertRecords
from condorwatch.streams.processor import AlertsTopicVersion, InputRecord, PartitionProcessor, Send
from condorwatch.streams.site.incidents import IncidentDetector, IncidentState
from condorwatch.streams.site.reports import SourceHeartbeats, decode_report
from condorwatch.streams.site.silence import SilenceDetector, SourceSilence

log = logging.getLogger(__name__)

# The number is the part's format.
SILENCE: Final = "silence.1"
INCIDENTS: Final = "incidents.1"


class SiteProcessor(PartitionProcessor):
    """Feeds the workers' reports to both detectors, and publishes their alerts."""

    def __init__(self, settings: Settings, send: Send) -> None:
        self._send = send
        self._topic = Topics(settings.kafka.prefix).alerts
        self._engine = engine_tag(settings.detection)
        self._silent_after = settings.worker.silent_after
        self._silence = SilenceDetector(self._silent_after, self._engine, {})
        self._incidents = IncidentDetector(self._engine, IncidentState())
        self._open = OpenAlertRecords(None)

    def restore(self, parts: StoredParts, offset: int) -> None:
        sources = msgspec.json.decode(parts.get(SILENCE, b"{}"), type=dict[str, SourceSilence])
        state = msgspec.json.decode(parts.get(INCIDENTS, b"{}"), type=IncidentState)
        self._silence = SilenceDetector(self._silent_after, self._engine, sources)
        self._incidents = IncidentDetector(self._engine, state)
        self._open.restore(parts)
        self._open.align(self._silence.open_alerts() + self._incidents.open_alerts())

    def alert_counts(self) -> AlertCounts:
        return self._open.counts()

    def repeat_alerts(self, version: AlertsTopicVersion) -> None:
        for record in self._open.due(version):
            self._send(self._topic, decode_alert(record).id, record)

    def feed(self, record: InputRecord) -> None:
        try:
            report = decode_report(record.value or b"")
        except (ValueError, RecursionError) as error:
            log.warning("Skipped record %d of the site topic: %s.", record.offset, error)
            return
        if isinstance(report, SourceHeartbeats):
            for alert in self._silence.check(report) + self._incidents.check(report.time):
                self._send(self._topic, alert.id, self._open.note(alert))
        else:
            self._incidents.add(report)

    def dump_changes(self, offset: int) -> Parts:
        parts: Parts = {SILENCE: pack(msgspec.json.encode(self._silence.sources))}
        if self._incidents.dirty:
            parts[INCIDENTS] = pack(msgspec.json.encode(self._incidents.take_state()))
        return parts | self._open.dump_changes()
