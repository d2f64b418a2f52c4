"""A job has been idle too long, by its peers or by a limit, or can never match."""

from typing import Final

from condorwatch.caches import drop_older_half
from condorwatch.models.alerts.wording import AlertText
from condorwatch.models.detectors.delays import Delay, DelayDetector
from condorwatch.models.detectors.job_groups import MOST_TYPES, configured, prune
from condorwatch.models.detectors.job_waiting.cost import WELL_AFTER_S, idle_delay, own_limit
from condorwatch.models.detectors.job_waiting.queues import (
    IDLE_JOBS,
    PEERS,
    WAITS,
    IdleGroup,
    note_freed_slots,
)
from condorwatch.models.detectors.job_waiting.wording import describe_waiting
from condorwatch.models.learners.queue_wait import QueueWait, Standing
from condorwatch.models.state.structs import IDLE, NEVER, Job, Problem, Workflow
from condorwatch.schema.transitions import Event, Transition
from condorwatch.text import duration

SHORTEST_LIMIT_S: Final = 120  # two negotiation cycles
BUSY_POOL_MARGIN: Final = 3  # on top of the limit, when only earlier jobs show a wait to be long
BUSY_POOL_S: Final = 1800  # a shorter wait is ordinary in a busy pool
LEAST_CHECK_GAP_S: Final = 15  # checking a long queue more often gains little
SEPARATE_ALERTS: Final = ("unmatchable", "no_slot", "history")  # bases with their own alerts


class JobWaiting(DelayDetector):
    """Reports jobs that stay idle too long."""

    name = kind = "job_waiting"
    events = (Event.OBSERVED,)
    seconds_name = "idle_seconds"

    def on_submitted(self, workflow: Workflow, job: Job) -> None:
        facts = job.facts
        if facts.deferred or facts.subdag is not None or facts.service:
            return
        jobs = IDLE_JOBS.of(workflow)
        queue = jobs.types.get(facts.type)
        if queue is None:
            if len(jobs.types) >= jobs.room:
                jobs.room = prune(
                    jobs.types,
                    lambda name, each: (
                        each.idle or each.due < NEVER or self._alerts_of(workflow, name)
                    ),
                )
            limit = configured(self.settings.limits, workflow.owner, facts.type).queue
            queue = jobs.types[facts.type] = IdleGroup(limit or NEVER)
        queue.idle[job.id] = job.since
        if queue.due == NEVER:
            first = min(queue.set_limit, SHORTEST_LIMIT_S / self.settings.sensitivity)
            self._check_at(workflow, facts.type, queue, job.since + first)
        if facts.unmatchable or facts.queue_limit:
            self.schedule(workflow, job.since + own_limit(job), f"job {job.id}")

    def on_released(self, workflow: Workflow, job: Job) -> None:
        self.on_submitted(workflow, job)

    def on_interrupted(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        self._dequeue(workflow, job, "it is no longer idle")
        if job.state == IDLE:
            self.on_submitted(workflow, job)

    def on_ended(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        if not job.started:
            self._dequeue(workflow, job, "it left the queue")

    def on_matched(self, workflow: Workflow, job: Job, idle_since: float) -> None:
        job_type = job.facts.type
        queue = IDLE_JOBS.of(workflow).types.get(job_type)
        ordinary = queue is not None and queue.idle.pop(job.id, None) is not None
        if self.kind in job.alerts:
            # A wait that was worth a warning must not become normal.
            alerts = [each for each in self._alerts_of(workflow, job_type) if job.id in each.jobs]
            ordinary = ordinary or [each.severity for each in alerts] == ["info"]
            self._dequeue(workflow, job, f"it started after {duration(job.since - idle_since)}")
        if queue and ordinary:
            queue.slots, queue.freed, queue.last_started = workflow.counts.running, 0.0, job.id
            types = WAITS.of(self.owners[workflow.owner]).types
            waits = types.pop(job_type, None)
            if waits is None:
                drop_older_half(types, MOST_TYPES)
                waits = QueueWait()
            types[job_type] = waits
            queued = job.submitted or idle_since  # a job keeps its place when it is interrupted
            waits.update(queued, queued + job.since - idle_since)

    def on_event(self, workflow: Workflow, transition: Transition) -> None:
        job = workflow.jobs.get(transition.job or "")
        if not (job and job.state == IDLE and (transition.reason or transition.mismatch)):
            return
        queue = IDLE_JOBS.of(workflow).types.get(job.facts.type)
        if queue is None or job.facts.deferred or job.facts.unmatchable:
            return
        is_news, queue.reason = queue.reason != transition.reason, transition.reason
        if transition.mismatch:
            if job.id not in queue.mismatches:
                self._dequeue(workflow, job, "no slot matches it")
            queue.mismatches[job.id] = transition.mismatch
            self._report(workflow, queue, job, "no_slot")
        elif job.id in queue.mismatches:
            self._dequeue(workflow, job, "a slot matches it now")
            self._requeue(workflow, job)
        elif is_news:
            for problem in self._alerts_of(workflow, job.facts.type):
                self.review(workflow, problem)

    def on_limits_changed(self, workflow: Workflow) -> None:
        for name, queue in IDLE_JOBS.of(workflow).types.items():
            limit = configured(self.settings.limits, workflow.owner, name).queue or NEVER
            if limit == queue.set_limit:
                continue
            earlier, queue.set_limit = queue.set_limit, limit
            problem = self.firing(workflow, _key("limit", name))
            if problem and problem.evidence.get("limit_seconds") == round(earlier):
                for job in [workflow.jobs[key] for key in problem.jobs if key in workflow.jobs]:
                    if workflow.now < job.since + limit:
                        self.leave(workflow, job.id, "its limit was changed")
                        self._requeue(workflow, job)
            if queue.idle:
                self._check_at(workflow, name, queue, workflow.now)

    def on_deadline(self, workflow: Workflow, key: str) -> None:
        super().on_deadline(workflow, key)
        about, _, name = key.partition(" ")
        if about == "job":
            self._check_own_limit(workflow, name)
            return
        queue = IDLE_JOBS.of(workflow).types.get(name)
        if about != "type" or queue is None or queue.due > workflow.now:
            return
        queue.due = NEVER
        if workflow.ended:
            return
        note_freed_slots(workflow, queue)
        if not queue.is_sorted:
            queue.idle = dict(sorted(queue.idle.items(), key=lambda each: each[1]))
            queue.is_sorted = True
        reported = []
        for job_id, since in queue.idle.items():
            job = workflow.jobs.get(job_id)
            if job and job.state == IDLE and (due := self._check_job(workflow, queue, job)):
                self._check_at(workflow, name, queue, min(due, since + queue.set_limit))
                break  # the rest have waited less
            reported.append(job_id)
        for job_id in reported:
            del queue.idle[job_id]

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        return describe_waiting(problem)

    def assess(self, workflow: Workflow, problem: Problem, job: Job) -> Delay | None:
        queue = IDLE_JOBS.of(workflow).types.get(job.facts.type) or IdleGroup()
        note_freed_slots(workflow, queue)
        return self._delay(workflow, queue, job, problem.evidence["basis"])

    def withdraw(self, workflow: Workflow, job: Job) -> None:
        super().withdraw(workflow, job)
        self._requeue(workflow, job)

    def _requeue(self, workflow: Workflow, job: Job) -> None:
        self.on_submitted(workflow, job)
        if queue := IDLE_JOBS.of(workflow).types.get(job.facts.type):
            queue.is_sorted = False

    def _alerts_of(self, workflow: Workflow, job_type: str) -> list[Problem]:
        keys = (_key(basis, job_type) for basis in ("limit", *SEPARATE_ALERTS))
        return [problem for key in keys if (problem := self.firing(workflow, key))]

    def _delay(self, workflow: Workflow, queue: IdleGroup, job: Job, basis: str) -> Delay | None:
        return idle_delay(self.owners[workflow.owner], workflow, queue, job, basis, self.settings)

    def _check_at(self, workflow: Workflow, job_type: str, queue: IdleGroup, due: float) -> None:
        queue.due = due
        self.schedule(workflow, due, f"type {job_type}")

    def _dequeue(self, workflow: Workflow, job: Job, why: str) -> None:
        if queue := IDLE_JOBS.of(workflow).types.get(job.facts.type):
            queue.idle.pop(job.id, None)
            queue.mismatches.pop(job.id, None)
        if job.alerts:
            self.leave(workflow, job.id, why)

    def _check_own_limit(self, workflow: Workflow, job_id: str) -> None:
        job = workflow.jobs.get(job_id)
        if job is None or job.state != IDLE or workflow.ended:
            return
        if workflow.now < job.since + own_limit(job):
            return
        if queue := IDLE_JOBS.of(workflow).types.get(job.facts.type):
            queue.idle.pop(job_id, None)
            if job_id not in queue.mismatches:
                self._report(
                    workflow, queue, job, "unmatchable" if job.facts.unmatchable else "limit"
                )

    def _check_job(self, workflow: Workflow, queue: IdleGroup, job: Job) -> float | None:
        """Reports the job, or returns when to look again. A busy pool delays everyone."""
        now, sensitivity = workflow.now, self.settings.sensitivity
        if now >= job.since + queue.set_limit:
            self._report(workflow, queue, job, "limit")
            return None
        again = now + max(LEAST_CHECK_GAP_S, (now - job.since) // 8)
        waits = WAITS.of(self.owners[workflow.owner]).types.get(job.facts.type)
        if waits is None:
            return again + SHORTEST_LIMIT_S
        standing = waits.get(job.since)
        companions = waits.get(job.since - SHORTEST_LIMIT_S).overtaken_by if queue.freed else 0
        odd_one_out = len(queue.idle) <= min(PEERS, companions / 2)
        passed_over = odd_one_out or standing.overtaken_by >= PEERS
        due = job.since + max(standing.limit, SHORTEST_LIMIT_S) / sensitivity
        if passed_over and queue.freed:  # from then on, it has had no peer to wait for
            free = max(queue.freed, job.since)
            due = min(due, free + max(standing.longest, SHORTEST_LIMIT_S) / sensitivity)
        if now < due:  # the limit may fall meanwhile
            return min(due, now + max((now - job.since) // 2, SHORTEST_LIMIT_S))
        unused = (now - queue.freed) * sensitivity if queue.freed else 0
        overtaken = waits.get(job.since + WELL_AFTER_S).overtaken_by >= PEERS
        if overtaken or (passed_over and unused >= SHORTEST_LIMIT_S / 2):
            return None if self._report(workflow, queue, job, "left_behind") else again
        if standing.peers >= PEERS and not workflow.counts.running:
            self._note_busy_pool(workflow, queue, standing)
        return again

    def _note_busy_pool(self, workflow: Workflow, queue: IdleGroup, standing: Standing) -> None:
        """These jobs stay in the queue, since they may yet be overtaken or pass a limit."""
        limit = max(BUSY_POOL_MARGIN * standing.limit, BUSY_POOL_S) / self.settings.sensitivity
        for job_id, since in queue.idle.items():
            if workflow.now - since < limit:
                break
            if (job := workflow.jobs.get(job_id)) is None:
                continue
            reported = self.firing(workflow, _key("history", job.facts.type))
            if not (reported and job_id in reported.jobs):
                self._report(workflow, queue, job, "history")

    def _report(self, workflow: Workflow, queue: IdleGroup, job: Job, basis: str) -> bool:
        """Whether there was a delay to report."""
        if delay := self._delay(workflow, queue, job, basis):
            key = _key(basis, job.facts.type)
            self.report_delay(workflow, key, job, delay, basis == "unmatchable" or None)
        return delay is not None


def _key(basis: str, job_type: str) -> str:
    return f"{basis if basis in SEPARATE_ALERTS else 'late'} {job_type}"
