"""Sets the queue beside the logs, and tells only what the logs have not."""

from collections import deque
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Final

from msgspec.structs import replace

from condorwatch.producers.attribution.attributor import AttributionState, Attributor
from condorwatch.producers.attribution.known_jobs import KnownJob, Queued
from condorwatch.producers.formats import job_ad_state
from condorwatch.producers.formats.job_ad_state import (
    COMPLETED,
    HELD,
    IDLE,
    OVER,
    RUNNING,
    JobAdState,
)
from condorwatch.producers.formats.job_ads import Ad, Snapshot, job_id, moment, stamp, text
from condorwatch.producers.formats.kinds import EVENT_ROLES
from condorwatch.producers.schedd import workflow_of_ad
from condorwatch.producers.schedd.workflow_of_ad import Placement, WorkflowResolver
from condorwatch.producers.submit.cluster import AD_ATTRIBUTES
from condorwatch.producers.tail.hang_timeout import Runner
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
REFUSED_FOR_S: Final = 60  # a shorter wait needs no explanation
_VANILLA: Final = 5  # the one universe whose ads have the CPU time of a running job
_SUBMITTED_ON_HOLD: Final = 15
_STAMP_SLACK_S: Final = 2
_BATCH: Final = 500

Live = dict[tuple[str, str], KnownJob]  # by workflow and job


@dataclass(slots=True)
class Tracked:
    """A job that has been in the queue."""

    placement: Placement
    first_seen: float
    logs: list[str]
    gone: float = 0.0
    logged: bool = False
    story: JobAdState | None = None  # while only its ads tell of it
    last_ad: Ad | None = None  # from the history
    hold_told: bool = False
    observed: float = 0.0  # when its CPU time, or that it is still held, was last told
    refusal: str | None = None


class _Sighting:
    """An ad, as something that may block on its job's file system."""

    __slots__ = ("ad", "device", "path")

    def __init__(self, ad: Ad) -> None:
        self.ad = ad
        self.path = text(ad, "Iwd") or "/"
        self.device = "/".join(self.path.split("/", 3)[:3])


class _AdScope(Attributor):
    __slots__ = ("_known",)

    def tell(self, known: KnownJob, transitions: list[Transition]) -> list[Transition]:
        self._known = replace(known, submitted=known.submitted or transitions[0].time)
        told = self.attribute(transitions)
        self.jobs.clear()
        return told

    def _identify(self, transition: Transition) -> KnownJob:
        return self._known


class QueueReconciler:
    """`learn` from each batch of ads, let the logs be read, and then `judge`.

    Both are generators that pause now and then, so that a large queue holds nothing up. The logs
    get `patience` seconds to show a job, and `grace` seconds to show the end of one that has gone.
    """

    def __init__(
        self,
        context: AttributionState,
        logs: OpenLogs,
        placer: WorkflowResolver,
        run: Runner,
        grace: float = 0,
    ) -> None:
        self.tracked: dict[str, Tracked] = {}
        self.on_new: Callable[[Ad, Tracked], None] | None = None
        self.all_are_logged = False  # there is a global event log
        self._context = context
        self._logs = logs
        self._placer = placer
        self._run = run
        self._grace = grace
        self._patience = grace / 3
        self._scope = _AdScope(context)
        self._pending: dict[str, Ad] = {}
        self._missing: dict[tuple[str, str], float] = {}  # since when
        self._told: list[Transition] = []

    def learn(self, ads: list[Ad], now: float) -> Iterator[None]:
        def see(sighting: _Sighting) -> None:
            ad, job = sighting.ad, job_id(sighting.ad)
            if tracked := self.tracked.get(job) or self._track(ad, job, now):
                tracked.gone = 0
                self._pending[job] = ad

        self._placer.begin()
        yield from self._each(sorted(ads, key=lambda ad: ad["ClusterId"]), see)

    def judge(
        self, now: float, snapshot: Snapshot | None, behind: Collection[str] = ()
    ) -> Iterator[list[Transition]]:
        live = self._live()
        pending, self._pending = self._pending, {}
        for _ in self._each(list(pending.values()), lambda each: self._tell(each.ad, live, now)):
            yield self._take()
        if snapshot:
            self._miss(snapshot, live, behind)
        yield self._take()

    def at_once(self, snapshot: Snapshot) -> list[Transition]:
        """For logs that have been read up to the snapshot's time."""
        deque(self.learn(snapshot.ads, snapshot.time), 0)
        return [each for part in self.judge(snapshot.time, snapshot) for each in part]

    def forget(self, before: float) -> list[Tracked]:
        """Drops the jobs that left the queue before that time."""
        jobs = [job for job, each in self.tracked.items() if 0 < each.gone < before]
        for job in jobs:
            self._context.queued.pop(job, None)
            self._pending.pop(job, None)
        return [self.tracked.pop(job) for job in jobs]

    def _each(self, ads: list[Ad], action: Callable[[_Sighting], None]) -> Iterator[None]:
        for start in range(0, len(ads), _BATCH):
            self._run(map(_Sighting, ads[start : start + _BATCH]), action)
            yield None

    def _take(self) -> list[Transition]:
        told, self._told = self._told, []
        return told

    def _track(self, ad: Ad, job: str, now: float) -> Tracked | None:
        placed = self._placer.place(ad)
        if placed is None:
            return None
        logs = workflow_of_ad.logs_of(ad, placed)
        tracked = self.tracked[job] = Tracked(placed, now, logs)
        if placed.uid is not None:
            self._context.queued[job] = Queued(placed.known, placed.uid, moment(ad, "QDate", now))
        if self.on_new:
            self.on_new(ad, tracked)
        return tracked

    def _live(self) -> Live:
        """The jobs whose event log shows no end."""
        lanes = [each for each in self._logs.lanes.values() if each.file.kind in EVENT_ROLES]
        return {
            (known.workflow.id, job): known
            for lane in sorted(lanes, key=lambda each: each.precedence, reverse=True)
            for job, known in list(lane.scope.jobs.items())
            if job and not known.manager
        }

    def _tell(self, ad: Ad, live: Live, now: float) -> None:
        job = job_id(ad)
        tracked = self.tracked[job]
        known = tracked.placement.known
        if known.manager:
            self._confirm_hold(ad, tracked, now)
            return
        tracked.first_seen = min(tracked.first_seen, now)  # the clock may have been set back
        if not tracked.logged:
            recent = self._context.recent.find(job, known.workflow.facts.path)
            tracked.logged = bool(known.submitted) or (known.workflow.id, job) in live
            tracked.logged |= recent is not None and recent.workflow is known.workflow
        over = ad["JobStatus"] in OVER
        transitions: list[Transition] = []
        if tracked.logged:
            tracked.story, tracked.last_ad = None, ad if over else None
            on_hold = ad["JobStatus"] == HELD and ad.get("HoldReasonCode") == _SUBMITTED_ON_HOLD
            if on_hold and not tracked.hold_told:
                tracked.hold_told = True  # its log makes it look idle
                transitions.append(job_ad_state.hold_of(ad, moment(ad, "QDate", now) or now))
        elif (tracked.logs or self.all_are_logged) and now < tracked.first_seen + self._patience:
            self._pending.setdefault(job, ad)
            return
        elif tracked.story or not (over and known.node):  # a node log is long, but loses nothing
            tracked.story = tracked.story or JobAdState()
            if tracked.story.status not in OVER:
                transitions += tracked.story.resume(ad, now)
        if observation := _observe(ad, tracked, now):
            transitions.append(observation)
        if transitions:
            self._told += self._scope.tell(known, transitions)
        self._confirm_hold(ad, tracked, now)

    def _confirm_hold(self, ad: Ad, tracked: Tracked, now: float) -> None:
        """It is diagnosed as a hold is, since the engine may have forgotten the job."""
        if ad["JobStatus"] != HELD:
            return
        since = moment(ad, "EnteredCurrentStatus", now) or tracked.first_seen
        if now < max(since, tracked.observed) + STILL_HELD_EVERY_S:
            return
        tracked.observed = now
        for each in self._scope.tell(tracked.placement.known, [job_ad_state.hold_of(ad, now)]):
            if each.event == Event.HELD:
                each.event, each.detail = Event.OBSERVED, {"held": True}
            self._told.append(each)

    def _miss(self, snapshot: Snapshot, live: Live, behind: Collection[str]) -> None:
        now = snapshot.time
        present = {job_id(ad): ad["JobStatus"] for ad in snapshot.ads}
        covered = set()
        for job, tracked in self.tracked.items():
            known, runs = tracked.placement.known, tracked.placement.runs
            if job not in present:
                tracked.gone = tracked.gone or now
            if tracked.story and tracked.story.status not in OVER:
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
            if present.get(job, COMPLETED) == COMPLETED and known.submitted < now - _STAMP_SLACK_S:
                missing[key] = since = self._missing.get(key, now)
                if now >= since + self._grace:
                    missing[key] = float("inf")
                    self._told += self._scope.tell(known, [self._last_word(job, known, now)])
        self._missing = missing

    def _last_word(self, job: str, known: KnownJob, now: float) -> Transition:
        """Nothing waits for a plain job's log, so the history's word will do in its place."""
        tracked = self.tracked.get(job)
        if tracked and tracked.last_ad and not known.node:
            return job_ad_state.end_of(tracked.last_ad, now)
        return Transition(now, Event.VANISHED, role=Role.QUEUE, job=job)


def _observe(ad: Ad, tracked: Tracked, now: float) -> Transition | None:
    since = moment(ad, "EnteredCurrentStatus", now) or now
    if ad["JobStatus"] == RUNNING and ad.get("JobUniverse") == _VANILLA:
        tracked.refusal = None
        if now >= max(since, tracked.observed) + CPU_EVERY_S:
            tracked.observed = now
            return replace(job_ad_state.event(ad, Event.OBSERVED, now), cpu=job_ad_state.cpu_of(ad))
    elif ad["JobStatus"] == IDLE and since + REFUSED_FOR_S <= stamp(ad, "LastRejMatchTime"):
        refusal = text(ad, "LastRejMatchReason")
        if refusal and refusal != tracked.refusal:
            tracked.refusal = refusal
            return replace(job_ad_state.event(ad, Event.OBSERVED, now), reason=refusal)
    return None
