import time

import pytest

from condorwatch.producers.shipper.send_buffer import MAX_BYTES, cut
from condorwatch.schema.transitions import Event, Transition, decode_batch


def held(offset, **fields):
    return Transition(**{"time": 1e9, "event": Event.HELD, "log": "a", "offset": offset} | fields)


def received(transitions):
    records = list(cut("ap1", transitions))
    assert all(len(value) <= MAX_BYTES for value, _ in records)
    assert sum(len(part) for _, part in records) == len(transitions)
    return [each for value, _ in records for each in decode_batch(value, time.time()).transitions]


def test_a_large_slice_is_split_in_order():
    transitions = [held(n, reason="x" * 1000) for n in range(3000)]
    assert received(transitions) == transitions


def test_a_name_that_is_not_utf8_is_still_shipped():
    (got,) = received([held(1, node=b"caf\xe9".decode(errors="surrogateescape"))])
    assert (got.event, got.node) == (Event.HELD, "caf?")


@pytest.mark.parametrize(
    "fields",
    [{"reason": "x" * MAX_BYTES}, {"cpu": 1e30}, {"time": -1.0}],
    ids=["huge", "cpu", "past"],
)
def test_a_transition_that_the_engine_would_refuse_costs_only_itself(fields):
    first, fault, last = received([held(1), held(2, **fields), held(3)])
    assert (first, last) == (held(1), held(3))
    assert (fault.event, fault.log, fault.offset) == (Event.FAULT, "a", 2)
    assert "held event was left out" in fault.reason


def test_a_transition_from_before_the_clock_was_set_back_is_still_shipped():
    (got,) = received([held(1, time=time.time() + 7200)])
    assert got.event == Event.HELD
    assert time.time() - 60 < got.time <= time.time()
