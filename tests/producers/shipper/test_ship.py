"""`ship` as a process, against real Kafka."""

import json
import re
import subprocess
import sys
import urllib.error
import urllib.request

import pytest

from condorwatch.broker import clients
from condorwatch.broker.reader import read_topic
from condorwatch.broker.topics import Topics, partition_count
from condorwatch.producers.collector import Collector
from condorwatch.producers.shipper.send_buffer import MAX_TRANSITIONS
from condorwatch.schema.transitions import Event, decode_batch
from condorwatch.settings import Settings
from condorwatch.settings.kafka import KafkaSettings
from tests.support.kafka import Cluster
from tests.support.processes import free_port, wait_until
from tests.support.runs import RUNS

RUN = RUNS / "recorded" / "black-hole"


class Site:
    """One job log, and what has been shipped of it."""

    def __init__(self, brokers, prefix, folder, spawn):
        self.kafka = KafkaSettings(brokers, prefix)
        self.topic = Topics(prefix).transitions
        self.log = folder / "jobs.log"
        self.state = folder / "state"
        self.written = []
        self._spawn = spawn
        self.submit(1)

    def submit(self, count):
        with self.log.open("a") as log:
            for number in range(len(self.written), len(self.written) + count):
                log.write(
                    f"000 (007.{number:03}.000) 2026-01-05 10:00:00 Job submitted from host: "
                    "<192.0.2.1:9618>\n...\n"
                )
                self.written.append(f"7.{number}")

    def ship(self, *arguments, path=None, **variables):
        where = ["--brokers", self.kafka.brokers, "--prefix", self.kafka.prefix]
        env = {f"CONDORWATCH_{key.upper()}": str(value) for key, value in variables.items()}
        arguments = [*where, "--state-dir", self.state, *arguments, path or self.log]
        return self._spawn("ship", *arguments, env=env)

    def batches(self):
        if not partition_count(self.kafka, self.topic):
            return []
        return [decode_batch(record.value) for record in read_topic(self.kafka, self.topic)]

    def transitions(self):
        return [each for batch in self.batches() for each in batch.transitions]

    def sent(self):
        return [each.job for each in self.transitions() if each.event == Event.SUBMITTED]

    def accepted(self):
        """What the engine would take: it drops all at or below a log's high-water mark."""
        jobs, mark = [], -1
        for each in self.transitions():
            if each.event == Event.SUBMITTED and each.offset > mark:
                jobs.append(each.job)
                mark = each.offset
        return jobs

    def catch_up(self):
        wait_until(lambda: self.accepted() == self.written)


@pytest.fixture
def site(brokers, prefix, tmp_path, spawn):
    return Site(brokers, prefix, tmp_path, spawn)


def fetch(shipper, page):
    address = wait_until(lambda: re.search(r"http://127\.0\.0\.1:\d+", shipper.output))[0]
    try:
        with urllib.request.urlopen(f"{address}/{page}") as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def metric(shipper, name):
    found = re.search(rf"^condorwatch_ship_{name} (\S+)", fetch(shipper, "metrics")[1], re.M)
    return found and float(found[1])


def test_once_ships_exactly_what_scan_reads(site):
    assert site.ship("--once", "--name", "ap1", path=RUN).wait() == 0
    collector = Collector([RUN], Settings())
    expected = [each for part in collector.read_all() for each in part]
    collector.close()
    assert site.transitions() == expected
    assert [each.event for each in expected[-2:]] == [Event.TICK, Event.CLOSED]
    assert {record.key for record in read_topic(site.kafka, site.topic)} == {b"ap1"}


def test_a_backlog_goes_in_capped_records_and_only_once(site):
    site.submit(3 * MAX_TRANSITIONS)
    assert site.ship("--once").wait() == 0
    sizes = [len(batch.transitions) for batch in site.batches()]
    assert 100 < max(sizes) <= MAX_TRANSITIONS
    site.submit(2)
    assert site.ship("--once").wait() == 0
    assert site.sent() == site.written


def test_following_stopping_and_resuming(site):
    shipper = site.ship()
    site.catch_up()
    with site.log.open("a") as log:
        log.write("junk\n...\n")
    site.submit(5)
    site.catch_up()
    assert fetch(shipper, "healthz") == (200, "ok\n")
    assert metric(shipper, "damaged_events_total") == 1
    assert metric(shipper, "transitions_total") >= 6

    second = site.ship()
    assert second.wait() == 2
    assert "Another shipper is already running" in second.output

    assert shipper.stop() == 0
    assert Event.CLOSED not in {each.event for each in site.transitions()}
    site.submit(5)
    site.ship()
    site.catch_up()
    assert site.sent() == site.written


def test_a_kill_with_the_state_cut_short_loses_nothing(site):
    shipper = site.ship()
    (state,) = wait_until(lambda: list(site.state.glob("ship/*.json")))
    site.submit(5000)
    shipper.kill()
    shipper.wait()
    state.write_bytes(state.read_bytes()[:-3])
    assert site.ship("--once").wait() == 0
    assert site.accepted() == site.written


def test_a_topic_that_was_deleted_is_filled_again(site):
    site.ship(kafka_timeout=3)
    site.catch_up()
    with clients.admin(site.kafka) as admin:
        first = admin.describe_topics([site.topic])[0]["topic_id"]
        admin.delete_topics([site.topic])
        site.submit(1)
        wait_until(
            lambda: (
                (topic := admin.describe_topics([site.topic])[0])["partitions"]
                and topic["topic_id"] != first
            )
        )
    site.catch_up()


def test_an_outage_is_waited_out_in_bounded_memory(prefix, tmp_path, spawn):
    cluster = Cluster()
    site = Site(cluster.brokers, prefix, tmp_path, spawn)
    shipper = site.ship(kafka_timeout=3, ship_buffer=100)
    wait_until(lambda: "Waiting for Kafka" in shipper.output)
    with cluster:
        site.catch_up()
        (state,) = wait_until(lambda: list(site.state.glob("ship/*.json")))
        offsets = wait_until(lambda: json.loads(state.read_bytes())["offsets"])
        cluster.kill()
        site.submit(20_000)
        wait_until(lambda: fetch(shipper, "healthz")[0] == 503)
        assert metric(shipper, "broker_up") == 0
        assert 100 <= metric(shipper, "backlog_transitions") < 15_000
        assert json.loads(state.read_bytes())["offsets"] == offsets
        cluster.start()
        wait_until(lambda: metric(shipper, "transitions_total") > len(site.written))
        site.catch_up()
        assert shipper.output.count("Kafka is back") >= 2
        cluster.kill()
        site.submit(1)
        wait_until(lambda: metric(shipper, "backlog_transitions"))
        assert shipper.stop() == 0
    assert "Traceback" not in shipper.output


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ([RUN], 3, "nothing listens there"),
        ([RUN / "absent"], 2, "No such file"),
        ([RUN, "--prefix", "a b"], 2, "prefix"),
        ([RUN, "--name", ""], 2, "printable"),
    ],
)
def test_once_fails_in_one_sentence(spawn, arguments, status, said):
    shipper = spawn("ship", "--once", "--brokers", f"127.0.0.1:{free_port()}", *arguments)
    assert shipper.wait() == status
    (line,) = shipper.output.splitlines()
    assert said in line


def test_the_shipper_loads_neither_faust_nor_river():
    code = "import sys, condorwatch.cli.commands.ship; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "kafka" in loaded
    assert not {"faust", "river", "aiokafka"} & set(loaded)
