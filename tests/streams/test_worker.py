"""The worker as a process, on Apache Kafka."""

import signal
import time

from kafka import TopicPartition
from kafka.errors import KafkaError
from kafka.structs import OffsetAndMetadata

from condorwatch.broker import clients
from condorwatch.broker.topics import ensure_topics
from tests.support.deployment import fetch, metrics, partitions_of
from tests.support.processes import free_port, wait_until
from tests.support.streams import Script

NEVER = 3600  # as a checkpoint interval


def assert_undisturbed(deployment):
    deployment.settle()
    expected = deployment.undisturbed()[1]
    assert expected
    assert deployment.live() == expected


def commit(deployment, receipt):
    """As if the workers had read up to this record."""
    where = TopicPartition(receipt.topic, receipt.partition)
    group = f"{deployment.kafka.prefix}.workers"

    def committed():
        with clients.consumer(deployment.kafka, group_id=group) as consumer:
            try:
                consumer.commit({where: OffsetAndMetadata(receipt.offset + 1, "", -1)})
            except KafkaError:  # the group still has a member
                return False
        return True

    wait_until(committed, interval=0.5)


def test_alerts_statuses_and_metrics_do_not_wait_for_a_checkpoint(deployment):
    script, worker = Script(), deployment.worker(checkpoint_interval=NEVER)
    deployment.send("ap1", script.tick())
    deployment.settle()  # the first checkpoint comes at once
    deployment.send("ap1", b"junk", script.submit(7), script.run(1, cause="exit_code"))
    deployment.send(None, b"no key", partition=0)
    deployment.send(b"\xff", None, partition=0)

    assert wait_until(lambda: deployment.alerts("job_failed"))[0].owner == "alice"
    wait_until(lambda: [each.counts.failed for each in deployment.workflows().values()] == [1])
    wait_until(lambda: fetch(worker, "/healthz")[0] == 200)
    nameless = "condorwatch_skipped_records_total", f"(none in {deployment.topics.transitions}:0)"
    wait_until(lambda: metrics(worker).get(nameless) == 2)
    values = metrics(worker)
    assert values["condorwatch_skipped_records_total", "ap1"] == 1
    assert values["condorwatch_live_jobs", "ap1"] == 7
    assert values["condorwatch_open_alerts", "ap1"] >= 1
    assert values["condorwatch_source_clock_age_seconds", "ap1"] > 86400
    assert list(deployment.sources()) == ["ap1"]
    assert deployment.lag() > 0

    assert worker.stop() == 0
    assert deployment.lag() == 0
    assert "Traceback" not in worker.output


def test_workers_share_the_partitions_and_take_over_from_a_dead_or_frozen_one(deployment):
    scripts = {f"ap{number}": Script() for number in range(8)}

    def load():
        for source, script in scripts.items():
            deployment.send(source, *script.busy(2))

    first = deployment.worker(checkpoint_interval=3)
    load()
    wait_until(lambda: len(partitions_of(first)) == 4)
    second = deployment.worker(checkpoint_interval=3)
    wait_until(lambda: len(partitions_of(first)) == len(partitions_of(second)) == 2)
    assert partitions_of(first) | partitions_of(second) == {0, 1, 2, 3}

    load()
    second.send_signal(signal.SIGSTOP)
    load()
    wait_until(lambda: len(partitions_of(first)) == 4)
    load()
    time.sleep(3)  # its last heartbeat may have come well before the freeze
    second.send_signal(signal.SIGCONT)
    wait_until(lambda: len(partitions_of(first)) == 2)
    assert "frozen" in second.output

    load()
    first.kill()
    load()
    assert_undisturbed(deployment)
    engines = deployment.undisturbed()[0]
    assert {key: status.counts for key, status in deployment.workflows().items()} == {
        f"{source}/survey": isolated.engine.take_statuses()[0].counts
        for source, isolated in engines.items()
    }


def test_records_behind_the_groups_offset_are_read_and_expired_ones_reported(deployment):
    script, worker = Script(), deployment.worker()
    deployment.send("ap1", *script.busy(2))
    deployment.settle()
    assert worker.stop() == 0

    commit(deployment, deployment.send("ap1", *script.busy(2)))  # and no record follows
    worker = deployment.worker()
    expected = deployment.undisturbed()[1]
    wait_until(lambda: deployment.live() == expected)
    assert worker.stop() == 0

    last = deployment.send("ap1", *script.busy(1), *[script.tick(0)] * 1200)
    with clients.admin(deployment.kafka) as admin:
        admin.delete_records({TopicPartition(last.topic, last.partition): last.offset + 1})
    deployment.worker()
    wait_until(lambda: deployment.alerts("source_fault"))
    deployment.send("ap1", *script.busy(1))
    deployment.settle()
    [fault] = deployment.alerts("source_fault")
    assert (fault.source, fault.status) == ("ap1", "firing")
    assert "deleted 1,203 records" in fault.summary
    assert deployment.workflows()["ap1/survey"].counts.succeeded == 5 * 20


def test_a_parked_source_goes_on_after_a_restart(deployment, spawn, tmp_path, monkeypatch):
    monkeypatch.setenv("BROKER_URL", "amqp://127.0.0.1")
    script, worker = Script(), deployment.worker()
    deployment.send("ap1", *script.busy(2), b'{"schema": 2}', *script.busy(2), partition=1)
    deployment.send("ap2", *Script().busy(4), partition=1)
    assert_undisturbed(deployment)
    assert {name: each.parked for name, each in deployment.sources().items()} == {
        "ap1": True,
        "ap2": False,
    }
    assert worker.stop() == 0

    [parked] = deployment.alerts("source_fault")
    config = tmp_path / "settings.toml"
    config.write_text(f'[worker]\nskip_records = ["{parked.evidence["record"]}"]\n')
    spawn("worker", *deployment.options, "--config", config)
    wait_until(lambda: not deployment.sources()["ap1"].parked)
    assert deployment.alerts("source_fault")[-1].status == "resolved"
    workflows = deployment.workflows()
    assert workflows["ap1/survey"].counts == workflows["ap2/survey"].counts


def test_a_replaced_topic_is_read_from_its_start_and_a_grown_one_is_refused(deployment):
    script, worker = Script(), deployment.worker()
    deployment.send("ap1", *script.busy(1))
    deployment.settle()
    assert worker.stop() == 0

    topic = deployment.topics.transitions
    with clients.admin(deployment.kafka) as admin:
        admin.delete_topics([topic])
        wait_until(lambda: topic not in admin.list_topics())
        ensure_topics(deployment.kafka, topic)
        deployment.reconnect()
        deployment.send("ap1", *script.busy(3))
        worker = deployment.worker()
        deployment.settle()
        assert deployment.workflows()["ap1/survey"].counts.succeeded == 4 * 20
        assert worker.stop() == 0

        admin.create_partitions({topic: 5})
        assert_refused(deployment.worker())
        admin.create_partitions({deployment.topics.checkpoints: 5})
        assert_refused(deployment.worker())


def test_lost_checkpoints_are_built_again_from_the_transitions(deployment):
    script, worker = Script(), deployment.worker()
    deployment.send("ap1", *script.busy(2))
    deployment.settle()
    assert worker.stop() == 0

    with clients.admin(deployment.kafka) as admin:
        admin.delete_topics([deployment.topics.checkpoints])
        wait_until(lambda: deployment.topics.checkpoints not in admin.list_topics())
    deployment.send("ap1", *script.busy(2))
    deployment.worker()
    assert_undisturbed(deployment)
    assert deployment.workflows()["ap1/survey"].counts.succeeded == 4 * 20


def assert_refused(worker):
    assert worker.wait(90) == 2
    assert "has 5 partitions, but its state is laid out for 4" in worker.output
    assert "Traceback" not in worker.output


def test_an_unreachable_broker_is_one_sentence(spawn):
    worker = spawn("worker", "--brokers", f"127.0.0.1:{free_port()}")
    assert worker.wait(90) == 3
    [line] = worker.output.splitlines()
    assert line.startswith("condorwatch: Cannot reach Kafka")


def test_the_site_agent_sees_across_sources_and_across_a_restart(deployment):
    scripts = {f"ap{n}": Script(f"user{n}", start=time.time() - 900) for n in range(3)}
    for source, script in scripts.items():
        failures = script.run(2, cause="out_of_space")
        deployment.send(source, failures if source == "ap0" else failures + script.close())
    worker = deployment.worker(silent_after=3)
    [silent] = wait_until(lambda: deployment.alerts("source_silent"))
    incident = wait_until(lambda: deployment.alerts("site_incident"))[-1]
    assert silent.source == "ap0"
    assert incident.evidence["sources"] == ["ap0", "ap1", "ap2"]

    assert worker.stop() == 0
    deployment.send("ap0", scripts["ap0"].close())
    deployment.worker(silent_after=3)
    wait_until(lambda: len(deployment.alerts("source_silent")) == 2)
    resolved = deployment.alerts("source_silent")[1]
    assert (resolved.id, resolved.status) == (silent.id, "resolved")
    assert {alert.id for alert in deployment.alerts("site_incident")} == {incident.id}
