"""What a run's jobs have done so far, in a size that depends only on the number of stages."""

from bisect import bisect_right
from operator import attrgetter
from typing import Final

from msgspec import Struct

from condorwatch.models.learners.statistics import MovingMean
from condorwatch.schema.shape import MOST_STAGES, stage_key

MEMORY: Final = 200  # jobs after which a mean run time fades, so that it follows a slowdown
WINDOW: Final = 32  # recent starts from which the run's share of the pool is judged
MOST_COHORTS: Final = 16  # enough to tell old running jobs from young ones
MOST_MARKS: Final = 256  # enough to place a run to within 1% of its jobs
OTHER_TYPES: Final = "(others)"  # the jobs of any further types share one stage

_first_start = attrgetter("first_start")


class RecentRunTime(MovingMean):
    """The mean run time of a stage that has had more than `MEMORY` jobs."""

    __slots__ = ()
    rate = 1 / MEMORY


class Cohort(Struct, array_like=True, gc=False):
    """Jobs of one stage that started one after another."""

    first_start: float
    last_start: float
    started: int = 0
    running: int = 0
    start_sum: float = 0.0  # of those that are running


class StageProgress(Struct, array_like=True):
    """One stage's jobs. Times are seconds after the run began."""

    key: str
    type: str
    first_submit: float
    idle: int = 0
    running: int = 0
    done: int = 0
    last_end: float = 0.0
    longest: float = 0.0  # run time
    waited: float = 0.0  # the longest wait of a job that has started
    idle_since: float = 0.0  # when it last went from no idle job to one
    run_sum: float = 0.0
    recent_run: RecentRunTime | None = None
    cohorts: list[Cohort] = []
    cohort_size: int = 1
    held: int = 0
    failures: int = 0  # attempts
    starts: int = 0
    wait_sum: float = 0.0  # of those starts
    memory_mb: int = 0  # the most that a job used

    @property
    def jobs(self) -> int:
        return self.idle + self.running + self.held + self.done

    @property
    def mean_run(self) -> float:
        return self.recent_run.value if self.recent_run else self.run_sum / max(1, self.done)

    @property
    def mean_wait(self) -> float:
        return self.wait_sum / max(1, self.starts)

    def longest_wait(self, now: float) -> float:
        """The longest wait of a job that has started, or the time that none has started for."""
        since = self.cohorts[-1].last_start if self.cohorts else 0.0
        return max(self.waited, now - max(since, self.idle_since) if self.idle else 0.0)

    def add_running(self, at: float) -> None:
        cohorts = self.cohorts
        # Jobs that start together share a cohort, so that a start time finds its cohort again.
        if not cohorts or (at > cohorts[-1].last_start and cohorts[-1].started >= self.cohort_size):
            if len(cohorts) == MOST_COHORTS:
                self.cohorts = cohorts = list(map(_merged, cohorts[::2], cohorts[1::2]))
                self.cohort_size *= 2
            cohorts.append(Cohort(at, at))
        cohort = self._cohort(at)
        cohort.started += 1
        cohort.running += 1
        cohort.start_sum += at
        self.running += 1
        if at > cohort.last_start:
            cohort.last_start = at

    def remove_running(self, started: float) -> None:
        cohort = self._cohort(started)
        cohort.running -= 1
        cohort.start_sum -= started
        self.running -= 1

    def add_done(self, run_time: float, at: float) -> None:
        if self.done == MEMORY:
            self.recent_run = RecentRunTime(self.mean_run)
        if self.recent_run:
            self.recent_run.update(run_time)
        self.run_sum += run_time
        self.done += 1
        self.last_end = at
        if run_time > self.longest:
            self.longest = run_time

    def ages(self, now: float) -> list[tuple[float, int]]:
        """How long jobs have been running, and how many have run for about that long."""
        return [
            (max(0.0, now - cohort.start_sum / cohort.running), cohort.running)
            for cohort in self.cohorts
            if cohort.running > 0
        ]

    def _cohort(self, started: float) -> Cohort:
        cohorts = self.cohorts
        if started >= cohorts[-1].first_start:
            return cohorts[-1]
        return cohorts[max(0, bisect_right(cohorts, started, key=_first_start) - 1)]


class Progress(Struct):
    """One run's jobs. Its methods take Unix seconds, and each takes constant time.

    A job is queued before it starts, and a started job either succeeds or stops. One that stops
    and will be tried again is queued again, as is one that is released.
    """

    began: float = 0.0
    stages: dict[str, StageProgress] = {}
    running: int = 0
    done: int = 0
    peak: int = 0  # the most jobs that ran at once
    last_end: float = 0.0
    last_stop: float = 0.0  # when a job last left a slot, for any reason
    slots: list[int] = []  # how many jobs ran when the latest ones that waited for a slot started
    marks: list[float] = []  # when every `mark_step`th job succeeded
    mark_step: int = 1
    from_start: bool = True  # every job was seen from its submission
    clusters: int = 0
    factories: dict[str, str] = {}  # the stage's key for each cluster that is materialized late
    sub_dags: dict[str, None] = {}  # the live jobs that run one

    def stage(self, job_type: str, level: int = 0, at: float = 0.0) -> StageProgress:
        """The stage of such jobs. It is new if the first one is submitted at `at`."""
        key = stage_key(job_type, level)
        if (stage := self.stages.get(key)) is not None:
            return stage
        if len(self.stages) >= MOST_STAGES:
            key, job_type = stage_key(OTHER_TYPES), OTHER_TYPES
        return self.stages.setdefault(key, StageProgress(key, job_type, at - self.began))

    def usable_slots(self) -> int:
        """How many jobs the pool lets this run have at once, or 0 if it has met no such limit."""
        return max(self.running, *self.slots) if self.slots else 0

    def starved_for(self, now: float) -> float:
        """For how long jobs have been idle with none running, `now` seconds into the run."""
        waiting = [stage.idle_since for stage in self.stages.values() if stage.idle]
        if self.running or not waiting:
            return 0.0
        return max(0.0, now - max(self.last_stop, min(waiting)))

    def queue(self, stage: StageProgress, at: float) -> None:
        """Notes that a job has become idle."""
        if not stage.idle:
            stage.idle_since = at - self.began
        stage.idle += 1

    def start(self, stage: StageProgress, queued: float, at: float) -> None:
        """Notes that a job that had been idle since `queued` has started."""
        stage.idle -= 1
        stage.starts += 1
        stage.wait_sum += at - queued
        if at - queued > stage.waited:
            stage.waited = at - queued
        stage.add_running(at - self.began)
        self.running += 1
        if self.running > self.peak:
            self.peak = self.running
        if queued - self.began < stage.last_end:  # it outwaited a whole job of its own stage
            self.slots.append(self.running)
            del self.slots[:-WINDOW]

    def stop(self, stage: StageProgress, started: float, at: float) -> None:
        """Notes that a running job failed, or was evicted, held or removed."""
        stage.remove_running(started - self.began)
        self.running -= 1
        self.last_stop = at - self.began

    def succeed(self, stage: StageProgress, started: float, at: float) -> None:
        """Notes that a running job has succeeded."""
        self.stop(stage, started, at)
        self.last_end = max(self.last_end, at - self.began)
        stage.add_done(max(0.0, at - started), self.last_end)
        self.done += 1
        if self.done % self.mark_step == 0:
            self.marks.append(self.last_end)
            if len(self.marks) == MOST_MARKS:
                del self.marks[::2]
                self.mark_step *= 2


def _merged(first: Cohort, second: Cohort) -> Cohort:
    return Cohort(
        first.first_start,
        second.last_start,
        first.started + second.started,
        first.running + second.running,
        first.start_sum + second.start_sum,
    )
