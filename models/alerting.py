"""The life of an alert: its id, the pace of its records, and its end."""

from collections.abc import Callable
from itertools import islice
from typing import Final

from condorwatch.models.deadlines import Deadlines
from condorwatch.models.observer import Observer
from condorwatch.models.state import Job, Owner, Problem, Workflow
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

UPDATE_S: Final = 10
# After this many records, a count that keeps moving waits for a pause, a big step or a long time,
# and a change of evidence alone waits for that long time.
STORM_REVISION: Final = 24
STORM_STEP: Final = 1.5
STORM_UPDATE_S: Final = 600
REOPEN_S: Final = 3600  # a problem that returns this soon keeps its id
MOST_PROBLEMS: Final = 100  # of a workflow; further ones share an alert for each detector
MOST_SITE_PROBLEMS: Final = 1000
MOST_OPEN_ALERTS: Final = 20_000  # of an owner; `info` stops at half, to leave room
ADDRESSEE: Final = "alerting"

Words = tuple[str, str] | tuple[str, str, str | None]
Describe = Callable[[Workflow, Problem], Words]


class Alerting:
    def __init__(
        self,
        source: str,
        engine: str,
        owners: dict[str, Owner],
        deadlines: Deadlines,
        observer: Observer,
        on_limit: Callable[[Workflow, str], None],
    ) -> None:
        self.records: list[Alert] = []
        self.kinds: dict[str, tuple[str, Describe]] = {}
        self._source = source
        self._engine = engine
        self._owners = owners
        self._deadlines = deadlines
        self._observer = observer
        self._on_limit = on_limit
        deadlines.addressees[ADDRESSEE] = self._on_deadline

    def open(self, workflow: Workflow, detector: str, key: str, severity: Severity) -> Problem:
        key = f"{detector}/{key}"
        most = MOST_PROBLEMS if workflow.id else MOST_SITE_PROBLEMS
        if key not in workflow.problems and len(workflow.problems) >= most:
            key = f"{detector}/"
        problem = workflow.problems.get(key)
        if problem is None:
            now = workflow.now
            alert_id = stable_id(self._source, workflow.id, key, int(now))
            problem = workflow.problems[key] = Problem(alert_id, key, detector, now, now, severity)
        elif problem.resolution is not None:
            problem.resolution = None
            problem.jobs, problem.evidence = {}, {}
            if not problem.firing:
                problem.severity, problem.started = severity, workflow.now
        return problem

    def update(
        self, workflow: Workflow, problem: Problem, severity: Severity, job: Job | None
    ) -> None:
        louder = SEVERITY_RANK[severity] > SEVERITY_RANK[problem.severity]
        if louder or job is None:
            problem.severity = severity
        if job is not None and job.key not in problem.jobs:
            ref = problem.jobs[job.key] = JobRef(job.id or None, job.node)
            self._observer.job_joined(problem.id, workflow.id, ref)
        self._changed(workflow, problem, urgent=louder or not problem.firing)

    def remove(self, workflow: Workflow, problem: Problem, job_key: str, why: str) -> None:
        if problem.resolution is not None:
            return
        if len(problem.jobs) == 1:  # it stays, so that the last record still says who it was
            self.resolve(workflow, problem, why)
        else:
            del problem.jobs[job_key]
            self._changed(workflow, problem)

    def resolve(self, workflow: Workflow, problem: Problem, why: str) -> None:
        if problem.resolution is None:
            problem.resolution = why
            self._changed(workflow, problem)

    def flush(self, workflow: Workflow) -> None:
        for problem in list(workflow.problems.values()):
            if problem.unsent:
                self._send(workflow, problem)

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
        if problem.revision >= STORM_REVISION and same_jobs:
            due = problem.sent_at + STORM_UPDATE_S
        elif problem.revision >= STORM_REVISION and LISTED_JOBS < more < fewer * STORM_STEP:
            due = min(problem.changed + UPDATE_S, problem.sent_at + STORM_UPDATE_S)
        if due <= workflow.now:
            self._send(workflow, problem)
        else:
            self._look_again(workflow, problem, due)

    def _look_again(self, workflow: Workflow, problem: Problem, due: float) -> None:
        if not problem.due or due < problem.due:
            problem.due = due
            self._deadlines.add(workflow, due, ADDRESSEE, problem.key)

    def _on_deadline(self, workflow: Workflow, key: str) -> None:
        problem = workflow.problems.get(key)
        if problem is None or not 0 < problem.due <= workflow.now:
            return
        problem.due = 0.0
        if problem.unsent:
            self._pace(workflow, problem)
        elif problem.resolution is not None:
            if workflow.now >= problem.changed + REOPEN_S:
                del workflow.problems[key]
            else:
                self._look_again(workflow, problem, problem.changed + REOPEN_S)

    def _send(self, workflow: Workflow, problem: Problem) -> None:
        problem.unsent = False
        firing = problem.resolution is None
        if not firing:
            self._look_again(workflow, problem, problem.changed + REOPEN_S)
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
        self.records.append(self.render(workflow, problem))

    def render(self, workflow: Workflow, problem: Problem) -> Alert:
        kind, describe = self.kinds[problem.detector]
        summary, advice, *commands = describe(workflow, problem)
        evidence = {
            name: value.copy() if isinstance(value, list | dict) else value
            for name, value in problem.evidence.items()
            if value is not None
        }
        for command in commands:
            advice += f": {command}" if command else "."
            evidence |= {"command": command} if command else {}
        if problem.resolution is not None:
            evidence["resolution"] = problem.resolution
        facts = workflow.facts
        return Alert(
            id=problem.id,
            revision=problem.revision,
            status="firing" if problem.firing else "resolved",
            severity=problem.severity,
            kind=kind,
            cause=problem.cause,
            permanent=problem.permanent,
            started=to_datetime(problem.started),
            time=to_datetime(problem.changed),
            source=self._source,
            owner=facts.owner,
            host=problem.host,
            workflow=WorkflowRef(facts.id, facts.name, facts.path) if workflow.id else None,
            count=len(problem.jobs),
            jobs=list(islice(problem.jobs.values(), LISTED_JOBS)),
            summary=summary,
            advice=advice,
            evidence=evidence,
            engine=self._engine,
        )
