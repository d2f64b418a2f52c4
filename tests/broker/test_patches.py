"""What kafka-python does without our patches. When one of these fails, that patch may go."""

import inspect
import socket
from unittest.mock import patch

import pytest
from kafka import KafkaAdminClient, KafkaProducer, errors
from kafka.record.default_records import DefaultRecordBatch
from kafka.structs import MemberState

from condorwatch.broker import clients, patches
from condorwatch.broker.topics import Topics, ensure_topics
from condorwatch.settings.kafka import KafkaSettings
from tests.support.processes import wait_until


@pytest.fixture
def kafka(brokers, prefix):
    return KafkaSettings(brokers=brokers, prefix=prefix)


def test_a_failed_connection_does_not_name_its_cause():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(errors.KafkaError) as raised:
            KafkaAdminClient(bootstrap_servers=address, bootstrap_timeout_ms=300)
    assert "refused" not in str(raised.value).lower()


def test_a_consumer_does_not_show_its_metadata(kafka):
    with clients.consumer(kafka) as consumer:
        public = [name for name in dir(consumer) if not name.startswith("_")]
        assert not [name for name in public if "cluster" in name or "topic_id" in name]
        assert patches.cluster_metadata(consumer).topic_id(kafka.prefix) is None


def test_an_interrupted_rejoin_is_forgotten(kafka):
    def stable():
        consumer.poll(200)
        return consumer.group_metadata().state == MemberState.STABLE

    topic = Topics(kafka.prefix).alerts
    ensure_topics(kafka, topic)
    with clients.consumer(kafka, group_id=kafka.prefix) as consumer:
        consumer.subscribe([topic])
        # The first join can come before the metadata, and a second one then follows.
        while not (stable() and consumer._coordinator._assignment_snapshot):
            if not stable():
                patches.request_rejoin(consumer)
        consumer._coordinator.state = MemberState.REBALANCING
        assert not any(stable() for _ in range(3))
        assert wait_until(lambda: patches.request_rejoin(consumer) or stable())


def test_a_close_that_times_out_leaves_the_sender_running(kafka):
    with clients.producer(kafka) as producer:
        timing_out = patch.object(producer, "flush", side_effect=errors.KafkaTimeoutError)
        with timing_out, pytest.raises(errors.KafkaTimeoutError):
            producer.close(timeout=0)
        assert producer._sender.is_alive()
        patches.stop_sending(producer)
        assert wait_until(lambda: not producer._sender.is_alive())


def test_compression_cannot_be_chosen_for_a_record():
    assert not [name for name in inspect.signature(KafkaProducer.send).parameters if "comp" in name]


def test_batches_are_decoded_in_python():
    assert inspect.isfunction(DefaultRecordBatch.__next__)
