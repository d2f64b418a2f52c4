import json
import time
from importlib.util import find_spec

import pytest
from click.testing import CliRunner

from condorwatch.broker import clients
from condorwatch.broker.topics import Topics, partition_count
from condorwatch.cli.checks import cluster
from condorwatch.cli.main import main
from condorwatch.settings.kafka import KafkaSettings
from tests.support.needs import need
from tests.support.processes import free_port
from tests.support.runs import RUNS

RUN = RUNS / "recorded" / "cluster-three-fail"
CHECKS = ["broker", "login", "topics", "workers", "clock", "schedd", "event_log", "logs"]


@pytest.fixture
def doctor(brokers, prefix, spawn):
    """Runs it, and returns its exit status with the first finding of each check."""

    def run(*arguments, env=None):
        env = {"CONDOR_CONFIG": "/dev/null"} | (env or {})
        where = ["--brokers", brokers, "--prefix", prefix]
        process = spawn("doctor", "--json", *where, *arguments, env=env)
        status, found = process.wait(), {}
        for row in map(json.loads, process.output.splitlines()):
            found.setdefault(row["check"], row)
        assert list(found) == CHECKS
        return status, found

    return run


def statuses(found):
    return " ".join(row["status"] for row in found.values())


def test_a_new_site_is_left_alone_until_asked(doctor, brokers, prefix):
    status, found = doctor()
    assert (status, statuses(found)) == (0, "ok ok warning warning skipped skipped skipped skipped")
    assert "--create-topics" in found["topics"]["advice"]
    assert not partition_count(KafkaSettings(brokers), Topics(prefix).clock)

    status, found = doctor("--create-topics", RUN, "--timezone", "UTC")
    assert (status, statuses(found)) == (0, "ok ok ok warning ok skipped skipped ok")
    assert "1 workflow" in found["logs"]["summary"]


def test_the_other_checks_go_on_without_a_broker(doctor):
    status, found = doctor("--brokers", f"127.0.0.1:{free_port()}", RUN / "absent")
    assert (status, statuses(found)) == (
        3,
        "failed skipped skipped skipped skipped skipped skipped failed",
    )
    assert "--brokers" in found["broker"]["advice"]


def test_a_refused_login_is_not_blamed_on_the_broker(doctor):
    login = {"TLS": "false", "USERNAME": "ann", "PASSWORD": "s3cret"}
    status, found = doctor(env={f"CONDORWATCH_KAFKA_{k}": v for k, v in login.items()})
    assert (status, found["broker"]["status"], found["login"]["status"]) == (3, "ok", "failed")


def test_topics_that_were_made_wrongly_by_hand(brokers, prefix):
    topics = Topics(prefix)
    shapes = {topics.transitions: {"num_partitions": 2}, topics.checkpoints: {"num_partitions": 1}}
    with clients.admin(KafkaSettings(brokers)) as admin:
        admin.create_topics(shapes, wait_for_metadata=True)
    arguments = ["doctor", "--brokers", brokers, "--prefix", prefix]
    result = CliRunner().invoke(main, arguments, env={"CONDOR_CONFIG": "/dev/null"})
    assert result.exit_code == 2
    assert f"has 2 partitions and {topics.checkpoints} has 1" in result.output
    assert f"--topic {topics.checkpoints} --add-config 'cleanup.policy=[compact]'" in result.output


@pytest.mark.parametrize(
    ("skew", "status", "said"), [(-600, "warning", "10 min behind"), (7300, "failed", "2 h ahead")]
)
def test_a_wrong_clock(brokers, prefix, monkeypatch, skew, status, said):
    class Skewed:
        time = staticmethod(lambda: time.time() + skew)

    monkeypatch.setattr(cluster, "time", Skewed)
    *_, clock = cluster.check_cluster(KafkaSettings(brokers, prefix, partitions=1), True)
    assert clock.status == status
    assert said in clock.summary


@pytest.mark.parametrize(
    ("size", "status", "said"),
    [(None, "warning", "keeps 1.0 MB"), ("200000000", "ok", "200.0 MB"), ("0", "ok", "never")],
)
def test_on_an_access_point(doctor, pool, size, status, said):
    _, found = doctor(env=pool.env | ({"_CONDOR_EVENT_LOG_MAX_SIZE": size} if size else {}))
    assert found["schedd"]["status"] == "ok"
    assert found["logs"]["status"] != "skipped"
    assert found["event_log"]["status"] == status
    assert said in found["event_log"]["summary"]


def test_a_schedd_that_is_down(doctor, tmp_path):
    need(find_spec("htcondor2"), "the HTCondor bindings")
    (tmp_path / "config").write_text(
        f"COLLECTOR_HOST = 127.0.0.1:{free_port()}\nSCHEDD_ADDRESS_FILE = {tmp_path}/none\n"
        "NETWORK_INTERFACE = 127.0.0.1\nNO_DNS = True\nDEFAULT_DOMAIN_NAME = example.org\n"
    )
    status, found = doctor(env={"CONDOR_CONFIG": str(tmp_path / "config")})
    assert (status, found["schedd"]["status"]) == (3, "failed")
    assert "condor_q" in found["schedd"]["advice"]


def test_a_damaged_log_is_named(doctor, tmp_path):
    event = "000 (007.000.000) 2026-01-05 10:00:00 Job submitted from host: <192.0.2.1:9618>\n...\n"
    (tmp_path / "jobs.log").write_text(f"{event}junk\n...\n{event}")
    status, found = doctor(tmp_path)
    assert (status, found["logs"]["status"]) == (0, "warning")
    assert f"{tmp_path}/jobs.log" in found["logs"]["summary"]
    assert "quota" in found["logs"]["advice"]
