"""Wraps one source's engine, so that a bad record cannot stop the worker or other sources.

A record that is not a batch is skipped. One that this release cannot handle parks the source,
because skipping it would lose events: the source waits for a restart or an upgrade.
"""

import logging
from collections.abc import Callable, Container, Mapping
from functools import partial
from hashlib import blake2b
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from condorwatch.models.engine import Engine, engine_tag
from condorwatch.models.observer import Observer
from condorwatch.models.state.store import Store
from condorwatch.schema.alerts import Alert, to_datetime
from condorwatch.schema.ids import stable_id
from condorwatch.schema.transitions import (
    BadRecordError,
    Detail,
    Event,
    NewerSchemaError,
    Transition,
    decode_batch,
)
from condorwatch.settings.detection import DetectionSettings
from condorwatch.text import plural, printable

log = logging.getLogger(__name__)

T = TypeVar("T")


class RecordCounts(Struct):
    """How many of a source's records were skipped, and when it was last heard from."""

    skipped: int = 0
    seen: float | None = None  # when the newest record that counted was sent
    oldest_event: float | None = None  # the earliest timestamp since the last snapshot


class IsolatedEngine:
    """An engine whose errors park its source. A parked one stores and publishes nothing."""

    def __init__(
        self,
        source: str,
        settings: DetectionSettings,
        observer: Observer | None = None,
        skip: Container[str] = (),
        *,
        brief: bool = False,
    ) -> None:
        """`skip` lists records to ignore, by the names that a parked source's alert gives."""
        self.source = source
        self._new_engine = partial(Engine, source, settings, observer, brief=brief)
        self.engine = self._new_engine()
        self.counts = RecordCounts()
        self.parked: Alert | None = None
        self.tag = engine_tag(settings)
        self._settings = settings
        self._skip = skip

    def feed(self, value: bytes | None, sent_at: float) -> list[Alert]:
        if self.parked:
            return []
        try:
            if self._skip and _record_name(value or b"", sent_at) in self._skip:
                raise BadRecordError("it is listed in worker.skip_records")
            batch = decode_batch(value or b"", sent_at)
            if batch.source != self.source:
                raise BadRecordError("its key is not its source")
        except BadRecordError as error:
            self.count_skipped()
            if self.counts.skipped.bit_count() == 1 or self.counts.skipped < 10:
                count = self.counts.skipped
                log.warning(
                    "Skipped a record of %s (%d so far): %.200s.", self.source, count, error
                )
            return []
        except NewerSchemaError as error:
            self.counts.seen = sent_at
            self._park(f"a later release wrote a record ({error})", "Upgrade the workers.", value)
        else:
            if not self._admit(batch.transitions, sent_at):
                return []
            self._note_oldest(batch.transitions)
            if alerts := self.guarded(lambda: self.engine.process(batch.transitions), value):
                return alerts
        return [self.parked] if self.parked else []

    def _admit(self, transitions: list[Transition], sent_at: float) -> bool:
        """Notes that the source is alive. Rejects an expiry if it has sent a record since."""
        first = transitions[0] if len(transitions) == 1 else None
        if first and first.event == Event.EXPIRED:
            return (first.detail or {}).get("seen") == self.counts.seen
        if not (first and first.event == Event.RETIRED):
            self.counts.seen = sent_at
        return True

    def _note_oldest(self, transitions: list[Transition]) -> None:
        oldest = self.counts.oldest_event
        for each in transitions:
            if oldest is None or each.time < oldest:
                oldest = self.counts.oldest_event = each.time

    def take_oldest_event(self) -> float | None:
        """The earliest timestamp of the transitions since the last call."""
        oldest, self.counts.oldest_event = self.counts.oldest_event, None
        return oldest

    def report_missed(self, records: int) -> list[Alert]:
        """Says that Kafka deleted records, perhaps of this source, before they were read."""
        reason = f"Kafka deleted {plural(records, 'record')} before a worker had read them"
        detail: Detail = {
            "problem": "missed",
            "subject": "the transitions topic",
            "count": records,
            "advice": "Alerts may be missing or wrong for jobs of that time. Keep a worker "
            "running, or lengthen the topic's retention.",
        }

        def report() -> list[Alert]:
            clock = self.engine.source_status().clock.timestamp()
            return self.engine.process(
                [Transition(clock, Event.FAULT, reason=reason, detail=detail)]
            )

        return self.guarded(report) or []

    def count_skipped(self) -> None:
        self.counts.skipped += 1

    def restore_counts(self, counts: RecordCounts) -> None:
        self.counts = counts

    def restore(self, parts: Mapping[str, bytes]) -> None:
        restored = self.guarded(lambda: self._new_engine(Store.load(parts)))
        self.engine = restored or self.engine

    def guarded(self, step: Callable[[], T], record: bytes | None = None) -> T | None:
        """Runs a step of the engine. None means that the source is parked."""
        if self.parked:
            return None
        try:
            return step()
        except (KeyboardInterrupt, SystemExit, MemoryError):
            raise
        except BaseException as error:  # a panic in River's Rust code is no `Exception`
            log.exception("The engine failed on the source %s.", self.source)
            why = printable(f"{type(error).__name__}: {error}")[:300]
            advice = "Upgrade the workers, or report the traceback in the worker's log."
            self._park(f"the engine failed ({why})", advice, record)
            return None

    def _park(self, why: str, advice: str, record: bytes | None) -> None:
        self.engine = Engine(self.source, self._settings)  # the old one may be half changed
        seen = self.counts.seen or 0
        evidence = {"problem": "parked"}
        advice += " The source goes on from where it stopped when its worker next starts."
        if record:
            evidence["record"] = name = _record_name(record, seen)
            advice += f' To give up that record instead, set worker.skip_records = ["{name}"].'
        log.error("Parked the source %s, because %s.", self.source, why)
        self.parked = Alert(
            id=stable_id("parked", self.source, seen, evidence.get("record")),
            revision=1,
            status="firing",
            severity="critical",
            kind="source_fault",
            started=to_datetime(seen),
            time=to_datetime(seen),
            source=self.source,
            summary=f"{self.source} is parked and raises no alerts, because {why}",
            advice=advice,
            evidence=evidence,
            engine=self.tag,
        )


def unparked(alert: Alert, at: float) -> Alert:
    """The record that ends a parked source's alert."""
    evidence = alert.evidence | {"resolution": "the source went on"}
    when = max(alert.time, to_datetime(at))
    return replace(alert, revision=2, status="resolved", time=when, evidence=evidence)


def _record_name(value: bytes, sent_at: float) -> str:
    return stable_id(blake2b(value).hexdigest(), round(sent_at * 1000))
