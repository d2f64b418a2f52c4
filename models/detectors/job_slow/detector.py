"""A job has run too long, by what was learned or by a limit."""

from collections.abc import Iterable
from typing import Final

from condorwatch.caches import drop_older_half
from condorwatch.models.alerts.wording import AlertText
from condorwatch.models.detectors.delays import Delay, DelayDetector
from condorwatch.models.detectors.job_groups import (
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
from condorwatch.models.detectors.job_slow.cost import running_delay
from condorwatch.models.detectors.job_slow.limits import (
    RUN_TIMES,
    SHORTEST_LIMIT_S,
    RunningJob,
    RunTimeLimits,
    TypeHistory,
    measure,
)
from condorwatch.models.detectors.job_slow.running import (
    RUNNING_JOBS,
    Pauses,
    RunningGroup,
    began,
    declared_due,
    declared_limit,
    earlier_seconds,
)
from condorwatch.models.detectors.job_slow.status import type_statuses
from condorwatch.models.detectors.job_slow.wording import describe_slow
from condorwatch.models.learners.run_time import MEDIAN_MARGIN
from condorwatch.models.state.structs import (
    NEVER,
    RUNNING,
    SUCCEEDED,
    Job,
    Problem,
    Workflow,
)
from condorwatch.schema.status import WorkflowStatus
from condorwatch.schema.transitions import Event, Transition
from condorwatch.text import duration

PAUSE: Final = 0.1  # of a run time, between two checks at the running jobs
STALE: Final = 1.25  # limits are worked out again when the finished jobs have grown by this


class JobSlow(DelayDetector):
    """Reports jobs that run too long, and learns from those that finish."""

    name = kind = "job_slow"
    events = (Event.SUSPENDED, Event.DISCONNECTED, Event.RESUMED, Event.RECONNECTED)
    seconds_name = "running_seconds"

    def on_run_began(self, workflow: Workflow) -> None:
        # An earlier run may have had other input, so it is history. A rescue run goes on.
        if not (workflow.facts.dag or workflow.counts.running):
            RUNNING_JOBS.forget(workflow)

    def on_matched(self, workflow: Workflow, job: Job, idle_since: float) -> None:
        self._watch(workflow, job, job.since)

    def _watch(self, workflow: Workflow, job: Job, since: float) -> None:
        facts = job.facts
        if facts.subdag is not None or facts.service:
            return
        jobs = RUNNING_JOBS.of(workflow)
        peers = jobs.types.get(facts.type)
        if peers is None:
            if len(jobs.types) >= jobs.room:
                jobs.room = prune(
                    jobs.types, lambda name, each: each.running or self.firing(workflow, name)
                )
            limit = configured(self.settings.limits, workflow.owner, facts.type).run
            peers = jobs.types[facts.type] = RunningGroup(limit or NEVER)
        before, set_limit = (
            earlier_seconds(self.owners[workflow.owner], workflow, job),
            declared_limit(peers, job),
        )
        peers.own_limit = facts.run_limit
        peers.running[job.id] = RunningJob(since, before, set_limit)
        if peers.limits.settled or peers.limits.peers == peers.seconds.n:
            limit = peers.limits.limit(before)
        else:
            limit = SHORTEST_LIMIT_S / self.settings.sensitivity
        due = since + (limit if limit < set_limit else set_limit)
        if due < peers.due:
            self._check_at(workflow, facts.type, peers, due)

    def on_event(self, workflow: Workflow, transition: Transition) -> None:
        job = workflow.jobs.get(transition.job or "")
        if job is None or job.state != RUNNING:
            return
        pauses = RUNNING_JOBS.of(workflow).pauses.setdefault(job.id, Pauses())
        if transition.event in (Event.SUSPENDED, Event.DISCONNECTED):
            pauses.since = pauses.since or workflow.now
        elif pauses.since:
            pauses.since, pauses.total = 0.0, pauses.total + workflow.now - pauses.since
            if not job.slow_limit:
                self._watch(workflow, job, began(job))

    def on_interrupted(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        RUNNING_JOBS.of(workflow).pauses.pop(job.id, None)
        if peers := RUNNING_JOBS.of(workflow).types.get(job.facts.type):
            peers.running.pop(job.id, None)
        if job.slow_limit:
            job.slow_limit = 0.0
            self.leave(workflow, job.id, "it was interrupted")

    def on_ended(self, workflow: Workflow, job: Job, transition: Transition) -> None:
        jobs = RUNNING_JOBS.of(workflow)
        if jobs.pauses:
            jobs.pauses.pop(job.id, None)
        peers = jobs.types.get(job.facts.type)
        running = peers.running.pop(job.id, None) if peers else None
        seconds = job.ended - (job.staging_in or job.started or job.ended)
        if peers and job.state == SUCCEEDED and job.starts == 1 and not job.paused:
            # It may have passed its limit between two checks.
            if running and seconds > peers.limits.limit(running.before):
                self._check_job(
                    workflow, peers, job, running, LatePeers(workflow, (), peers.limits)
                )
            if running and job.outside_sample and not job.slow_limit:
                peers.seconds.update(seconds)  # this run's limit still follows every job
            elif running or job.slow_limit:
                self._learn(workflow, peers, job, seconds, running.before if running else 0.0)
        if job.slow_limit:
            if peers:
                peers.note_slow_end(job, seconds)
            self.leave(workflow, job.id, f"it ended after {duration(seconds)}")
        if peers and not peers.limits.settled and peers.running:
            due = workflow.now + 1 + PAUSE * seconds
            if due < peers.due:
                self._check_at(workflow, job.facts.type, peers, due)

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
            if job.slow_limit == earlier[job.facts.type] and within:
                job.slow_limit = 0.0
                self.leave(workflow, job.id, "its limit was changed")
            if not job.slow_limit:
                self._watch(workflow, job, began(job))

    def on_deadline(self, workflow: Workflow, key: str) -> None:
        super().on_deadline(workflow, key)
        peers, now = RUNNING_JOBS.of(workflow).types.get(key), workflow.now
        if peers is None or peers.due > now:
            return
        peers.due = NEVER
        if not peers.running or workflow.ended:
            return
        running = peers.running.values()
        stale = not peers.limits.settled or peers.seconds.n > STALE * peers.limits.peers
        if stale or (due := min(_dues(running, peers.limits))) <= now:
            history = self._history(workflow, key)
            peers.limits = measure(peers.seconds, history, running, now, self.settings.sensitivity)
            due = self._check_overdue(workflow, peers)
        if due < NEVER:
            # A check takes time for each job, so a large group is checked less often.
            usual = peers.limits.median or now - workflow.started
            pause = 1 + min(PAUSE * usual, len(running) // 10)
            self._check_at(workflow, key, peers, max(due, now + pause))

    def report(self, workflow: Workflow, status: WorkflowStatus) -> None:
        owner = self.owners[workflow.owner]
        status.types += type_statuses(owner, workflow, self.settings.sensitivity)

    def describe(self, workflow: Workflow, problem: Problem) -> AlertText:
        return describe_slow(problem)

    def assess(self, workflow: Workflow, problem: Problem, job: Job) -> Delay | None:
        return running_delay(self.owners[workflow.owner], workflow, job, self.settings)

    def withdraw(self, workflow: Workflow, job: Job) -> None:
        job.slow_limit = 0.0
        super().withdraw(workflow, job)
        self._watch(workflow, job, began(job))

    def _check_at(self, workflow: Workflow, job_type: str, peers: RunningGroup, due: float) -> None:
        peers.due = due
        self.schedule(workflow, due, job_type)

    def _history(self, workflow: Workflow, job_type: str) -> TypeHistory:
        types = RUN_TIMES.of(self.owners[workflow.owner]).types
        history = types.pop(job_type, None)
        if history is None:
            drop_older_half(types, MOST_TYPES)
            history = TypeHistory()
        types[job_type] = history
        return history

    def _check_overdue(self, workflow: Workflow, peers: RunningGroup) -> float:
        """Returns when the next job is due."""
        dues, now = _dues(peers.running.values(), peers.limits), workflow.now
        if (first := min(dues)) > now:
            return first
        late = LatePeers(workflow, list(peers.running.items()), peers.limits)
        for index in [index for index, due in enumerate(dues) if due <= now]:
            job_id, running = late.running[index]
            # A job whose type was learned after its start has ended under that type.
            job = workflow.jobs.get(job_id)
            if not job or self._check_job(workflow, peers, job, running, late):
                del peers.running[job_id]
                dues[index] = NEVER
            else:
                (dues[index],) = _dues([running], peers.limits)
        return min(dues)

    def _check_job(
        self,
        workflow: Workflow,
        peers: RunningGroup,
        job: Job,
        running: RunningJob,
        late: LatePeers,
    ) -> bool:
        """Whether it called the job slow. Otherwise it notes how long the job may take."""
        limits, now = peers.limits, job.ended or workflow.now
        running.began = max(running.began, job.staging_in)  # it has left the transfer queue
        paces = HOST_SLOWDOWNS.of(self.site_at(workflow)).paces
        arguments = RUN_TIMES.of(self.owners[workflow.owner]).arguments
        limit = allow(limits.limit(running.before), job, paces, arguments, late)
        if pauses := RUNNING_JOBS.of(workflow).pauses.get(job.id):
            limit = NEVER if pauses.since else limit + pauses.total
        limit = running.allowed = max(limit, running.allowed)
        set_due = declared_due(peers, job, now)
        if min(set_due, running.began + limit) > now:
            return False
        job.slow_limit = (
            min(peers.set_limit, job.facts.run_limit or NEVER) if set_due <= now else limit
        )
        if (
            delay := running_delay(self.owners[workflow.owner], workflow, job, self.settings)
        ) is None:
            job.slow_limit = 0.0
            return False
        self.report_delay(workflow, job.facts.type, job, delay)
        return True

    def _learn(
        self, workflow: Workflow, peers: RunningGroup, job: Job, seconds: float, before: float
    ) -> None:
        histories = RUN_TIMES.of(self.owners[workflow.owner])
        history = self._history(workflow, job.facts.type)
        pace = MEDIAN_MARGIN * seconds / peers.limits.limit(before)
        if pace <= 1:
            peers.last_on_time = job.ended
        elif peers.last_on_time <= job.started:
            pace = 1.0  # no peer was on time meanwhile, so the host is not what made it slow
        if job.host and peers.limits.jobs:
            HOST_SLOWDOWNS.of(self.site_at(workflow)).learn(job.host, workflow.owner, pace)
        if not history.admits(seconds, job.cpu, job.slow_limit > 0, workflow.now):
            return
        peers.seconds.update(seconds)
        history.seconds.update(seconds)
        history.note_round(job.submitted, job.ended)
        if before:
            history.ratios.update((seconds or 1) / before)
        if work := identity(workflow, job):
            histories.identities.update(work, seconds or 1.0)
        if job.facts.arguments:
            histories.arguments.update(arguments_key(job), seconds)


def _dues(running: Iterable[RunningJob], limits: RunTimeLimits) -> list[float]:
    dues = []
    for job in running:
        limit = limits.limit(job.before) if job.before else limits.seconds
        if limit < job.allowed:
            limit = job.allowed
        dues.append(job.began + (limit if limit < job.set_limit else job.set_limit))
    return dues
