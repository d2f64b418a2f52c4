"""Records that take long must not keep alerts, checkpoints and heartbeats waiting."""

import asyncio
import time
from unittest.mock import AsyncMock, Mock

from condorwatch.settings.worker import WorkerSettings
from condorwatch.streams import publisher as publishing
from condorwatch.streams.partition import LONGEST_BUSY_S, Partition
from condorwatch.streams.processor import InputRecord


def test_other_tasks_run_between_the_costly_records_of_one_message():
    partition = Partition(Mock(), 0, AsyncMock(), Mock(), WorkerSettings())
    partition.processor.feed = lambda record: time.sleep(1.1 * LONGEST_BUSY_S)
    partition.opened.set()

    async def positions_seen():
        records = [InputRecord(offset, b"ap1", b"", 0) for offset in range(3)]
        receiving, seen = asyncio.create_task(partition.receive(records)), set()
        while not receiving.done():
            seen.add(partition.position)
            await asyncio.sleep(0)
        return seen

    assert asyncio.run(positions_seen()) == {0, 1, 2, 3}


def test_an_alert_is_sent_before_the_next_message_of_a_backlog_is_processed(monkeypatch):
    monkeypatch.setattr(publishing, "SEND_S", 60)
    order = []

    async def send(topic, key, value, *_):
        for _ in range(10):  # as the producer's tasks do
            await asyncio.sleep(0)
        order.append(f"sent {value.decode()}")
        return asyncio.sleep(0)

    async def work():
        publisher = publishing.Publisher(Mock(producer=Mock(send=send)), lambda: None)
        partition = Partition(Mock(), 0, publisher, Mock(), WorkerSettings())

        def feed(record):
            order.append(f"fed {record.offset}")
            publisher.put("alerts", "id", b"%d" % record.offset)

        partition.processor.feed = feed
        partition.opened.set()
        sending = asyncio.create_task(publisher.run())
        for offset in range(2):
            await partition.receive([InputRecord(offset, b"ap1", b"", 0)])
            await asyncio.sleep(0)  # as Faust does
        sending.cancel()

    asyncio.run(work())
    assert order == ["fed 0", "sent 0", "fed 1", "sent 1"]
