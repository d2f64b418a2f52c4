"""The sources of one partition: an engine each, and what they publish."""

import logging
import time
from contextlib import aclosing
from functools import partial
from typing import Final
from urllib.parse import quote, unquote

import msgspec
from msgspec import Struct

from condorwatch import clock
from condorwatch.broker.topics import Topics
from condorwatch.models.isolation import IsolatedEngine, RecordCounts, unparked
from condorwatch.schema.alerts import Alert, decode_alert, to_datetime
from condorwatch.schema.status import SourceStatus
from condorwatch.schema.transitions import Event, Transition, encode_batch
from condorwatch.settings import Settings
from condorwatch.streams.absence import Absence
from condorwatch.streams.checkpoints import Parts, Stored, pack
from condorwatch.streams.open_alerts import FOLDER, OpenAlerts
from condorwatch.streams.processor import (
    Edition,
    InputRecord,
    Missed,
    PartitionProcessor,
    Read,
    Send,
)
from condorwatch.streams.site import reports
from condorwatch.streams.site.silence import roll_interval

log = logging.getLogger(__name__)

# What is stored for each source. A number is the part's format.
ENGINE_FOLDER: Final = "engine"
TALLY_PART: Final = "tally.1"
PARKING_PART: Final = "parking.1"
HEARD_PART: Final = "heard.1"

LONGEST_NAME: Final = 1000  # bytes
NAMELESS: Final = ""  # stands for records whose key names no source


class Parking(Struct):
    """A parked source's other parts stay as they were at the last checkpoint before the fault."""

    offset: int  # that checkpoint's
    alert: Alert


class SourceEngines(PartitionProcessor):
    def __init__(self, settings: Settings, send: Send) -> None:
        self._settings = settings
        self._topics = Topics(settings.kafka.prefix)
        self._send = send
        self._intakes: dict[str, IsolatedEngine] = {}
        self._parked: dict[str, Parking] = {}
        self._open: dict[str, OpenAlerts] = {}
        self._absences: dict[str, Absence] = {}
        self._edition: Edition | None = None
        self._statuses: dict[str, SourceStatus] = {}
        self._unsaved: set[str] = set()
        self._unreported: set[str] = set()
        self._dumped = 0  # the offset of the last checkpoint
        self._resumed: dict[str, int] = {}  # sources whose stored parts are older, and their offset
        self._rolled = 0.0

    def restore(self, parts: Stored, offset: int) -> None:
        self._dumped = offset
        for name, own in parts.folders().items():
            intake = self._intake(unquote(name))
            if parking := own.get(PARKING_PART):
                self._parked[intake.source] = msgspec.json.decode(parking, type=Parking)
            if tally := own.get(TALLY_PART):
                intake.tally = msgspec.json.decode(tally, type=RecordCounts)
                intake.restore(own.folders()[ENGINE_FOLDER])
            heard = own.get(HEARD_PART)
            self._absences[intake.source].hear(float(heard) if heard else clock.now())
            self._restore_open_alerts(intake, own)

    def _restore_open_alerts(self, intake: IsolatedEngine, parts: Stored) -> None:
        table, parking = self._open[intake.source], self._parked.get(intake.source)
        table.restore(parts)
        # A parked source's engine is older than the records that it has sent.
        if not (parking and FOLDER in parts.folders()):
            intake.guarded(lambda: table.align(list(intake.engine.open_alerts())))
        if parking:
            table.note(parking.alert)

    async def resume(self, read: Read) -> None:
        """Tries each parked source again, on the records that it has missed."""
        for source, intake in self._intakes.items():
            if (parking := self._parked.get(source)) and not intake.parked:
                async with aclosing(read(parking.offset)) as records:
                    async for item in records:
                        if isinstance(item, Missed):
                            self._publish(intake, intake.miss(item.records))
                        elif _source_of(item) == source:
                            self._publish(intake, intake.feed(item.value, item.sent_at))
                        if intake.parked:
                            break
                    else:
                        log.info("The source %s is no longer parked.", source)
                        self._send_alert(unparked(parking.alert, intake.tally.seen or 0))
                        self._resumed[source] = self._parked.pop(source).offset
            self._publish(intake, [])

    def feed(self, record: InputRecord) -> None:
        source = _source_of(record)
        known = source in self._intakes or source == NAMELESS
        intake = self._intake(source)
        if intake.parked:
            return
        seen = intake.tally.seen
        alerts = intake.feed(record.value, record.sent_at)
        if intake.tally.seen != seen:
            self._absences[source].hear(clock.now())
        if not (known or intake.tally.seen):
            # The key of a bad record alone makes no source.
            del self._intakes[source], self._open[source], self._absences[source]
            intake = self._intake(NAMELESS)
            intake.tally.skipped += 1
        self._publish(intake, alerts)

    def miss(self, gap: Missed) -> None:
        for intake in self._intakes.values():
            if intake.tally.seen and not intake.engine.source_status().retired:
                self._publish(intake, intake.miss(gap.records))

    def repeat_alerts(self, edition: Edition) -> None:
        self._edition = edition
        for source, table in self._open.items():
            self._unsaved.add(source)
            for record in table.due(edition):
                self._send_record(decode_alert(record), record)

    def send_statuses(self) -> None:
        for source in sorted(self._unreported):
            intake = self._intakes[source]
            for workflow in intake.guarded(intake.engine.take_statuses) or ():
                key = f"{source}/{workflow.id}"
                self._send(self._topics.workflows, key, msgspec.json.encode(workflow))
            self._note_parking(intake)
            status = intake.engine.source_status()
            status.parked = bool(intake.parked)
            status.skipped_records = intake.tally.skipped
            self._statuses[source] = status
            if intake.tally.seen:  # else it is `NAMELESS`
                status.seen = to_datetime(intake.tally.seen)
                status.clock = status.seen if status.parked else status.clock
                self._send(self._topics.sources, source, msgspec.json.encode(status))
        self._unreported.clear()

    def statuses(self) -> list[SourceStatus]:
        return list(self._statuses.values())

    def caught_up(self, at: float) -> None:
        if self._intakes and abs(at - self._rolled) >= roll_interval(
            self._settings.worker.silent_after
        ):
            self._rolled = at
            seen = {
                source: None if status.closed or status.parked else self._intakes[source].tally.seen
                for source, status in self._statuses.items()
                if status.seen
            }
            retired = [source for source, status in self._statuses.items() if status.retired]
            self._report(reports.SourceHeartbeats(reports.SCHEMA, at, seen, retired))
            self._expire_absent()

    def _expire_absent(self) -> None:
        """The engine acts when it reads the record, as it will in a replay."""
        for source, status in self._statuses.items():
            ended = (status.retired or status.expired) and not status.open_alerts
            seen, now = self._intakes[source].tally.seen, clock.now()
            if (
                seen
                and not (ended or status.parked)
                and self._absences[source].too_long(now, time.monotonic())
            ):
                expiry = Transition(now, Event.EXPIRED, detail={"seen": seen})
                self._send(self._topics.transitions, source, encode_batch(source, [expiry]))

    def dump_changes(self, offset: int) -> Parts:
        changes: Parts = {}
        for source in sorted(self._unsaved):
            intake = self._intakes[source]
            own: Parts = {}
            if (parts := intake.guarded(partial(intake.engine.dump_changes, pack))) is not None:
                own = {f"{ENGINE_FOLDER}/{name}": part for name, part in parts.items()}
                own[TALLY_PART] = pack(msgspec.json.encode(intake.tally))
            self._note_parking(intake)
            parking = self._parked.get(source)
            own[PARKING_PART] = pack(msgspec.json.encode(parking)) if parking else None
            own[HEARD_PART] = pack(msgspec.json.encode(self._absences[source].heard))
            own |= self._open[source].dump_changes()
            changes |= {f"{quote(source, safe='')}/{name}": part for name, part in own.items()}
        self._unsaved.clear()
        self._resumed.clear()
        self._dumped = offset
        return changes

    def _intake(self, source: str) -> IsolatedEngine:
        if source not in self._intakes:
            skip = self._settings.worker.skip_records
            self._intakes[source] = IsolatedEngine(source, self._settings.detection, skip=skip)
            self._open[source] = OpenAlerts(self._edition)
            self._absences[source] = Absence(self._settings.worker.expire_source_after, clock.now())
        return self._intakes[source]

    def _publish(self, intake: IsolatedEngine, alerts: list[Alert]) -> None:
        self._unsaved.add(intake.source)
        self._unreported.add(intake.source)
        if intake.parked:
            self._note_parking(intake)
        else:
            for alert in alerts:
                self._send_alert(alert)

    def _note_parking(self, intake: IsolatedEngine) -> None:
        source, before = intake.source, self._parked.get(intake.source)
        if not intake.parked or (before and before.alert.id == intake.parked.id):
            return
        if before:
            self._send_alert(unparked(before.alert, intake.tally.seen or 0))
        offset = before.offset if before else self._resumed.get(source, self._dumped)
        self._parked[source] = Parking(offset, intake.parked)
        self._unsaved.add(source)
        self._unreported.add(source)
        self._send_alert(intake.parked)

    def _send_alert(self, alert: Alert) -> None:
        self._send_record(alert, self._open[alert.source].note(alert))

    def _send_record(self, alert: Alert, record: bytes) -> None:
        self._send(self._topics.alerts, alert.id, record)
        if sighting := reports.sighting_of(alert):
            self._report(sighting)

    def _report(self, report: reports.SourceHeartbeats | reports.AlertSummary) -> None:
        self._send(self._topics.site, "site", msgspec.json.encode(report))


def _source_of(record: InputRecord) -> str:
    if not record.key or len(record.key) > LONGEST_NAME:
        return NAMELESS
    return record.key.decode(errors="replace")
