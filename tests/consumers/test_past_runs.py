from datetime import UTC, datetime, timedelta

import pytest
from kafka.admin import NewPartitions

from condorwatch.broker import clients, newest_first
from condorwatch.broker.topics import Topics, partition_count
from condorwatch.consumers.past_runs import read_runs
from condorwatch.settings.kafka import KafkaSettings
from tests.support.processes import wait_until
from tests.support.run_rows import publish_runs, run_row

NOW = datetime.now(UTC).replace(microsecond=0)
DAY = timedelta(days=1)


@pytest.mark.parametrize("step", [3, newest_first.STEP])
def test_each_run_comes_once_in_its_last_state(brokers, prefix, monkeypatch, caplog, step):
    monkeypatch.setattr(newest_first, "STEP", step)
    kafka = KafkaSettings(brokers=brokers, prefix=prefix)
    rows = [run_row(f"r{n}", NOW - n * DAY, ("alice", "bob")[n % 2]) for n in range(9, 0, -1)]
    went_on = run_row("r4", NOW, state="failed")
    publish_runs(kafka, [*rows, rows[0], went_on])
    with clients.producer(kafka) as producer:
        producer.send(Topics(prefix).runs, b"{", b"alice")

    def ids(**choice):
        return sorted(row.id for row in read_runs(kafka, **choice))

    shown = []
    every = list(read_runs(kafka, progress=lambda done, total: shown.append((done, total))))
    assert sorted(row.id for row in every) == [f"r{n}" for n in range(1, 10)]
    assert went_on in every
    assert shown == sorted(shown) and all(done < total == 12 for done, total in shown)
    assert "Skipped 1 damaged record" in caplog.text
    assert ids(since=NOW - 5 * DAY, until=NOW - 2 * DAY) == ["r2", "r3", "r5"]
    assert ids(since=NOW - 5 * DAY, owners=["bob"]) == ["r1", "r3", "r5"]
    assert ids(since=NOW - 2 * DAY, owners=["alice", "carol"]) == ["r2", "r4"]


def test_added_partitions_hide_no_run_and_bring_back_no_older_state(brokers, prefix):
    kafka, owners = KafkaSettings(brokers=brokers, prefix=prefix), ("alice", "bob", "carol", "dan")
    topic = Topics(prefix).runs
    old = [run_row(f"old-{owner}", NOW - 2 * DAY, owner) for owner in owners]
    publish_runs(kafka, old + [run_row(owner, NOW - DAY, owner) for owner in owners])
    with clients.admin(kafka) as admin:
        admin.create_partitions({topic: NewPartitions(17)})
    wait_until(lambda: partition_count(kafka, topic) == 17)
    went_on = [run_row(owner, NOW, owner, state="failed") for owner in owners]
    publish_runs(kafka, went_on)
    for first, last in zip(old, went_on, strict=True):
        assert list(read_runs(kafka, owners=[first.owner])) == [last, first]
