"""Packs transitions into records, and holds them until Kafka has acknowledged them."""

import json
import threading
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from condorwatch import clock
from condorwatch.producers.shipper.connection import KafkaConnection
from condorwatch.schema.transitions import (
    LAST_TIMESTAMP,
    SCHEMA,
    Batch,
    Event,
    Transition,
    decode_batch,
    encode_batch,
)

MAX_TRANSITIONS = 4000  # in one record; that many usually fit in MAX_BYTES
MAX_BYTES = 900_000  # before compression, and below Kafka's default limit


class SendBuffer:
    """Sends from its own thread, so that logs are still read, and diagnosed, during an outage.

    Only one record is ever in flight. The engine drops what is below a log's high-water mark, so
    a record that overtook a lost one would make that loss permanent. Whatever arrives meanwhile
    makes up the next record, so a quiet shipper sends at once and a busy one sends large records.
    """

    def __init__(self, connection: KafkaConnection, source: str) -> None:
        self.sent_transitions = self.sent_records = self.sent_bytes = self.bytes_in_flight = 0
        self._connection = connection
        self._source = source
        self._waiting: list[Transition] = []
        self._acknowledged: dict[str, int] = {}
        self._failure: Exception | None = None
        self._changed = threading.Condition()
        self._closed = threading.Event()
        threading.Thread(target=self._run, name="send_buffer", daemon=True).start()

    @property
    def backlog(self) -> int:
        return len(self._waiting)

    def put(self, transitions: list[Transition]) -> None:
        with self._changed:
            self._waiting += transitions
            if transitions:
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
                self._connection.retry(self._send, self._closed)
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
            self._connection.send(value)
            self._mark_acknowledged(part)

    def _mark_acknowledged(self, sent: list[Transition]) -> None:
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


def cut(source: str, transitions: list[Transition]) -> Iterator[tuple[bytes, list[Transition]]]:
    """Encoded records, each with its transitions. A fault replaces any invalid transition."""
    try:
        value = _encode(source, transitions)
    except (ValueError, OverflowError):
        transitions = [_acceptable(source, each) for each in transitions]
        value = encode_batch(source, transitions)
    if len(value) <= MAX_BYTES:
        yield value, transitions
    elif half := len(transitions) // 2:
        yield from cut(source, transitions[:half])
        yield from cut(source, transitions[half:])
    else:
        yield from cut(source, [_left_out(transitions[0], f"it is over {MAX_BYTES:,} bytes")])


def _encode(source: str, transitions: list[Transition]) -> bytes:
    value = encode_batch(source, transitions)
    decode_batch(value, clock.now())
    return value


def _acceptable(source: str, transition: Transition) -> Transition:
    """The engine skips a bad record whole, so one odd event must not spoil the others."""
    if transition.time > (now := clock.now()):  # the clock was set back while it waited
        transition = replace(transition, time=now)
    batch = msgspec.to_builtins(Batch(SCHEMA, source, [transition]))
    # A file's name can hold bytes that are not UTF-8, which JSON cannot.
    value = json.dumps(batch, ensure_ascii=False).encode(errors="replace")
    try:
        return decode_batch(value, clock.now()).transitions[0]
    except ValueError as error:
        return _left_out(transition, str(error))


def _left_out(transition: Transition, why: str) -> Transition:
    now = clock.now()
    return Transition(
        time=min(transition.time, now) if 0 <= transition.time <= LAST_TIMESTAMP else now,
        event=Event.FAULT,
        log=transition.log,
        offset=transition.offset,
        reason=f"a {transition.event} event was left out: {why}",
        detail={"problem": "unshippable", "subject": transition.workflow or transition.log},
    )
