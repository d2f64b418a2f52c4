"""The newest state of alerts, workflows and sources, in bounded memory."""

import threading
from collections import OrderedDict, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from condorwatch import clock
from condorwatch.caches import drop_oldest
from condorwatch.consumers.alerts.filters import AlertVersion, worst_first
from condorwatch.consumers.alerts.grouping import AlertGroup, by_root
from condorwatch.consumers.explain.timeline import causes_of
from condorwatch.consumers.freshness import Health, WorkersAre, health_of_sources
from condorwatch.schema.acknowledgements import Acknowledgement
from condorwatch.schema.alerts import SEVERITY_RANK, Alert
from condorwatch.schema.runs import RunRow
from condorwatch.schema.status import SourceStatus, WorkflowStatus

KEPT_RECORDS = 40  # of one alert: the first and the newest
KEPT_RESOLVED = 5_000  # alerts; open ones are never dropped
KEPT_FINISHED = 10_000  # workflows; running ones are never dropped
KEPT_RUNS = 2_000  # that have ended, where there is no runs topic

WorkflowKey = tuple[str, str]  # source, id


@dataclass
class View:
    """What one person may see, at one moment."""

    owner: str | None  # None: everybody's
    alerts: dict[str, Alert]
    workflows: dict[WorkflowKey, WorkflowStatus]
    sources: list[SourceStatus]
    notices: list[str] = field(default_factory=list)
    health: dict[str, Health] = field(default_factory=dict)  # by source
    workers: WorkersAre = "running"
    acknowledged: dict[str, Acknowledgement] = field(default_factory=dict)  # by alert
    ended_runs: list[RunRow] = field(default_factory=list)  # only where there is no runs topic

    @cached_property
    def may_miss_problems(self) -> bool:
        """Whether a running workflow may have a problem that is not among the alerts."""
        return any(
            self.health.get(workflow.source) == "closed"
            or any(
                each.id not in self.alerts for each in workflow.alerts if each.severity != "info"
            )
            for workflow in self.workflows.values()
            if workflow.state == "running"
        )

    @cached_property
    def went_well(self) -> bool:
        """Whether each workflow has succeeded or is still running, as "All is well" claims."""
        return all(each.state in ("running", "succeeded") for each in self.workflows.values())

    @cached_property
    def firing(self) -> list[Alert]:
        """Worst first."""
        firing = (alert for alert in self.alerts.values() if alert.status == "firing")
        return sorted(firing, key=worst_first)

    @cached_property
    def problems(self) -> list[AlertGroup]:
        return by_root(self.firing)

    @cached_property
    def serious(self) -> list[AlertGroup]:
        """The problems that are warnings or worse."""
        return [problem for problem in self.problems if problem.severity != "info"]

    @cached_property
    def resolved(self) -> list[Alert]:
        """Newest first."""
        resolved = (alert for alert in self.alerts.values() if alert.status == "resolved")
        return sorted(resolved, key=lambda alert: alert.time, reverse=True)

    @cached_property
    def over(self) -> list[Alert]:
        """The resolved alerts, except those whose cause is still firing."""
        firing = {alert.id for alert in self.firing}
        return [alert for alert in self.resolved if firing.isdisjoint(causes_of(alert))]

    @cached_property
    def ranked(self) -> list[WorkflowStatus]:
        """Workflows with problems first, then running ones, in an order that updates keep."""

        def rank(workflow: WorkflowStatus) -> tuple[object, ...]:
            worst = self.problems_in(workflow)[:1]
            severity = SEVERITY_RANK[worst[0].severity] if worst else 0
            return severity, workflow.state == "running", workflow.started

        return sorted(self.workflows.values(), key=rank, reverse=True)

    def problems_in(self, workflow: WorkflowStatus) -> list[AlertGroup]:
        return self._by_workflow.get((workflow.source, workflow.id), [])

    @cached_property
    def _by_workflow(self) -> dict[WorkflowKey | None, list[AlertGroup]]:
        found = defaultdict(list)
        for alert in self.firing:
            found[workflow_key(alert)].append(alert)
        return {key: by_root(alerts) for key, alerts in found.items()}


def workflow_key(alert: Alert) -> WorkflowKey | None:
    return (alert.source, alert.workflow.id) if alert.workflow else None


class SiteSnapshot:
    """The newest alerts, workflows and sources. Any thread may update it or take a view."""

    def __init__(self, bounded: bool = True) -> None:
        self._bounded = bounded
        self._lock = threading.Lock()
        self._histories: dict[str, list[Alert]] = {}
        self._resolved: OrderedDict[str, None] = OrderedDict()
        self._workflows: dict[WorkflowKey, WorkflowStatus] = {}
        self._finished: OrderedDict[WorkflowKey, None] = OrderedDict()
        self._sources: dict[str, SourceStatus] = {}
        self._acknowledgements: dict[str, Acknowledgement] = {}
        self._runs: OrderedDict[str, RunRow] = OrderedDict()
        self._written: dict[str, float] = {}
        self._notices: dict[str, str] = {}
        self._workers: WorkersAre = "running"

    def add_alerts(self, records: Iterable[Alert]) -> None:
        with self._lock:
            for record in records:
                self._add_alert(record)
            while self._bounded and len(self._resolved) > KEPT_RESOLVED:
                del self._histories[self._resolved.popitem(last=False)[0]]

    def _add_alert(self, record: Alert) -> None:
        history = self._histories.setdefault(record.id, [])
        if history and not AlertVersion.of(record).supersedes(AlertVersion.of(history[-1])):
            return
        history.append(record)
        if len(history) > KEPT_RECORDS:
            del history[KEPT_RECORDS // 2]
        self._resolved.pop(record.id, None)
        if record.status == "resolved":
            self._resolved[record.id] = None

    def forget_resolved(self, before: datetime) -> None:
        """Drops the alerts that resolved before then, unless their workflow is still kept."""
        with self._lock:
            for alert in [self._histories[name][-1] for name in self._resolved]:
                if alert.time < before and workflow_key(alert) not in self._workflows:
                    del self._resolved[alert.id], self._histories[alert.id]

    def put_workflows(self, workflows: Iterable[WorkflowStatus]) -> None:
        with self._lock:
            for workflow in workflows:
                key = workflow.source, workflow.id
                self._workflows[key] = workflow
                self._finished.pop(key, None)
                if workflow.state != "running":
                    self._finished[key] = None
            while self._bounded and len(self._finished) > KEPT_FINISHED:
                del self._workflows[self._finished.popitem(last=False)[0]]

    def add_acknowledgements(self, acknowledgements: Iterable[Acknowledgement]) -> None:
        with self._lock:
            self._acknowledgements.update((each.alert, each) for each in acknowledgements)

    def put_run(self, run: RunRow) -> None:
        with self._lock:
            self._runs[run.id] = run
            if self._bounded:
                drop_oldest(self._runs, KEPT_RUNS)

    def drop_workflow(self, key: WorkflowKey) -> None:
        with self._lock:
            self._workflows.pop(key, None)
            self._finished.pop(key, None)

    def put_source(self, name: str, status: SourceStatus | None, written: float = 0) -> None:
        """`written` is when a worker wrote the status, in Unix seconds."""
        with self._lock:
            if status:
                self._sources[name], self._written[name] = status, written
            else:
                self._sources.pop(name, None)
                self._written.pop(name, None)

    def set_workers(self, workers: WorkersAre, notice: str) -> None:
        with self._lock:
            self._workers, self._notices["workers"] = workers, notice

    def set_notice(self, subject: str, text: str) -> None:
        """Says why the snapshot may be incomplete. An empty text takes that back."""
        with self._lock:
            self._notices[subject] = text

    def history(self, alert_id: str) -> list[Alert]:
        with self._lock:
            return list(self._histories.get(alert_id, ()))

    def view(self, owner: str | None = None) -> View:
        """Every page is made from a view, so only this method restricts what a user sees."""
        with self._lock:
            alerts = {name: history[-1] for name, history in self._histories.items()}
            workflows = self._workflows.copy()
            sources = [self._sources[name] for name in sorted(self._sources)]
            notices = sorted(set(filter(None, self._notices.values())))
            workers, written = self._workers, self._written.copy()
            known, runs = self._acknowledgements.copy(), list(self._runs.values())
        firing = (alert for alert in alerts.values() if alert.status == "firing")
        now = clock.now()
        health = health_of_sources(sources, written, firing, workers, now)
        if owner is not None:
            alerts = {name: each for name, each in alerts.items() if each.owner == owner}
            workflows = {key: each for key, each in workflows.items() if each.owner == owner}
            used = {source for source, _ in workflows} | {each.source for each in alerts.values()}
            sources = [each for each in sources if each.source in used]
            runs = [each for each in runs if each.owner == owner]
        known = {
            name: each
            for name, each in known.items()
            if name in alerts and each.covers(alerts[name], now)
        }
        return View(owner, alerts, workflows, sources, notices, health, workers, known, runs)
