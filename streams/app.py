"""The Faust app, with its two agents and the partitions that the consumer group gives it.

- `detect_alerts` reads `PREFIX.transitions`, and runs an engine for each source.
- `watch_site` reads `PREFIX.site`, and raises `source_silent` and `site_incident`.
"""

import asyncio
import logging
import threading
import time
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, Final

from aiokafka.errors import KafkaError
from faust.types import TP

from condorwatch import clock
from condorwatch.broker.ending import send_ending
from condorwatch.broker.topics import Topics
from condorwatch.errors import CondorwatchError
from condorwatch.settings import Settings
from condorwatch.streams import faust_patches, faust_setup
from condorwatch.streams.alerts_topic import AlertsTopicWatch
from condorwatch.streams.archive import Archive
from condorwatch.streams.checkpoints import TopicIdentity
from condorwatch.streams.engines import SourceEngines
from condorwatch.streams.partition import InputTopic, Partition, partitions_changed
from condorwatch.streams.publisher import Publisher
from condorwatch.streams.site.processor import SiteProcessor
from condorwatch.streams.watchdog import StalledError, Watchdog

log = logging.getLogger(__name__)

CONNECTION: Final = "the link to Kafka"  # the name that the watchdog reports
LAST_CHECKPOINT_S: Final = 15  # must end before the group's rebalance times out
ANSWER_S: Final = 5  # the wait for a request that the worker can do without
HUNG_RECOVERY_S: Final = 15  # a working recovery reads records many times a second


class Worker:
    """Runs the agents and follows the consumer group. Create it inside the event loop."""

    def __init__(
        self, settings: Settings, identities: dict[str, TopicIdentity], watchdog: Watchdog
    ) -> None:
        self.ready = False  # it has joined the group, and has opened what it was given
        self._settings = settings
        self._watchdog = watchdog
        self._owned: dict[TP, tuple[Partition, asyncio.Task[None]]] = {}
        self._assigned = asyncio.Event()  # `_owned` is what the group last decided
        self._leaving = False
        self._failure: BaseException | None = None
        self._tasks: set[asyncio.Task[None]] = set()

        self._app = app = faust_setup.create_app(settings)
        self._publisher = Publisher(app, watchdog.check_lease)
        self._topics = topics = Topics(settings.kafka.prefix)
        self._expiries = ThreadPoolExecutor(1, "expiries")
        version = AlertsTopicWatch(settings.kafka).version
        self._archive = Archive(settings.kafka, identities[topics.transitions].id)
        engines = partial(SourceEngines, settings, self._send, self._archive)
        site = partial(SiteProcessor, settings, self._send)
        self._inputs: dict[str, InputTopic] = {}
        for name, topic, changelog, make in (
            ("detect_alerts", topics.transitions, topics.checkpoints, engines),
            ("watch_site", topics.site, topics.site_checkpoints, site),
        ):
            table = faust_setup.create_table(app, changelog)
            self._inputs[topic] = InputTopic(topic, identities[topic], table, make, version)
            self._add_agent(name, self._inputs[topic])
        app.on_partitions_revoked.connect(self._hand_over)
        app.on_partitions_assigned.connect(self._expect_assignment)

    def partitions(self) -> list[Partition]:
        return [partition for partition, _ in list(self._owned.values())]

    async def run(self, stop: threading.Event) -> None:
        """Returns after a last checkpoint once `stop` is set, or raises what went wrong."""
        self._watchdog.progress(CONNECTION)
        for task in (self._app.start, self._publisher.run, self._archive.run, self._follow_group):
            self._spawn(task())
        while not stop.is_set():
            if failure := self._failure or self._app.crash_reason:
                raise failure
            await asyncio.sleep(0.1)
        self._leaving = True
        await self._hand_over()
        with suppress(TimeoutError):
            await asyncio.wait_for(faust_patches.leave_group(self._app), ANSWER_S)

    def _send(self, topic: str, key: str, value: bytes) -> None:
        if topic == self._topics.transitions:
            self._expiries.submit(self._send_expiry, key, value)
        else:
            self._publisher.put(topic, key, value)

    def _send_expiry(self, source: str, batch: bytes) -> None:
        """Bypasses the publisher, because a refusal of this record must not end the worker."""
        try:
            send_ending(self._settings.kafka, source, batch)
        except CondorwatchError as error:
            log.warning("Could not expire the alerts of %s. %s", source, error)

    def _add_agent(self, name: str, input_topic: InputTopic) -> None:
        async def agent(stream: Any) -> None:
            try:
                async for event in stream.events():
                    async with input_topic.receiving:
                        await self._assigned.wait()
                        if owned := self._owned.get(event.message.tp):
                            await owned[0].receive(event.message.records)
            except Exception as error:  # Faust would start the agent again as if all were well
                self._failure = error

        # No acks: a partition's offset is committed by its checkpoint.
        topic = self._app.topic(input_topic.name, acks=False, allow_empty=True)
        self._app.agent(topic, name=name)(agent)

    async def _hand_over(self, *_: object, **__: object) -> None:
        """Checkpoints before a rebalance or a stop. If that fails, the next owner reads more."""
        self._assigned.clear()
        opened = [each for each in self.partitions() if each.active and each.opened.is_set()]
        for partition in self.partitions():
            partition.pause()
        if opened:
            saving = [self._spawn(partition.checkpoint()) for partition in opened]
            if (await asyncio.wait(saving, timeout=LAST_CHECKPOINT_S))[1]:
                log.warning("Could not finish a checkpoint; its records will be read again.")

    async def _expect_assignment(self, *_: object, **__: object) -> None:
        """Holds records back, as Faust can report an earlier recovery as this rebalance's end."""
        self._assigned.clear()

    async def _follow_group(self) -> None:
        progress, moved, probed = None, 0.0, 0.0
        while True:
            await asyncio.sleep(0.1)
            if not faust_patches.recovered(self._app) or self._leaving:
                if progress != (progress := faust_patches.recovery_progress(self._app)):
                    moved = time.monotonic()
                    self._watchdog.progress(CONNECTION)
                elif progress is not None and time.monotonic() - moved > HUNG_RECOVERY_S:
                    raise StalledError("Faust's recovery of the tables hangs")
                continue
            progress = None
            if not self._assigned.is_set():
                self._take_assignment()
            if time.monotonic() - probed >= 1:
                probed = time.monotonic()
                with suppress(KafkaError, TimeoutError):
                    await asyncio.wait_for(self._probe(), ANSWER_S)

    def _take_assignment(self) -> None:
        self._check_partition_count()
        assigned = {each for each in self._app.consumer.assignment() if each.topic in self._inputs}
        for lost in self._owned.keys() - assigned:
            self._owned.pop(lost)[1].cancel()
        for where in assigned:
            if where in self._owned:
                self._owned[where][0].reassigned()
                continue
            input_topic = self._inputs[where.topic]
            partition = Partition(
                input_topic, where.partition, self._publisher, self._watchdog, self._settings.worker
            )
            self._owned[where] = partition, self._spawn(partition.run())
        self._assigned.set()
        names = ", ".join(sorted(partition.name for partition in self.partitions()))
        log.info("Working on %s.", names or "no partition; this worker stands by")

    async def _probe(self) -> None:
        """Asks where each partition ends, which also shows that the broker is there."""
        asked_at = clock.now()
        ends = await self._app.consumer.highwaters(*self._owned) if self._owned else {}
        for partition in self.partitions():
            if partition.where in ends:
                partition.note_end(ends[partition.where], asked_at)
        self.ready = self.ready or all(each.opened.is_set() for each in self.partitions())
        self._watchdog.progress(CONNECTION)

    def _check_partition_count(self) -> None:
        for input_topic in self._inputs.values():
            before = input_topic.identity.partitions
            if (now := self._app.consumer.topic_partitions(input_topic.name)) and now != before:
                raise partitions_changed(input_topic.name, before, now)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        def finished(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled():
                self._failure = self._failure or task.exception()

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(finished)
        return task
