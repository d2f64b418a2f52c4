"""A worker that was cut off may overwrite the statuses of the one that took over."""

import asyncio
from unittest.mock import AsyncMock, Mock

from condorwatch.settings.worker import WorkerSettings
from condorwatch.streams import partition as partitions
from tests.streams.test_engines import Harness
from tests.support.streams import Script


def test_a_new_owner_sends_its_unchanged_statuses_once_more(monkeypatch):
    monkeypatch.setattr(partitions, "LATE_WRITES_S", 0)
    monkeypatch.setattr(partitions, "STATUS_INTERVAL_S", 0)
    harness = Harness()
    harness.feed("a", Script().start(2))
    harness.processor.send_statuses()
    first = harness.sent[:]
    assert [key for _, key, _ in first] == ["a/survey", "a"]

    topic = Mock(make_processor=lambda: harness.processor, version=lambda: None)
    partition = partitions.Partition(topic, 0, AsyncMock(), Mock(), WorkerSettings())
    for _ in range(2):
        asyncio.run(partition._periodic())
    assert harness.sent == 2 * first
