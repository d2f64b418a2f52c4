"""Holds transitions until Kafka has acknowledged them."""

import threading

from condorwatch.producers.shipper.connection import KafkaConnection
from condorwatch.producers.shipper.records import MAX_TRANSITIONS, cut
from condorwatch.schema.transitions import Transition


class SendBuffer:
    """Sends from its own thread, so that logs are still read, and diagnosed, during an outage.

    Only one record is ever in flight. The engine drops what is below a log's high-water mark, so
    a record that overtook a lost one would make that loss permanent. Whatever arrives meanwhile
    makes up the next record: nothing waits at rest, and records grow under load.
    """

    def __init__(self, link: KafkaConnection, source: str) -> None:
        self.sent_transitions = self.sent_records = self.sent_bytes = self.bytes_in_flight = 0
        self._link = link
        self._source = source
        self._waiting: list[Transition] = []
        self._acknowledged: dict[str, int] = {}
        self._failure: Exception | None = None
        self._changed = threading.Condition()
        self._closed = threading.Event()
        threading.Thread(target=self._run, name="outbox", daemon=True).start()

    @property
    def backlog(self) -> int:
        return len(self._waiting)

    def put(self, transitions: list[Transition]) -> None:
        with self._changed:
            self._waiting += transitions
            self._changed.notify_all()

    def wait_below(self, count: int, timeout: float) -> bool:
        """Whether fewer than `count` transitions are left. Raises what ended the sending."""
        with self._changed:
            self._changed.wait_for(lambda: self.backlog < count or self._failure, timeout)
        if self._failure:
            raise self._failure
        return self.backlog < count

    def take_acknowledged(self) -> dict[str, int]:
        """The highest offset of each log that Kafka has taken since the last call."""
        with self._changed:
            offsets, self._acknowledged = self._acknowledged, {}
        return offsets

    def close(self) -> None:
        with self._changed:
            self._closed.set()
            self._changed.notify_all()

    def _run(self) -> None:
        try:
            while self._has_work():
                self._link.persist(self._send, self._closed)
        except Exception as error:
            with self._changed:
                self._failure = error
                self._changed.notify_all()

    def _has_work(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed.is_set())
            return not self._closed.is_set()

    def _send(self) -> None:
        """Each attempt cuts its records anew, since the clock may have been set back meanwhile."""
        with self._changed:
            transitions = self._waiting[:MAX_TRANSITIONS]
        for value, part in cut(self._source, transitions):
            self.bytes_in_flight = len(value)
            self._link.send(value)
            self._settle(part)

    def _settle(self, sent: list[Transition]) -> None:
        offsets = {each.log: each.offset for each in sent}
        offsets.pop("", None)
        with self._changed:
            del self._waiting[: len(sent)]
            self._acknowledged |= offsets
            self.sent_transitions += len(sent)
            self.sent_records += 1
            self.sent_bytes += self.bytes_in_flight
            self.bytes_in_flight = 0
            self._changed.notify_all()
