"""Compares the queue with the logs, and reports only what the logs do not show."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from operator import itemgetter
from typing import Final

from msgspec.structs import replace

from condorwatch.producers.attribution.attributor import AttributionState, Attributor, PollState
from condorwatch.producers.attribution.known_jobs import KnownJob, QueuedJob
from condorwatch.producers.formats import job_ad_state
from condorwatch.producers.formats.job_ad_state import (
    COMPLETED,
    HELD,
    OVER,
    RUNNING,
    JobAdState,
)
from condorwatch.producers.formats.job_ads import (
    Ad,
    QueueListing,
    job_id,
    text,
    timestamp_in,
)
from condorwatch.producers.schedd import workflow_of_ad
from condorwatch.producers.schedd.workflow_of_ad import ResolvedAd, WorkflowResolver
from condorwatch.producers.submit.cluster import AD_ATTRIBUTES
from condorwatch.producers.tail.hang_timeout import Runner, likely_mount
from condorwatch.producers.tail.open_logs import OpenLogs
from condorwatch.schema.transitions import Event, Role, Transition

_READ: Final = (
    *workflow_of_ad.ATTRIBUTES,
    *job_ad_state.ATTRIBUTES,
    *("EnteredHistoryTime", "LastRejMatchReason", "LastRejMatchTime"),
)
# The schedd spells each name as it was asked for, and descriptions take any spelling.
ATTRIBUTES: Final = list({name.lower(): name for name in (*AD_ATTRIBUTES, *_READ)}.values())
CPU_EVERY_S: Final = 1200  # the shadow refreshes an ad only every 15 minutes
STILL_HELD_EVERY_S: Final = 3600  # so that its alert, which takes days to expire, does not
_VANILLA: Final = 5  # the one universe whose ads have the CPU time of a running job
_SUBMITTED_ON_HOLD: Final = 15  # a HoldReasonCode
_TIMESTAMP_SLACK_S: Final = 2  # a job submitted this shortly before a listing may be absent from it
_CLUSTER: Final = itemgetter("ClusterId")
_BATCH: Final = 100  # ads between two chances to pause
_LOG_WAIT_SHARE: Final = 1 / 3  # of the grace period: how long a new job's log may take to show it

UnfinishedJobs = dict[tuple[str, str], KnownJob]  # by workflow and job


@dataclass(slots=True)
class TrackedJob:
    """A job that has been in the queue."""

    resolved: ResolvedAd
    first_seen: float
    logs: list[str]
    gone: float = 0.0
    logged: bool = False
    ad_state: JobAdState | None = None  # while it is known only from its ads
    last_ad: Ad | None = None  # from the history
    hold_reported: bool = False
    observed: float = 0.0  # when its CPU time, or that it is still held, was last reported


class _AdTask:
    """An ad, as something that may block on its job's file system."""

    __slots__ = ("ad", "device", "path")

    def __init__(self, ad: Ad) -> None:
        self.ad = ad
        self.path = text(ad, "Iwd") or "/"
        self.device = likely_mount(self.path)


class _AdAttributor(Attributor):
    __slots__ = ("_known",)

    def attribute_to(
        self, known: KnownJob, transitions: list[Transition], state: PollState
    ) -> list[Transition]:
        self._known = replace(known, submitted=known.submitted or transitions[0].time)
        found = self.attribute(transitions, state)
        self.jobs.clear()
        return found

    def _identify(self, transition: Transition) -> KnownJob:
        return self._known


class QueueReconciler:
    """Call `learn` with each batch of ads, let the logs be read, and then call `reconcile`.

    Both are generators that pause now and then, so that a large queue does not delay the logs.
    """

    def __init__(
        self,
        shared: AttributionState,
        logs: OpenLogs,
        resolver: WorkflowResolver,
        on_new_job: Callable[[Ad, TrackedJob], None] | None = None,
    ) -> None:
        self.tracked: dict[str, TrackedJob] = {}
        self._on_new_job = on_new_job
        self._all_are_logged = False  # there is a global event log
        self._shared = shared
        self._logs = logs
        self._resolver = resolver
        self._attributor = _AdAttributor(shared)
        self._pending: dict[str, Ad] = {}
        self._prepared: dict[str, ResolvedAd | None] = {}
        self._missing: dict[tuple[str, str], float] = {}  # since when
        self._found: list[Transition] = []

    def expect_all_logged(self, logged: bool) -> None:
        self._all_are_logged = logged

    def prepare(self, ads: list[Ad], run: Runner) -> Iterator[None]:
        """Does the slow part of `learn` ahead of it, without tracking the jobs yet."""

        def resolve(task: _AdTask) -> None:
            self._prepared[job_id(task.ad)] = self._resolver.resolve(task.ad)

        yield from _in_batches(sorted(ads, key=_CLUSTER), resolve, run)

    def learn(self, ads: list[Ad], now: float, run: Runner) -> Iterator[None]:
        def see(task: _AdTask) -> None:
            ad, job = task.ad, job_id(task.ad)
            if tracked := self.tracked.get(job) or self._track(ad, job, now):
                tracked.gone = 0
                self._pending[job] = ad

        self._resolver.begin()
        yield from _in_batches(sorted(ads, key=_CLUSTER), see, run)

    def reconcile(
        self,
        now: float,
        snapshot: QueueListing | None,
        state: PollState,
        run: Runner,
        grace: float = 0,
        behind: Collection[str] = (),
    ) -> Iterator[list[Transition]]:
        """The logs get `grace` seconds to show the end of a job that has left the queue."""

        def compare(task: _AdTask) -> None:
            self._reconcile_ad(task.ad, live, now, state, grace * _LOG_WAIT_SHARE)

        pending, self._pending = self._pending, {}
        live = self._live() if pending or snapshot else {}
        for _ in _in_batches(list(pending.values()), compare, run):
            yield self._take()
        if snapshot:
            for known, end in self._find_missing(snapshot, live, grace, behind):
                self._found += self._attributor.attribute_to(known, [end], state)
        yield self._take()

    def forget(self, before: float) -> list[TrackedJob]:
        """Drops the jobs that left the queue before that time."""
        jobs = [job for job, each in self.tracked.items() if 0 < each.gone < before]
        for job in jobs:
            self._shared.queued.pop(job, None)
            self._pending.pop(job, None)
        return [self.tracked.pop(job) for job in jobs]

    def _take(self) -> list[Transition]:
        found, self._found = self._found, []
        return found

    def _track(self, ad: Ad, job: str, now: float) -> TrackedJob | None:
        resolved = self._prepared.pop(job, None) or self._resolver.resolve(ad)
        if resolved is None:
            return None
        logs = workflow_of_ad.logs_of(ad, resolved)
        tracked = self.tracked[job] = TrackedJob(resolved, now, logs)
        if resolved.uid is not None:
            self._shared.queued[job] = QueuedJob(
                resolved.known, resolved.uid, timestamp_in(ad, "QDate", now)
            )
        if self._on_new_job:
            self._on_new_job(ad, tracked)
        return tracked

    def _live(self) -> UnfinishedJobs:
        """The jobs whose event log shows no end."""
        streams = [each for each in self._logs.streams.values() if each.file.kind.is_event_log]
        return {
            (known.workflow.id, job): known
            for stream in sorted(
                streams, key=lambda each: each.file.kind.attribution_rank, reverse=True
            )
            for job, known in list(stream.attributor.jobs.items())
            if job and not known.dagman
        }

    def _reconcile_ad(
        self, ad: Ad, live: UnfinishedJobs, now: float, state: PollState, log_wait: float
    ) -> None:
        job = job_id(ad)
        tracked = self.tracked[job]
        known = tracked.resolved.known
        if known.dagman:
            self._confirm_hold(ad, tracked, now, state)
            return
        tracked.first_seen = min(tracked.first_seen, now)  # the clock may have been set back
        if not tracked.logged:
            recent = self._shared.recent.find(job, known.workflow.facts.path)
            tracked.logged = bool(known.submitted) or (known.workflow.id, job) in live
            tracked.logged |= recent is not None and recent.workflow is known.workflow
        over = ad["JobStatus"] in OVER
        transitions: list[Transition] = []
        if tracked.logged:
            tracked.ad_state, tracked.last_ad = None, ad if over else None
            on_hold = ad["JobStatus"] == HELD and ad.get("HoldReasonCode") == _SUBMITTED_ON_HOLD
            if on_hold and not tracked.hold_reported:
                tracked.hold_reported = True  # its log makes it look idle
                transitions.append(job_ad_state.hold_of(ad, timestamp_in(ad, "QDate", now) or now))
        elif (tracked.logs or self._all_are_logged) and now < tracked.first_seen + log_wait:
            self._pending.setdefault(job, ad)
            return
        elif tracked.ad_state or not (over and known.node):  # a node's end will be in its DAG's log
            tracked.ad_state = tracked.ad_state or JobAdState()
            if tracked.ad_state.status not in OVER:
                transitions += tracked.ad_state.resume(ad, now)
        if observation := _observe(ad, tracked, now):
            transitions.append(observation)
        if transitions:
            self._found += self._attributor.attribute_to(known, transitions, state)
        self._confirm_hold(ad, tracked, now, state)

    def _confirm_hold(self, ad: Ad, tracked: TrackedJob, now: float, state: PollState) -> None:
        """It is diagnosed as a hold is, since the engine may have forgotten the job."""
        if ad["JobStatus"] != HELD:
            return
        since = timestamp_in(ad, "EnteredCurrentStatus", now) or tracked.first_seen
        if now < max(since, tracked.observed) + STILL_HELD_EVERY_S:
            return
        tracked.observed = now
        hold = job_ad_state.hold_of(ad, now)
        for each in self._attributor.attribute_to(tracked.resolved.known, [hold], state):
            if each.event == Event.HELD:
                each.event, each.detail = Event.OBSERVED, {"held": True}
            self._found.append(each)

    def _find_missing(
        self, snapshot: QueueListing, live: UnfinishedJobs, grace: float, behind: Collection[str]
    ) -> Iterator[tuple[KnownJob, Transition]]:
        """The jobs that have left the queue with no end in their logs, each one once."""
        now = snapshot.time
        present = {job_id(ad): ad["JobStatus"] for ad in snapshot.ads}
        covered = set()
        for job, tracked in self.tracked.items():
            known, runs = tracked.resolved.known, tracked.resolved.runs
            if job not in present:
                tracked.gone = tracked.gone or now
            if tracked.ad_state and tracked.ad_state.status not in OVER:
                live[known.workflow.id, job] = known
            # A saved listing may be of a few jobs. With a DAGMan, condor_q lists all of its jobs.
            if snapshot.complete:
                covered.add(known.workflow.id)
            if runs and (snapshot.complete or job in present):
                covered.add(runs.id)
        missing = {}
        for key, known in live.items():
            workflow, job = key
            if workflow not in covered or workflow in behind:
                continue
            if (
                present.get(job, COMPLETED) == COMPLETED
                and known.submitted < now - _TIMESTAMP_SLACK_S
            ):
                missing[key] = since = self._missing.get(key, now)
                if now >= since + grace:
                    missing[key] = float("inf")
                    yield known, self._end_of_missing_job(job, known, now)
        self._missing = missing

    def _end_of_missing_job(self, job: str, known: KnownJob, now: float) -> Transition:
        """The history can end a plain job. A node has vanished, as DAGMan waits for its log."""
        tracked = self.tracked.get(job)
        if tracked and tracked.last_ad and not known.node:
            return job_ad_state.end_of(tracked.last_ad, now)
        return Transition(now, Event.VANISHED, role=Role.QUEUE, job=job)


def _in_batches(ads: list[Ad], action: Callable[[_AdTask], None], run: Runner) -> Iterator[None]:
    for start in range(0, len(ads), _BATCH):
        run(map(_AdTask, ads[start : start + _BATCH]), action)
        yield None


def _observe(ad: Ad, tracked: TrackedJob, now: float) -> Transition | None:
    since = timestamp_in(ad, "EnteredCurrentStatus", now) or now
    has_cpu = ad["JobStatus"] == RUNNING and ad.get("JobUniverse") == _VANILLA
    if has_cpu and now >= max(since, tracked.observed) + CPU_EVERY_S:
        tracked.observed = now
        return replace(job_ad_state.event(ad, Event.OBSERVED, now), cpu=job_ad_state.cpu_of(ad))
    return None
