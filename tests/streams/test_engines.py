"""Bad records, parking and resuming, without Kafka."""

import asyncio

import msgspec
import pytest

from condorwatch.models.engine import Engine
from condorwatch.models.isolation import IsolatedEngine
from condorwatch.schema.alerts import decode_alert, encode_alert
from condorwatch.schema.transitions import Event, Transition, encode_batch
from condorwatch.settings import Settings
from condorwatch.settings.detection import DetectionSettings
from condorwatch.settings.worker import WorkerSettings
from condorwatch.streams.engines import SourceEngines
from condorwatch.streams.processor import InputRecord, MissedRecords
from tests.support.streams import START, Script, stored

SENT = START + 86400
NEWER = b'{"schema": 2, "source": "a", "events": {}}'


class Harness:
    """A partition's records and stored parts, and the processor that has them at the moment."""

    def __init__(self):
        self.records, self.parts, self.sent, self.oldest = [], {}, [], 0
        self.restart()

    def restart(self, **worker):
        async def read(start):
            if start < self.oldest:
                yield MissedRecords(self.oldest - start)
            for record in self.records[max(start, self.oldest) :]:
                yield record

        settings = Settings(worker=WorkerSettings(**worker))
        self.processor = SourceEngines(settings, lambda *record: self.sent.append(record))
        self.processor.restore(stored(self.parts), len(self.records))
        asyncio.run(self.processor.resume(read))

    def feed(self, source, *values):
        for value in values:
            value = encode_batch(source, value) if isinstance(value, list) else value
            offset = len(self.records)
            self.records.append(InputRecord(offset, source.encode(), value, SENT + offset))
            self.processor.feed(self.records[-1])

    def checkpoint(self):
        self.processor.send_statuses()
        self.parts |= self.processor.dump_changes(len(self.records))
        self.processor.send_statuses()

    def alerts(self, source, fault=False):
        values = dict.fromkeys(value for topic, _, value in self.sent if topic.endswith("alerts"))
        mine = [alert for alert in map(decode_alert, values) if alert.source == source]
        return [alert for alert in mine if (alert.kind == "source_fault") == fault]

    def status(self, source):
        return next(each for each in self.processor.statuses() if each.source == source)


def undisturbed(source, records):
    engine = Engine(source, DetectionSettings())
    alerts = [alert for record in records for alert in engine.process(record)]
    assert alerts
    return [decode_alert(encode_alert(alert)) for alert in alerts]


class Panic(BaseException):
    """As River's Rust code raises."""


def break_engine(patch, method, source="a"):
    """The method does its work and then fails, which leaves the state half changed."""
    real = getattr(Engine, method)

    def broken(self, *arguments):
        result = real(self, *arguments)
        if self.source == source:
            raise Panic("a bug")
        return result

    patch.setattr(Engine, method, broken)


@pytest.mark.parametrize(
    "bad",
    [
        None,
        b"",
        b"\xff\x00 not JSON",
        b"[" * 100_000,
        b'{"schema": 1, "source": "a", "transitions": [{"time": "noon", "event": 7}]}',
        b'{"schema": 0, "source": "a", "transitions": []}',
        encode_batch("a", [Transition(4_070_908_800, Event.TICK)]),
        encode_batch("another", [Transition(START, Event.CLOSED)]),
    ],
    ids=["null", "empty", "junk", "deep", "types", "schema 0", "2099", "wrong key"],
)
def test_a_bad_record_is_skipped_counted_and_logged(bad, caplog):
    harness, records = Harness(), Script().busy(4)
    harness.feed("a", *records[:5], bad, *records[5:])
    harness.checkpoint()
    harness.restart()
    harness.checkpoint()
    assert harness.alerts("a") == undisturbed("a", records)
    assert harness.status("a").skipped_records == 1
    assert "Skipped a record of a" in caplog.text


def test_the_key_of_a_bad_record_is_no_source():
    harness = Harness()
    harness.feed("stranger", b"junk")
    harness.checkpoint()
    harness.restart()
    harness.processor.caught_up(SENT)
    assert not any(b"stranger" in value for _, _, value in harness.sent)


@pytest.mark.parametrize("method", ["process", "take_statuses", "dump_changes"])
@pytest.mark.parametrize("checkpointed", [0, 4])
def test_a_parked_source_loses_nothing_once_the_engine_is_fixed(method, checkpointed):
    harness, records = Harness(), Script().busy(6)
    harness.feed("a", *records[:checkpointed])
    harness.checkpoint()
    harness.feed("a", *records[checkpointed:7])
    with pytest.MonkeyPatch.context() as patch:
        break_engine(patch, method)
        harness.feed("a", records[7])
        harness.checkpoint()
        harness.feed("a", *records[8:12])
        harness.feed("b", *records)
        harness.checkpoint()
        assert harness.status("a").parked
        [parked] = harness.alerts("a", fault=True)
        assert (parked.status, parked.severity) == ("firing", "critical")
        assert "Panic: a bug" in parked.summary
        assert harness.alerts("b") == undisturbed("b", records)

        harness.restart()  # the same bug
        harness.checkpoint()
        assert harness.status("a").parked

    harness.restart()
    harness.feed("a", *records[12:])
    harness.checkpoint()
    assert harness.alerts("a") == undisturbed("a", records)
    assert set({a.id: a.status for a in harness.alerts("a", fault=True)}.values()) == {"resolved"}
    assert not harness.status("a").parked


def test_a_newer_schema_parks_until_the_record_is_given_up():
    harness, records = Harness(), Script().busy(4)
    harness.feed("a", *records[:5], NEWER, *records[5:])
    harness.checkpoint()
    harness.restart()
    [parked] = harness.alerts("a", fault=True)
    assert "schema 2" in parked.summary
    assert harness.alerts("a") == undisturbed("a", records[:5])

    replayed = IsolatedEngine("a", DetectionSettings())
    assert [a for r in harness.records for a in replayed.feed(r.value, r.sent_at)][-1] == parked

    harness.restart(skip_records=(parked.evidence["record"],))
    assert harness.alerts("a") == undisturbed("a", records)
    assert [alert.status for alert in harness.alerts("a", fault=True)] == ["firing", "resolved"]


def test_state_of_a_later_release_parks_its_source_and_is_kept():
    harness, records = Harness(), Script().busy(4)
    harness.feed("a", *records[:5])
    harness.checkpoint()
    readable = harness.parts["a/engine/source"]
    harness.parts["a/engine/source"] = later = msgspec.json.encode({"format": 99, "content": None})
    harness.restart()
    harness.feed("a", *records[5:])
    harness.checkpoint()
    assert harness.status("a").parked
    assert harness.parts["a/engine/source"] == later

    harness.parts["a/engine/source"] = readable
    harness.restart()
    assert harness.alerts("a") == undisturbed("a", records)


def test_records_that_expired_while_a_source_was_parked_are_reported():
    harness, records = Harness(), Script().busy(2)
    harness.feed("a", *records[:3])
    harness.checkpoint()
    harness.feed("a", NEWER, *records[3:])
    harness.checkpoint()
    harness.oldest = 5
    harness.restart()
    _, missed, resolved = harness.alerts("a", fault=True)
    assert "deleted 2 records" in missed.summary
    assert resolved.status == "resolved"


def test_a_brief_engine_goes_on_from_a_full_state_with_the_same_alerts():
    script = Script()
    declared, submitted, started = script.start(1)
    evicted = msgspec.structs.replace(started, event=Event.EVICTED, offset=started.offset + 1)
    script.submit(1)  # takes that offset
    full = IsolatedEngine("a", DetectionSettings())
    full.feed(encode_batch("a", [declared, submitted, started, evicted]), SENT)
    [workflow] = [each for each in full.engine.workflows() if each.id]
    assert "run_totals" in [name for _, name, _ in workflow.deadlines]

    brief = IsolatedEngine("a", DetectionSettings(), brief=True)
    brief.restore(full.engine.dump_all())
    rest = [encode_batch("a", each) for each in script.busy(3)]
    alerts = [full.feed(each, SENT) for each in rest]
    assert any(alerts) and [brief.feed(each, SENT) for each in rest] == alerts
