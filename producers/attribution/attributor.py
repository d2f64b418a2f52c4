"""Attributes the transitions of one log, through its rotations and replacements."""

import socket
from dataclasses import dataclass, field
from functools import lru_cache
from math import inf
from sys import intern
from typing import Final, NamedTuple

from condorwatch.producers.attribution.known_jobs import KnownJob, QueuedJob, RecentJobs
from condorwatch.producers.attribution.workflows import DagWorkflow, KnownWorkflows
from condorwatch.producers.classads.policy import PolicyJudge
from condorwatch.producers.diagnosis.diagnoser import Diagnoser
from condorwatch.producers.masking import excerpt, name_excerpt
from condorwatch.producers.submit.catalog import Catalog, Description
from condorwatch.producers.submit.requests import has_memory_retries
from condorwatch.schema.transitions import Diagnosis, Event, Transition, WorkflowFacts

REDECLARE_S: Final = 1800  # an engine that joins late learns each workflow within this time
_AFTERWARDS_S: Final = 3600  # by then the engine may have forgotten that a job has ended
_KEPT_DECLARATIONS: Final = 10_000  # forgetting one only makes it be declared again
_FEW_JOBS: Final = 20  # more jobs than this save memory by sharing one description
_SMALL_DAG: Final = 200  # so do the nodes of a larger DAG

_ENDS: Final = frozenset({Event.SUCCEEDED, Event.FAILED, Event.REMOVED})
_DIAGNOSED: Final = _ENDS | {
    Event.HELD, Event.EVICTED, Event.ERROR, Event.PRE_FAILED, Event.POST_FAILED,
    Event.SUBMIT_FAILED, Event.WORKFLOW_ENDED,
}  # fmt: skip
_PLAIN: Final = frozenset({
    Event.SUBMITTED, Event.STARTED, Event.STAGING_IN, Event.STAGING_OUT, Event.QUEUED_IN,
    Event.QUEUED_OUT, Event.STAGED_OUT, Event.SAMPLED,
})  # fmt: skip
_OF_DAGMAN_JOB: Final[dict[str, str]] = {
    Event.SUBMITTED: Event.WORKFLOW_QUEUED,
    Event.STARTED: Event.WORKFLOW_STARTED,
    Event.EVICTED: Event.WORKFLOW_INTERRUPTED,
    Event.HELD: Event.HELD,
    Event.RELEASED: Event.RELEASED,
    **dict.fromkeys(_ENDS, Event.WORKFLOW_ENDED),
}
AFTER_JOB: Final = frozenset({Event.POST_SUCCEEDED, Event.POST_FAILED})
OF_WORKFLOW: Final = frozenset({
    Event.WORKFLOW_STARTED, Event.WORKFLOW_INTERRUPTED, Event.WORKFLOW_ENDED,
    Event.WORKFLOW_QUEUED, Event.WORKFLOW_REFUSED, Event.PROGRESS,
})  # fmt: skip
_OF_FACTORY: Final = frozenset({Event.FACTORY_PAUSED, Event.FACTORY_RESUMED, Event.FACTORY_ENDED})


@dataclass
class AttributionState:
    """What the attributors of one source share."""

    catalog: Catalog
    diagnoser: Diagnoser
    workflows: KnownWorkflows
    recent: RecentJobs = field(default_factory=RecentJobs)
    policies: PolicyJudge = field(default_factory=PolicyJudge)
    queued: dict[str, QueuedJob] = field(default_factory=dict)  # by job, from discovery


class PollState(NamedTuple):
    """What holds for every log during one poll."""

    final: bool = False  # the present end of each log is its last
    until: float = inf  # later events are left out
    fresh_after: float = inf  # a later event has only just happened
    many_logs: bool = False  # so many logs are followed that each must take little memory
    ads_known_until: float = inf  # the jobs of earlier events are in `AttributionState.queued`


@lru_cache(256)
def _remote_schedd(host: str) -> str | None:
    """A schedd is named after its host. This machine's own may not be, and needs no name."""
    is_here = host.partition(".")[0] == socket.gethostname().partition(".")[0]
    return intern(name_excerpt(host)) if host and not is_here else None


class Attributor:
    """Gives one log's transitions their workflow. This base gives none, as for a daemon's log."""

    __slots__ = ("__weakref__", "_declared", "_schedd", "_shared", "jobs")

    def __init__(self, shared: AttributionState) -> None:
        self._shared = shared
        self._declared: dict[str, tuple[WorkflowFacts, float]] = {}  # and until when that holds
        self._schedd: str | None = None  # a reader gives it with the first submission
        self.jobs: dict[str | None, KnownJob] = {}  # those that this log shows no end of

    def _identify(self, transition: Transition) -> KnownJob | None:
        """The job of a transition that is new to this log; None if it belongs to no workflow."""
        return None

    def workflow_ids(self) -> set[str]:
        """The workflows that are not up to date while this log is not."""
        return {known.workflow.id for known in list(self.jobs.values())}

    def known_until(self, transitions: list[Transition], state: PollState) -> float:
        """Events from this time on cannot be attributed yet."""
        return inf

    def find_sub_dags(self) -> None:
        """Learns which DAGs this log's workflow runs, before any of them is declared."""

    def relearn(self, transitions: list[Transition], state: PollState) -> None:
        """Learns from transitions that were sent before a restart."""
        self.attribute(transitions, state, diagnose=False)
        self._declared.clear()

    def attribute(
        self, transitions: list[Transition], state: PollState, diagnose: bool = True
    ) -> list[Transition]:
        """Fills them in, and puts a declaration before each workflow's first use."""
        result: list[Transition] = []
        jobs, submitted = self.jobs, Event.SUBMITTED
        declared, until, judged = None, 0.0, self._shared.policies.judged
        for transition in transitions:
            known = None if transition.event == submitted else jobs.get(transition.job)
            if known is None and (known := self._first_seen(transition)) is None:
                result.append(transition)
                continue
            if known.dagman and not self._as_workflow_event(transition, known):
                continue
            facts = known.workflow.facts
            if facts is not declared or transition.time >= until:
                declared, until = facts, self._declare(facts, transition.time, result)
            transition.workflow = facts.id
            transition.node = known.node
            policy = known.description.shared.policy if known.description else None
            if policy or transition.event in judged:
                self._shared.policies.judge(transition, policy, facts.owner, evaluate=diagnose)
            if transition.event not in _PLAIN:
                self._add_details(transition, known, state, diagnose)
            result.append(transition)
        if state.many_logs and len(jobs) <= _FEW_JOBS:
            self._shrink()
        return result

    def _shrink(self) -> None:
        """Keeps only what each description says of its job, since its files may be edited."""
        for job, known in self.jobs.items():
            if isinstance(known.workflow, DagWorkflow):
                shrinks = (known.workflow.facts.nodes or 0) <= _SMALL_DAG
            else:
                shrinks = job not in self._shared.queued
            if shrinks:
                known.shrink(job)

    def _describe(self, known: KnownJob, job: str | None) -> Description | None:
        if known.node and isinstance(known.workflow, DagWorkflow):
            return self._shared.workflows.read(known.workflow).describe(known.node)
        return None

    def _first_seen(self, transition: Transition) -> KnownJob | None:
        if transition.event == Event.FAULT or (known := self._identify(transition)) is None:
            return None
        job = transition.job
        if transition.event == Event.SUBMITTED and transition.detail:
            self._schedd = _remote_schedd(str(transition.detail.pop("schedd", "")))
            transition.detail = transition.detail or None
        if self._schedd and not known.workflow.facts.schedd:
            known.workflow.learn(schedd=self._schedd)
        if transition.event == Event.WORKFLOW_STARTED and transition.detail:  # from a dagman.out
            version = str(transition.detail.pop("version", ""))
            transition.detail = transition.detail or None
            if (has := has_memory_retries(version)) is not None:
                known.workflow.learn(has_memory_retries=has)
        if transition.event in _OF_FACTORY:
            return known
        if known.description and (transition.event == Event.SUBMITTED or not known.submitted):
            transition.facts = known.description.facts
        if job is None or transition.event in OF_WORKFLOW or transition.event in AFTER_JOB:
            return known
        if not known.submitted:
            known.note_submitted(transition.time)
            self._shared.recent.note(job, known)
        elif known.ended and transition.event != Event.SUBMITTED:
            if transition.time >= known.ended + _AFTERWARDS_S:
                transition.event, transition.detail = Event.BELATED, {"event": transition.event}
            return known  # an event that comes after the end
        self.jobs[job] = known
        return known

    def _add_details(
        self, transition: Transition, known: KnownJob, state: PollState, diagnose: bool
    ) -> None:
        shared = self._shared
        if transition.event in _DIAGNOSED:
            if transition.event in _ENDS and transition.job and self.jobs.pop(transition.job, None):
                known.note_ended(transition.time)
                shared.recent.note(transition.job, known)
            if diagnose:
                live = transition.time > state.fresh_after
                description = known.description or self._describe(known, transition.job)
                shared.diagnoser.diagnose(transition, description, live=live)
            return
        if transition.reason:
            transition.reason = excerpt(transition.reason)
        if detail := transition.detail:  # a grid resource is often a URL
            detail |= {
                key: name_excerpt(each) for key, each in detail.items() if isinstance(each, str)
            }

    def _as_workflow_event(self, transition: Transition, known: KnownJob) -> bool:
        """Turns an event of DAGMan's own job into its workflow's; False if that needs none."""
        event = _OF_DAGMAN_JOB.get(transition.event)
        if event is None or (event == transition.event and known.workflow.facts.parent):
            return False  # a sub-DAG's hold is reported as its node's
        if transition.event in _ENDS:
            self.jobs.pop(transition.job, None)
        if transition.event == Event.REMOVED:
            reason = transition.reason or ""
            by_user = not reason or "condor_rm" in reason or "(by user " in reason
            line = None if by_user else excerpt(reason)
            transition.diagnosis = Diagnosis("user" if by_user else "policy", line=line)
        transition.event = event
        transition.host = transition.slot = transition.cpu = transition.facts = None
        transition.usage = transition.site = None
        return True

    def _declare(self, facts: WorkflowFacts, time: float, result: list[Transition]) -> float:
        last = self._declared.get(facts.id)
        if last is None or last[0] is not facts or time >= last[1]:
            if len(self._declared) > len(self.jobs) + _KEPT_DECLARATIONS:
                self._declared.clear()
            last = self._declared[facts.id] = facts, time + REDECLARE_S
            result.append(Transition(time, Event.WORKFLOW, workflow=facts.id, about=facts))
        return last[1]
