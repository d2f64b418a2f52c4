"""Remembers the memory samples of running jobs, for the events that give no usage themselves."""

from typing import Final

from msgspec import Struct

from condorwatch.caches import drop_older_half
from condorwatch.producers.formats.usage import with_peak, with_reason
from condorwatch.schema.transitions import Event, Transition, Usage

NEWS_AFTER_S: Final = 240  # before the starter's first regular update; a shorter job's end tells
NEWS_FROM_MB: Final = 128  # the smallest slot, by default
NEWS_GROWTH: Final = 1.5  # so that even a job that grows to 100 GB sends only 17 samples
SAME_STOP_S: Final = 30  # an eviction and a hold this close together stop the same attempt
_KEPT_JOBS: Final = 200_000  # more than one access point runs at a time

_STOPS: Final = frozenset({Event.SUCCEEDED, Event.FAILED, Event.EVICTED, Event.HELD, Event.REMOVED})
_CONCERNED: Final = _STOPS | {Event.STARTED, Event.SAMPLED}


class _Attempt(Struct, gc=False):
    news_from: float  # the time from which a sample is worth sending
    news_mb: float = NEWS_FROM_MB  # and the size
    peak_mb: int = 0
    eviction: tuple[float, Usage | None] | None = None


class RunningJobs:
    """Drops the samples that tell nothing new, and completes the usage at an attempt's end."""

    __slots__ = ("_attempts",)

    def __init__(self) -> None:
        self._attempts: dict[str | None, _Attempt] = {}

    def merge(self, transitions: list[Transition]) -> list[Transition]:
        attempts, kept = self._attempts, []
        for each in transitions:
            if (event := each.event) in _CONCERNED:
                if event == Event.STARTED:
                    attempts[each.job] = _Attempt(each.time + NEWS_AFTER_S)
                elif event != Event.SAMPLED:
                    self._stop(each)
                elif not self._is_news(each):
                    continue
            kept.append(each)
        drop_older_half(attempts, _KEPT_JOBS)
        return kept

    def _is_news(self, sample: Transition) -> bool:
        """Nothing is known of a job whose start is not in this log, so its samples are dropped."""
        attempt = self._attempts.get(sample.job)
        memory = sample.usage.memory_mb if sample.usage else None
        if attempt is None or attempt.eviction or not memory:
            return False
        attempt.peak_mb = max(attempt.peak_mb, memory)
        if memory < attempt.news_mb or sample.time < attempt.news_from:
            return False
        attempt.news_mb = memory * NEWS_GROWTH
        return True

    def _stop(self, stop: Transition) -> None:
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
            self._attempts[stop.job] = _Attempt(0, eviction=earlier or (stop.time, stop.usage))
