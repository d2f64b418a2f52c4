"""Whether a node failed or succeeded, which its job's exit code alone does not settle."""

from collections.abc import Callable
from typing import Final

from msgspec.structs import replace

from condorwatch.models.detectors.hooks import Hooks
from condorwatch.models.observer import Observer
from condorwatch.models.state.structs import (
    FAILED,
    LOST,
    NEVER,
    REMOVED,
    SUCCEEDED,
    Job,
    NodeFailures,
    Workflow,
)
from condorwatch.models.state.timers import Timers
from condorwatch.schema.transitions import Diagnosis, Event, JobFacts, Role, Transition

POST_PATIENCE_S: Final = 120  # then the job's failure is told, and taken back if it is overruled
MOST_JOBS_OF_TROUBLE: Final = 100_000
VAGUE_CAUSES: Final = ("exit_code", "other", "script")


class NodeOutcomes:
    def __init__(
        self,
        hooks: Hooks,
        deadlines: Timers,
        observer: Observer,
        on_drained: Callable[[Workflow], None],
    ) -> None:
        self._hooks = hooks
        self._deadlines = deadlines
        self._observer = observer
        self._on_drained = on_drained
        deadlines.addressees["post"] = self._on_deadline
        self.handlers = {
            Event.POST_SUCCEEDED: self._post_ended,
            Event.POST_FAILED: self._post_ended,
            Event.PRE_FAILED: self._failed_without_job,
            Event.SUBMIT_FAILED: self._failed_without_job,
        }

    def judge(self, workflow: Workflow, job: Job, event: Transition, last_of_node: bool) -> None:
        if job.state == SUCCEEDED and event.diagnosis is None:
            if job.facts.post and job.node:
                workflow.awaiting_post.setdefault(job.node, []).append(job)
            elif last_of_node:
                self._succeed(workflow, job.node, job)
            return
        if job.state == LOST or job.facts.service:
            return
        diagnosis = event.diagnosis
        if job.state == REMOVED and diagnosis and diagnosis.cause in VAGUE_CAUSES and job.hold:
            event = replace(event, diagnosis=job.hold)  # policy only cleared the hold away
        if not (diagnosis and diagnosis.record_missing):
            job.note_cause(event.diagnosis)
        if job.facts.post and job.node:
            workflow.awaiting_post.setdefault(job.node, []).append(job)
        if job.state == FAILED and job.facts.post and job.node:
            job.failure, job.post_due = event, workflow.now + POST_PATIENCE_S
            self._deadlines.add(workflow, job.post_due, "post", job.node)
        elif job.state == FAILED:
            self._fail(workflow, job, event)
        elif diagnosis is None:
            return
        elif job.state == REMOVED:
            if diagnosis.cause != "user":
                self._fail(workflow, job, event)
            elif job.node:
                workflow.removed_node = job.node
        else:
            self._doubt_success(workflow, job, event, diagnosis, last_of_node)

    def dagman_removed(self, workflow: Workflow, event: Transition) -> None:
        """Only this job's removal says why the others went. A sub-DAG's is its parent's node."""
        if event.job and not workflow.facts.parent:
            job = Job(event.job, None, JobFacts("dagman"), event.time, state=REMOVED)
            job.note_cause(event.diagnosis)
            self._observer.job_left(workflow, job)

    def stop_waiting(self, workflow: Workflow) -> None:
        for node in list(workflow.awaiting_post):
            self._stop_waiting(workflow, node)

    def _on_deadline(self, workflow: Workflow, node: str) -> None:
        """It may be an earlier attempt's, whose script has long since answered."""
        self._stop_waiting(workflow, node, workflow.now)

    def _stop_waiting(self, workflow: Workflow, node: str, due_by: float = NEVER) -> None:
        for job in workflow.awaiting_post.get(node, ()):
            if job.failure and (job.post_due or job.ended + POST_PATIENCE_S) <= due_by:
                self._fail(workflow, job, job.failure)
                job.failure = None

    def _doubt_success(
        self, workflow: Workflow, job: Job, event: Transition, diagnosis: Diagnosis, last: bool
    ) -> None:
        """HTCondor saw exit 0, but the job's files say otherwise."""
        if diagnosis.missing_outputs or diagnosis.record_missing:
            self._note_trouble(workflow, job)
            for hook in self._hooks.doubted:
                hook(workflow, job, diagnosis)
        else:
            self._fail(workflow, job, event)
        if trouble := workflow.troubles.get(job.node or ""):
            trouble.hidden = True
        if last and not job.facts.post:
            workflow.done += 1

    def _post_ended(self, workflow: Workflow, event: Transition) -> None:
        node = event.node
        if node is None or (event.role == Role.DAGMAN and workflow.has_node_log):
            return
        workflow.moved = workflow.now
        jobs = workflow.awaiting_post.pop(node, [])
        trouble = workflow.troubles.get(node)
        if event.event == Event.POST_FAILED:
            self._post_failed(workflow, event, jobs, trouble)
        elif trouble and trouble.hidden and (not jobs or jobs[-1].cluster == trouble.cluster):
            workflow.done += bool(jobs)
        elif jobs or trouble:  # with neither, the job's own success has been counted
            self._succeed(workflow, node, None)
        for job in jobs:
            job.failure = None
        if not workflow.jobs:
            self._on_drained(workflow)

    def _post_failed(
        self, workflow: Workflow, event: Transition, jobs: list[Job], trouble: NodeFailures | None
    ) -> None:
        if culprits := [(job, job.failure) for job in jobs if job.failure]:
            for job, failure in culprits:
                own, other = failure.diagnosis, event.diagnosis
                if (
                    other
                    and other.cause not in VAGUE_CAUSES
                    and (not own or own.cause in VAGUE_CAUSES)
                ):
                    failure = replace(failure, diagnosis=other)
                self._fail(workflow, job, failure)
            return
        job = jobs[-1] if jobs else self._stand_in(workflow, event)
        if trouble and trouble.failed and (job.cluster == trouble.cluster or not job.id):
            job.note_cause(event.diagnosis)
            return
        if not jobs and job.id in workflow.finished:
            workflow.done = max(0, workflow.done - 1)
        self._fail(workflow, job, event)

    def _failed_without_job(self, workflow: Workflow, event: Transition) -> None:
        if event.node is not None:
            workflow.moved = workflow.now
            self._fail(workflow, self._stand_in(workflow, replace(event, job=None)), event)

    def _stand_in(self, workflow: Workflow, event: Transition) -> Job:
        """For a node whose job is gone, or never was."""
        job = Job(event.job or "", event.node, event.facts or JobFacts(), event.time, state=FAILED)
        self._observer.job_left(workflow, job)
        return job

    def _note_trouble(self, workflow: Workflow, job: Job) -> NodeFailures:
        trouble = (
            workflow.troubles.setdefault(job.node, NodeFailures()) if job.node else NodeFailures()
        )
        if job.key not in trouble.jobs[-1:] and len(trouble.jobs) < MOST_JOBS_OF_TROUBLE:
            trouble.jobs.append(job.key)
        trouble.cluster, trouble.hidden = job.cluster, False
        return trouble

    def _fail(self, workflow: Workflow, job: Job, event: Transition) -> None:
        earlier = workflow.troubles.get(job.node or "")
        same_try = earlier and earlier.failed and job.id and earlier.cluster == job.cluster
        trouble = self._note_trouble(workflow, job)
        if event.event == Event.SUBMIT_FAILED:
            trouble.submit_failures += 1
        elif not same_try:
            trouble.failures += 1
        workflow.failed += not trouble.failed
        trouble.failed = True
        job.note_cause(event.diagnosis)
        for hook in self._hooks.failed:
            hook(workflow, job, event)

    def _succeed(self, workflow: Workflow, node: str | None, job: Job | None) -> None:
        if node is not None and (trouble := workflow.troubles.get(node)):
            if job is not None and job.cluster == trouble.cluster:
                return  # a sibling has spoilt this try
            del workflow.troubles[node]
            workflow.failed -= trouble.failed
            for hook in self._hooks.recovered:
                hook(workflow, trouble)
        workflow.done += 1
