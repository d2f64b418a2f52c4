"""What is clearly different in a run from the last one that succeeded."""

from collections.abc import Iterator, Sequence
from typing import Final

from condorwatch.models.forecast.averages import weighted_mean
from condorwatch.models.forecast.history import EarlierRun, EarlierStage
from condorwatch.models.forecast.progress import Progress, StageProgress
from condorwatch.schema.alerts import to_datetime
from condorwatch.schema.forecast import Difference, LastGoodRun, Measure

CLEAR_FACTOR: Final = 1.3  # runs of the same work scatter by less
# Smaller changes are not worth a line. A wait scatters by a few negotiation cycles.
LEAST_CHANGE: Final = {"run_seconds": 30, "wait_seconds": 180, "memory_mb": 100, "failures": 1}
MOST_DONE: Final = 0.9  # quick and small jobs end first, so a fall shows only after this share
MOST_DIFFERENCES: Final = 20


def compare(progress: Progress, runs: Sequence[EarlierRun], now: float) -> LastGoodRun | None:
    """None unless a run that began before this one had some of its job types."""
    by_type: dict[str, list[StageProgress]] = {}
    for stage in progress.stages.values():
        by_type.setdefault(stage.type, []).append(stage)
    for run in reversed(runs):
        before: dict[str, list[EarlierStage]] = {}
        for then in run.stages.values():
            if then.type in by_type:
                before.setdefault(then.type, []).append(then)
        if before and run.began < progress.began:
            found = [
                difference
                for name, stages in before.items()
                for difference in _differences(by_type[name], stages, now - progress.began)
            ]
            found.sort(key=lambda each: min(each.now, each.before) / max(each.now, each.before))
            return LastGoodRun(to_datetime(run.began), run.span, found[:MOST_DIFFERENCES])
    return None


def _differences(
    stages: list[StageProgress], before: list[EarlierStage], now: float
) -> Iterator[Difference]:
    ended = [(stage.mean_run, stage.done) for stage in stages]
    running = [ages for stage in stages for ages in stage.ages(now)]
    figures: dict[Measure, tuple[float, float]] = {
        "run_seconds": (
            max(weighted_mean(ended), weighted_mean(ended + running)),
            weighted_mean((then.mean_run, then.jobs) for then in before),
        ),
        "wait_seconds": (
            weighted_mean((stage.mean_wait, stage.done + stage.running) for stage in stages),
            weighted_mean((then.mean_wait, then.jobs) for then in before),
        ),
        "memory_mb": (
            max(stage.memory_mb for stage in stages),
            max(then.memory_mb for then in before),
        ),
        "failures": (
            sum(stage.failures for stage in stages),
            sum(then.failures for then in before),
        ),
    }
    expected = max(sum(then.jobs for then in before), sum(stage.jobs for stage in stages))
    complete = sum(stage.done for stage in stages) >= MOST_DONE * expected
    for measure, (value, usual) in figures.items():
        if measure == "memory_mb" and not (value and usual):
            continue  # one of the logs did not say
        clear = value > CLEAR_FACTOR * usual or (complete and usual > CLEAR_FACTOR * value)
        if clear and abs(value - usual) >= LEAST_CHANGE[measure]:
            yield Difference(stages[0].type, measure, round(value), round(usual))
