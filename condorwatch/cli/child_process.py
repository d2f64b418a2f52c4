"""Makes an iterator's values in a child process, so that a second core shares the work."""

import os
import pickle
import signal
import traceback
from collections.abc import Iterator
from typing import BinaryIO, NoReturn, TypeVar

from condorwatch.errors import CondorwatchError

T = TypeVar("T")


def made_in_child(values: Iterator[T]) -> Iterator[T]:
    """Yields the values of a generator that has not begun, and raises its error if it has one."""
    read_end, write_end = os.pipe()
    with open(read_end, "rb") as pipe:
        with open(write_end, "wb") as childs_end:
            if not (child := os.fork()):
                pipe.close()  # so that its next write ends it if this process is killed
                _send_all(values, childs_end)
        try:
            while not isinstance(value := pickle.load(pipe), BaseException):
                yield value
        except (EOFError, pickle.UnpicklingError):
            raise CondorwatchError(
                "The process that read the logs was killed. The machine may have run out of memory."
            ) from None
        finally:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
    if not isinstance(value, StopIteration):
        raise value


def _send_all(values: Iterator[object], pipe: BinaryIO) -> NoReturn:
    try:
        while True:
            pickle.dump(next(values), pipe)
            pipe.flush()
    except BaseException as ending:
        ending.add_note(traceback.format_exc())  # a pickled error has no traceback
        pickle.dump(ending, pipe)
        pipe.flush()
    finally:
        os._exit(0)  # the parent's buffers and exit handlers are not its own
