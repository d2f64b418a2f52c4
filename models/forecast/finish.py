"""The time that a run has left, by whichever method its history allows."""

from collections.abc import Sequence
from functools import partial
from typing import Final

from condorwatch.models.forecast import from_history, from_shape
from condorwatch.models.forecast.history import EarlierRun
from condorwatch.models.forecast.progress import Progress
from condorwatch.models.forecast.time_left import SubDagsLeft, TimeLeft
from condorwatch.schema.forecast import Basis
from condorwatch.schema.shape import Stage

# Fewer runs, or runs whose times differ by more than this factor, may have done other work under
# the same name. The interval then reaches as far as it would without them.
ROUTINE_RUNS: Final = 3
ROUTINE_SPREAD: Final = 1.5


def time_left(
    stages: Sequence[Stage],
    progress: Progress,
    earlier: Sequence[EarlierRun],
    now: float,
    limit: int = 0,
    sub_dags: SubDagsLeft | None = None,
) -> tuple[TimeLeft, Basis] | None:
    """The forecast at `now`, or None where no known work is left.

    It assumes that every job will succeed. `limit` is the throttle of the whole workflow.

    Examples
    --------
    >>> progress = Progress(began=0.0)
    >>> align = progress.stage("align")
    >>> for _ in range(1000):
    ...     progress.queue(align, at=0.0)
    >>> for minute in range(500):
    ...     progress.start(align, queued=0.0, at=60.0 * minute)
    ...     progress.succeed(align, started=60.0 * minute, at=60.0 * minute + 60)
    >>> left, basis = time_left([Stage("align", jobs=1000)], progress, [], now=30_000.0)
    >>> round(left.expected / 60), basis
    (501, 'this_run')
    """
    if progress.done >= sum(stage.jobs for stage in stages):
        return None
    elapsed, sub_dags = max(0.0, now - progress.began), sub_dags or {}
    known = _known_run_times(stages, earlier)
    by_shape = partial(from_shape.time_left, stages, limit, progress, known, sub_dags, elapsed)
    alike = [run for run in earlier if run.is_like(stages)]
    if not alike:
        return by_shape(), "this_run" if progress.done or progress.running or known else "wait"
    left = from_history.time_left(stages, progress, alike, elapsed)
    spans = [run.span for run in alike]
    if len(spans) < ROUTINE_RUNS or max(spans) > ROUTINE_SPREAD * min(spans):
        left = left._replace(most=max(left.most, by_shape().most))
    inner = [each.left for running in sub_dags.values() for each in running]
    return TimeLeft(*map(max, zip(left, *inner, strict=True))), "earlier_runs"


def _known_run_times(stages: Sequence[Stage], earlier: Sequence[EarlierRun]) -> dict[str, float]:
    """The mean run time of each of these types, in the latest run that had it."""
    types = {stage.type for stage in stages}
    before = (then for run in earlier for then in run.stages.values())
    return {then.type: then.mean_run for then in before if then.type in types}
