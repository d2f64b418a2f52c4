"""The site agent's logic, without Kafka."""

import msgspec
import pytest

from condorwatch.schema.alerts import Alert, decode_alert, to_datetime
from condorwatch.settings import Settings
from condorwatch.streams.processor import InputRecord
from condorwatch.streams.site.processor import SiteProcessor
from condorwatch.streams.site.reports import SCHEMA, SourceHeartbeats, summary_of
from tests.support.streams import stored

START = 1_767_600_000.0
DAY = 86400


class Harness:
    def __init__(self, restarting):
        self.alerts, self.now, self._parts, self._restarting = [], START, {}, restarting
        self._start()

    def _start(self):
        self._site = SiteProcessor(
            Settings(), lambda _, __, value: self.alerts.append(decode_alert(value))
        )
        self._site.restore(stored(self._parts), 0)

    def feed(self, value):
        self._site.feed(InputRecord(0, b"site", value, self.now))
        if self._restarting:
            self._parts |= self._site.dump_changes(0)
            self._start()

    def heartbeats(self, after=5, **seen):
        self.now += after
        self.feed(msgspec.json.encode(SourceHeartbeats(SCHEMA, self.now, seen)))

    def listen(self, seconds, alive=(), **quiet):
        for _ in range(seconds // 5):
            self.heartbeats(**dict.fromkeys(alive, self.now), **quiet)

    def see(self, source, owner, kind, heartbeats=True, **fields):
        when = to_datetime(self.now)
        fields = {"revision": 1, "status": "firing", "severity": "warning", "count": 4} | fields
        alert = Alert(
            id=f"{source}-{owner}-{kind}-{fields.get('cause')}",
            kind=kind,
            source=source,
            owner=owner,
            started=when,
            time=when,
            summary="",
            advice="",
            engine="",
            **fields,
        )
        if summary := summary_of(alert):
            self.feed(msgspec.json.encode(summary))
        if heartbeats:
            self.heartbeats()

    @property
    def statuses(self):
        return [alert.status for alert in self.alerts]


@pytest.fixture(params=[False, True], ids=["running", "restarted at every record"])
def site(request):
    return Harness(request.param)


def test_a_stopped_shipper_is_one_alert_that_resolves_when_it_returns(site):
    site.listen(115, alive=["ap2"], ap1=START)
    assert not site.alerts
    site.listen(600, alive=["ap2"], ap1=START)
    site.listen(10, alive=["ap1", "ap2"])
    firing, resolved = site.alerts
    assert (firing.kind, firing.source, firing.status) == ("source_silent", "ap1", "firing")
    assert (resolved.id, resolved.revision, resolved.status) == (firing.id, 2, "resolved")


def test_a_closed_source_is_not_silent(site):
    site.heartbeats(ap1=START)
    site.listen(600, ap1=None)
    assert not site.alerts


def test_an_outage_or_a_backlog_makes_no_source_silent(site):
    site.heartbeats(ap1=START)
    site.heartbeats(after=DAY, ap1=START)
    site.listen(60, ap1=START)
    site.listen(600, alive=["ap1"])
    assert not site.alerts


def test_a_shipper_whose_clock_is_wrong_is_not_silent(site):
    for _ in range(100):
        site.heartbeats(ap1=site.now - DAY)
    assert not site.alerts


def test_a_late_heartbeat_from_a_former_owner_resolves_nothing(site):
    site.listen(200, ap1=START)
    site.heartbeats(after=-300, ap1=START - 60)
    assert site.statuses == ["firing"]


def test_silence_expires_and_is_not_raised_again(site):
    site.listen(200, ap1=START)
    site.heartbeats(after=8 * DAY, ap1=START)
    site.listen(600, ap1=START)
    site.heartbeats(ap1=site.now)
    assert site.statuses == ["firing", "resolved"]
    assert site.alerts[-1].evidence["resolution"] == "expired"


def test_one_bad_host_is_one_incident_that_lists_its_sources_and_resolves(site):
    site.see("ap1", "alice", "host_failing", host="wn7; rm")
    site.see("ap9", "zoe", "host_failing", host="wn8")
    assert not site.alerts
    site.see("ap2", "bob", "host_failing", host="wn7; rm")
    site.see("ap3", "carol", "host_failing", host="wn7; rm")
    newest = site.alerts[-1]
    assert (newest.kind, newest.host, newest.count) == ("site_incident", "wn7; rm", 12)
    assert newest.evidence["sources"] == ["ap1", "ap2", "ap3"]
    assert newest.evidence["owners"] == ["alice", "bob", "carol"]
    assert newest.advice.endswith("'wn7; rm'")

    site.see("ap1", "alice", "host_failing", host="wn7; rm", revision=2, status="resolved")
    site.see("ap2", "bob", "host_failing", host="wn7; rm", revision=2, status="resolved")
    site.see("ap1", "alice", "host_failing", host="wn7; rm")  # a repeat after a crash
    assert site.statuses == ["firing", "firing", "firing", "resolved"]
    assert [(a.id, a.revision) for a in site.alerts] == [(newest.id, n) for n in (1, 2, 3, 4)]


@pytest.mark.parametrize(
    ("kind", "fields", "words"),
    [
        ("resource_down", {"evidence": {"resource": "ce1"}}, "resource ce1 is down"),
        ("job_held", {"cause": "out_of_space"}, "out of disk space"),
        ("job_failed", {"cause": "certificate"}, "certificate errors"),
        ("daemon_fault", {"cause": "authentication"}, "same fault (authentication)"),
        (
            "job_held",
            {"cause": "missing_input", "evidence": {"subjects": ["/ref/hg38"]}},
            "/ref/hg38",
        ),
    ],
)
def test_what_several_share_is_one_incident(site, kind, fields, words):
    for number in range(200 if not site._restarting else 5):
        site.see(f"ap{number}", "alice", kind, heartbeats=False, **fields)
    site.heartbeats()
    [alert] = site.alerts
    assert words in alert.summary


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("job_failed", {"cause": "exit_code"}),
        ("job_held", {"cause": "out_of_memory"}),
        ("job_held", {"cause": "missing_input", "evidence": {"subjects": ["input.txt"]}}),
        ("job_held", {"cause": "out_of_space", "evidence": {"caused_by": ["its parent's alert"]}}),
        ("host_failing", {"host": "wn7", "severity": "info"}),
    ],
)
def test_users_own_faults_are_no_incident(site, kind, fields):
    for number in range(9):
        site.see(f"ap{number}", f"user{number}", kind, **fields)
    assert not site.alerts


def test_a_full_disk_on_one_host_is_that_hosts_incident(site):
    for owner in ("alice", "bob", "carol"):
        site.see("ap1", owner, "job_failed", cause="out_of_space", evidence={"hosts": ["wn7"]})
    site.see("ap1", None, "host_failing", host="wn7", evidence={"owners": ["alice", "bob"]})
    newest = {alert.id: alert for alert in site.alerts}.values()
    assert [alert.host for alert in newest if alert.status == "firing"] == ["wn7"]


def test_a_cause_needs_three_at_about_the_same_time(site):
    for owner in ("alice", "bob", "carol"):
        site.heartbeats(after=3 * 3600)
        site.see("ap1", owner, "job_held", cause="out_of_space")
    site.see("ap1", "dave", "job_held", cause="out_of_space")
    assert not site.alerts
    site.see("ap1", "erin", "job_held", cause="out_of_space")
    assert site.alerts[0].evidence["owners"] == ["carol", "dave", "erin"]


def test_an_incident_of_sources_that_are_gone_expires(site):
    site.see("ap1", "alice", "host_failing", host="wn7")
    site.see("ap2", "bob", "host_failing", host="wn7")
    site.heartbeats(after=6 * DAY)
    assert site.statuses == ["firing"]
    site.heartbeats(after=2 * DAY)
    assert site.statuses == ["firing", "resolved"]


def test_a_bad_report_is_skipped(site, caplog):
    site.feed(b"junk")
    site.feed(msgspec.json.encode(SourceHeartbeats(SCHEMA + 1, START, {})))
    assert caplog.text.count("Skipped record") == 2
