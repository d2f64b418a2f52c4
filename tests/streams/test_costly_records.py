"""Records that take long must not keep checkpoints and heartbeats waiting."""

import asyncio
import time
from unittest.mock import AsyncMock, Mock

from condorwatch.settings.worker import WorkerSettings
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
