"""A node whose clock steps, or whose users disturb it, with real processes and real Kafka."""

import getpass
import json
import socket
import time
from contextlib import closing
from datetime import datetime

import pytest

from condorwatch.schema.transitions import Event, decode_batch
from tests.support.clock import SteppedClock
from tests.support.deployment import Deployment
from tests.support.log_writing import START, append, event
from tests.support.processes import wait_until

PATIENCE_S = 40
SETTINGS = """
logs.timezone = "UTC"
detection.limits = [{run = %d}]
"""


class Node:
    def __init__(self, folder, spawn):
        self.clock = SteppedClock(folder)
        self.logs = folder / "logs"
        self.logs.mkdir()
        self.config = folder / "settings.toml"
        self.limit_run_time(100)
        self._spawn = spawn
        self.log("first", "1.0", "submit")

    def limit_run_time(self, seconds):
        self.config.write_text(SETTINGS % seconds)

    def log(self, name, job, *events, ahead=0):
        """Writes events as HTCondor would, by the node's clock."""
        at = self.clock.time() + ahead - START
        append(self.logs / f"{name}.log", "".join(event(each, job, at) for each in events))

    def run(self, *arguments, env=None):
        env = self.clock.env | {"CONDOR_CONFIG": "/absent"} | (env or {})
        return self._spawn(*arguments, "--config", self.config, env=env)

    def watch(self):
        """Starts `watch`, and returns a function that gives its alerts so far."""
        process = self.run("watch", "--json", self.logs)

        def alerts(kind):
            lines = process.output.split("\n")[:-1]
            every = [json.loads(line) for line in lines if line.startswith("{")]
            return [each for each in every if each["kind"] == kind]

        return alerts


@pytest.fixture
def node(tmp_path, spawn):
    return Node(tmp_path, spawn)


@pytest.fixture
def site(brokers, prefix, spawn):
    with closing(Deployment(brokers, prefix, spawn, partitions=1)) as deployment:
        yield deployment


def batches(site):
    """As a worker reads them: one that it would skip raises an error."""
    records = site.read(site.topics.transitions)
    return [decode_batch(each.value, each.timestamp / 1000) for each in records]


def shipped(site, name):
    return [each for batch in batches(site) for each in batch.transitions if each.event == name]


def wait_for_ticks(site, count):
    wanted = len(shipped(site, Event.TICK)) + count
    wait_until(lambda: len(shipped(site, Event.TICK)) >= wanted, PATIENCE_S, 0.3)


def test_a_shipper_finds_logs_and_ticks_after_a_step_back(node, site):
    node.run("ship", node.logs, *site.options)
    wait_for_ticks(site, 1)
    node.clock.set(-600)
    node.log("new", "2.0", "submit", "run", "fail")
    (failure,) = wait_until(lambda: shipped(site, Event.FAILED), PATIENCE_S, 0.3)
    assert abs(failure.time - time.time()) < PATIENCE_S
    wait_for_ticks(site, 2)
    assert shipped(site, Event.TICK)[-1].time > failure.time - 1


def test_a_short_step_ahead_costs_no_alert(node, site, spawn):
    node.limit_run_time(2)
    spawn("worker", *site.options, "--config", node.config)
    node.run("ship", node.logs, *site.options)
    wait_for_ticks(site, 1)
    node.clock.set(7200)
    node.log("first", "1.0", "run", "fail")
    time.sleep(2)
    node.clock.set(0)
    node.log("later", "2.0", "submit", "run")
    wait_until(lambda: site.alerts("job_failed") and site.alerts("job_slow"), 2 * PATIENCE_S, 0.5)
    assert {each.kind for each in site.alerts()} == {"job_failed", "job_slow"}
    assert max(each.time.timestamp() for each in site.alerts()) <= time.time()


def test_a_short_step_ahead_expires_nothing_under_watch(node):
    node.log("first", "1.0", "run")
    hold = event("hold", "1.0", time.time() - START).replace("Code 1 ", "Code 13 ")
    append(node.logs / "first.log", hold)
    alerts = node.watch()
    wait_until(lambda: alerts("job_held"), PATIENCE_S)
    node.clock.set(60 * 86400)
    time.sleep(2.5)
    node.clock.set(0)
    node.log("later", "2.0", "submit", "run", "fail")
    wait_until(lambda: alerts("job_failed"), PATIENCE_S)
    assert {each["status"] for each in alerts("job_held")} == {"firing"}


@pytest.mark.parametrize("step", [7200, -7200])
def test_a_lasting_step_makes_no_job_slow_and_delays_no_alert(node, step):
    node.clock.env["TEST_CLOCK_LASTING_S"] = "1"
    node.log("first", "1.0", "run")
    node.log("early", "2.0", "submit", "run", "fail")
    alerts = node.watch()
    wait_until(lambda: alerts("job_failed"), PATIENCE_S)
    node.clock.set(step)
    time.sleep(3)
    node.log("first", "1.1", "submit", "run")
    node.log("later", "3.0", "submit", "run", "fail")
    wait_until(lambda: len({each["id"] for each in alerts("job_failed")}) == 2, PATIENCE_S)
    raised = datetime.fromisoformat(alerts("job_failed")[-1]["started"]).timestamp()
    assert abs(raised - node.clock.time()) < PATIENCE_S
    assert not alerts("job_slow") and not alerts("workflow_stalled")


def test_an_event_from_the_future_does_not_age_other_jobs(node):
    node.log("first", "1.0", "run", "fail")
    node.log("bob", "2.0", "submit", "run")
    alerts = node.watch()
    wait_until(lambda: alerts("job_failed"), PATIENCE_S)
    node.log("alice", "3.0", "submit", ahead=240)
    node.log("later", "4.0", "submit", "run", "fail")
    wait_until(lambda: len({each["id"] for each in alerts("job_failed")}) == 2, PATIENCE_S)
    assert not alerts("job_slow")


def test_an_event_from_the_future_does_not_age_other_jobs_in_a_scan(node):
    node.log("bob", "2.0", "submit", "run")
    node.log("alice", "3.0", "submit", ahead=240)
    scan = node.run("scan", "--json", node.logs)
    assert scan.wait(PATIENCE_S) == 0
    assert "job_slow" not in scan.output


def test_shipping_once_leaves_the_nodes_source_alone(node, site):
    assert node.run("ship", "--once", node.logs, *site.options).wait(PATIENCE_S) == 0
    assert {each.source for each in batches(site)} == {
        f"{getpass.getuser()}@{socket.gethostname()}"
    }
    assert shipped(site, Event.CLOSED)


@pytest.mark.parametrize(
    ("in_file", "options", "env", "source"),
    [
        ("ap1", [], {}, f"{getpass.getuser()}@ap1"),
        ("alice@ap1", [], {}, "alice@ap1"),
        ("ap1", ["--name", "ap1"], {}, "ap1"),
        ("ap1", [], {"CONDORWATCH_NAME": "archive"}, "archive"),
    ],
)
def test_shipping_once_does_not_take_the_name_in_the_sites_settings(
    node, site, in_file, options, env, source
):
    node.config.write_text(f'ship.name = "{in_file}"')
    shipper = node.run("ship", "--once", node.logs, *site.options, *options, env=env)
    assert shipper.wait(PATIENCE_S) == 0
    assert {each.source for each in batches(site)} == {source}


def test_a_renamed_node_is_told_how_to_retire_its_old_name(node, site):
    old = node.run("ship", node.logs, "--name", "old", *site.options)
    wait_for_ticks(site, 1)
    assert old.stop() == 0
    new = node.run("ship", node.logs, "--name", "new", *site.options)
    wait_until(lambda: "condorwatch retire old" in new.output, PATIENCE_S)
    assert "retire" not in old.output
