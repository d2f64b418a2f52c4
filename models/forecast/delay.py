"""Which job type is behind a run's lateness, and whether its jobs run or wait too long."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Final, Literal, NamedTuple

from condorwatch.models.forecast.averages import median
from condorwatch.models.forecast.history import EarlierRun
from condorwatch.models.forecast.progress import Progress
from condorwatch.models.forecast.slowdown import SCATTER

SLOW: Final = 1.5  # jobs that take this many times their usual time explain a long queue


class TypeDelay(NamedTuple):
    """The job type that has lost the most time, with its longest time now and in earlier runs."""

    type: str
    part: Literal["run", "wait"]
    seconds: float  # so far, where jobs are still running or waiting
    usual: float


def worst_delay(progress: Progress, runs: Sequence[EarlierRun], now: float) -> TypeDelay | None:
    """With no earlier run, nothing is usual, so this names the longest run time or wait."""
    delays: list[tuple[float, TypeDelay]] = []  # each with the seconds that it has cost
    for key, seen in progress.stages.items():
        earlier = [run.stages[key] for run in runs if key in run.stages]
        run_time = max([seen.longest, *(age for age, _ in seen.ages(now))])
        usual_run = median([then.longest for then in earlier])
        wait, usual_wait = seen.longest_wait(now), median([then.longest_wait for then in earlier])
        running = TypeDelay(seen.type, "run", run_time, usual_run)
        waiting = TypeDelay(seen.type, "wait", wait, usual_wait)
        delays.append((run_time - usual_run, running))
        # Slow jobs keep their slots, so they are also behind the wait of the jobs after them.
        slow = bool(earlier) and run_time > SLOW * usual_run
        delays.append((wait - usual_wait, running if slow else waiting))
    cost, worst = max(delays, key=itemgetter(0), default=(0.0, None))
    return worst if worst and cost > SCATTER * worst.usual else None
