"""What is kept of a workflow's earlier runs."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from typing import Final

from msgspec import Struct

from condorwatch.models.forecast.progress import Progress
from condorwatch.schema.shape import Stage

SIZE_TOLERANCE: Final = 0.1  # a stage with this share more or fewer jobs is still the same work


class EarlierStage(Struct, array_like=True, frozen=True):
    """How one stage went. Times are in seconds."""

    type: str
    jobs: int
    mean_run: float
    longest: float
    first_wait: float  # from its first submission to its first start
    longest_wait: float
    after_parents: float  # from its parents' last end to its own, which may be negative
    shares: tuple[float, ...]  # rising shares of its jobs, up to 1
    rests: tuple[float, ...]  # from the start of the job at each share to the stage's end
    mean_wait: float
    memory_mb: int
    failures: int

    def rest(self, share: float) -> float:
        """How long the stage went on after this share of its jobs had started."""
        at = min(bisect_left(self.shares, share), len(self.shares) - 1)
        if at == 0:
            return self.rests[0]
        part = (share - self.shares[at - 1]) / (self.shares[at] - self.shares[at - 1])
        return self.rests[at - 1] + part * (self.rests[at] - self.rests[at - 1])


class EarlierRun(Struct, array_like=True, frozen=True):
    """One run that succeeded."""

    began: float
    span: float
    jobs: int
    stages: dict[str, EarlierStage]
    marks: tuple[float, ...]
    mark_step: int

    def is_like(self, stages: Sequence[Stage]) -> bool:
        """Whether this run had the same stages, of about the same sizes."""
        if len(stages) != len(self.stages):
            return False
        for stage in stages:
            then = self.stages.get(stage.key)
            if then is None or abs(stage.jobs - then.jobs) > SIZE_TOLERANCE * then.jobs:
                return False
        return True

    def time_at(self, share: float) -> float:
        """When this share of its jobs had succeeded."""
        done = min(share, 1.0) * self.jobs
        at = int(done // self.mark_step)
        before = self.marks[at - 1] if at else 0.0
        after = self.marks[at] if at < len(self.marks) else self.span
        step = min(self.mark_step, self.jobs - at * self.mark_step)
        return before + (after - before) * (done - at * self.mark_step) / max(1, step)


def record(stages: Sequence[Stage], progress: Progress) -> EarlierRun:
    """What to keep of a run that has just succeeded."""
    seen = [progress.stages.get(stage.key) for stage in stages]
    ends = [now.last_end if now else 0.0 for now in seen]
    kept = {}
    for stage, now in zip(stages, seen, strict=True):
        if now is None or not now.done:
            continue  # all its jobs were removed
        counts = list(accumulate((cohort.started for cohort in now.cohorts), initial=0))
        starts: dict[int, float] = {}  # by how many jobs had started
        for cohort, before, after in zip(now.cohorts, counts, counts[1:], strict=False):
            starts[before + 1] = cohort.first_start
            starts[after] = cohort.last_start
        kept[stage.key] = EarlierStage(
            stage.type,
            now.done,
            round(now.run_sum / now.done, 2),
            now.longest,
            now.cohorts[0].first_start - now.first_submit,
            now.waited,
            now.last_end - max((ends[parent] for parent in stage.parents), default=0.0),
            tuple(round(count / counts[-1], 6) for count in starts),
            tuple(now.last_end - start for start in starts.values()),
            round(now.mean_wait, 2),
            now.memory_mb,
            now.failures,
        )
    marks = tuple(progress.marks)
    return EarlierRun(
        progress.began, progress.last_end, progress.done, kept, marks, progress.mark_step
    )
