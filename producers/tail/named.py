"""Looks at the paths on a command line, any of which may be on a file system that has hung."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from condorwatch.errors import InputError
from condorwatch.producers.tail.hang_timeout import HangTimeout

T = TypeVar("T")


class NamedPath(NamedTuple):
    """A path as a task for `HangTimeout`."""

    path: str
    device: object = None


def ask_each(paths: Sequence[Path], question: Callable[[Path], T]) -> dict[Path, T]:
    """The answer for each path. One that cannot be read, or gives no answer, is refused."""
    answers: dict[Path, T] = {}

    def ask(named: NamedPath) -> None:
        try:
            answers[Path(named.path)] = question(Path(named.path))
        except OSError as error:
            raise InputError(f"Cannot read {named.path}: {error.strerror}.") from None

    HangTimeout.patient().run([NamedPath(str(path)) for path in paths], ask)
    for path in paths:
        if path not in answers:
            raise InputError(f"Cannot read {path}: its file system does not answer.")
    return answers


def require_paths(paths: Sequence[Path]) -> dict[Path, os.stat_result]:
    return ask_each(paths, os.stat)
