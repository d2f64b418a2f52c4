"""Remembers the memory samples of running jobs, for the events that give no usage themselves."""

from typing import Final

from msgspec import Struct

from condorwatch.caches import drop_older_half
from condorwatch.producers.formats.usage import with_peak, with_reason
from condorwatch.schema.transitions import Event, Transition, Usage

# This is before the starter's first regular update. A shorter job reports its memory as it ends.
SEND_AFTER_S: Final = 240
SEND_FROM_MB: Final = 128  # the smallest slot, by default
SEND_GROWTH: Final = 1.5  # so that even a job that grows to 100 GB sends only 17 samples
SAME_STOP_S: Final = 30  # an eviction and a hold this close together stop the same attempt
_KEPT_JOBS: Final = 200_000  # more than one access point runs at a time

STOPS: Final = frozenset({Event.SUCCEEDED, Event.FAILED, Event.EVICTED, Event.HELD, Event.REMOVED})


class _RunningAttempt(Struct, gc=False):
    send_from: float  # the time from which a sample is worth sending
    send_from_mb: float = SEND_FROM_MB  # and the size
    peak_mb: int = 0
    eviction: tuple[float, Usage | None] | None = None


class RunningAttempts:
    """Says which samples tell something new, and completes the usage at an attempt's end."""

    __slots__ = ("_attempts",)

    def __init__(self) -> None:
        self._attempts: dict[str | None, _RunningAttempt] = {}

    def start(self, job: str | None, time: float) -> None:
        self._attempts[job] = _RunningAttempt(time + SEND_AFTER_S)
        if len(self._attempts) > _KEPT_JOBS:
            drop_older_half(self._attempts, _KEPT_JOBS)

    def sample(self, job: str | None, time: float, memory: int) -> bool:
        """Whether it is worth sending. None is, for a job whose start is not in this log."""
        attempt = self._attempts.get(job)
        if attempt is None or attempt.eviction or not memory:
            return False
        if memory > attempt.peak_mb:
            attempt.peak_mb = memory
        if memory < attempt.send_from_mb or time < attempt.send_from:
            return False
        attempt.send_from_mb = memory * SEND_GROWTH
        return True

    def stop(self, stop: Transition) -> None:
        attempt, usage = self._attempts.pop(stop.job, None), stop.usage
        if attempt and attempt.eviction:
            when, evicted = attempt.eviction
            if stop.event == Event.HELD and stop.time <= when + SAME_STOP_S:
                usage = evicted
        elif attempt and attempt.peak_mb and not (usage and usage.memory_mb):
            usage = with_peak(usage, attempt.peak_mb)
        stop.usage = with_reason(usage, stop.reason) if stop.reason else usage
        if stop.event == Event.EVICTED:
            earlier = attempt.eviction if attempt else None
            self._attempts[stop.job] = _RunningAttempt(
                0, eviction=earlier or (stop.time, stop.usage)
            )
            drop_older_half(self._attempts, _KEPT_JOBS)
