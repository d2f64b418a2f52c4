"""How much longer than in earlier runs each stage's jobs take, and will take."""

from collections.abc import Sequence
from math import sqrt
from typing import Final, NamedTuple

from condorwatch.models.forecast.averages import median, weighted_mean
from condorwatch.models.forecast.history import EarlierRun
from condorwatch.models.forecast.progress import Progress, StageProgress
from condorwatch.schema.shape import Stage

# A run time within this share and these seconds of the usual one is ordinary scatter.
SCATTER: Final = 0.15
SCATTER_S: Final = 5.0
STRAGGLER_REST: Final = 0.5  # an overdue job is nearer its end if others of its stage have ended
SHORT_JOB_S: Final = 15.0  # shorter jobs are bookkeeping, which a slow pool hardly delays


class Outlook(NamedTuple):
    """What to assume about the part of a slowdown that cannot be seen yet."""

    overdue_rest: float  # the share of its age that an overdue job still needs
    spread_to_others: float  # how much of the slowdown the stages that are yet to run will suffer
    patience: float  # how many times the ordinary scatter a job may run over before it is overdue


# The first and the last give the ends of the interval.
HOPEFUL: Final = Outlook(0.0, 0.0, 1.0)
LIKELY: Final = Outlook(0.5, 1.0, 0.5)
GLOOMY: Final = Outlook(2.5, 2.0, 0.0)


class Usual(NamedTuple):
    """One stage's run times in the earlier runs, in seconds."""

    mean_run: float
    longest: float


def usual_times(
    stages: Sequence[Stage], progress: Progress, runs: Sequence[EarlierRun]
) -> dict[int, Usual]:
    """The usual run times of the stages that have begun to run, by their position."""
    found = {}
    for at, stage in enumerate(stages):
        key = stage.key
        if (seen := progress.stages.get(key)) and seen.cohorts:
            earlier = [run.stages[key] for run in runs]
            longest = median([then.longest for then in earlier]) if seen.running else 0.0
            found[at] = Usual(median([then.mean_run for then in earlier]), longest)
    return found


def slowdowns(
    stages: Sequence[Stage],
    progress: Progress,
    usual: dict[int, Usual],
    run: EarlierRun,
    now: float,
    outlook: Outlook,
) -> list[float]:
    """How many times as long as usual each stage's jobs are expected to take, at least 1."""
    losses, weights = {}, {}
    for at, times in usual.items():
        loss, witnesses = _loss(progress.stages[stages[at].key], times, now, outlook)
        if witnesses:
            losses[at] = loss
            # Jobs that ran together are not independent, and long jobs tell more than short ones.
            weights[at] = sqrt(witnesses) * times.mean_run**2
    if not any(losses.values()):
        return [1.0] * len(stages)
    overall = outlook.spread_to_others * weighted_mean((losses[at], weights[at]) for at in losses)
    seen_on = weighted_mean((usual[at].mean_run + 1, weights[at]) for at in losses)
    of_type = {stages[at].type: loss for at, loss in losses.items()}
    factors = []
    for at, stage in enumerate(stages):
        run_time = run.stages[stage.key].mean_run + 1
        # A longer job is expected to lose as many seconds as were seen, and a short one hardly any.
        loss = overall * min(1.0, seen_on / run_time) / (1 + (SHORT_JOB_S / run_time) ** 4)
        if at not in losses:
            loss = of_type.get(stage.type, loss)
        elif progress.stages[stage.key].done:
            loss = losses[at]
        else:
            loss = max(loss, losses[at])
        factors.append(1 + loss)
    return factors


def _loss(seen: StageProgress, usual: Usual, now: float, outlook: Outlook) -> tuple[float, float]:
    """The share by which a stage's jobs exceed their usual time, and how many jobs show it."""
    overdue = usual.longest + outlook.patience * (SCATTER * usual.longest + SCATTER_S)
    expected = max(usual.mean_run, seen.mean_run)
    rest = outlook.overdue_rest * (STRAGGLER_REST if seen.done else 1.0)
    run_times = [(seen.mean_run, float(seen.done))]
    for age, jobs in seen.ages(now):
        if age > overdue:
            run_times.append((max(expected, age * (1 + rest)), jobs))
        elif age > usual.mean_run or seen.done:  # or the quick jobs, which end first, would decide
            run_times.append((max(expected, age), jobs * min(1.0, age / (usual.mean_run + 1))))
    excess = weighted_mean(run_times) - usual.mean_run
    scatter = SCATTER * usual.mean_run + SCATTER_S
    # This is 0 within the scatter, and soon approaches the whole excess beyond it.
    seconds = excess - scatter**2 / excess if excess > scatter else 0.0
    return seconds / (usual.mean_run + 1), sum(jobs for _, jobs in run_times)
