"""What the views say when their data is not current, and who may see the dashboard."""

import json
import re
import subprocess
import time
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from condorwatch.broker import clients
from condorwatch.broker.topics import Topics, ensure_topics
from condorwatch.consumers.dashboard.pages import Pages
from condorwatch.consumers.dashboard.search import Search
from condorwatch.consumers.live_state.snapshot import SiteSnapshot
from condorwatch.schema.status import OpenAlert, SourceStatus
from condorwatch.settings.kafka import KafkaSettings
from tests.support.alerts import make_alert, publish
from tests.support.processes import wait_until
from tests.support.views import COMMAND, address_of, fetch, log_events, make_workflow, open_page


@pytest.fixture
def where(brokers, prefix):
    return "--brokers", brokers, "--prefix", prefix


def run(*arguments):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True)


def verdict(page):
    return re.search(r"<h1>(.*)</h1>", page)[1]


def site(snapshot):
    return Pages(snapshot.view(), None).site(Search())


def source(name="ap1", age=0, **flags):
    seen = datetime.now(UTC) - timedelta(seconds=age)
    return SourceStatus(source=name, clock=seen, seen=seen, **flags)


def test_the_dashboard_makes_a_private_token_and_keeps_it(spawn, where):
    first = spawn("dashboard", "--port", 0, *where)
    address = address_of(first)
    assert fetch(address).status == 401
    token = address.partition("?token=")[2]
    assert first.stop() == 0
    assert (spawn.folder / "state" / "dashboard-token").stat().st_mode & 0o777 == 0o600
    again = address_of(spawn("dashboard", "--port", 0, *where))
    assert fetch(again, f"/?token={token}").status == 200


def test_a_state_directory_that_cannot_be_written_still_leaves_a_token(spawn, where, tmp_path):
    (tmp_path / "file").touch()
    env = {"CONDORWATCH_STATE_DIR": str(tmp_path / "file" / "state")}
    address = address_of(dashboard := spawn("dashboard", "--port", 0, *where, env=env))
    assert fetch(address).status == 401 and "Nothing to show yet" in open_page(address)
    assert "a restart changes the token" in dashboard.output


def test_dead_workers_are_named_everywhere_though_every_source_is_closed(spawn, where, tmp_path):
    def workers_check():
        result = run("doctor", "--json", *where)
        rows = map(json.loads, result.stdout.splitlines())
        return [(row["status"], row["summary"]) for row in rows if row["check"] == "workers"]

    worker = spawn("worker", *where, env={"CONDORWATCH_WORKER_SESSION_TIMEOUT": "6"})
    log = log_events(tmp_path / "jobs.log", "submitted", "started", "succeeded", age=600)
    assert spawn("ship", "--once", log, *where).wait() == 0
    address = address_of(spawn("dashboard", "--port", 0, *where))
    follower = spawn("alerts", "--open", "--follow", *where)
    wait_until(lambda: verdict(open_page(address)) == "All is well")
    worker_alive = workers_check(), run("alerts", "--open", *where).stderr

    worker.kill()
    wait_until(lambda: verdict(open_page(address)) == "No worker is running", 60)
    assert worker_alive == ([("ok", "A worker is running.")], "")
    assert "condorwatch_worker_running 0.0" in fetch(address, "/metrics").text
    assert "No worker is running" in run("alerts", "--open", "--json", *where).stderr
    ((status, summary),) = workers_check()
    assert status == "failed" and "No worker is running" in summary
    wait_until(lambda: "No worker is running" in follower.output)

    spawn("worker", *where)
    wait_until(lambda: verdict(open_page(address)) == "All is well")
    wait_until(lambda: follower.output.endswith("A worker is running.\n"))


def test_the_alerts_of_a_silent_or_closed_source_are_stale(brokers, prefix, where):
    kafka, topic = KafkaSettings(brokers, prefix), Topics(prefix).sources
    statuses = [source("live"), source("ended", closed=True), source("gone", age=600)]
    alerts = [make_alert(each.source, source=each.source) for each in statuses]
    alerts.append(make_alert("silence", source="gone", kind="source_silent"))
    publish(kafka, *alerts)
    ensure_topics(kafka, topic)
    snapshot = SiteSnapshot()
    snapshot.add_alerts(alerts)
    with clients.producer(kafka) as producer:
        for each in statuses:
            producer.send(topic, msgspec.json.encode(each), each.source.encode()).get(60)
            snapshot.put_source(each.source, each)

    marks = re.findall(r"problem (\w+) \(stale: (.*)\)", run("alerts", "--open", *where).stdout)
    assert sorted(marks) == [("ended", "ended is closed"), ("gone", "gone is silent")]
    assert "gone is silent" in run("alerts", "--open", "--json", *where).stderr
    assert re.search(r"stale +ended is closed", run("explain", alerts[1].id, *where).stdout)
    marks = re.findall(r">stale</span> (\w+ is \w+)", site(snapshot))
    assert sorted(marks) == ["ended is closed", "gone is silent"]


@pytest.mark.parametrize(
    ("status", "listed"),
    [({"closed": True}, []), ({}, [OpenAlert("lost", "job_held", "warning")])],
    ids=["its source is closed", "its alert is not on the topic"],
)
def test_a_running_workflow_that_we_cannot_vouch_for_is_not_well(status, listed):
    snapshot = SiteSnapshot()
    snapshot.put_source("ap1", source(**status))
    snapshot.put_workflows([make_workflow(alerts=listed)])
    assert verdict(site(snapshot)) == "No open problem is known"


def test_a_retired_source_is_not_listed(brokers, prefix, where, spawn):
    kafka, topic = KafkaSettings(brokers, prefix), Topics(prefix).sources
    ensure_topics(kafka, topic)
    with clients.producer(kafka) as producer:
        for each in (source("old"), source("old", closed=True, retired=True), source("new")):
            producer.send(topic, msgspec.json.encode(each), each.source.encode()).get(60)
    address = address_of(spawn("dashboard", "--port", 0, *where))
    wait_until(lambda: "<h3>new</h3>" in open_page(address))
    assert "<h3>old</h3>" not in open_page(address)


def test_a_source_is_not_blamed_for_the_workers():
    snapshot = SiteSnapshot()
    snapshot.put_source("ap1", source(age=3 * 3600), written=time.time())
    assert verdict(site(snapshot)) == "1 source is behind"
    snapshot.put_source("ap1", source(age=600))
    for workers in ("absent", "unknown"):
        snapshot.set_workers(workers, "")
        assert "badge silent" not in site(snapshot) and "All is well" not in site(snapshot)
