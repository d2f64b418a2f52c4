"""Puts one job's transitions from several logs into a single order."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Final

from condorwatch.schema.transitions import Event, Transition

# Within one second, these come in this order, and before the events that end an attempt.
_COURSE: Final = (
    *(Event.SUBMITTED, Event.RELEASED, Event.QUEUED_IN, Event.STAGING_IN, Event.STARTED),
    *(Event.SAMPLED, Event.QUEUED_OUT, Event.STAGING_OUT, Event.STAGED_OUT),
)
_AFTER_THE_END: Final = (Event.POST_SUCCEEDED, Event.POST_FAILED)
_STAGE: Final = {event: n - len(_COURSE) for n, event in enumerate(_COURSE)} | dict.fromkeys(
    _AFTER_THE_END, 1
)


def in_log_order(transitions: Iterable[Transition]) -> list[Transition]:
    """Each log keeps its own order, even if its clock went back. The logs are merged by time."""
    logs: dict[tuple[str, str], list[Transition]] = defaultdict(list)
    for each in transitions:
        logs[each.role, each.log].append(each)
    merged = heapq.merge(*map(_ranked, logs.values()), key=itemgetter(0))
    return [each for _, each in merged]


def _ranked(log: list[Transition]) -> Iterator[tuple[tuple[float, int], Transition]]:
    latest = 0.0
    for each in sorted(log, key=lambda each: (each.offset, each.time)):
        latest = max(latest, each.time)
        yield (latest, _STAGE.get(each.event, 0)), each
