"""The sources of one partition: an engine each, and what they publish."""

import logging
import time
from collections import Counter
from contextlib import aclosing
from functools import partial
from typing import Final
from urllib.parse import quote, unquote

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from condorwatch import clock
from condorwatch.broker.topics import Topics
from condorwatch.models.isolation import IsolatedEngine, RecordCounts, unparked
from condorwatch.schema.alerts import Alert, decode_alert, to_datetime
from condorwatch.schema.status import SourceStatus
from condorwatch.schema.transitions import Event, Transition, encode_batch
from condorwatch.settings import Settings
from condorwatch.streams.absence import SourceAbsence
from condorwatch.streams.archive import Archive, RunRecorder
from condorwatch.streams.checkpoints import Parts, StoredParts, pack
from condorwatch.streams.figures import AlertCounts, WorkFigures, work_figures
from condorwatch.streams.open_alerts import RECORDS_PREFIX, OpenAlertRecords
from condorwatch.streams.processor import (
    AlertsTopicVersion,
    InputRecord,
    MissedRecords,
    PartitionProcessor,
    Read,
    Send,
)
from condorwatch.streams.site import reports
from condorwatch.streams.site.silence import heartbeat_interval
from condorwatch.streams.snapshots import LastSnapshot, snapshot_before

log = logging.getLogger(__name__)

# What is stored for each source. A number is the part's format.
ENGINE_PREFIX: Final = "engine"
COUNTS_PART: Final = "tally.1"
PARKING_PART: Final = "parking.1"
HEARD_PART: Final = "heard.1"
SNAPSHOT_PART: Final = "snapshot.1"

LONGEST_NAME: Final = 1000  # bytes; a source's name has at most 255 characters
NAMELESS: Final = ""  # stands for records whose key names no source


class Parking(Struct):
    """Why a source is parked. Its other parts stay as they were before the fault."""

    offset: int  # of the last checkpoint before the fault
    alert: Alert


class SourceEngines(PartitionProcessor):
    """Feeds each record to its source's engine, and publishes the alerts and statuses."""

    def __init__(self, settings: Settings, send: Send, archive: Archive | None = None) -> None:
        self._archive = archive
        self._last_snapshots: dict[str, LastSnapshot] = {}
        self._figures: dict[str, WorkFigures] = {}
        self._settings = settings
        self._snapshot_interval = settings.worker.snapshot_interval
        self._topics = Topics(settings.kafka.prefix)
        self._send = send
        self._engines: dict[str, IsolatedEngine] = {}
        self._parked: dict[str, Parking] = {}
        self._open: dict[str, OpenAlertRecords] = {}
        self._absences: dict[str, SourceAbsence] = {}
        self._version: AlertsTopicVersion | None = None
        self._statuses: dict[str, SourceStatus] = {}
        self._heard: set[str] = set()  # sources whose records `_absences` has yet to learn of
        self._unsaved: set[str] = set()
        self._unreported: set[str] = set()
        self._dumped = 0  # the offset of the last checkpoint
        self._resumed: dict[str, int] = {}  # sources whose stored parts are older, and their offset
        self._heartbeats_at = 0.0

    def restore(self, parts: StoredParts, offset: int) -> None:
        self._dumped = offset
        for name, own in parts.by_prefix().items():
            isolated = self._source(unquote(name))
            if parking := own.get(PARKING_PART):
                self._parked[isolated.source] = msgspec.json.decode(parking, type=Parking)
            if counts := own.get(COUNTS_PART):
                isolated.restore_counts(msgspec.json.decode(counts, type=RecordCounts))
                isolated.restore(own.by_prefix()[ENGINE_PREFIX])
            if last := own.get(SNAPSHOT_PART):
                self._last_snapshots[isolated.source] = msgspec.json.decode(last, type=LastSnapshot)
            heard = own.get(HEARD_PART)
            self._absences[isolated.source].note_record(float(heard) if heard else clock.now())
            self._restore_open_alerts(isolated, own)

    def _restore_open_alerts(self, isolated: IsolatedEngine, parts: StoredParts) -> None:
        table, parking = self._open[isolated.source], self._parked.get(isolated.source)
        table.restore(parts)
        # A parked source's engine is older than the records that it has sent.
        if not (parking and RECORDS_PREFIX in parts.by_prefix()):
            isolated.guarded(lambda: table.align(list(isolated.engine.open_alerts())))
        if parking:
            table.note(parking.alert)

    async def resume(self, read: Read) -> None:
        """Tries each parked source again, on the records that it has missed."""
        for source, isolated in self._engines.items():
            if (parking := self._parked.get(source)) and not isolated.parked:
                async with aclosing(read(parking.offset)) as records:
                    async for item in records:
                        if isinstance(item, MissedRecords):
                            self._publish(isolated, isolated.report_missed(item.records))
                        elif _source_of(item) == source:
                            self._publish(isolated, isolated.feed(item.value, item.sent_at))
                        if isolated.parked:
                            break
                    else:
                        log.info("The source %s is no longer parked.", source)
                        self._send_alert(unparked(parking.alert, isolated.counts.seen or 0))
                        self._resumed[source] = self._parked.pop(source).offset
            self._publish(isolated, [])

    def feed(self, record: InputRecord) -> None:
        source = _source_of(record)
        known = self._engines.get(source)
        isolated = known or self._source(source)
        if isolated.parked:
            return
        counts, last, snapshot = isolated.counts, self._last_snapshots.get(source), None
        seen = counts.seen
        if self._archive and not (last and last.covers(record.sent_at, self._snapshot_interval)):
            snapshot = snapshot_before(record, isolated, last)
        alerts = isolated.feed(record.value, record.sent_at)
        if counts.seen != seen:
            self._heard.add(source)
        if self._archive and snapshot and counts.seen:
            self._archive.add_snapshot(snapshot)
            self._last_snapshots[source] = LastSnapshot(record.offset, record.sent_at)
        if not (known or counts.seen or source == NAMELESS):
            # A bad record with an unknown key must not create a source.
            del self._engines[source], self._open[source], self._absences[source]
            isolated = self._source(NAMELESS)
            isolated.count_skipped()
        self._publish(isolated, alerts)

    def miss(self, gap: MissedRecords) -> None:
        for isolated in self._engines.values():
            if isolated.counts.seen and not isolated.engine.source_status().retired:
                self._publish(isolated, isolated.report_missed(gap.records))

    def repeat_alerts(self, version: AlertsTopicVersion) -> None:
        self._version = version
        for source, table in self._open.items():
            self._unsaved.add(source)
            for record in table.due(version):
                self._send_record(decode_alert(record), record)

    def send_statuses(self) -> None:
        for source in sorted(self._unreported):
            isolated = self._engines[source]
            for workflow in isolated.guarded(isolated.engine.take_statuses) or ():
                key = f"{source}/{workflow.id}"
                self._send(self._topics.workflows, key, msgspec.json.encode(workflow))
            self._note_parking(isolated)
            status = self._statuses[source] = _status_of(isolated)
            if status.seen:  # else it is `NAMELESS`
                self._figures[source] = work_figures(isolated.engine, status.retired)
                self._send(self._topics.sources, source, msgspec.json.encode(status))
        self._unreported.clear()

    def repeat_statuses(self) -> None:
        for source, isolated in self._engines.items():
            isolated.engine.report_again()
            self._unreported.add(source)

    def statuses(self) -> list[SourceStatus]:
        return list(self._statuses.values())

    def figures(self) -> dict[str, WorkFigures]:
        return self._figures.copy()

    def alert_counts(self) -> AlertCounts:
        return sum((table.counts() for table in list(self._open.values())), Counter())

    async def delivered(self) -> None:
        if self._archive:
            await self._archive.delivered()

    def caught_up(self, at: float) -> None:
        interval = heartbeat_interval(self._settings.worker.silent_after)
        if self._engines and abs(at - self._heartbeats_at) >= interval:
            self._heartbeats_at = at
            seen = {
                source: None
                if status.closed or status.parked
                else self._engines[source].counts.seen
                for source, status in self._statuses.items()
                if status.seen
            }
            retired = [source for source, status in self._statuses.items() if status.retired]
            self._report(reports.SourceHeartbeats(reports.SCHEMA, at, seen, retired))
            self._expire_absent()

    def _expire_absent(self) -> None:
        """Writes the expiry to the source's own stream, so that a replay sees it too."""
        self._note_heard()
        for source, status in self._statuses.items():
            ended = (status.retired or status.expired) and not status.open_alerts
            seen, now = self._engines[source].counts.seen, clock.now()
            if (
                seen
                and not (ended or status.parked)
                and self._absences[source].too_long(now, time.monotonic())
            ):
                expiry = Transition(now, Event.EXPIRED, detail={"seen": seen})
                self._send(self._topics.transitions, source, encode_batch(source, [expiry]))

    def _note_heard(self) -> None:
        while self._heard:
            self._absences[self._heard.pop()].note_record(clock.now())

    def dump_changes(self, offset: int) -> Parts:
        self._note_heard()
        changes: Parts = {}
        for source in sorted(self._unsaved):
            isolated = self._engines[source]
            own: Parts = {}
            if (parts := isolated.guarded(partial(isolated.engine.dump_changes, pack))) is not None:
                own = {f"{ENGINE_PREFIX}/{name}": part for name, part in parts.items()}
                own[COUNTS_PART] = pack(msgspec.json.encode(isolated.counts))
                if last := self._last_snapshots.get(source):
                    own[SNAPSHOT_PART] = pack(msgspec.json.encode(last))
            self._note_parking(isolated)
            parking = self._parked.get(source)
            own[PARKING_PART] = pack(msgspec.json.encode(parking)) if parking else None
            own[HEARD_PART] = pack(msgspec.json.encode(self._absences[source].heard))
            own |= self._open[source].dump_changes()
            changes |= {f"{quote(source, safe='')}/{name}": part for name, part in own.items()}
        self._unsaved.clear()
        self._resumed.clear()
        self._dumped = offset
        return changes

    def _source(self, source: str) -> IsolatedEngine:
        if source not in self._engines:
            skip = self._settings.worker.skip_records
            observer = RunRecorder(self._archive) if self._archive else None
            self._engines[source] = IsolatedEngine(source, self._settings.detection, observer, skip)
            self._open[source] = OpenAlertRecords(self._version)
            self._absences[source] = SourceAbsence(
                self._settings.worker.expire_source_after, clock.now()
            )
        return self._engines[source]

    def _publish(self, isolated: IsolatedEngine, alerts: list[Alert]) -> None:
        self._unsaved.add(isolated.source)
        self._unreported.add(isolated.source)
        if isolated.parked:
            self._note_parking(isolated)
        else:
            for alert in alerts:
                self._send_alert(alert)

    def _note_parking(self, isolated: IsolatedEngine) -> None:
        source, before = isolated.source, self._parked.get(isolated.source)
        if not isolated.parked or (before and before.alert.id == isolated.parked.id):
            return
        if before:
            self._send_alert(unparked(before.alert, isolated.counts.seen or 0))
        offset = before.offset if before else self._resumed.get(source, self._dumped)
        self._parked[source] = Parking(offset, isolated.parked)
        self._unsaved.add(source)
        self._unreported.add(source)
        self._send_alert(isolated.parked)

    def _send_alert(self, alert: Alert) -> None:
        self._send_record(alert, self._open[alert.source].note(alert))

    def _send_record(self, alert: Alert, record: bytes) -> None:
        self._send(self._topics.alerts, alert.id, record)
        if summary := reports.summary_of(alert):
            self._report(summary)

    def _report(self, report: reports.SiteReport) -> None:
        self._send(self._topics.site, "site", msgspec.json.encode(report))


def _status_of(isolated: IsolatedEngine) -> SourceStatus:
    status, parked = isolated.engine.source_status(), bool(isolated.parked)
    if isolated.counts.seen:
        seen = to_datetime(isolated.counts.seen)
        status = replace(status, seen=seen, clock=seen if parked else status.clock)
    return replace(status, parked=parked, skipped_records=isolated.counts.skipped)


def _source_of(record: InputRecord) -> str:
    if not record.key or len(record.key) > LONGEST_NAME:
        return NAMELESS
    return record.key.decode(errors="replace")
