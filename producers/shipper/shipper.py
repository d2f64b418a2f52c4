"""The shipper: it reads logs, publishes their events, and only then saves its offsets."""

import logging
import shlex
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from condorwatch.producers.collector import Collector
from condorwatch.producers.heap import trim_heap
from condorwatch.producers.shipper.connection import KafkaConnection, Stopped, TopicReplacedError
from condorwatch.producers.shipper.offsets import SavedOffsets
from condorwatch.producers.shipper.send_buffer import SendBuffer
from condorwatch.producers.tail.named import require_paths
from condorwatch.schema.transitions import Transition
from condorwatch.settings import Settings
from condorwatch.text import duration

SAVE_EVERY_S = 2  # a crash sends at most this much again
DRAIN_S = 5  # how long a stop waits for Kafka; what is left is read again at the next start
LEAST_PAUSE = 0.25  # of the interval, even after a poll that took all of it
TRIM_EVERY_S = 30  # it takes a millisecond or two
STUCK_S = 60  # the health check fails when one poll takes longer

log = logging.getLogger(__name__)


class Shipment:
    """The collector, send buffer and saved offsets for one topic. A new topic gets new ones."""

    def __init__(
        self, paths: Sequence[Path], settings: Settings, connection: KafkaConnection
    ) -> None:
        source = settings.ship.source
        with ExitStack() as stack:
            self.saved_offsets = SavedOffsets(
                settings.state_path / "ship", source, connection.destination
            )
            stack.callback(self.saved_offsets.close)
            self.collector = Collector(
                paths,
                settings,
                offsets=dict(self.saved_offsets.offsets),
                unfinished=self.saved_offsets.unfinished,
            )
            stack.callback(self.collector.close)
            self.send_buffer = SendBuffer(connection, source)
            stack.callback(self.save_offsets)
            stack.callback(self.send_buffer.close)
            self.close = stack.pop_all().close

    def save_offsets(self) -> None:
        self.saved_offsets.advance(self.send_buffer.take_acknowledged(), self.collector.live_logs)
        # Until Kafka has taken everything, the report of a lost log may still be on its way.
        earlier = self.saved_offsets.unfinished if self.send_buffer.backlog else {}
        self.saved_offsets.note_unfinished({**earlier, **self.collector.unfinished_logs()})
        self.saved_offsets.save()


class Shipper:
    """Runs `condorwatch ship`, following the logs or sending them once."""

    def __init__(self, paths: Sequence[Path], settings: Settings, stop: threading.Event) -> None:
        # The collector needs the offsets, and so Kafka; a mistyped path should not wait for that.
        require_paths(paths)
        self.connection = KafkaConnection(settings.kafka, settings.ship.source)
        self.shipment: Shipment | None = None
        self._paths = paths
        self._settings = settings
        self._stop = stop
        self._alive_at = self._saved_at = time.monotonic()

    def follow(self) -> None:
        """Ships until stopped. The source stays open, so its silence then raises an alert."""
        with closing(self.connection), suppress(Stopped):
            self.connection.retry(self.connection.connect, self._stop)
            log.info("Shipping as %s to %s.", self._settings.ship.source, self.connection.topic)
            self._ship(self._poll)

    def ship_once(self, show_progress: Callable[[int, int], None]) -> Shipment | None:
        """Ships the logs as they stand and closes the source. None if it was stopped first."""

        def read(shipment: Shipment) -> Iterator[list[Transition]]:
            for transitions in shipment.collector.read_all():
                yield transitions
                show_progress(*shipment.collector.progress)

        with closing(self.connection), suppress(Stopped):
            self.connection.connect()
            self._ship(read)
            return self.shipment
        return None

    def problem(self) -> str | None:
        if self.connection.problem:
            return self.connection.problem
        silence = time.monotonic() - self._alive_at
        return f"Reading has been stuck for {duration(silence)}." if silence > STUCK_S else None

    def _poll(self, shipment: Shipment) -> Iterator[list[Transition]]:
        for name in shipment.saved_offsets.earlier_names():
            if "@" not in name:  # that is a `ship --once`, which has closed its source
                log.warning(
                    "This state directory has also shipped as %s. If that was this node's old "
                    "name, end its alerts with: condorwatch retire %s",
                    name,
                    shlex.quote(name),
                )
        interval = self._settings.ship.poll_interval
        trimmed_at = time.monotonic()
        while True:
            due = time.monotonic() + interval
            yield from shipment.collector.poll()
            if due > trimmed_at + TRIM_EVERY_S:
                trimmed_at = due
                trim_heap()
            self._stop.wait(max(due - time.monotonic(), interval * LEAST_PAUSE))
            yield []

    def _ship(self, read: Callable[[Shipment], Iterator[list[Transition]]]) -> None:
        while True:
            try:
                with closing(Shipment(self._paths, self._settings, self.connection)) as shipment:
                    self.shipment = shipment
                    for transitions in read(shipment):
                        shipment.send_buffer.put(transitions)
                        self._wait_below(shipment, self._settings.ship.buffer)
                    self._wait_below(shipment, 1)
                return
            except TopicReplacedError:
                log.warning("%s is a new topic, so the logs are sent again.", self.connection.topic)
                self.connection.retry(self.connection.connect, self._stop)

    def _wait_below(self, shipment: Shipment, count: int) -> None:
        while True:
            self._alive_at = time.monotonic()
            if self._alive_at > self._saved_at + SAVE_EVERY_S:
                self._saved_at = self._alive_at
                shipment.save_offsets()
            if self._stop.is_set():
                shipment.send_buffer.wait_below(1, 0 if self.connection.problem else DRAIN_S)
                raise Stopped
            if shipment.send_buffer.wait_below(count, timeout=0.2):
                return
