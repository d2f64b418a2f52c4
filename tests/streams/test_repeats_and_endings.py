"""What is written again, and how a source ends, without Kafka."""

import pytest

from condorwatch.schema.alerts import JobRef, WorkflowRef, decode_alert
from condorwatch.schema.transitions import Event, Transition
from condorwatch.settings import Settings
from condorwatch.streams.absence import LISTEN_S, SourceAbsence
from condorwatch.streams.engines import SourceEngines
from condorwatch.streams.processor import AlertsTopicVersion
from condorwatch.streams.site.processor import SiteProcessor
from tests.stored.test_stored import RELEASES, checkpoint, lines
from tests.streams import test_engines, test_site
from tests.support.streams import START, Script

MONDAY, TUESDAY, REMADE = (
    AlertsTopicVersion("a", 0, 1),
    AlertsTopicVersion("a", 0, 2),
    AlertsTopicVersion("b", 0, 2),
)
RETIREMENT = [Transition(START + 5000, Event.RETIRED)]
WEEK = 7 * 86400


def repeated(harness, version):
    harness.sent.clear()
    harness.processor.repeat_alerts(version)
    return [value for topic, _, value in harness.sent if topic.endswith("alerts")]


@pytest.fixture
def script():
    return Script()


@pytest.fixture
def harness(script):
    """One alert is open, and a second failure in it has not been sent yet."""
    harness = test_engines.Harness()
    harness.processor.repeat_alerts(MONDAY)
    harness.feed("a", script.start(1), script.run(1, cause="exit_code"))
    harness.feed("a", script.run(1, cause="exit_code"))
    harness.checkpoint()
    return harness


def test_a_repeat_is_the_record_as_it_was_sent_and_a_restart_makes_none(harness):
    [record] = [value for topic, _, value in harness.sent if topic.endswith("alerts")]
    harness.restart()
    assert repeated(harness, MONDAY) == []
    assert repeated(harness, TUESDAY) == [record]
    harness.checkpoint()
    harness.restart()
    assert repeated(harness, TUESDAY) == []
    assert repeated(harness, REMADE) == [record]


def test_alerts_that_are_open_in_a_checkpoint_without_records_are_repeated(harness):
    [alert] = harness.alerts("a")
    harness.parts = {k: v for k, v in harness.parts.items() if "/engine/" in k or "/tally" in k}
    harness.restart()
    [record] = repeated(harness, MONDAY)
    again = decode_alert(record)
    assert (again.id, again.revision, again.status) == (alert.id, alert.revision, "firing")
    harness.checkpoint()
    harness.restart()
    assert repeated(harness, TUESDAY) == [record]


def test_a_resolution_is_repeated_only_to_a_remade_topic(harness):
    harness.feed("a", RETIREMENT)
    assert repeated(harness, TUESDAY) == []
    assert [decode_alert(each).status for each in repeated(harness, REMADE)] == ["resolved"]


def test_a_source_that_was_retired_by_mistake_loses_nothing(harness, script):
    harness.feed("a", RETIREMENT)
    harness.checkpoint()
    assert (harness.status("a").retired, harness.status("a").live_jobs) == (True, 0)
    harness.restart()
    harness.feed("a", script.tick())
    harness.checkpoint()
    assert (harness.status("a").retired, harness.status("a").live_jobs) == (False, 1)
    assert [each.status for each in harness.alerts("a")] == ["firing", "resolved", "firing"]
    assert harness.alerts("a")[-1].count == 2


def test_an_expiry_that_the_shipper_overtook_does_nothing(harness, script):
    expiry = Transition(START, Event.EXPIRED, detail={"seen": harness.records[-1].sent_at})
    harness.feed("a", script.tick(), [expiry])
    assert {each.status for each in harness.alerts("a")} == {"firing"}


def test_a_step_of_the_workers_clock_expires_no_source_that_reports():
    absence = SourceAbsence(WEEK, START)
    assert not absence.too_long(START + 2 * WEEK, 0)
    absence.note_record(START + 2 * WEEK)
    assert not absence.too_long(START + 2 * WEEK, LISTEN_S)
    assert not absence.too_long(START + 4 * WEEK, 2 * LISTEN_S)
    assert absence.too_long(START + 4 * WEEK, 3 * LISTEN_S)


def test_silence_is_noticed_after_the_workers_clock_is_set_back():
    site = test_site.Harness(restarting=True)
    site.listen(30, alive=["ap1"])
    site.heartbeats(after=-7200, ap1=START)
    site.listen(160, ap1=START)
    assert site.statuses == ["firing"]


@pytest.mark.parametrize(("second_job", "incidents"), [("41.0", 0), ("977.0", 1)])
def test_one_job_under_two_names_is_one_party(second_job, incidents):
    site = test_site.Harness(restarting=True)
    for source, job in (("ap1", "41.0"), ("ap1.example.org", second_job)):
        site.see(
            source,
            "alice",
            "job_held",
            cause="missing_input",
            evidence={"subjects": ["/ref/hg38"]},
            workflow=WorkflowRef(source, "align", "/home/alice"),
            jobs=[JobRef(job, None)],
        )
    assert len(site.alerts) == incidents


def test_an_incident_lasts_while_its_alerts_are_repeated():
    site = test_site.Harness(restarting=False)
    for _ in range(20):
        site.see("ap1", "alice", "host_failing", host="wn7")
        site.see("ap2", "bob", "host_failing", host="wn7")
        site.heartbeats(after=86400)
    assert site.statuses == ["firing"]


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_the_open_alerts_of_each_releases_checkpoints_are_repeated(release):
    sent = []
    for make, name in ((SourceEngines, "checkpoint"), (SiteProcessor, "site-checkpoint")):
        processor = make(Settings(), lambda *record: sent.append(record))
        stored = checkpoint(release, name)
        processor.restore(stored.parts(), stored.manifest.offset)
        processor.repeat_alerts(MONDAY)
    repeats = [decode_alert(value) for topic, _, value in sent if topic.endswith("alerts")]
    originals = {(a.id, a.revision, a.status) for a in map(decode_alert, lines(release, "alerts"))}
    assert {(a.id, a.revision, a.status) for a in repeats} <= originals
    assert {"job_failed", "source_silent", "site_incident"} <= {each.kind for each in repeats}
