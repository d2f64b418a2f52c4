from contextlib import closing

import pytest
from kafka.structs import MemberState

from condorwatch.broker.topics import Topics
from condorwatch.consumers.alerts.subscribe import _Member
from condorwatch.settings.kafka import KafkaSettings
from tests.support.alerts import make_alert, publish


@pytest.mark.timeout(120)
def test_a_rejoin_that_was_cut_short_is_finished(brokers, prefix):
    kafka = KafkaSettings(brokers=brokers, prefix=prefix)
    publish(kafka, make_alert())
    with closing(_Member(kafka, Topics(prefix).alerts, prefix)) as member:
        list(member.batches(follow=False))
        member._consumer._coordinator.state = MemberState.REBALANCING
        list(member.batches(follow=False))
        assert member._consumer.group_metadata().state == MemberState.STABLE
