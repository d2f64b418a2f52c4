"""An expression that never ends, or a process that dies, costs only its own answer."""

import signal

import pytest

from condorwatch.producers.classads import evaluator
from condorwatch.producers.classads.evaluator import Evaluator
from condorwatch.producers.classads.messages import Decide
from tests.support.processes import wait_until

pytest.importorskip("classad2")

DOUBLING = {f"a{n}": f"/Expr(a{n + 1} + a{n + 1})/" for n in range(60)} | {"a60": 1}


def is_positive(number):
    return Decide("x > 0", [{"x": number}])


def test_an_endless_expression_is_unknown_and_holds_up_only_its_owner():
    asked = Evaluator()
    assert asked.ask(Decide("a0 > 0", [DOUBLING]), "alice") is None
    assert asked.ask(is_positive(1), "alice") is None
    assert asked.ask(is_positive(2), "bob") == [True]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_a_process_that_dies_or_stops_is_replaced(how, monkeypatch):
    asked = Evaluator()
    assert asked.ask(is_positive(1), "alice") == [True]
    asked._process.send_signal(how)
    with monkeypatch.context() as patch:
        patch.setattr(evaluator, "_ANSWER_S", 0.2)
        assert asked.ask(is_positive(2), "alice") is None
    assert asked.ask(is_positive(-1), "bob") == [False]


def test_an_idle_process_ends_and_is_started_again(monkeypatch):
    monkeypatch.setattr(evaluator, "_IDLE_S", 0.05)
    asked = Evaluator()
    assert asked.ask(is_positive(1), "alice") == [True]
    wait_until(lambda: asked._process is None)
    assert asked.ask(is_positive(-1), "alice") == [False]


def test_text_that_is_not_utf_8_is_unknown():
    assert Evaluator().ask(Decide('x == "caf\udce9"', [{}]), "alice") is None
