"""Readers when the alerts topic is given more partitions, or is deleted and made anew."""

import json
import re

import pytest
from kafka.admin import NewPartitions

import condorwatch
from condorwatch.broker import clients
from condorwatch.broker.topics import Topics, partition_count
from condorwatch.schema.alerts import encode_alert
from tests.support.alerts import make_alert, publish, revise
from tests.support.processes import wait_until
from tests.support.views import address_of, open_page

ALERTS = [make_alert(f"n{number}") for number in range(12)]
ENDS = [revise(alert, status="resolved") for alert in ALERTS]


def add_partitions(kafka, count=6):
    topic = Topics(kafka.prefix).alerts
    with clients.admin(kafka) as admin:
        admin.create_partitions({topic: NewPartitions(count)})
    wait_until(lambda: partition_count(kafka, topic) == count)


def delete_topic(kafka):
    topic = Topics(kafka.prefix).alerts
    with clients.admin(kafka) as admin:
        admin.delete_topics([topic])
    wait_until(lambda: not partition_count(kafka, topic))


def printed(output):
    rows = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    return [(row["id"], row["revision"]) for row in rows]


def versions(alerts):
    return [(alert.id, alert.revision) for alert in alerts]


def test_added_partitions_reopen_nothing_and_lose_no_history(kafka, run):
    publish(kafka, *ALERTS)
    add_partitions(kafka)
    publish(kafka, *ENDS)
    assert printed(run("alerts", "--open", "--json").stdout) == []
    history = printed(run("alerts", "--json").stdout)
    assert (history[:12], sorted(history[12:])) == (versions(ALERTS), sorted(versions(ENDS)))
    for alert in ALERTS[:3]:
        assert len(json.loads(run("explain", alert.id, "--json").stdout)["records"]) == 2
    assert "has 6 partitions" in run("doctor").stdout


def test_whichever_partition_is_read_first_the_higher_revision_wins(kafka, run):
    publish(kafka)
    add_partitions(kafka, 2)
    with clients.producer(kafka) as producer:
        for number, alert in enumerate([*ALERTS[:2], *reversed(ENDS[:2])]):
            topic = Topics(kafka.prefix).alerts
            producer.send(topic, encode_alert(alert), partition=number % 2).get(60)
    assert printed(run("alerts", "--open", "--json").stdout) == []


def test_a_group_that_restarts_is_not_given_an_older_revision(kafka):
    def read():
        options = {"prefix": kafka.prefix, "group": kafka.prefix, "follow": False}
        return list(condorwatch.subscribe(kafka.brokers, **options))

    publish(kafka, ALERTS[0])
    add_partitions(kafka, 2)
    with clients.producer(kafka) as producer:
        topic = Topics(kafka.prefix).alerts
        producer.send(topic, encode_alert(ENDS[1]), partition=1).get(60)
        assert len(read()) == 2
        producer.send(topic, encode_alert(ALERTS[1]), partition=0).get(60)
    assert read() == []


def test_a_repeat_in_other_words_is_still_a_repeat(kafka, run):
    publish(kafka, ALERTS[0], make_alert("n0", age=-60, summary="reworded"))
    assert printed(run("alerts", "--json").stdout) == versions(ALERTS[:1])


@pytest.mark.parametrize("change", ["more partitions", "made anew"])
def test_running_readers_miss_nothing_and_repeat_nothing(kafka, start, change):
    publish(kafka, *ALERTS)
    ways = ([], ["--open"], ["--group", kafka.prefix])
    readers = [start("alerts", "--follow", "--json", *way) for way in ways]
    address = address_of(start("dashboard", "--port", 0))
    wait_until(lambda: all(len(printed(each.output)) == 12 for each in readers))
    wait_until(lambda: "(12) condorwatch" in open_page(address))

    # On a new topic, the news lies at offsets that the readers have already passed in the old.
    news = [*ENDS[1:], make_alert("new")]
    if change == "made anew":
        delete_topic(kafka)
    else:
        add_partitions(kafka)
    publish(kafka, *news, ALERTS[0], make_alert("last"))
    wanted = sorted(versions([*ALERTS, *news, make_alert("last")]))
    for reader in readers:
        wait_until(lambda reader=reader: len(printed(reader.output)) >= len(wanted), 40)
        assert sorted(printed(reader.output)) == wanted
    wait_until(lambda: re.search(r"\(3\) condorwatch", open_page(address)), 40)
