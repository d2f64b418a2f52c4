"""A job has run too long, by what was learned or by a limit."""

from collections.abc import Iterable
from shlex import quote
from typing import Any, Final

from msgspec import Struct, field

from condorwatch.models.alerts.lifecycle import Words
from condorwatch.models.alerts.wording import subject
from condorwatch.models.detectors.base import Detector
from condorwatch.models.detectors.job_groups import (
    ENFORCEMENT_S,
    MOST_IDENTITIES,
    MOST_TYPES,
    configured,
    identity,
    prune,
)
from condorwatch.models.detectors.job_slow.allowances import (
    HOST_SLOWDOWNS,
    LatePeers,
    allow,
    arguments_key,
)
from condorwatch.models.detectors.job_slow.limits import (
    RUN_TIMES,
    SHORTEST_LIMIT_S,
    Running,
    RunTimeLimits,
    TypeHistory,
    measure,
)
from condorwatch.models.learners.learner import make_room
from condorwatch.models.learners.run_time import MEDIAN_MARGIN, RunTime
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import (
    NEVER,
    RUNNING,
    SUCCEEDED,
    Job,
    Owner,
    Problem,
    Workflow,
)
from condorwatch.schema.status import TypeStatus, WorkflowStatus
from condorwatch.schema.transitions import Transition
from condorwatch.text import duration, plural

PAUSE: Final = 0.1  # of a run time, between two looks at the running jobs
STALE: Final = 1.25  # limits are worked out again when the finished jobs have grown by this
SAMPLING: Final = 8  # in a huge workflow, one normal job in this many adds to the history
REPORTED_TYPES: Final = 50


class Peers(Struct):
    """The jobs of one type in one workflow. They share one deadline."""

    set_limit: float = NEVER
    seconds: RunTime = field(default_factory=RunTime)
    running: dict[str, Running] = {}  # without those already called slow
    stick: RunTimeLimits = field(default_factory=RunTimeLimits)
    due: float = NEVER
    brisk: float = 0.0  # when one last ended in its usual time


class RunningJobs(Struct):
    types: dict[str, Peers] = {}
    room: int = MOST_TYPES


RUNNING_JOBS = Memory("RunningJobs", RunningJobs)


def learned_limit(owner: Owner, workflow: Workflow, job: Job) -> float | None:
    """How long a running job may take, or None if there is nothing to judge it by."""
    peers = RUNNING_JOBS.of(workflow).types.get(job.facts.type)
    if peers is None:
        return None
    before = RUN_TIMES.of(owner).identities.get(identity(workflow, job))
    limit = job.limit or peers.stick.limit(before or 0.0)
    return limit if limit < NEVER else None


class JobSlow(Detector):
    name = kind = "job_slow"

    def on_matched(self, workflow: Workflow, job: Job, idle_since: float) -> None:
        self._watch(workflow, job, job.since)

    def _watch(self, workflow: Workflow, job: Job, began: float) -> None:
        facts = job.facts
        if facts.subdag is not None or facts.service:
            return
        jobs = RUNNING_JOBS.of(workflow)
        peers = jobs.types.get(facts.type)
        if peers is None:
            if len(jobs.types) >= jobs.room:
                jobs.room = prune(jobs.types, lambda each: each.running)
            limit = configured(self.settings.limits, workflow.owner, facts.type).run
            peers = jobs.types[facts.type] = Peers(limit or NEVER)
        before: float = 0
        if work := identity(workflow, job):
            before = RUN_TIMES.of(self.owners[workflow.owner]).identities.get(work) or 0
        set_limit = peers.set_limit
        if facts.run_limit:
            set_limit = min(set_limit, facts.run_limit + ENFORCEMENT_S)
        peers.running[job.id] = Running(began, before, set_limit)
        if peers.stick.settled or peers.stick.peers == peers.seconds.n:
            limit = peers.stick.limit(before)
        else:
            limit = SHORTEST_LIMIT_S / self.settings.sensitivity
        due = began + (limit if limit < set_limit else set_limit)
        if due < peers.due:
            self._look_at(workflow, facts.type, peers, due)

    def on_interrupted(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        if peers := RUNNING_JOBS.of(workflow).types.get(job.facts.type):
            peers.running.pop(job.id, None)
        if job.limit:
            job.limit = 0.0
            self.leave(workflow, job.id, "it was interrupted")

    def on_ended(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        peers = RUNNING_JOBS.of(workflow).types.get(job.facts.type)
        running = peers.running.pop(job.id, None) if peers else None
        seconds = job.ended - (job.staging_in or job.started or job.ended)
        if peers and job.state == SUCCEEDED and job.starts == 1 and not job.paused:
            # It may have passed its limit between two looks.
            if running and seconds > peers.stick.limit(running.before):
                self._judge(workflow, peers, job, running, LatePeers(workflow, (), peers.stick))
            huge = peers.seconds.n > MOST_IDENTITIES
            if huge and running and not job.limit and peers.seconds.n % SAMPLING:
                peers.seconds.update(seconds)
            elif running or job.limit:
                self._learn(workflow, peers, job, seconds, running.before if running else 0.0)
        if job.limit:
            self.leave(workflow, job.id, f"it ended after {duration(seconds)}")
        if peers and not peers.stick.settled and peers.running:
            due = workflow.now + 1 + PAUSE * seconds
            if due < peers.due:
                self._look_at(workflow, job.facts.type, peers, due)

    def on_limits_changed(self, workflow: Workflow) -> None:
        types, earlier = RUNNING_JOBS.of(workflow).types, {}
        for name, peers in types.items():
            limit = configured(self.settings.limits, workflow.owner, name).run or NEVER
            if limit != peers.set_limit:
                earlier[name], peers.set_limit = peers.set_limit, limit
        for job in workflow.jobs.values():
            if job.state != RUNNING or job.facts.type not in earlier:
                continue
            within = workflow.now < job.since + types[job.facts.type].set_limit
            if job.limit == earlier[job.facts.type] and within:
                job.limit = 0.0
                self.leave(workflow, job.id, "its limit was changed")
            if not job.limit:
                self._watch(workflow, job, job.staging_in or job.since)

    def on_deadline(self, workflow: Workflow, key: str) -> None:
        peers, now = RUNNING_JOBS.of(workflow).types.get(key), workflow.now
        if peers is None or peers.due > now:
            return
        peers.due = NEVER
        if not peers.running or workflow.ended:
            return
        running = peers.running.values()
        stale = not peers.stick.settled or peers.seconds.n > STALE * peers.stick.peers
        if stale or (due := min(_dues(running, peers.stick))) <= now:
            history = self._history(workflow, key)
            peers.stick = measure(peers.seconds, history, running, now, self.settings.sensitivity)
            due = self._judge_overdue(workflow, peers)
        if due < NEVER:
            # A look costs as much as there are jobs, so many jobs are looked at less often.
            usual = peers.stick.median or now - workflow.started
            pause = 1 + min(PAUSE * usual, len(running) // 10)
            self._look_at(workflow, key, peers, max(due, now + pause))

    def report(self, workflow: Workflow, status: WorkflowStatus) -> None:
        types = RUNNING_JOBS.of(workflow).types
        for name in sorted(types, key=lambda name: -types[name].seconds.n)[:REPORTED_TYPES]:
            peers = types[name]
            history = RUN_TIMES.of(self.owners[workflow.owner]).types.get(name)
            stick = peers.stick
            if history and not peers.running:  # no look has kept it up to date
                stick = measure(peers.seconds, history, (), 0, self.settings.sensitivity)
            limit = round(stick.seconds, 1) if stick.seconds < NEVER else None
            status.types.append(TypeStatus(name, peers.seconds.n, peers.seconds.recent[:], limit))

    def describe(self, workflow: Workflow, problem: Problem) -> Words:
        evidence = problem.evidence
        if evidence["basis"] == "limit":
            why = f"the limit is {duration(evidence['limit_seconds'])}"
        elif evidence["basis"] == "same_work":
            why = f"the same work took {duration(evidence['earlier_seconds'])} in earlier runs"
        else:
            low, high = duration(evidence["low_seconds"]), duration(evidence["high_seconds"])
            earlier = plural(evidence["earlier_jobs"], f"earlier {evidence['type']} job")
            why = f"most of {earlier} took {high if low == high else f'{low} to {high}'}"
        example, jobs = next(iter(problem.jobs)), subject(problem, "is slow", "are slow")
        return (
            f"{jobs}: running {duration(evidence['running_seconds'])}; {why}",
            "See what it is doing with condor_tail or condor_ssh_to_job. If it is stuck, start it"
            " afresh",
            f"condor_vacate_job {quote(example)}",
        )

    def _look_at(self, workflow: Workflow, job_type: str, peers: Peers, due: float) -> None:
        peers.due = due
        self.schedule(workflow, due, job_type)

    def _history(self, workflow: Workflow, job_type: str) -> TypeHistory:
        types = RUN_TIMES.of(self.owners[workflow.owner]).types
        history = types.pop(job_type, None)
        if history is None:
            make_room(types, MOST_TYPES)
            history = TypeHistory()
        types[job_type] = history
        return history

    def _judge_overdue(self, workflow: Workflow, peers: Peers) -> float:
        """Returns when the next job is due."""
        dues, now = _dues(peers.running.values(), peers.stick), workflow.now
        if (first := min(dues)) > now:
            return first
        late = LatePeers(workflow, list(peers.running.items()), peers.stick)
        for index in [index for index, due in enumerate(dues) if due <= now]:
            job_id, running = late.running[index]
            # A job whose type was learned after its start has ended under that type.
            job = workflow.jobs.get(job_id)
            if not job or self._judge(workflow, peers, job, running, late):
                del peers.running[job_id]
                dues[index] = NEVER
            else:
                (dues[index],) = _dues([running], peers.stick)
        return min(dues)

    def _judge(
        self, workflow: Workflow, peers: Peers, job: Job, running: Running, late: LatePeers
    ) -> bool:
        """Whether it called the job slow. Otherwise it notes how long the job may take."""
        began, before, set_limit = running.began, running.before, running.set_limit
        stick, now = peers.stick, job.ended or workflow.now
        paces = HOST_SLOWDOWNS.of(self.site).paces
        arguments = RUN_TIMES.of(self.owners[workflow.owner]).arguments
        limit = max(allow(stick.limit(before), job, paces, arguments, late), running.allowed)
        limit = running.allowed = NEVER if job.paused else limit
        set_due = (job.started or now) + set_limit  # set limits do not count the input transfer
        if min(set_due, began + limit) > now:
            return False
        evidence: dict[str, Any] = {"type": job.facts.type, "running_seconds": round(now - began)}
        if set_due <= now:
            limit = min(peers.set_limit, job.facts.run_limit or NEVER)
            evidence["basis"] = "limit"
        elif before and stick.ratio:
            evidence |= {"basis": "same_work", "earlier_seconds": round(before)}
        else:
            evidence["basis"] = "peers" if stick.jobs == stick.peers else "history"
            evidence["earlier_jobs"] = stick.jobs
            evidence |= {"low_seconds": round(stick.low), "high_seconds": round(stick.high)}
        evidence |= {"limit_seconds": round(limit), "latest_host": job.host}
        job.limit = limit
        if problem := self.firing(workflow, job.facts.type):
            problem.evidence.clear()  # the last job's may have had another basis
        self.fire(workflow, job.facts.type, job=job, evidence=evidence)
        return True

    def _learn(
        self, workflow: Workflow, peers: Peers, job: Job, seconds: float, before: float
    ) -> None:
        histories = RUN_TIMES.of(self.owners[workflow.owner])
        history = self._history(workflow, job.facts.type)
        pace = MEDIAN_MARGIN * seconds / peers.stick.limit(before)
        if pace <= 1:
            peers.brisk = job.ended
        elif peers.brisk <= job.started:
            pace = 1.0  # no peer was on time meanwhile, so the host is not what made it slow
        if job.host and peers.stick.jobs:
            HOST_SLOWDOWNS.of(self.site).paces.update(job.host, pace)
        if not history.admits(seconds, job.cpu, job.limit > 0, workflow.now):
            return
        peers.seconds.update(seconds)
        history.seconds.update(seconds)
        if before:
            history.ratios.update((seconds or 1) / before)
        if work := identity(workflow, job):
            histories.identities.update(work, seconds or 1.0)
        if job.facts.arguments:
            histories.arguments.update(arguments_key(job), seconds)


def _dues(running: Iterable[Running], stick: RunTimeLimits) -> list[float]:
    dues = []
    for job in running:
        limit = stick.limit(job.before) if job.before else stick.seconds
        if limit < job.allowed:
            limit = job.allowed
        dues.append(job.began + (limit if limit < job.set_limit else job.set_limit))
    return dues
