"""Sends records in order, and knows when they have arrived."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Final

from condorwatch import clock
from condorwatch.streams.faust_setup import RECORD_BYTES

log = logging.getLogger(__name__)

BACKLOG: Final = 10_000  # with more undelivered records than this, input waits
# A send needs many turns of the event loop, and a backlog would put a message between each two.
SEND_S: Final = 0.01


class Publisher:
    """A queue of outgoing records. A failed send ends `run`, where Faust would only warn."""

    def __init__(self, app: Any, check_lease: Callable[[], None]) -> None:
        self._app = app
        self._check_lease = check_lease
        self._queue: list[tuple[str, bytes, bytes]] = []
        self._wanted = asyncio.Event()
        self._sent = asyncio.Condition()
        self._queued = self._delivered = 0

    def put(self, topic: str, key: str, value: bytes) -> None:
        if len(value) + 4 * len(key) > RECORD_BYTES:
            log.error("Dropped a record of %d bytes for %s: it is too large.", len(value), topic)
            return
        self._queue.append((topic, key.encode(), value))
        self._queued += 1
        self._wanted.set()

    async def delivered(self) -> None:
        """Returns once Kafka has all that was put before this call."""
        queued = self._queued
        async with self._sent:
            await self._sent.wait_for(lambda: self._delivered >= queued)

    async def keep_up(self) -> None:
        """Gives new records a moment to be sent, and waits for as long as too many are left."""
        if self._queued - self._delivered > BACKLOG:
            await self.delivered()
        elif self._queue:
            with suppress(TimeoutError):
                async with asyncio.timeout(SEND_S):
                    await self.delivered()

    async def run(self) -> None:
        while await self._wanted.wait():
            self._wanted.clear()
            records, self._queue = self._queue, []
            self._check_lease()
            send, now = self._app.producer.send, clock.now()
            receipts = [await send(*each, None, now, None) for each in records]
            await asyncio.gather(*receipts)
            self._delivered += len(records)
            async with self._sent:
                self._sent.notify_all()
