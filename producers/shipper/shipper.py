"""The shipper: read, publish, and only then remember how far."""

import logging
import shlex
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from condorwatch.producers.collector import Collector
from condorwatch.producers.shipper.connection import KafkaConnection, Stopped, TopicReplacedError
from condorwatch.producers.shipper.offsets import SavedOffsets
from condorwatch.producers.shipper.send_buffer import SendBuffer
from condorwatch.producers.tail.named import require_paths
from condorwatch.schema.transitions import Transition
from condorwatch.settings import Settings
from condorwatch.text import duration

SAVE_EVERY_S = 2
DRAIN_S = 5  # how long a stop waits for Kafka; what is left is read again at the next start
STUCK_S = 60

log = logging.getLogger(__name__)


class Shipment:
    """One pass from the saved offsets towards one topic."""

    def __init__(self, paths: Sequence[Path], settings: Settings, link: KafkaConnection) -> None:
        source = settings.ship.source
        with ExitStack() as stack:
            self.state = SavedOffsets(settings.state_path / "ship", source, link.destination)
            stack.callback(self.state.close)
            self.collector = Collector(
                paths, settings, offsets=dict(self.state.offsets), unfinished=self.state.unfinished
            )
            stack.callback(self.collector.close)
            self.outbox = self.send_buffer = SendBuffer(link, source)
            stack.callback(self.remember)
            stack.callback(self.outbox.close)
            self.close = stack.pop_all().close

    def remember(self) -> None:
        self.state.advance(self.outbox.take_acknowledged(), self.collector.live_logs)
        # Until Kafka has taken everything, the report of a lost log may still be on its way.
        earlier = self.state.unfinished if self.outbox.backlog else {}
        self.state.note_unfinished({**earlier, **self.collector.unfinished_logs()})
        self.state.save()


class Shipper:
    def __init__(self, paths: Sequence[Path], settings: Settings, stop: threading.Event) -> None:
        # The collector needs the offsets, and so Kafka; a mistyped path should not wait for that.
        require_paths(paths)
        self.link = self.connection = KafkaConnection(settings.kafka, settings.ship.source)
        self.shipment: Shipment | None = None
        self._paths = paths
        self._settings = settings
        self._stop = stop
        self._alive_at = self._saved_at = time.monotonic()

    def follow(self) -> None:
        """Until told to stop. It does not close the source, so its silence raises an alert."""
        with closing(self.link), suppress(Stopped):
            self.link.persist(self.link.connect, self._stop)
            log.info("Shipping as %s to %s.", self._settings.ship.source, self.link.topic)
            self._ship(self._poll)

    def ship_once(self, show_progress: Callable[[int, int], None]) -> Shipment | None:
        """Ships the logs as they stand and closes the source. None if it was stopped first."""

        def read(shipment: Shipment) -> Iterator[list[Transition]]:
            for transitions in shipment.collector.read_all():
                yield transitions
                show_progress(*shipment.collector.progress)

        with closing(self.link), suppress(Stopped):
            self.link.connect()
            self._ship(read)
            return self.shipment
        return None

    def problem(self) -> str | None:
        if self.link.problem:
            return self.link.problem
        silence = time.monotonic() - self._alive_at
        return f"Reading has been stuck for {duration(silence)}." if silence > STUCK_S else None

    def _poll(self, shipment: Shipment) -> Iterator[list[Transition]]:
        for name in shipment.state.earlier_names():
            if "@" not in name:  # that is a `ship --once`, which has closed its source
                log.warning(
                    "This state directory has also shipped as %s. If that was this node's old "
                    "name, end its alerts with: condorwatch retire %s",
                    name,
                    shlex.quote(name),
                )
        while True:
            yield from shipment.collector.poll()
            self._stop.wait(self._settings.ship.poll_interval)
            yield []

    def _ship(self, read: Callable[[Shipment], Iterator[list[Transition]]]) -> None:
        while True:
            try:
                with closing(Shipment(self._paths, self._settings, self.link)) as shipment:
                    self.shipment = shipment
                    for transitions in read(shipment):
                        shipment.outbox.put(transitions)
                        self._wait_below(shipment, self._settings.ship.buffer)
                    self._wait_below(shipment, 1)
                return
            except TopicReplacedError:
                log.warning("%s is a new topic, so the logs are sent again.", self.link.topic)
                self.link.destination = ""
                self.link.persist(self.link.connect, self._stop)

    def _wait_below(self, shipment: Shipment, count: int) -> None:
        while True:
            self._alive_at = time.monotonic()
            if self._alive_at > self._saved_at + SAVE_EVERY_S:
                self._saved_at = self._alive_at
                shipment.remember()
            if self._stop.is_set():
                shipment.outbox.wait_below(1, 0 if self.link.problem else DRAIN_S)
                raise Stopped
            if shipment.outbox.wait_below(count, timeout=0.2):
                return
