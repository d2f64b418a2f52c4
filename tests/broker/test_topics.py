from concurrent.futures import ThreadPoolExecutor

import pytest
from kafka.admin import ConfigResource, ConfigResourceType

from condorwatch.broker import clients
from condorwatch.broker.topics import Topics, ensure_topics, partition_count, topic_configs
from condorwatch.errors import InputError
from condorwatch.settings.kafka import KafkaSettings
from tests.support.processes import wait_until


def configs_of(kafka, topic):
    with clients.admin(kafka) as admin:
        found = admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, topic)])
    return {key: entry["value"] for key, entry in found["topic"][topic].items()}


def test_topics_have_their_stated_shape(brokers, prefix):
    kafka = KafkaSettings(brokers, prefix, partitions=3, transitions_days=2)
    topics = Topics(prefix)
    ensure_topics(kafka, *topic_configs(kafka))
    shapes = {
        name: (partition_count(kafka, name), configs_of(kafka, name)["cleanup.policy"])
        for name in topic_configs(kafka)
    }
    assert shapes == {
        topics.transitions: (3, "delete"),
        topics.checkpoints: (3, "compact"),
        topics.alerts: (1, "delete"),
        topics.workflows: (1, "compact,delete"),
        topics.sources: (1, "compact"),
        topics.runs: (12, "delete"),
        topics.snapshots: (2, "delete"),
        topics.acknowledgements: (1, "compact,delete"),
        topics.site: (1, "delete"),
        topics.site_checkpoints: (1, "compact"),
        topics.clock: (1, "delete"),
    }
    assert configs_of(kafka, topics.transitions)["retention.ms"] == str(2 * 86_400_000)


def test_checkpoints_match_transitions_whatever_the_settings_now_say(brokers, prefix):
    topics = Topics(prefix)
    ensure_topics(KafkaSettings(brokers, prefix, partitions=2), topics.transitions)
    later = KafkaSettings(brokers, prefix, partitions=5)
    ensure_topics(later, topics.checkpoints)
    assert partition_count(later, topics.checkpoints) == 2


def test_many_clients_may_create_at_once(brokers, prefix):
    kafka, topic = KafkaSettings(brokers, prefix), Topics(prefix).transitions
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: ensure_topics(kafka, topic), range(6)))
    assert wait_until(lambda: partition_count(kafka, topic)) == kafka.partitions


def test_more_copies_than_brokers_is_refused(brokers, prefix):
    with pytest.raises(InputError, match="replication is 9"):
        ensure_topics(KafkaSettings(brokers, prefix, replication=9), Topics(prefix).alerts)
