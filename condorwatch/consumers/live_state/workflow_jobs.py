"""The jobs of one workflow, which an engine of their own makes from its transitions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from operator import attrgetter
from typing import Final

from condorwatch.consumers.attempts import AttemptHistory
from condorwatch.consumers.explain.timeline import Timeline
from condorwatch.consumers.job_rows import JobCollector, JobRow
from condorwatch.consumers.live_state.kept_transitions import Feed, OpenFeed
from condorwatch.consumers.live_state.periods import (
    LIVE_STATES,
    JobPeriod,
    TypeTimeline,
    periods_of,
    type_timeline,
)
from condorwatch.models.engine import Engine
from condorwatch.models.state.structs import FAILED, HELD, IDLE, LOST, REMOVED, RUNNING, SUCCEEDED
from condorwatch.models.tracking.runs import over_at
from condorwatch.schema.status import WorkflowStatus
from condorwatch.schema.transitions import Event, Transition
from condorwatch.settings.detection import DetectionSettings

WORST_FIRST: Final = (FAILED, HELD, LOST, RUNNING, IDLE, REMOVED, SUCCEEDED)
_RANK: Final = {state: rank for rank, state in enumerate(WORST_FIRST)}


def job_key(job: JobRow | Timeline | Transition) -> str:
    """A node that failed before it was submitted has no job id."""
    return job.job or f"node {job.node}"


class JobFollower:
    """Takes only what is new from the feed, so a large workflow is read once."""

    def __init__(self, source: str, feed: Feed) -> None:
        self.steps: dict[str, list[Transition]] = {}
        self.periods: dict[str, list[JobPeriod]] = {}
        self.newest = 0.0
        self._feed = feed
        self._collector, self._attempts = JobCollector(), AttemptHistory()
        self._engine = Engine(source, DetectionSettings(), self._collector, brief=True)
        self._offsets: dict[str, int] = {}
        self._changed: set[str] = set()

    def read(self, workflow: WorkflowStatus) -> list[JobRow]:
        self._engine.process(self._noted(self._feed()))
        counts = workflow.counts
        if workflow.state != "running" and not counts.idle + counts.running + counts.held:
            self._end_abandoned_jobs()
        while self._changed:
            key = self._changed.pop()
            self.periods[key] = periods_of(self.steps[key])
        return self._collector.rows(self._attempts, self._engine.workflows())

    def _noted(self, transitions: Iterable[Transition]) -> Iterator[Transition]:
        for each in transitions:
            if each.log:
                if each.offset <= self._offsets.get(each.log, -1):
                    continue  # a shipper has sent it again
                self._offsets[each.log] = each.offset
            self.newest = max(self.newest, each.time)
            if (each.job or each.node) and (each.event != Event.OBSERVED or each.reason):
                self._changed.add(key := job_key(each))
                self.steps.setdefault(key, []).append(each)
            self._attempts.add([each])
            yield each

    def _end_abandoned_jobs(self) -> None:
        """The feed has no ticks, and only time ends the jobs that a finished run left behind."""
        for each in list(self._engine.workflows()):
            if each.ended and each.jobs:
                self._engine.process([Transition(max(self.newest, over_at(each)) + 1, Event.TICK)])


class WorkflowJobs:
    """One workflow's jobs at one moment."""

    def __init__(
        self, workflow: WorkflowStatus, open_feed: OpenFeed, earlier: "WorkflowJobs | None" = None
    ) -> None:
        """With `earlier`, only the transitions since then are read."""
        follower = (
            earlier._follower if earlier else JobFollower(workflow.source, open_feed(workflow))
        )
        self._follower: JobFollower = follower
        self.by_key = {job_key(row): row for row in follower.read(workflow)}
        rows = list(self.by_key.values())
        self.start, self.end = workflow.started.timestamp(), workflow.time.timestamp()
        if workflow.earlier_runs:
            rows = [row for row in rows if self._is_of_this_run(row)]
        self.rows = sorted(rows, key=lambda row: _RANK[row.state])  # of the latest run
        if workflow.state == "running":
            self.end = max(self.end, follower.newest)
        self.timelines = self._timelines()

    def steps(self, row: JobRow) -> list[Transition]:
        return self._follower.steps.get(job_key(row), [])[:]

    def periods(self, row: JobRow) -> list[JobPeriod]:
        """Without the last one if the job is over, but no log says when it ended."""
        periods = self._follower.periods.get(job_key(row), [])
        is_unknown = periods and periods[-1].stop is None and row.state not in LIVE_STATES
        return periods[:-1] if is_unknown else periods

    def _is_of_this_run(self, row: JobRow) -> bool:
        return row.state in LIVE_STATES or any(each.time >= self.start for each in self.steps(row))

    def _timelines(self) -> list[TypeTimeline]:
        by_type = defaultdict(list)
        for row in self.rows:
            by_type[row.type].append(self.periods(row))
        if self.end <= self.start:
            return []
        found = [
            type_timeline(name, list(chain.from_iterable(periods)), self.start, self.end)
            for name, periods in by_type.items()
        ]
        return sorted((each for each in found if each.levels), key=attrgetter("began", "type"))
