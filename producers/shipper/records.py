"""Cuts a stream of transitions into records that Kafka and the engine will both accept."""

import json
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from condorwatch import clock
from condorwatch.schema.transitions import (
    LAST_STAMP,
    SCHEMA,
    Batch,
    Event,
    Transition,
    decode_batch,
    encode_batch,
)

MAX_TRANSITIONS = 4000
MAX_BYTES = 900_000  # before compression, and below Kafka's default limit


class EncodedBatch(NamedTuple):
    value: bytes
    transitions: list[Transition]


def cut(source: str, transitions: list[Transition]) -> Iterator[EncodedBatch]:
    """The engine skips a bad record whole, so one odd event must not spoil the others."""
    try:
        value = _encode(source, transitions)
    except (ValueError, OverflowError):
        transitions = [_acceptable(source, each) for each in transitions]
        value = encode_batch(source, transitions)
    if len(value) <= MAX_BYTES:
        yield EncodedBatch(value, transitions)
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
        time=min(transition.time, now) if 0 <= transition.time <= LAST_STAMP else now,
        event=Event.FAULT,
        log=transition.log,
        offset=transition.offset,
        reason=f"a {transition.event} event was left out: {why}",
        detail={"problem": "unshippable", "subject": transition.workflow or transition.log},
    )
