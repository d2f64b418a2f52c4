"""The time that a run has left, by whichever method its history allows."""

from collections.abc import Sequence

from condorwatch.models.forecast import from_history, from_shape
from condorwatch.models.forecast.history import EarlierRun
from condorwatch.models.forecast.progress import Progress
from condorwatch.models.forecast.time_left import SubDagsLeft, TimeLeft
from condorwatch.schema.forecast import Basis
from condorwatch.schema.shape import Stage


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
    if alike := [run for run in earlier if run.is_like(stages)]:
        left = from_history.time_left(stages, progress, alike, elapsed)
        inner = [each.left for running in sub_dags.values() for each in running]
        return TimeLeft(*map(max, zip(left, *inner, strict=True))), "earlier_runs"
    types = {stage.type for stage in stages}
    known = {
        then.type: then.mean_run
        for run in earlier
        for then in run.stages.values()
        if then.type in types
    }
    left = from_shape.time_left(stages, limit, progress, known, sub_dags, elapsed)
    return left, "this_run" if progress.done or progress.running or known else "wait"
