"""Sums what each run's attempts used and lost. It raises no alert."""

from typing import Final

from msgspec import Struct, field
from msgspec.structs import replace

from condorwatch.models.detectors.base import Detector
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.shares import listed, rounded, share_named, summed
from condorwatch.models.state.structs import (
    FAILED,
    HELD,
    REMOVED,
    RUNNING,
    SUCCEEDED,
    UNKNOWN,
    Job,
    Workflow,
)
from condorwatch.schema.status import WorkflowStatus
from condorwatch.schema.totals import Breakdown, Share, Totals
from condorwatch.schema.transitions import Event, Plan, Resources, Transition, Usage
from condorwatch.sizes import MB_PER_GB

EVICTED: Final = "evicted"
SCRIPT_EVENTS: Final = (Event.PRE_FAILED, Event.POST_FAILED, Event.SUBMIT_FAILED)
HOLD_FOLLOWS_S: Final = 2  # HTCondor may log a hold as an eviction first, and then as the hold
# A year's report reads some 200,000 records, so each names only this many hosts and other things.
LISTED_HOSTS, LISTED_NAMES = 12, 50
# Some pools log the CPU time of a whole machine's past for a job that ran for seconds.
MOST_CORES: Final = 256
NO_REQUESTS, NO_USAGE = Resources(), Usage()


class EndedAttempt(Struct, gc=False):
    """What is counted of one attempt."""

    outcome: str  # the name of its count in `Totals`
    cause: str | None  # None unless it was lost
    job: str
    type: str
    host: str | None
    site: str | None
    hours: float
    cpu: float | None
    usage: Usage
    requests: Resources


class RunShares(Struct, omit_defaults=True):
    """This run's totals, by name."""

    types: dict[str, Share] = {}
    causes: dict[str, Share] = {}
    hosts: dict[str, Share] = {}
    sites: dict[str, Share] = {}
    evictions: dict[str, EndedAttempt] = {}  # by job; not counted yet, since a hold may follow


class SourceShares(Struct):
    """The totals of all the runs since the source's first record, for the metrics."""

    totals: Totals = field(default_factory=Totals)
    causes: dict[str, Share] = {}
    runs: dict[str, int] = {}  # that are over, by outcome


RUN_TOTALS = Memory("RunTotals", RunShares)
SOURCE_TOTALS = Memory("SourceTotals", SourceShares)


class RunTotals(Detector):
    """Sums the hours of each run and of the source, for statuses, summaries and metrics.

    It counts each attempt once, when it ends.
    """

    name = kind = "run_totals"
    only_reports = True

    def on_run_began(self, workflow: Workflow) -> None:
        RUN_TOTALS.forget(workflow)

    def on_ended(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        if job.facts.subdag is not None:
            return  # DAGMan takes no slot, and its jobs count in their own run
        outcome, found = job.state, transition.diagnosis
        if outcome == SUCCEEDED:
            if not found or found.missing_outputs or found.record_missing:
                self._count(workflow, _attempt(job, transition, SUCCEEDED, None))
                return
            outcome = FAILED  # it exited 0, but its files show that it failed
        cause = found.cause if found else outcome
        if outcome != FAILED:
            outcome, cause = REMOVED, job.hold.cause if job.hold else cause
        attempt = _attempt(job, transition, outcome, None if job.facts.service else cause)
        self._count(workflow, self._with_eviction(workflow, job, attempt))

    def on_interrupted(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        if job.facts.subdag is not None:
            return
        found, policy = transition.diagnosis, transition.policy
        if job.state == HELD:
            if transition.event == Event.HELD and not (found and found.expected):
                attempt = _attempt(job, transition, HELD, found.cause if found else HELD)
                self._count(workflow, self._with_eviction(workflow, job, attempt))
            return
        cause: str | None = found.cause if found else EVICTED
        if policy and policy.plan == Plan.CONTINUE:
            cause = None
        attempt = _attempt(job, transition, EVICTED, cause)
        if not transition.role:  # only the next start shows it, and that may be days later
            attempt = replace(attempt, hours=0.0)
        self.on_deadline(workflow, job.id)
        RUN_TOTALS.of(workflow).evictions[job.id] = attempt
        self.schedule(workflow, workflow.now + HOLD_FOLLOWS_S, job.id)

    def on_deadline(self, workflow: Workflow, key: str) -> None:
        if eviction := RUN_TOTALS.of(workflow).evictions.pop(key, None):
            self._count(workflow, eviction)

    def on_run_ended(self, workflow: Workflow) -> None:
        for job_id in list(RUN_TOTALS.of(workflow).evictions):
            self.on_deadline(workflow, job_id)
        runs, outcome = SOURCE_TOTALS.of(self._site).runs, workflow.outcome
        outcome = UNKNOWN if outcome == RUNNING else outcome
        runs[outcome] = runs.get(outcome, 0) + 1

    def on_failed(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        if transition.event in SCRIPT_EVENTS:
            cause = transition.diagnosis.cause if transition.diagnosis else "script"
            attempt = _attempt(job, transition, "script_failures", cause)
            self._count(workflow, replace(attempt, hours=0.0, host=None, site=None))

    def report(self, workflow: Workflow, status: WorkflowStatus) -> None:
        if run := RUN_TOTALS.get(workflow):
            status.totals = rounded(summed(Totals(), run.types.values()))
            status.by = Breakdown(
                type=listed(run.types, LISTED_NAMES),
                cause=listed(run.causes, LISTED_NAMES),
                host=listed(run.hosts, LISTED_HOSTS),
                site=listed(run.sites, LISTED_HOSTS),
            )

    def _with_eviction(self, workflow: Workflow, job: Job, attempt: EndedAttempt) -> EndedAttempt:
        """An eviction just before a hold or a removal was the same end of the same attempt."""
        evictions = RUN_TOTALS.of(workflow).evictions
        if not (job.staging_in or job.started) and (first := evictions.pop(attempt.job, None)):
            usage = first.usage if attempt.usage is NO_USAGE else attempt.usage
            return replace(first, outcome=attempt.outcome, cause=attempt.cause, usage=usage)
        return attempt

    def _count(self, workflow: Workflow, attempt: EndedAttempt) -> None:
        run, source = RUN_TOTALS.of(workflow), SOURCE_TOTALS.of(self._site)
        lost = attempt.cause is not None
        own_type = share_named(run.types, attempt.type, lost)
        _add_all(own_type, attempt)
        _add_all(source.totals, attempt)
        shares = [own_type]
        if attempt.host:
            shares.append(share_named(run.hosts, attempt.host, lost))
            _add_time(shares[-1], attempt)
        if attempt.site:
            shares.append(share_named(run.sites, attempt.site, lost))
            _add_time(shares[-1], attempt)
        if attempt.cause is not None:
            for causes in (run.causes, source.causes):
                shares.append(share_named(causes, attempt.cause, lost))
                _add_all(shares[-1], attempt)
            for share in shares:
                share.example = share.example or attempt.job


def _attempt(job: Job, end: Transition, outcome: str, cause: str | None) -> EndedAttempt:
    began, usage = job.staging_in or job.started, end.usage or NO_USAGE
    return EndedAttempt(
        outcome,
        cause,
        job.key,
        job.facts.type,
        job.host if job.started else None,  # or else it is an earlier attempt's
        job.site if job.started else None,
        max(0.0, end.time - began) / 3600 if began else 0.0,
        end.cpu,
        usage,
        usage.requested or job.facts.requests or NO_REQUESTS,
    )


def _add_time(totals: Totals, attempt: EndedAttempt) -> None:
    totals.slot_hours += attempt.hours
    if attempt.outcome == SUCCEEDED:  # by far the commonest, so it is spared the lookup by name
        totals.succeeded += 1
        return
    setattr(totals, attempt.outcome, getattr(totals, attempt.outcome) + 1)
    if attempt.cause is not None:
        totals.slot_hours_lost += attempt.hours


def _add_all(totals: Totals, attempt: EndedAttempt) -> None:
    _add_time(totals, attempt)
    hours, usage, requests = attempt.hours, attempt.usage, attempt.requests
    if not hours:
        return
    if attempt.cause is not None:
        _add_loss(totals, attempt)
    cpus = requests.cpus or 1
    if attempt.cpu is not None and attempt.cpu <= 3600 * hours * max(MOST_CORES, 2 * cpus):
        totals.cpu_hours_used += attempt.cpu / 3600
        totals.cpu_hours_requested += cpus * hours
    if usage.memory_mb is not None and requests.memory_mb:
        totals.memory_gb_hours_used += usage.memory_mb * hours / MB_PER_GB
        totals.memory_gb_hours_requested += requests.memory_mb * hours / MB_PER_GB
    if usage.disk_mb is not None and requests.disk_mb:
        totals.disk_gb_hours_used += usage.disk_mb * hours / MB_PER_GB
        totals.disk_gb_hours_requested += requests.disk_mb * hours / MB_PER_GB
    if usage.gpus is not None and requests.gpus:
        totals.gpu_hours_used += usage.gpus * hours
        totals.gpu_hours_requested += requests.gpus * hours


def _add_loss(totals: Totals, attempt: EndedAttempt) -> None:
    hours, requests = attempt.hours, attempt.requests
    if attempt.outcome == HELD:
        totals.lost_to_holds += hours
    elif attempt.outcome == EVICTED:
        totals.lost_to_evictions += hours
    else:
        totals.lost_to_failures += hours
    totals.cpu_hours_lost += (requests.cpus or 1) * hours
    totals.gpu_hours_lost += (requests.gpus or 0) * hours
    totals.memory_gb_hours_lost += (requests.memory_mb or 0) * hours / MB_PER_GB
