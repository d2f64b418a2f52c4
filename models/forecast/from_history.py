"""The time that a run has left, by comparison with earlier runs of the same shape."""

from collections.abc import Sequence
from math import sqrt
from typing import Final

from condorwatch.models.forecast.averages import median
from condorwatch.models.forecast.history import EarlierRun, EarlierStage
from condorwatch.models.forecast.progress import Progress, StageProgress
from condorwatch.models.forecast.slowdown import GLOOMY, HOPEFUL, LIKELY, slowdowns, usual_times
from condorwatch.models.forecast.time_left import TimeLeft
from condorwatch.schema.shape import Stage

# Early in a run the longest path is one of many, and only near the end does it decide alone.
PATH_ALONE_FROM: Final = 0.75
DEVIATIONS: Final = 3.0  # median deviations that cover 80%, given how few runs they come from
LEAST_MARGIN: Final = 0.025  # of the usual span, since a few runs may agree by chance
ONE_RUN_MARGIN: Final = 0.15  # the same after a single run, and it fades by the fourth
RECOVERY: Final = 0.5  # the share of even a proven slowdown that may yet go away
WORSENING: Final = 1.5  # and how much it may yet grow


def time_left(
    stages: Sequence[Stage], progress: Progress, runs: Sequence[EarlierRun], now: float
) -> TimeLeft:
    """The time left at the usual pace, plus what a slowdown adds, `now` seconds into the run."""
    usual_pace = [1.0] * len(stages)
    paths = [_longest_path(stages, progress, run, now, usual_pace) for run in runs]
    path, span = median(paths), median([run.span for run in runs])
    done = progress.done / sum(stage.jobs for stage in stages)
    by_count = median([run.span - run.time_at(done) for run in runs]) - (now - progress.last_end)
    vote = max(0.0, median([path, by_count, span - now]))
    trust = min(1.0, now / (now + path + 1) / PATH_ALONE_FROM)
    left = trust * path + (1 - trust) * vote

    at = min(range(len(runs)), key=lambda at: abs(paths[at] - path))
    least, likely, most = _delays(stages, progress, runs, runs[at], paths[at], now)
    scatter = DEVIATIONS * median([abs(run.span - span) for run in runs])
    floor = span * max(LEAST_MARGIN, ONE_RUN_MARGIN / len(runs) ** 1.5)
    margin = max(scatter, floor) * sqrt(min(1.0, left / (span + 1)))
    return TimeLeft(
        left + (likely if likely > margin else 0.0),  # a smaller delay is ordinary scatter
        max(0.0, left + (1 - RECOVERY) * min(least, likely) - margin),
        left + max(most, WORSENING * likely) + margin,
    )


def _delays(
    stages: Sequence[Stage],
    progress: Progress,
    runs: Sequence[EarlierRun],
    typical: EarlierRun,
    path: float,
    now: float,
) -> list[float]:
    """The seconds that slow jobs and a lack of slots add to the path, under each outlook."""
    usual = usual_times(stages, progress, runs)
    usual_wait = max(then.first_wait for then in typical.stages.values())
    starved = max(0.0, progress.starved_for(now) - usual_wait)
    delays = []
    for outlook in (HOPEFUL, LIKELY, GLOOMY):
        factors = slowdowns(stages, progress, usual, typical, now, outlook)
        slowed = _longest_path(stages, progress, typical, now, factors, outlook.overdue_rest)
        delays.append(slowed - path + outlook.overdue_rest * starved)
    return delays


def _longest_path(
    stages: Sequence[Stage],
    progress: Progress,
    run: EarlierRun,
    now: float,
    factors: Sequence[float],
    overdue_rest: float | None = None,
) -> float:
    """The seconds left if the rest goes as in that run, with each stage slowed by its factor.

    With an `overdue_rest`, overdue jobs and the slots that the run is getting count as well.
    """
    ends: list[float] = []
    for stage, factor in zip(stages, factors, strict=True):
        key = stage.key
        seen = progress.stages.get(key)
        if seen and seen.done >= stage.jobs:
            ends.append(seen.last_end)
            continue
        then, end = run.stages[key], now
        if seen is None or seen.done + seen.running + seen.idle < stage.jobs:
            gap = then.after_parents
            if gap > 0:
                gap += (factor - 1) * max(gap, then.mean_run)
            end = max(end, gap + max([ends[parent] for parent in stage.parents], default=0.0))
        if seen and (seen.idle or seen.running):
            end = max(end, _end_of_submitted(stage, seen, then, now, factor))
            if overdue_rest is not None:
                oldest = max((age for age, _ in seen.ages(now)), default=0.0)
                rest = overdue_rest * (oldest - then.longest)
                if seen.idle and (slots := progress.usable_slots()):
                    to_start = stage.jobs - seen.done - seen.running
                    rest = max(rest, to_start * factor * then.mean_run / slots)
                end = max(end, now + rest)
        ends.append(end)
    return max(ends) - now


def _end_of_submitted(
    stage: Stage, seen: StageProgress, then: EarlierStage, now: float, factor: float
) -> float:
    """When a stage ends if it goes on from its latest start as it did then."""
    started = seen.done + seen.running
    since = (
        seen.cohorts[-1].last_start if started else max(now, seen.first_submit + then.first_wait)
    )
    end = since + factor * then.rest(started / stage.jobs)
    return max(end, now + factor * then.mean_run) if seen.idle else end
