"""A job has been idle too long, by its peers or by a limit, or can never match."""

from shlex import quote
from typing import Any, Final

from msgspec import Struct

from condorwatch.caches import drop_older_half
from condorwatch.models.alerts.wording import AlertText, of_type, subject
from condorwatch.models.detectors.base import Detector
from condorwatch.models.detectors.job_groups import ENFORCEMENT_S, MOST_TYPES, configured, prune
from condorwatch.models.learners.queue_wait import QueueWait, Standing
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import IDLE, NEVER, Job, Problem, Workflow
from condorwatch.schema.transitions import Event, Transition
from condorwatch.text import duration

SHORTEST_LIMIT_S: Final = 120  # two negotiation cycles
UNMATCHABLE_S: Final = 30  # leaves a moment for condor_qedit or condor_rm
WELL_AFTER_S: Final = 30  # the order of jobs that are queued together means little
PEERS: Final = 3  # fewer jobs than this are no basis for a comparison
BUSY_POOL_MARGIN: Final = 3  # on top of the limit, when only earlier jobs show a wait to be long
BUSY_POOL_S: Final = 1800  # a shorter wait is ordinary in a busy pool
LEAST_CHECK_GAP_S: Final = 15  # checking a long queue more often gains little
SEPARATE_ALERTS: Final = ("unmatchable", "history")  # these bases get alerts of their own


class IdleGroup(Struct):
    """The idle jobs of one type in one workflow. They share one deadline."""

    set_limit: float = NEVER
    idle: dict[str, float] = {}  # since when, oldest first; without those already reported
    due: float = NEVER
    slots: int = 0  # how many the workflow held at the latest start
    freed: float = 0.0  # since when it has held fewer, with no start
    reason: str | None = None  # the negotiator's latest reason for not matching


class IdleJobs(Struct):
    """A workflow's idle jobs, by type."""

    types: dict[str, IdleGroup] = {}
    room: int = MOST_TYPES


IDLE_JOBS = Memory("IdleJobs", IdleJobs)


class OwnerWaits(Struct):
    """Queue waits by type over all of an owner's workflows, so that a lone job has peers."""

    types: dict[str, QueueWait] = {}


WAITS = Memory("Waits", OwnerWaits)


class JobWaiting(Detector):
    """Reports jobs that stay idle too long."""

    name = kind = "job_waiting"
    events = (Event.OBSERVED,)

    def on_submitted(self, workflow: Workflow, job: Job) -> None:
        facts = job.facts
        if facts.deferred or facts.subdag is not None or facts.service:
            return
        jobs = IDLE_JOBS.of(workflow)
        queue = jobs.types.get(facts.type)
        if queue is None:
            if len(jobs.types) >= jobs.room:
                jobs.room = prune(jobs.types, lambda each: each.idle or each.due < NEVER)
            limit = configured(self.settings.limits, workflow.owner, facts.type).queue
            queue = jobs.types[facts.type] = IdleGroup(limit or NEVER)
        queue.idle[job.id] = job.since
        if queue.due == NEVER:
            first = min(queue.set_limit, SHORTEST_LIMIT_S / self.settings.sensitivity)
            self._check_at(workflow, facts.type, queue, job.since + first)
        if facts.unmatchable or facts.queue_limit:
            self.schedule(workflow, job.since + _own_limit(job), f"job {job.id}")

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
        if job.alerts:
            self.leave(workflow, job.id, f"it started after {duration(job.since - idle_since)}")
        # One that was reported is not there, so its wait does not become normal.
        if queue and queue.idle.pop(job.id, None) is not None:
            queue.slots, queue.freed = workflow.counts.running, 0.0
            types = WAITS.of(self.owners[workflow.owner]).types
            waits = types.get(job_type)
            if waits is None:
                drop_older_half(types, MOST_TYPES)
                waits = types[job_type] = QueueWait()
            waits.update(idle_since, job.since)

    def on_event(self, workflow: Workflow, transition: Transition) -> None:
        job = workflow.jobs.get(transition.job or "")
        if not (job and job.state == IDLE and transition.reason):
            return
        if queue := IDLE_JOBS.of(workflow).types.get(job.facts.type):
            queue.reason = transition.reason
        for basis in ("overtaken", *SEPARATE_ALERTS):
            key = _key(basis, job.facts.type)
            problem = self.firing(workflow, key)
            if problem and job.id in problem.jobs and "no_match" not in problem.evidence:
                evidence = {"no_match": transition.reason}
                severity, permanent = problem.severity, problem.permanent
                self.fire(workflow, key, severity=severity, permanent=permanent, evidence=evidence)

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
                        self.on_submitted(workflow, job)
                queue.idle = dict(sorted(queue.idle.items(), key=lambda each: each[1]))
            if queue.idle:
                self._check_at(workflow, name, queue, workflow.now)

    def on_deadline(self, workflow: Workflow, key: str) -> None:
        about, _, name = key.partition(" ")
        if about == "job":
            self._check_own_limit(workflow, name)
            return
        queue = IDLE_JOBS.of(workflow).types.get(name)
        if queue is None or queue.due > workflow.now:
            return
        queue.due = NEVER
        if workflow.ended:
            return
        running = workflow.counts.running
        if not queue.freed and (running == 0 or running <= queue.slots - PEERS):
            queue.freed = workflow.last_progress  # at the latest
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
        evidence = problem.evidence
        example, jobs = quote(next(iter(problem.jobs))), subject(problem, "is", "are")
        basis = evidence["basis"]
        if basis == "unmatchable":
            return AlertText(
                f"{jobs} unable to start: the requirements are false on every slot",
                "Fix the requirements in the submit file, and those of each queued job",
                f"condor_qedit {example} Requirements 'EXPRESSION'",
            )
        if basis == "limit":
            why = f"the limit is {duration(evidence['limit_seconds'])}"
        else:
            peers = of_type(evidence["peers"], "job", evidence["type"])
            longest = duration(max(1, evidence["longest_wait_seconds"]))
            why = f"the last {peers} waited {longest} at most"
            if evidence["overtaken_by"]:
                why += f", and {evidence['overtaken_by']} of them were queued later"
        said = f" (the negotiator says: {evidence['no_match']})" if "no_match" in evidence else ""
        return AlertText(
            f"{jobs} still waiting: idle {duration(evidence['idle_seconds'])}; {why}{said}",
            "Compare its requirements and requests with those of the jobs that started, see your"
            " priority with condor_userprio, and ask why no slot takes it",
            f"condor_q -better-analyze {example}",
        )

    def _check_at(self, workflow: Workflow, job_type: str, queue: IdleGroup, due: float) -> None:
        queue.due = due
        self.schedule(workflow, due, f"type {job_type}")

    def _dequeue(self, workflow: Workflow, job: Job, why: str) -> None:
        if queue := IDLE_JOBS.of(workflow).types.get(job.facts.type):
            queue.idle.pop(job.id, None)
        if job.alerts:
            self.leave(workflow, job.id, why)

    def _check_own_limit(self, workflow: Workflow, job_id: str) -> None:
        job = workflow.jobs.get(job_id)
        if job is None or job.state != IDLE or workflow.ended:
            return
        if workflow.now < job.since + _own_limit(job):
            return
        if queue := IDLE_JOBS.of(workflow).types.get(job.facts.type):
            queue.idle.pop(job_id, None)
            limit = {"basis": "limit", "limit_seconds": round(job.facts.queue_limit or 0)}
            self._report(
                workflow, queue, job, {"basis": "unmatchable"} if job.facts.unmatchable else limit
            )

    def _check_job(self, workflow: Workflow, queue: IdleGroup, job: Job) -> float | None:
        """Reports the job, or returns when to look again. A busy pool delays everyone."""
        now, sensitivity = workflow.now, self.settings.sensitivity
        if now >= job.since + queue.set_limit:
            limit = {"basis": "limit", "limit_seconds": round(queue.set_limit)}
            self._report(workflow, queue, job, limit)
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
        if waits.get(job.since + WELL_AFTER_S).overtaken_by >= PEERS:
            self._report(workflow, queue, job, _peer_evidence("overtaken", standing))
        elif passed_over and unused >= SHORTEST_LIMIT_S / 2:
            self._report(workflow, queue, job, _peer_evidence("left_behind", standing))
        else:
            if standing.peers >= PEERS and not workflow.counts.running:
                self._note_busy_pool(workflow, queue, standing)
            return again
        return None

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
                self._report(workflow, queue, job, _peer_evidence("history", standing))

    def _report(
        self, workflow: Workflow, queue: IdleGroup, job: Job, found: dict[str, Any]
    ) -> None:
        never = found["basis"] == "unmatchable"
        key = _key(found["basis"], job.facts.type)
        found |= {"type": job.facts.type, "idle_seconds": round(workflow.now - job.since)}
        if queue.reason:
            found["no_match"] = queue.reason
        if problem := self.firing(workflow, key):
            problem.evidence.clear()  # the last job's may have had another basis
        self.fire(
            workflow,
            key,
            job=job,
            severity="info" if found["basis"] == "history" else "warning",
            permanent=never or None,
            evidence=found,
        )


def _key(basis: str, job_type: str) -> str:
    return f"{basis if basis in SEPARATE_ALERTS else 'late'} {job_type}"


def _peer_evidence(basis: str, standing: Standing) -> dict[str, Any]:
    return {
        "basis": basis,
        "peers": standing.peers,
        "longest_wait_seconds": round(standing.longest),
        "overtaken_by": standing.overtaken_by,
    }


def _own_limit(job: Job) -> float:
    if job.facts.unmatchable:
        return UNMATCHABLE_S
    return (job.facts.queue_limit or NEVER) + ENFORCEMENT_S
