"""Whether a node failed or succeeded, which its job's exit code alone does not settle."""

from collections.abc import Callable
from typing import Final

from msgspec import Struct
from msgspec.structs import replace

from condorwatch.models.detectors.hooks import Hooks
from condorwatch.models.observer import Observer
from condorwatch.models.state.memory import Memory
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
from condorwatch.models.tracking import resubmissions
from condorwatch.models.tracking.blockers import note_if_spent, note_not_spent
from condorwatch.models.tracking.counts import count_as_earlier
from condorwatch.models.tracking.tolerance import forget_tolerated, past_tolerance
from condorwatch.schema.transitions import Diagnosis, Event, JobFacts, Role, Transition

POST_SCRIPT_WAIT_S: Final = 120  # then the failure is reported; a late success resolves it
MOST_FAILED_JOBS: Final = 100_000  # bounds the job ids remembered for one node
VAGUE_CAUSES: Final = ("exit_code", "other", "script")  # any more specific diagnosis replaces these


class LostJobs(Struct):
    """The jobs of this run that left the queue without an end in any log."""

    count: int = 0


LOST_JOBS = Memory("LostJobs", LostJobs)


class NodeOutcomes:
    """Decides each node's outcome from its jobs and its PRE and POST scripts."""

    def __init__(
        self,
        hooks: Hooks,
        timers: Timers,
        observer: Observer,
        on_drained: Callable[[Workflow], None],
    ) -> None:
        self._hooks = hooks
        self._timers = timers
        self._observer = observer
        self._on_drained = on_drained
        timers.register("post", self._on_deadline)
        self.handlers = {
            Event.POST_SUCCEEDED: self._post_ended,
            Event.POST_FAILED: self._post_ended,
            Event.PRE_FAILED: self._failed_without_job,
            Event.SUBMIT_FAILED: self._failed_without_job,
        }

    def record_new_attempt(self, workflow: Workflow, job: Job) -> None:
        """A job that does the work of one that went wrong replaces it in the counts."""
        if job.node is None:
            if job.facts.work:
                resubmissions.take_over(workflow, job, job.facts.work)
        elif (failures := workflow.node_failures.get(job.node)) and job.cluster != failures.cluster:
            count_as_earlier(workflow, failures.counted)
            failures.counted = []
            note_not_spent(workflow, job.node)

    def record_end(
        self, workflow: Workflow, job: Job, event: Transition, last_of_node: bool
    ) -> None:
        facts = job.facts
        if job.state == SUCCEEDED and event.diagnosis is None:
            self._record_success(workflow, job, last_of_node)
        elif job.state == LOST:
            LOST_JOBS.of(workflow).count += 1
        elif job.state == FAILED and not facts.post and _ends_dag_well(facts, event):
            self._record_success(workflow, job, last_of_node)
        elif job.state != SUCCEEDED and facts.tolerance and job.node:
            job.note_cause(event.diagnosis)
            untolerated = past_tolerance(workflow, job.node, job, event)
            for each, end in untolerated:
                self._record_bad_end(workflow, each, end, last_of_node)
            if not untolerated:
                self._record_success(workflow, job, last_of_node)
        elif not facts.service:
            self._record_bad_end(workflow, job, event, last_of_node)
        if facts.tolerance and job.node and last_of_node:
            forget_tolerated(workflow, job.node)
        if facts.work and job.state != SUCCEEDED:
            resubmissions.give_back(workflow, job)

    def accept_failures(self, workflow: Workflow) -> None:
        """The DAG has succeeded by its own rules. What DAGMan could not see stays a problem."""
        for jobs in workflow.awaiting_post.values():
            for job in jobs:
                job.failure = None
        for node, failures in list(workflow.node_failures.items()):
            if not failures.hidden:
                self._recover(workflow, node, failures)

    def _record_success(self, workflow: Workflow, job: Job, last_of_node: bool) -> None:
        if job.facts.post and job.node:
            workflow.awaiting_post.setdefault(job.node, []).append(job)
        elif last_of_node:
            self._succeed(workflow, job.node, job)
        if job.facts.work and (answered := resubmissions.take_answered(workflow, job)):
            for hook in self._hooks.recovered:
                hook(workflow, NodeFailures(jobs=answered))

    def _record_bad_end(
        self, workflow: Workflow, job: Job, event: Transition, last_of_node: bool
    ) -> None:
        diagnosis = event.diagnosis
        if job.state == REMOVED and diagnosis and diagnosis.cause in VAGUE_CAUSES and job.hold:
            event = replace(event, diagnosis=job.hold)  # the hold is the real cause
        if not (diagnosis and diagnosis.record_missing):
            job.note_cause(event.diagnosis)
        if job.facts.post and job.node:
            workflow.awaiting_post.setdefault(job.node, []).append(job)
        if job.state == FAILED and job.facts.post and job.node:
            job.failure, job.post_due = event, workflow.now + POST_SCRIPT_WAIT_S
            self._timers.add(workflow, job.post_due, "post", job.node)
        elif job.state == FAILED:
            self._fail(workflow, job, event)
        elif diagnosis is None:  # DAGMan removed it, perhaps because another job of its node failed
            failures = workflow.node_failures.get(job.node or "")
            if failures and failures.cluster == job.cluster:
                failures.counted.append(job.state)
        elif job.state == REMOVED:
            if diagnosis.cause != "user":
                self._fail(workflow, job, event)
            elif job.node:
                workflow.removed_node = job.node
        else:
            self._false_success(workflow, job, event, diagnosis, last_of_node)

    def dagman_removed(self, workflow: Workflow, event: Transition) -> None:
        """Records the removal of the outermost DAGMan job, which explains the others."""
        if event.job and not workflow.facts.parent:
            job = Job(event.job, None, JobFacts("dagman"), event.time, state=REMOVED)
            job.note_cause(event.diagnosis)
            self._observer.job_left(workflow, job)

    def stop_waiting(self, workflow: Workflow) -> None:
        for node in list(workflow.awaiting_post):
            self._stop_waiting(workflow, node)

    def _on_deadline(self, workflow: Workflow, node: str) -> None:
        """The deadline may belong to an earlier attempt, whose POST script has ended."""
        self._stop_waiting(workflow, node, workflow.now)

    def _stop_waiting(self, workflow: Workflow, node: str, due_by: float = NEVER) -> None:
        for job in workflow.awaiting_post.get(node, ()):
            if job.failure and (job.post_due or job.ended + POST_SCRIPT_WAIT_S) <= due_by:
                self._fail(workflow, job, job.failure)
                job.failure = None

    def _false_success(
        self, workflow: Workflow, job: Job, event: Transition, diagnosis: Diagnosis, last: bool
    ) -> None:
        """HTCondor saw exit 0, but the job's files say otherwise."""
        if diagnosis.missing_outputs or diagnosis.record_missing:
            self._note_failure(workflow, job, SUCCEEDED, failed=False)
            for hook in self._hooks.false_success:
                hook(workflow, job, diagnosis)
        else:
            workflow.counts.succeeded -= 1
            workflow.counts.failed += 1
            self._fail(workflow, job, event)
            last = last and job.node is not None  # only DAGMan counts such a job as done
        if failures := workflow.node_failures.get(job.node or ""):
            failures.hidden = True
        if last and not job.facts.post:
            workflow.done += 1

    def _post_ended(self, workflow: Workflow, event: Transition) -> None:
        node = event.node
        if node is None or (event.role == Role.DAGMAN and workflow.has_node_log):
            return
        workflow.last_progress = workflow.now
        jobs = workflow.awaiting_post.pop(node, [])
        failures = workflow.node_failures.get(node)
        facts = jobs[-1].facts if jobs else event.facts
        if event.event == Event.POST_FAILED and not _ends_dag_well(facts, event):
            self._post_failed(workflow, event, jobs, failures)
        elif failures and failures.hidden and (not jobs or jobs[-1].cluster == failures.cluster):
            workflow.done += bool(jobs)
        elif jobs or failures:  # with neither, the job's own success has been counted
            self._succeed(workflow, node, None)
        for job in jobs:
            job.failure = None
        if not workflow.jobs:
            self._on_drained(workflow)

    def _post_failed(
        self, workflow: Workflow, event: Transition, jobs: list[Job], failures: NodeFailures | None
    ) -> None:
        if failed_jobs := [(job, job.failure) for job in jobs if job.failure]:
            for job, failure in failed_jobs:
                own, other = failure.diagnosis, event.diagnosis
                if (
                    other
                    and other.cause not in VAGUE_CAUSES
                    and (not own or own.cause in VAGUE_CAUSES)
                ):
                    failure = replace(failure, diagnosis=other)
                self._fail(workflow, job, failure)
            return
        job = jobs[-1] if jobs else self._placeholder_job(workflow, event)
        if failures and failures.failed and (job.cluster == failures.cluster or not job.id):
            job.note_cause(event.diagnosis)
            return
        if not jobs and job.id in workflow.finished:
            workflow.done = max(0, workflow.done - 1)
        self._fail(workflow, job, event)

    def _failed_without_job(self, workflow: Workflow, event: Transition) -> None:
        if event.node is not None and not _ends_dag_well(event.facts, event):
            workflow.last_progress = workflow.now
            self._fail(workflow, self._placeholder_job(workflow, replace(event, job=None)), event)

    def _placeholder_job(self, workflow: Workflow, event: Transition) -> Job:
        """Makes a job for a node whose own has left or was never submitted."""
        job = Job(event.job or "", event.node, event.facts or JobFacts(), event.time, state=FAILED)
        self._observer.job_left(workflow, job)
        return job

    def _note_failure(self, workflow: Workflow, job: Job, state: str, failed: bool) -> NodeFailures:
        """`state` is the one in which the job is counted."""
        if job.node is None:
            resubmissions.note_failure(workflow, job, state, failed)
            return NodeFailures()
        failures = workflow.node_failures.setdefault(job.node, NodeFailures())
        if job.ended and job.key not in failures.jobs[-1:]:  # a placeholder is not counted
            failures.counted.append(state)
        if job.key not in failures.jobs[-1:] and len(failures.jobs) < MOST_FAILED_JOBS:
            failures.jobs.append(job.key)
        failures.cluster, failures.hidden = job.cluster, False
        return failures

    def _fail(self, workflow: Workflow, job: Job, event: Transition) -> None:
        earlier = workflow.node_failures.get(job.node or "")
        same_attempt = earlier and earlier.failed and job.id and earlier.cluster == job.cluster
        state = FAILED if event.event == Event.SUCCEEDED else job.state
        failures = self._note_failure(workflow, job, state, failed=True)
        if event.event == Event.SUBMIT_FAILED:
            failures.submit_failures += 1
        elif not same_attempt:
            failures.failures += 1
        workflow.failed += not failures.failed
        failures.failed = True
        note_if_spent(workflow, job, event, failures)
        job.note_cause(event.diagnosis)
        for hook in self._hooks.failed:
            hook(workflow, job, event)

    def _succeed(self, workflow: Workflow, node: str | None, job: Job | None) -> None:
        if node is not None and (failures := workflow.node_failures.get(node)):
            if job is not None and job.cluster == failures.cluster:
                return  # another job of this attempt has failed
            self._recover(workflow, node, failures)
        workflow.done += 1

    def _recover(self, workflow: Workflow, node: str, failures: NodeFailures) -> None:
        del workflow.node_failures[node]
        note_not_spent(workflow, node)
        workflow.failed -= failures.failed
        for hook in self._hooks.recovered:
            hook(workflow, failures)


def _ends_dag_well(facts: JobFacts | None, end: Transition) -> bool:
    """Whether ABORT-DAG-ON ... RETURN 0 makes this exit code the DAG's successful end."""
    return facts is not None and end.exit_code is not None and end.exit_code == facts.success_abort
