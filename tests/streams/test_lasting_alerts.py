"""Open alerts stay on the topic, and those of a source that is gone end. On Apache Kafka."""

import json

from kafka import TopicPartition

from condorwatch.broker import clients
from condorwatch.broker.reader import MissingTopicError
from condorwatch.broker.topics import describe
from condorwatch.schema.alerts import decode_alert
from tests.support.processes import wait_until
from tests.support.streams import Script

NEWER_SCHEMA = b'{"schema": 2}'


def open_records(deployment):
    try:
        newest = {decode_alert(each).id: each for each in deployment.alert_records()}
    except MissingTopicError:
        return set()
    return {each for each in newest.values() if decode_alert(each).status == "firing"}


def open_kinds(deployment):
    return {(each.source, each.kind) for each in map(decode_alert, open_records(deployment))}


def run(deployment, spawn, *arguments):
    process = spawn(*arguments, *deployment.options)
    return process.wait(), process.output


def test_open_alerts_outlast_retention_and_a_remade_topic(deployment, spawn):
    deployment.worker(silent_after=2)
    silent, closed, parked = Script("alice"), Script("bob"), Script("carol")
    for source, script in {"silent": silent, "closed": closed, "parked": parked}.items():
        deployment.send(source, script.run(1, cause="exit_code"), script.tick())
        deployment.send(source, script.run(1, cause="exit_code"), script.tick())
    deployment.send("closed", closed.close())
    deployment.send("parked", NEWER_SCHEMA)
    wait_until(lambda: ("silent", "source_silent") in open_kinds(deployment))
    assert open_kinds(deployment) >= {("parked", "source_fault"), ("closed", "job_failed")}
    before, topic = open_records(deployment), deployment.topics.alerts

    with clients.admin(deployment.kafka) as admin:
        admin.delete_records({TopicPartition(topic, 0): -1})
        wait_until(lambda: open_records(deployment) == before)
        _, output = run(deployment, spawn, "replay", "--diff")
        assert "0 move" in output
        assert "0 vanish" in output

        admin.delete_topics([topic])
        wait_until(lambda: not describe(admin, [topic]))
    deployment.send("late", Script("dave").run(1, cause="exit_code"), Script().close())
    wait_until(lambda: before < open_records(deployment))
    assert ("late", "job_failed") in open_kinds(deployment)


def test_retire_resolves_a_sources_alerts_and_replay_agrees(deployment, spawn):
    deployment.worker(silent_after=2)
    for source in ("old-name", "other"):
        script = Script()
        deployment.send(source, script.start(1), script.run(1, cause="exit_code"), script.tick())
    wait_until(lambda: ("old-name", "source_silent") in open_kinds(deployment))

    status, output = run(deployment, spawn, "retire", "old-nme")
    assert (status, "did you mean old-name?" in output) == (2, True)
    status, output = run(deployment, spawn, "retire", "old-name", "--json")
    assert (status, json.loads(output)["retired"]) == (0, True)

    wait_until(lambda: {source for source, _ in open_kinds(deployment)} == {"other"})
    ended = [each for each in deployment.alerts() if each.status == "resolved"]
    assert {each.evidence["resolution"] for each in ended} == {"the source was retired"}
    states = {each.source: each.state for each in deployment.workflows().values()}
    assert states == {"old-name": "unknown", "other": "running"}
    assert deployment.live() == deployment.undisturbed()[1]


def test_the_alerts_of_an_absent_source_expire_and_return_with_it(deployment):
    deployment.worker(silent_after=2, expire_source_after=2)
    script = Script()
    deployment.send("ap1", script.start(1), script.run(1, cause="exit_code"), script.close())
    wait_until(lambda: len(deployment.alerts("job_failed")) == 2)
    firing, expired = deployment.alerts("job_failed")
    assert (expired.status, expired.evidence["resolution"]) == ("resolved", "expired")
    wait_until(lambda: deployment.sources()["ap1"].expired)

    deployment.send("ap1", script.close())
    wait_until(lambda: len(deployment.alerts("job_failed")) == 4)
    again = deployment.alerts("job_failed")[2]
    assert (again.id, again.status, again.jobs) == (firing.id, "firing", firing.jobs)
    assert deployment.live() == deployment.undisturbed()[1]
