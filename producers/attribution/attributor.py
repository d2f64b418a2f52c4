"""Attributes the transitions of one log, through its rotations and replacements."""

from dataclasses import dataclass, field
from math import inf
from typing import Final

from condorwatch.producers.attribution.known_jobs import KnownJob, Queued, RecentJobs
from condorwatch.producers.attribution.workflows import DagWorkflow, KnownWorkflows
from condorwatch.producers.diagnosis.diagnoser import Diagnoser
from condorwatch.producers.masking import excerpt, name_excerpt
from condorwatch.producers.submit.catalog import Catalog, Description
from condorwatch.schema.transitions import Diagnosis, Event, Transition, WorkflowFacts

REDECLARE_S: Final = 1800
_AFTERWARDS_S: Final = 3600  # by then the engine may have forgotten that a job has ended
_KEPT_DECLARATIONS: Final = 10_000
_FEW_JOBS: Final = 20
_SMALL_DAG: Final = 200

_ENDS: Final = frozenset({Event.SUCCEEDED, Event.FAILED, Event.REMOVED})
_DIAGNOSED: Final = _ENDS | {
    Event.HELD, Event.EVICTED, Event.ERROR, Event.PRE_FAILED, Event.POST_FAILED,
    Event.SUBMIT_FAILED, Event.WORKFLOW_ENDED,
}  # fmt: skip
_PLAIN: Final = frozenset({Event.SUBMITTED, Event.STARTED, Event.STAGING_IN, Event.STAGING_OUT})
_OF_MANAGER: Final[dict[str, str]] = {
    Event.STARTED: Event.WORKFLOW_STARTED,
    Event.EVICTED: Event.WORKFLOW_INTERRUPTED,
    Event.HELD: Event.HELD,
    Event.RELEASED: Event.RELEASED,
    **dict.fromkeys(_ENDS, Event.WORKFLOW_ENDED),
}
AFTER_JOB: Final = frozenset({Event.POST_SUCCEEDED, Event.POST_FAILED})
OF_WORKFLOW: Final = frozenset(
    {Event.WORKFLOW_STARTED, Event.WORKFLOW_INTERRUPTED, Event.WORKFLOW_ENDED, Event.PROGRESS}
)


@dataclass
class AttributionState:
    """What the scopes of one source share."""

    catalog: Catalog
    diagnoser: Diagnoser
    workflows: KnownWorkflows
    recent: RecentJobs = field(default_factory=RecentJobs)
    fresh_after: float = inf  # a later event has only just happened
    crowded: bool = False  # so many logs are followed that each must take little memory
    queued: dict[str, Queued] = field(default_factory=dict)  # by job, from discovery
    surveyed: float = inf  # the jobs of earlier events are in `queued`


class Attributor:
    """By itself it attributes nothing, which suits a daemon's log."""

    __slots__ = ("__weakref__", "_context", "_declared", "jobs")

    def __init__(self, context: AttributionState) -> None:
        self._context = context
        self._declared: dict[str, tuple[WorkflowFacts, float]] = {}  # and until when that holds
        self.jobs: dict[str | None, KnownJob] = {}  # those that this log shows no end of

    def _identify(self, transition: Transition) -> KnownJob | None:
        """Whose transition this is, if the log has not told yet; None if it is the source's."""
        return None

    def workflow_ids(self) -> set[str]:
        """The workflows that are not up to date while this log is not."""
        return {known.workflow.id for known in list(self.jobs.values())}

    def known_until(self) -> float:
        """Events from this time on cannot be attributed yet."""
        return inf

    def recall(self, transitions: list[Transition]) -> None:
        """Learns from transitions that were sent before a restart."""
        self.attribute(transitions, judge=False)
        self._declared.clear()

    def attribute(self, transitions: list[Transition], judge: bool = True) -> list[Transition]:
        """Fills them in, and puts a declaration before each workflow's first use."""
        result: list[Transition] = []
        jobs, append, submitted = self.jobs, result.append, Event.SUBMITTED
        declared, until = None, 0.0
        for transition in transitions:
            known = None if transition.event == submitted else jobs.get(transition.job)
            if known is None and (known := self._meet(transition)) is None:
                append(transition)
                continue
            if known.manager and not self._as_manager(transition, known):
                continue
            facts = known.workflow.facts
            if facts is not declared or transition.time >= until:
                declared, until = facts, self._declare(facts, transition.time, result)
            transition.workflow = facts.id
            transition.node = known.node
            if transition.event not in _PLAIN:
                self._conclude(transition, known, judge)
            append(transition)
        if self._context.crowded and len(jobs) <= _FEW_JOBS:
            self._shrink()
        return result

    def _shrink(self) -> None:
        """Keeps only what each description says of its job, since its files may be edited."""
        for job, known in self.jobs.items():
            if isinstance(known.workflow, DagWorkflow):
                shrinks = (known.workflow.facts.nodes or 0) <= _SMALL_DAG
            else:
                shrinks = job not in self._context.queued
            if shrinks and known.description:
                known.description = known.description.evaluated(job)

    def _describe(self, known: KnownJob, job: str | None) -> Description | None:
        if known.node and isinstance(known.workflow, DagWorkflow):
            return self._context.workflows.read(known.workflow).describe(known.node)
        return None

    def _meet(self, transition: Transition) -> KnownJob | None:
        if transition.event == Event.FAULT or (known := self._identify(transition)) is None:
            return None
        job = transition.job
        if known.description and (transition.event == Event.SUBMITTED or not known.submitted):
            transition.facts = known.description.facts
        if job is None or transition.event in OF_WORKFLOW or transition.event in AFTER_JOB:
            return known
        if not known.submitted:
            known.submitted = transition.time
            self._context.recent.note(job, known)
        elif known.ended and transition.event != Event.SUBMITTED:
            if transition.time >= known.ended + _AFTERWARDS_S:
                transition.event, transition.detail = Event.BELATED, {"event": transition.event}
            return known  # an event that comes after the end
        self.jobs[job] = known
        return known

    def _conclude(self, transition: Transition, known: KnownJob, judge: bool) -> None:
        context = self._context
        if transition.event in _DIAGNOSED:
            if transition.event in _ENDS and transition.job and self.jobs.pop(transition.job, None):
                known.ended = known.ended or transition.time
                context.recent.note(transition.job, known)
            if judge:
                live = transition.time > context.fresh_after
                description = known.description or self._describe(known, transition.job)
                context.diagnoser.diagnose(transition, description, live=live)
            return
        if transition.reason:
            transition.reason = excerpt(transition.reason)
        if detail := transition.detail:  # a grid resource is often a URL
            detail |= {
                key: name_excerpt(each) for key, each in detail.items() if isinstance(each, str)
            }

    def _as_manager(self, transition: Transition, known: KnownJob) -> bool:
        """Turns an event of DAGMan's own job into its workflow's; False if that needs none."""
        event = _OF_MANAGER.get(transition.event)
        if event is None or (event == transition.event and known.workflow.facts.parent):
            return False  # a sub-DAG's hold is told as its node's
        if transition.event in _ENDS:
            self.jobs.pop(transition.job, None)
        if transition.event == Event.REMOVED:
            transition.diagnosis = Diagnosis("user")
        transition.event = event
        transition.host = transition.slot = transition.cpu = transition.facts = None
        return True

    def _declare(self, facts: WorkflowFacts, time: float, result: list[Transition]) -> float:
        last = self._declared.get(facts.id)
        if last is None or last[0] is not facts or time >= last[1]:
            if len(self._declared) > len(self.jobs) + _KEPT_DECLARATIONS:
                self._declared.clear()
            last = self._declared[facts.id] = facts, time + REDECLARE_S
            result.append(Transition(time, Event.WORKFLOW, workflow=facts.id, about=facts))
        return last[1]
