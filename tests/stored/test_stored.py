"""What each release stored, every later one must open whole."""

import base64
import gzip
import json
from pathlib import Path

import msgspec
import pytest

from condorwatch.schema.alerts import decode_alert, encode_alert
from condorwatch.schema.transitions import decode_batch
from condorwatch.settings import Settings
from condorwatch.streams.checkpoints import newest_checkpoint
from condorwatch.streams.engines import SourceEngines
from condorwatch.streams.processor import InputRecord
from condorwatch.streams.site.processor import SiteProcessor
from condorwatch.streams.site.reports import SCHEMA, SourceHeartbeats, decode_report
from tests.stored.write import SENT_AT, SETTINGS, TOPICS

RELEASES = sorted(each.parent for each in Path(__file__).parent.glob("*/transitions.jsonl.gz"))
pytestmark = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def lines(release, name):
    return gzip.decompress((release / f"{name}.jsonl.gz").read_bytes()).splitlines()


def checkpoint(release, name):
    entries = map(json.loads, lines(release, name))
    return newest_checkpoint({key: base64.b64decode(value) for key, value in entries})


def holds(new, old):
    """Fields may have been added, but none lost or changed."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize(
    ("name", "rewrite"),
    [
        ("transitions", lambda value: msgspec.json.encode(decode_batch(value))),
        ("alerts", lambda value: encode_alert(decode_alert(value))),
        ("site", lambda value: msgspec.json.encode(decode_report(value))),
    ],
)
def test_records_lose_no_field(release, name, rewrite):
    values = lines(release, name)
    assert len(values) > 5
    for value in values:
        assert holds(json.loads(rewrite(value)), json.loads(value))


LEARNED = ("type", "finished", "recent", "limit")  # what every release has kept of a job type


def finish(release, start=None):
    """The last word on each workflow and each warning, from a checkpoint or from the start."""
    sent = []
    processor = SourceEngines(SETTINGS, lambda *record: sent.append(record))
    if start:
        processor.restore(start.parts(), start.manifest.offset)
    for offset, value in enumerate(lines(release, "transitions")):
        if offset == checkpoint(release, "checkpoint").manifest.offset:
            sent.clear()
        if not start or offset >= start.manifest.offset:
            processor.feed(
                InputRecord(offset, json.loads(value)["source"].encode(), value, SENT_AT)
            )
    processor.send_statuses()
    assert not any(status.parked for status in processor.statuses())
    last = {(topic, key): json.loads(value) for topic, key, value in sent}
    workflows = {
        key: (each["counts"], [[kind[name] for name in LEARNED] for kind in each["types"]])
        for (topic, key), each in last.items()
        if topic == TOPICS.workflows
    }
    warnings = {
        (each["source"], each["kind"], each["status"], each["count"])
        for (topic, _), each in last.items()
        if topic == TOPICS.alerts and each["severity"] != "info"
    }
    return workflows, warnings


def test_a_checkpoint_keeps_its_jobs_its_alerts_and_what_was_learned(release):
    workflows, warnings = finish(release, checkpoint(release, "checkpoint"))
    assert (workflows, warnings) == finish(release)
    assert ("ap1", "job_slow", "resolved", 1) in warnings


def test_the_site_agents_checkpoint_keeps_its_alerts(release):
    sent, stored = [], checkpoint(release, "site-checkpoint")
    site = SiteProcessor(Settings(), lambda _, __, value: sent.append(decode_alert(value)))
    site.restore(stored.parts(), stored.manifest.offset)
    later = SENT_AT + 30 * 86400
    site.feed(
        InputRecord(
            0, b"site", msgspec.json.encode(SourceHeartbeats(SCHEMA, later, {"ap1": later})), later
        )
    )
    before = [
        each
        for each in map(decode_alert, lines(release, "alerts"))
        if each.id in {a.id for a in sent}
    ]
    assert {each.kind for each in before} == {"source_silent", "site_incident"}
    assert [each.status for each in sent] == ["resolved", "resolved"]
