"""Values that are made in a child process."""

import itertools
import os
import signal

import pytest

from condorwatch.cli.child_process import made_in_child
from condorwatch.errors import CondorwatchError, InputError


def test_values_come_in_order_from_another_process():
    made = list(made_in_child((number, os.getpid(), "x" * 100_000) for number in range(20)))
    assert [number for number, _, _ in made] == list(range(20))
    assert made[0][1] != os.getpid()


def test_an_error_is_raised_after_the_values_before_it():
    def fail():
        yield 1
        raise InputError("Found no logs.")

    values = made_in_child(fail())
    assert next(values) == 1
    with pytest.raises(InputError) as raised:
        next(values)
    assert str(raised.value) == "Found no logs."


def test_a_killed_child_is_not_taken_for_the_end_of_the_logs():
    def die():
        yield 1
        os.kill(os.getpid(), signal.SIGKILL)

    with pytest.raises(CondorwatchError, match="was killed"):
        list(made_in_child(die()))


def test_the_child_ends_when_no_more_is_wanted():
    values = made_in_child(os.getpid() for _ in itertools.count())
    child = next(values)
    values.close()
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)
