"""What is said of the workers while their consumer group is empty."""

from contextlib import closing

import pytest

from condorwatch.broker import clients, workers
from condorwatch.broker.topics import Topics, ensure_topics
from condorwatch.broker.workers import Workers, WorkerWatch, find_workers, worker_group
from condorwatch.settings.kafka import KafkaSettings
from tests.support.processes import wait_until


@pytest.fixture
def kafka(brokers, prefix):
    return KafkaSettings(brokers, prefix, partitions=1)


@pytest.fixture
def member(kafka):
    topic = Topics(kafka.prefix).transitions
    ensure_topics(kafka, topic)
    with clients.consumer(kafka, group_id=worker_group(kafka)) as member:
        member.subscribe([topic])
        wait_until(lambda: member.poll(200) or member.assignment())
        yield member


def test_a_restart_is_no_outage(kafka, member):
    member.position(*member.assignment())
    member.commit()  # as a worker does; Kafka may forget an empty group that has no offsets
    watch = WorkerWatch(kafka)
    wait_until(lambda: watch.state is Workers.RUNNING)
    member.close()
    assert find_workers(kafka) is Workers.STOPPED  # which takes as long as a prompt restart
    assert watch.state is Workers.RUNNING


def test_workers_whose_group_kafka_forgets_have_stopped(kafka, member):
    with closing(workers._answers(kafka)) as answers, clients.admin(kafka) as admin:
        wait_until(lambda: next(answers) is Workers.RUNNING)
        member.close()
        admin.delete_groups([worker_group(kafka)])
        assert find_workers(kafka) is Workers.NEVER_SEEN
        assert next(answers) is Workers.STOPPED
