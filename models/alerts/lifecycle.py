"""The life of an alert: its id, the pace of its records, and its end."""

from collections.abc import Callable
from itertools import islice
from typing import Final, NamedTuple

from condorwatch.models.alerts import sharing
from condorwatch.models.alerts.attempts import with_current_evidence
from condorwatch.models.alerts.commands import at_schedd
from condorwatch.models.alerts.wording import AlertText
from condorwatch.models.observer import Observer
from condorwatch.models.state.structs import Job, Owner, Problem, Workflow
from condorwatch.models.state.timers import Timers
from condorwatch.schema.alerts import (
    LISTED_JOBS,
    SEVERITY_RANK,
    Alert,
    JobRef,
    Severity,
    WorkflowRef,
    to_datetime,
)
from condorwatch.schema.ids import stable_id
from condorwatch.text import plural

UPDATE_S: Final = 10  # the least time between an alert's records, unless it becomes more severe
# After this many records, a count that keeps moving waits for a pause, a big step or a long time,
# and a change of evidence alone waits for that long time.
BUSY_REVISION: Final = 24
BUSY_STEP: Final = 1.5
BUSY_UPDATE_S: Final = 600
REOPEN_S: Final = 3600  # a problem that returns this soon keeps its id
MOST_PROBLEMS: Final = 100  # for one detector in a workflow; further ones share an alert
MOST_SITE_PROBLEMS: Final = 1000  # the same for the site, in each quota
MOST_SITE_MEMBERS: Final = 10_000  # of a shared alert, because every checkpoint stores the site
MOST_OPEN_ALERTS: Final = 20_000  # of an owner; `info` stops at half, to leave room
TIMER_OWNER: Final = "alerting"

Describe = Callable[[Workflow, Problem], AlertText]


class Quota(NamedTuple):
    """How many alerts a detector may open under one name, so that users cannot crowd others out."""

    name: str = ""
    room: int | None = None  # None means MOST_PROBLEMS or MOST_SITE_PROBLEMS


class AlertLifecycle:
    """Opens, updates and resolves problems, and decides when each gets a new record."""

    def __init__(
        self,
        source: str,
        engine: str,
        owners: dict[str, Owner],
        timers: Timers,
        observer: Observer,
        on_limit: Callable[[Workflow, str], None],
    ) -> None:
        self._records: list[Alert] = []
        self._detectors: dict[str, tuple[str, Describe]] = {}
        self._source = source
        self._engine = engine
        self._owners = owners
        self._timers = timers
        self._observer = observer
        self._on_limit = on_limit
        timers.register(TIMER_OWNER, self._on_deadline)

    def register(self, detector: str, kind: str, describe: Describe) -> None:
        self._detectors[detector] = kind, describe

    def kind_of(self, problem: Problem) -> str:
        return self._detectors[problem.detector][0]

    def take_records(self) -> list[Alert]:
        records, self._records = self._records, []
        return records

    def open(
        self, workflow: Workflow, detector: str, key: str, severity: Severity, quota: Quota
    ) -> Problem:
        problem = sharing.locate(workflow, detector, key)
        key = f"{detector}/{key}"
        shared_key = f"{detector}+{quota.name}"
        if problem or _has_room(workflow, detector, quota, shared_key):
            return self._open_alert(workflow, problem, detector, key, severity, quota.name)
        shared = workflow.problems.get(shared_key)
        shared = self._open_alert(workflow, shared, detector, shared_key, severity, quota.name)
        now = workflow.now
        member = Problem(shared.id, key, detector, now, now, severity, shared_in=shared_key)
        if workflow.id or len(shared.members) < MOST_SITE_MEMBERS:
            if ended := workflow.shared_members.get(
                key
            ):  # it is left in another quota's resolved alert
                self._forget(workflow, workflow.problems[ended.shared_in])
            workflow.shared_members[key], shared.members[key] = member, None
        return member

    def update(
        self, workflow: Workflow, problem: Problem, severity: Severity, job: Job | None
    ) -> None:
        alert = workflow.problems[problem.shared_in] if problem.shared_in else problem
        if alert is not problem and problem.key not in alert.members:
            return
        more_severe = SEVERITY_RANK[severity] > SEVERITY_RANK[alert.severity]
        if job is None or SEVERITY_RANK[severity] > SEVERITY_RANK[problem.severity]:
            problem.severity = severity
        if job is not None and job.key not in problem.jobs:
            ref = JobRef(job.id or None, job.node)
            if job.key not in alert.jobs:
                self._observer.job_joined(alert.id, workflow.id, ref)
            problem.jobs[job.key] = alert.jobs[job.key] = ref
            if alert is not problem:
                alert.holders.setdefault(job.key, []).append(problem.key)
        problem.changed = max(problem.changed, workflow.now)
        self._changed(workflow, alert, urgent=more_severe or not alert.firing)

    def remove(self, workflow: Workflow, problem: Problem, job_key: str, why: str) -> None:
        if problem.resolution is not None:
            return
        if problem.members:
            for key in problem.holders[job_key][:]:
                self.remove(workflow, workflow.shared_members[key], job_key, why)
        elif len(problem.jobs) == 1:  # it stays, so that the last record still says who it was
            self.resolve(workflow, problem, why)
        else:
            del problem.jobs[job_key]
            problem.attempts.pop(job_key, None)
            if shared := workflow.problems.get(problem.shared_in):
                sharing.drop_job(shared, problem, job_key)
            self._changed(workflow, shared or problem)

    def resolve(self, workflow: Workflow, problem: Problem, why: str) -> None:
        shared = workflow.problems.get(problem.shared_in)
        if shared and len(shared.members) > 1:
            sharing.drop_member(workflow, shared, problem)
            self._changed(workflow, shared)
        elif (alert := shared or problem).resolution is None:
            alert.resolution = why
            self._changed(workflow, alert)

    def revise_open(self, workflow: Workflow) -> None:
        """Gives each open alert a new record, because the workflow's facts have changed."""
        for problem in workflow.problems.values():
            if problem.resolution is None:
                self._changed(workflow, problem, urgent=True)

    def revise(self, workflow: Workflow, problem: Problem) -> None:
        """Gives the alert a new record at once, because its command has changed."""
        self._changed(workflow, workflow.problems.get(problem.shared_in, problem), urgent=True)

    def flush(self, workflow: Workflow) -> None:
        for problem in list(workflow.problems.values()):
            if problem.unsent:
                self._send(workflow, problem)

    def _open_alert(
        self,
        workflow: Workflow,
        problem: Problem | None,
        detector: str,
        key: str,
        severity: Severity,
        quota: str,
    ) -> Problem:
        now = workflow.now
        if problem is None:
            alert_id = stable_id(self._source, workflow.id, key, int(now))
            problem = Problem(alert_id, key, detector, now, now, severity, quota=quota)
            workflow.problems[key] = problem
        elif problem.resolution is not None:
            sharing.drop_members(workflow, problem)
            problem.resolution = None
            problem.jobs, problem.evidence, problem.attempts = {}, {}, {}
            if not problem.firing:
                problem.severity, problem.started = severity, now
        return problem

    def _forget(self, workflow: Workflow, problem: Problem) -> None:
        """Drops an alert that has resolved."""
        if problem.unsent:
            self._send(workflow, problem)
        sharing.drop_members(workflow, problem)
        del workflow.problems[problem.key]

    def _changed(self, workflow: Workflow, problem: Problem, urgent: bool = False) -> None:
        problem.changed = max(problem.changed, workflow.now)
        problem.unsent = True
        if urgent:
            self._send(workflow, problem)
        else:
            self._pace(workflow, problem)

    def _pace(self, workflow: Workflow, problem: Problem) -> None:
        due = problem.sent_at + UPDATE_S
        fewer, more = sorted((len(problem.jobs), problem.sent_count))
        same_jobs = fewer == more and problem.firing and problem.resolution is None
        if problem.revision >= BUSY_REVISION and same_jobs:
            due = problem.sent_at + BUSY_UPDATE_S
        elif problem.revision >= BUSY_REVISION and LISTED_JOBS < more < fewer * BUSY_STEP:
            due = min(problem.changed + UPDATE_S, problem.sent_at + BUSY_UPDATE_S)
        if due <= workflow.now:
            self._send(workflow, problem)
        else:
            self._check_again(workflow, problem, due)

    def _check_again(self, workflow: Workflow, problem: Problem, due: float) -> None:
        if not problem.due or due < problem.due:
            problem.due = due
            self._timers.add(workflow, due, TIMER_OWNER, problem.key)

    def _on_deadline(self, workflow: Workflow, key: str) -> None:
        problem = workflow.problems.get(key)
        if problem is None or not 0 < problem.due <= workflow.now:
            return
        problem.due = 0.0
        if problem.unsent:
            self._pace(workflow, problem)
        elif problem.resolution is not None:
            if workflow.now >= problem.changed + REOPEN_S:
                self._forget(workflow, problem)
            else:
                self._check_again(workflow, problem, problem.changed + REOPEN_S)

    def _send(self, workflow: Workflow, problem: Problem) -> None:
        problem.unsent = False
        problem.severity = sharing.example(workflow, problem).severity
        firing = problem.resolution is None
        if not firing:
            self._check_again(workflow, problem, problem.changed + REOPEN_S)
            if not problem.firing:
                return
        owner = self._owners[workflow.owner]
        most = MOST_OPEN_ALERTS // (2 if problem.severity == "info" else 1)
        if firing and not problem.firing and workflow.id and owner.open_alerts >= most:
            self._on_limit(workflow, f"{most:,} open alerts")
            return
        if workflow.id:
            owner.open_alerts += firing - problem.firing
        problem.firing = firing
        problem.revision += 1
        problem.sent_at = max(workflow.now, problem.changed)
        problem.sent_count = len(problem.jobs)
        self._records.append(self.render(workflow, problem))

    def render(self, workflow: Workflow, problem: Problem) -> Alert:
        kind, describe = self._detectors[problem.detector]
        example = with_current_evidence(sharing.example(workflow, problem))
        summary, advice, command = describe(workflow, example)
        evidence = {
            name: value.copy() if isinstance(value, list | dict) else value
            for name, value in example.evidence.items()
            if value is not None
        }
        if len(problem.members) > 1:
            evidence["problems"] = len(problem.members)
            summary += f" (and {plural(len(problem.members) - 1, 'more problem')} of this kind)"
        if command and problem.resolution is not None:  # its jobs may have left the queue
            advice += "."
        elif command:
            command = at_schedd(workflow, command)
            advice, evidence["command"] = f"{advice}: {command}", command
        if problem.resolution is not None:
            evidence["resolution"] = problem.resolution
        facts = workflow.facts
        return Alert(
            id=problem.id,
            revision=problem.revision,
            status="firing" if problem.firing else "resolved",
            severity=problem.severity,
            kind=kind,
            cause=example.cause,
            permanent=example.permanent,
            started=to_datetime(problem.started),
            time=to_datetime(problem.changed),
            source=self._source,
            owner=facts.owner or example.owner,
            host=example.host,
            workflow=WorkflowRef(facts.id, facts.name, facts.path) if workflow.id else None,
            count=len(problem.jobs),
            jobs=_listed(example, problem),
            summary=summary,
            advice=advice,
            evidence=evidence,
            engine=self._engine,
        )


def _has_room(workflow: Workflow, detector: str, quota: Quota, shared_key: str) -> bool:
    room = quota.room
    if room is None:
        room = MOST_PROBLEMS if workflow.id else MOST_SITE_PROBLEMS
    if len(workflow.problems) < room:
        return True
    if (shared := workflow.problems.get(shared_key)) and shared.resolution is None:
        return False  # known without counting, which is slow when there are many
    problems = workflow.problems.values()
    return sum(each.detector == detector and each.quota == quota.name for each in problems) < room


def _listed(example: Problem, problem: Problem) -> list[JobRef]:
    """Lists the jobs that the summary describes first."""
    jobs = dict(islice(example.jobs.items(), LISTED_JOBS))
    jobs.update(islice(problem.jobs.items(), LISTED_JOBS))
    return list(jobs.values())[:LISTED_JOBS]
