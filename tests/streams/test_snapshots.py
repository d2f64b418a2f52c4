"""Snapshots and the summaries of runs, from a real worker, and the replays that start from them."""

import json
import time

import pytest
from click.testing import CliRunner
from kafka import TopicPartition

from condorwatch.broker import clients
from condorwatch.broker.reader import read_topic
from condorwatch.broker.snapshots import read_headers
from condorwatch.cli.main import main
from condorwatch.models.isolation import IsolatedEngine
from condorwatch.schema.alerts import decode_alert, to_datetime
from condorwatch.schema.runs import decode_row
from condorwatch.schema.transitions import encode_batch
from condorwatch.settings.detection import DetectionSettings
from tests.support.deployment import fetch
from tests.support.processes import wait_until
from tests.support.script import Script as Run
from tests.support.streams import Script

DAY = 86400
DAYS = 5


class Week:
    """Some days of one source, each record sent just after its last event."""

    def __init__(self, deployment):
        self.deployment = deployment
        self.start = (time.time() // DAY - DAYS - 1) * DAY
        self.script = Script(start=self.start)
        self.oracle = IsolatedEngine("ap1", DetectionSettings())
        self.days = []  # the offset of each day's first record, and how many alerts came before
        self.alerts = 0

    def send(self, *records):
        for record in records:
            sent_at = self.script.now + 1
            self.receipt = self.deployment.send("ap1", record, timestamp_ms=int(1000 * sent_at))
            self.alerts += len(self.oracle.feed(encode_batch("ap1", record), sent_at))

    def live_day(self):
        self.script.now = self.start + len(self.days) * DAY + 3600
        before = self.alerts
        self.send(self.script.tick(0))
        self.days.append((self.receipt.offset, before))
        self.send(self.script.start(3), self.script.run(30, cause="exit_code"))
        self.send(*self.script.busy(3))

    def moment(self, day, hour=0.5):
        return to_datetime(self.start + day * DAY + hour * 3600).isoformat()

    def delete_before(self, offset):
        where = TopicPartition(self.receipt.topic, self.receipt.partition)
        with clients.admin(self.deployment.kafka) as admin:
            admin.delete_records({where: offset})

    def run(self, *arguments):
        result = CliRunner().invoke(main, [*map(str, arguments), *self.deployment.options])
        assert result.exit_code == 0, result.output
        return result


@pytest.fixture
def week(deployment):
    week, worker = Week(deployment), deployment.worker()
    for day in range(DAYS):
        week.live_day()
        if day == 2:  # a restart must neither repeat nor skip a snapshot
            deployment.settle()
            assert worker.stop() == 0
            worker = deployment.worker()
    deployment.settle()
    assert worker.stop() == 0
    return week


def test_replay_stays_equal_to_live_after_the_start_is_deleted(week, tmp_path, monkeypatch):
    live = week.deployment.live()["ap1"]
    assert len(live) == week.alerts
    assert [each.offset for each in read_headers(week.deployment.kafka)] == [
        offset for offset, _ in week.days
    ]
    check_that_a_period_needs_only_its_own_days(week, live, monkeypatch)

    week.delete_before(week.days[1][0] + 2)
    result = week.run("replay", "--json")
    assert result.stdout_bytes.splitlines() == live[week.days[2][1] :] != []
    assert "cold" not in result.stderr
    assert "oldest snapshot" in result.stderr
    assert "0 appear, 0 vanish, 0 move" in week.run("replay", "--diff").stdout

    failed = max(week.deployment.alerts("job_failed"), key=lambda each: each.count)
    assert len(week.run("explain", failed.id, "--jobs").stdout.splitlines()) == failed.count > 100

    other = tmp_path / "other.toml"
    other.write_text("[detection]\nsensitivity = 0.9\n")
    assert "what the workers had learned by" in week.run("replay", "--config", other).stderr
    assert "started cold" in week.run("replay", "--to", week.moment(1, 1)).stderr

    # No worker has seen this source, so it has no snapshot.
    newcomer = Script(start=week.script.now).run(2, cause="exit_code")
    week.deployment.send("ap2", newcomer, partition=week.receipt.partition)
    records = week.run("replay", "--json", "--from", week.moment(DAYS - 1)).stdout_bytes
    assert {decode_alert(each).source for each in records.splitlines()} == {"ap1", "ap2"}


def check_that_a_period_needs_only_its_own_days(week, live, monkeypatch):
    fed, feed = [], IsolatedEngine.feed
    start, end = week.moment(1), week.moment(1, 12)
    with monkeypatch.context() as patch:
        patch.setattr(IsolatedEngine, "feed", lambda *it: fed.append(it[2]) or feed(*it))
        result = week.run("replay", "--json", "--from", start, "--to", end)
    wanted = [each for each in live if start <= decode_alert(each).time.isoformat() <= end]
    assert result.stdout_bytes.splitlines() == wanted != []
    # The second day's first tick raises alerts for the night, so the third day is needed for its
    # own night, and the newest records may hold a log that was found late.
    assert {(sent_at - week.start) // DAY for sent_at in fed} == {1, 2, DAYS - 1}
    assert not result.stderr


def test_each_ended_run_is_recorded_and_counted(deployment, monkeypatch):
    worker, run, now = deployment.worker(), Run(), time.time()
    monkeypatch.setattr("tests.support.script.EPOCH", now // 1 - 10 * DAY)
    run.plain("good")
    run.plain("bad", owner="bob")
    run.job(None, 0, 3600, workflow="good")
    run.job(None, 0, 1800, "failed", workflow="bad", host="wn9", diagnosis="memory")
    run.job(None, 5000, 60, workflow="good")  # a second run, after a pause
    run.job(None, 9000, workflow="good", wait=None)
    deployment.send("ap1", run.transitions(until=9100))
    deployment.settle()

    records = {
        key: list(read_topic(deployment.kafka, deployment.topics.runs, key=key))
        for key in ("alice", "bob")
    }
    first, second = (decode_row(each.value) for each in records["alice"])
    assert (first.state, first.alerts, first.totals.slot_hours) == ("succeeded", [], 1)
    assert (first.workflow, second.totals.succeeded) == (second.workflow, 1)
    assert first.id != second.id
    assert records["alice"][0].timestamp == 1000 * first.time.timestamp()
    (bad,) = (json.loads(each.value) for each in records["bob"])
    assert (bad["state"], bad["alerts"][0]["kind"]) == ("failed", "job_failed")
    assert [(each["name"], each["slot_hours_lost"]) for each in bad["by"]["host"]] == [("wn9", 0.5)]

    expected = {
        'condorwatch_jobs{source="ap1",state="idle"} 1.0',
        'condorwatch_runs_ended_total{outcome="succeeded",source="ap1"} 2.0',
        'condorwatch_attempts_ended_total{cause="memory",outcome="failed",source="ap1"} 1.0',
        'condorwatch_attempts_ended_total{cause="none",outcome="succeeded",source="ap1"} 2.0',
        'condorwatch_slot_hours_lost_total{cause="memory",source="ap1"} 0.5',
        'condorwatch_hours_lost_total{resource="cpu",source="ap1"} 0.5',
        'condorwatch_firing_alerts{kind="job_failed",severity="warning",source="ap1"} 1.0',
    }
    assert expected <= set(fetch(worker, "/metrics")[1].splitlines())
    assert worker.stop() == 0
    worker = deployment.worker()
    wait_until(lambda: expected <= set(fetch(worker, "/metrics")[1].splitlines()))
    assert len(deployment.read(deployment.topics.runs)) == 3
