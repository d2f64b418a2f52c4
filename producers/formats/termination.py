"""Records how a job or a script ended, for the readers of event logs and of job ads."""

from collections.abc import Sequence
from typing import Final

from condorwatch.schema.transitions import Event, Transition

_SUCCESSES: Final[dict[str, str]] = {
    Event.FAILED: Event.SUCCEEDED,
    Event.POST_FAILED: Event.POST_SUCCEEDED,
}
_KILLED: Final = (9, 137)  # SIGKILL, and how a shell reports it
_MEMORY_KEYS: Final = ("used_mb", "requested_mb", "allocated_mb")


def set_termination(
    end: Transition,
    exit_code: int | None,
    signal: int | None,
    cpu: float | None,
    memory: Sequence[int] = (),
) -> None:
    """Exit code 0 turns a failure into a success. `memory` is kept only to explain a kill."""
    end.exit_code, end.signal, end.cpu = exit_code, signal, cpu
    if exit_code == 0:
        end.event = _SUCCESSES.get(end.event, end.event)
    elif memory and (exit_code or signal) in _KILLED:
        end.detail = dict(zip(_MEMORY_KEYS, memory, strict=True))
