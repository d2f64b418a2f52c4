"""Tracks each job's state from events that may be missing, repeated, late or in several logs."""

from collections.abc import Callable
from sys import intern
from typing import Final

from condorwatch.models.detectors.hooks import Hooks
from condorwatch.models.forecast.counting import count_change, count_in, count_out
from condorwatch.models.observer import Observer
from condorwatch.models.state.structs import (
    FAILED,
    HELD,
    IDLE,
    LOST,
    RUNNING,
    SUCCEEDED,
    Job,
    Workflow,
    shared,
)
from condorwatch.models.state.windows import FAILURES, HOLDS, STARTS, SUBMITS, SUCCESSES
from condorwatch.models.tracking.clusters import PlainJobIndex, note_cluster
from condorwatch.models.tracking.factories import note_materialized
from condorwatch.models.tracking.node_outcomes import NodeOutcomes
from condorwatch.models.tracking.runs import RunTracker
from condorwatch.models.tracking.sampling import is_outside_sample
from condorwatch.schema.duplicates import SECOND_HAND
from condorwatch.schema.transitions import Event, JobFacts, Role, Transition

Handler = Callable[[Workflow, Transition], None]

NO_FACTS: Final = JobFacts()
REUSED_ID_S: Final = 60  # a submission this long after an id's end is another job
SAME_EVICTION_S: Final = 2  # a shadow exception and an eviction can report one interruption
LONG_CHECK_GAP_S: Final = 120  # a workflow whose next check is further away was idle: check sooner

# Bits of `Job.changes`.
_SUBMIT, _STAGE, _START, _EVICT, _HOLD, _RELEASE = (1 << bit for bit in range(6))


class JobTracker:
    """Applies job events to a workflow, and calls the detectors' hooks."""

    def __init__(
        self,
        hooks: Hooks,
        outcomes: NodeOutcomes,
        observer: Observer,
        runs: RunTracker,
        plain_jobs: PlainJobIndex,
    ) -> None:
        self._hooks = hooks
        self._outcomes = outcomes
        self._observer = observer
        self._runs = runs
        self._plain_jobs = plain_jobs
        self.handlers: dict[str, Handler] = {
            Event.SUBMITTED: self._submitted,
            Event.QUEUED_IN: self._staging_in,
            Event.STAGING_IN: self._staging_in,
            Event.STARTED: self._started,
            Event.GRID_SUBMITTED: self._grid_submitted,
            Event.QUEUED_OUT: self._staging_out,
            Event.STAGING_OUT: self._staging_out,
            Event.STAGED_OUT: self._staged_out,
            Event.SUCCEEDED: self._ended,
            Event.FAILED: self._ended,
            Event.REMOVED: self._ended,
            Event.EVICTED: self._evicted,
            Event.HELD: self._held,
            Event.RELEASED: self._released,
            Event.SUSPENDED: self._paused,
            Event.DISCONNECTED: self._paused,
            Event.RECONNECTED: self._reconnected,
            Event.OBSERVED: self._observed,
            Event.VANISHED: self._vanished,
        }

    def abandon(self, workflow: Workflow) -> None:
        """Ends the jobs that are still live after their run, although no log shows their end."""
        for job in list(workflow.jobs.values()):
            self._finish(workflow, job, Transition(workflow.now, Event.REMOVED, role=Role.DAGMAN))

    def _submitted(self, workflow: Workflow, event: Transition) -> None:
        job_id = event.job
        if event.role == Role.NODES:
            workflow.has_node_log = True
        if job_id is None:
            return
        if job := workflow.jobs.get(job_id):
            if event.role == Role.NODES or job.best_role in SECOND_HAND:
                job.best_role = intern(event.role)
            if event.facts and job.facts == NO_FACTS:
                count_out(workflow, job)
                job.facts = event.facts
                count_in(workflow, job)
            if job.node is None and event.node and event.node not in workflow.nodes:
                job.node = event.node  # its start was logged before its submission
                workflow.nodes[event.node] = job_id
            if not job.submitted:
                job.submitted = min(event.time, job.staging_in or job.since)
                workflow.windows.add(SUBMITS, event.time)
            return
        if event.time > workflow.last_progress + REUSED_ID_S and event.role not in SECOND_HAND:
            workflow.finished.discard(job_id)
        if job := self._admit(workflow, event, job_id):
            job.submitted = event.time
            job.changes = _SUBMIT
            workflow.windows.add(SUBMITS, event.time)
            for hook in self._hooks.submitted:
                hook(workflow, job)

    def _admit(self, workflow: Workflow, event: Transition, job_id: str) -> Job | None:
        """Makes the job, unless it has ended already: a finished job stays finished."""
        if job_id in workflow.finished or job_id in workflow.finished_earlier:
            return None
        if event.time <= workflow.forgotten_until and event.role != Role.NODES:
            return None
        if workflow.ended or workflow.next_check > workflow.now + LONG_CHECK_GAP_S:
            self._runs.resume(workflow, event)
        node, facts = event.node, shared(event.facts or NO_FACTS)
        job = workflow.jobs[job_id] = Job(
            job_id, node, facts, event.time, intern(event.log), intern(event.role)
        )
        workflow.counts.idle += 1
        count_in(workflow, job)
        workflow.last_progress = workflow.now
        cluster = job_id.partition(".")[0]
        note_cluster(workflow, cluster)
        if node is None:
            self._plain_jobs.add(workflow, cluster)
            if facts.cluster_size:
                note_materialized(workflow, job, facts.cluster_size)
        if workflow.node_failures or facts.work:
            self._outcomes.record_new_attempt(workflow, job)
        if node is not None and (first_id := workflow.nodes.setdefault(node, job_id)) != job_id:
            workflow.siblings[node] = workflow.siblings.get(node, 0) + 1
            first = workflow.jobs.get(first_id)
            if first and first.cluster != job.cluster:
                for hook in self._hooks.duplicated:
                    hook(workflow, job, first)
        return job

    def _find(self, workflow: Workflow, event: Transition) -> Job | None:
        if event.job is None:
            return None
        if job := workflow.jobs.get(event.job):
            return job
        if event.role == Role.DAGMAN and workflow.has_node_log:
            return None
        return self._admit(workflow, event, event.job)

    def _changing(self, workflow: Workflow, event: Transition, change: int) -> Job | None:
        """Returns the job, or None if the event is a copy of one from another log.

        A copy is older than the job's last change, or repeats a change from the same second.
        """
        job = workflow.jobs.get(event.job) or self._find(workflow, event)  # type: ignore[arg-type]
        if job is None:
            return None
        if event.log != job.log:
            if event.role in SECOND_HAND and job.best_role not in (event.role, Role.QUEUE):
                return None
            lead = int(event.time) - int(job.since)
            if job.best_role not in SECOND_HAND and (
                lead < 0 or (lead == 0 and job.changes & change)
            ):
                return None
            job.log = intern(event.log)
        job.changes = job.changes | change if event.time - job.since < 1 else change
        workflow.last_progress = workflow.now
        return job

    def _enter(
        self, workflow: Workflow, job: Job, state: str, time: float, memory_mb: int = 0
    ) -> None:
        count_change(workflow, job, state, time, memory_mb)
        counts = workflow.counts
        if job.state == RUNNING:
            counts.running -= 1
        elif job.state == IDLE:
            counts.idle -= 1
        else:
            counts.held -= 1
            self._runs.hold_ended(workflow)
        if state == RUNNING:
            counts.running += 1
        elif state == SUCCEEDED:
            counts.succeeded += 1
        elif state == IDLE:
            counts.idle += 1
        elif state == HELD:
            counts.held += 1
        elif state == FAILED:
            counts.failed += 1
        else:
            counts.removed += 1
        job.state, job.since = state, time

    def _run(self, workflow: Workflow, job: Job, time: float) -> None:
        if job.state == HELD:  # its release went missing
            self._release(workflow, job, time)
        idle_since = job.since
        self._enter(workflow, job, RUNNING, time)
        for hook in self._hooks.matched:
            hook(workflow, job, idle_since)

    def _staging_in(self, workflow: Workflow, event: Transition) -> None:
        job = workflow.jobs.get(event.job)  # type: ignore[arg-type]
        if job and job.state == RUNNING:
            if job.in_transfer_queue and not job.started and event.event == Event.STAGING_IN:
                job.staging_in, job.in_transfer_queue = event.time, False  # the wait is no run time
                workflow.last_progress = workflow.now
            elif not job.staging_in and event.time <= job.started:
                job.staging_in = event.time  # the node log, which has no transfers, was first
        elif job and _is_over(job, event):
            return
        elif job := self._changing(workflow, event, _STAGE):
            job.staging_in, job.in_transfer_queue = event.time, event.event == Event.QUEUED_IN
            self._run(workflow, job, event.time)

    def _started(self, workflow: Workflow, event: Transition) -> None:
        job = self._changing(workflow, event, _START)
        if job is None:
            return
        if job.started:  # its eviction went missing, or an ad has reported this start
            if event.time - job.started < SAME_EVICTION_S or job.best_role == Role.QUEUE:
                return
            self._interrupt(workflow, job, Transition(event.time, Event.EVICTED), IDLE)
        job.started, job.in_transfer_queue = event.time, False
        job.host, job.slot = event.host and intern(event.host), event.slot
        job.site = event.site and intern(event.site)
        job.starts += 1
        if job.state != RUNNING:
            self._run(workflow, job, event.time)
        job.since = event.time
        workflow.windows.add(STARTS, event.time)

    def _grid_submitted(self, workflow: Workflow, event: Transition) -> None:
        workflow.last_progress = workflow.now

    def _staging_out(self, workflow: Workflow, event: Transition) -> None:
        if job := workflow.jobs.get(event.job):  # type: ignore[arg-type]
            if not (job.in_transfer_queue and job.staging_out):  # it stopped when it was queued
                job.staging_out = event.time
            job.in_transfer_queue = event.event == Event.QUEUED_OUT

    def _staged_out(self, workflow: Workflow, event: Transition) -> None:
        """A job runs on after the transfer of a checkpoint, which shows that it makes progress."""
        if job := workflow.jobs.get(event.job or ""):
            job.staged_out, workflow.last_progress = event.time, workflow.now

    def _paused(self, workflow: Workflow, event: Transition) -> None:
        if job := workflow.jobs.get(event.job or ""):
            job.paused = True

    def _reconnected(self, workflow: Workflow, event: Transition) -> None:
        """A job that disconnects as it starts has no execute event."""
        job = workflow.jobs.get(event.job or "")
        if job and not job.started:
            self._started(workflow, event)

    def _interrupt(self, workflow: Workflow, job: Job, event: Transition, state: str) -> None:
        self._enter(workflow, job, state, event.time)
        for hook in self._hooks.interrupted:
            hook(workflow, job, event)
        job.staging_in = job.started = job.staging_out = 0.0
        job.paused = job.in_transfer_queue = False

    def _evicted(self, workflow: Workflow, event: Transition) -> None:
        job = workflow.jobs.get(event.job or "")
        if job is None:  # it may have ended long ago; if not, its next start will show it
            return
        again = job.changes & _EVICT and event.time - job.since < SAME_EVICTION_S
        if job.state == HELD or (job.state == IDLE and again):
            return
        if job := self._changing(workflow, event, _EVICT):
            if event.exit_code or event.signal:
                job.note_cause(event.diagnosis)
            self._interrupt(workflow, job, event, IDLE)

    def _held(self, workflow: Workflow, event: Transition) -> None:
        job = workflow.jobs.get(event.job or "")
        # Only the queue shows that a job was submitted on hold.
        submitted_on_hold = (
            event.role == Role.QUEUE and event.diagnosis and event.diagnosis.expected
        )
        if not (submitted_on_hold and job and job.changes == _SUBMIT):
            job = self._changing(workflow, event, _HOLD)
        if job:
            job.hold = event.diagnosis
            job.note_cause(event.diagnosis)
            if job.state != HELD and event.event == Event.HELD:
                workflow.windows.add(HOLDS, event.time)
            self._interrupt(workflow, job, event, HELD)

    def _released(self, workflow: Workflow, event: Transition) -> None:
        job = self._changing(workflow, event, _RELEASE) if event.job in workflow.jobs else None
        if job and job.state == HELD:
            self._release(workflow, job, event.time)
            if job.id == f"{workflow.facts.cluster}.0" and workflow.facts.dag:
                del workflow.jobs[job.id]  # DAGMan's own, which is a job only while it is held
                workflow.counts.idle -= 1
                count_out(workflow, job)

    def _release(self, workflow: Workflow, job: Job, time: float) -> None:
        self._enter(workflow, job, IDLE, time)
        for hook in self._hooks.released:
            hook(workflow, job)
        job.hold = None

    def _observed(self, workflow: Workflow, event: Transition) -> None:
        if event.job not in workflow.jobs and event.detail and event.detail.get("held"):
            self._held(workflow, event)  # it was held so long that its workflow was forgotten
        if event.job in workflow.jobs:
            workflow.last_in_queue = workflow.now

    def _vanished(self, workflow: Workflow, event: Transition) -> None:
        if job := workflow.jobs.get(event.job or ""):
            self._finish(workflow, job, Transition(workflow.now, LOST, role=Role.QUEUE))

    def _ended(self, workflow: Workflow, event: Transition) -> None:
        job = workflow.jobs.get(event.job) or self._find(workflow, event)  # type: ignore[arg-type]
        if job is not None:
            workflow.last_progress = workflow.now
            self._finish(workflow, job, event)
        else:
            for hook in self._hooks.ended_again:
                hook(workflow, event)

    def _finish(self, workflow: Workflow, job: Job, event: Transition) -> None:
        """Removes the job from its workflow. The event's name becomes its last state."""
        del workflow.jobs[job.id]
        workflow.finished.add(job.id)
        job.ended = event.time if event.time > job.since else job.since
        job.cpu = event.cpu
        memory_mb = event.usage.memory_mb if event.usage else None
        self._enter(workflow, job, event.event, job.ended, memory_mb or 0)
        if job.state == SUCCEEDED:
            workflow.windows.add(SUCCESSES, event.time)
            job.outside_sample = is_outside_sample(workflow, job)
        elif job.state == FAILED:
            workflow.windows.add(FAILURES, event.time)
        last_of_node = True
        if (node := job.node) is not None:
            if workflow.siblings.get(node):
                last_of_node = False
                workflow.siblings[node] -= 1
            else:
                workflow.siblings.pop(node, None)
                del workflow.nodes[node]
        for hook in self._hooks.ended:
            hook(workflow, job, event)
        self._outcomes.record_end(workflow, job, event, last_of_node)
        self._observer.job_left(workflow, job)
        if not workflow.jobs:
            self._runs.drained(workflow)


def _is_over(job: Job, staging_in: Transition) -> bool:
    """Whether a log without transfer events has already reported this attempt's end."""
    same_second = int(staging_in.time) == int(job.since)
    return same_second and staging_in.log != job.log and bool(job.changes & (_EVICT | _HOLD))
