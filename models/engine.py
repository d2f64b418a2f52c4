"""The engine of one source, which turns transitions into alerts."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from math import inf, nextafter
from typing import Final, Self

import msgspec
from msgspec.structs import replace

from condorwatch.caches import drop_oldest
from condorwatch.models.alerts.lifecycle import AlertLifecycle
from condorwatch.models.alerts.rerun import rerun_command
from condorwatch.models.context import EngineContext
from condorwatch.models.detectors import DETECTORS
from condorwatch.models.detectors.base import Detector
from condorwatch.models.detectors.hooks import Hooks
from condorwatch.models.forecast.forecaster import Forecaster
from condorwatch.models.observer import Observer
from condorwatch.models.state.store import Pack, Store
from condorwatch.models.state.structs import SUCCEEDED, Workflow
from condorwatch.models.state.timers import Timers
from condorwatch.models.tracking.clock_step import follow_step
from condorwatch.models.tracking.jobs import Handler
from condorwatch.models.tracking.status import add_forecast, summarise
from condorwatch.models.tracking.step_back import follow_tick
from condorwatch.models.tracking.workflows import WorkflowTracker
from condorwatch.schema.alerts import Alert, to_datetime
from condorwatch.schema.ids import stable_id
from condorwatch.schema.status import SourceStatus, WorkflowStatus
from condorwatch.schema.transitions import Detail, Event, Transition, WorkflowFacts
from condorwatch.settings.detection import DetectionSettings
from condorwatch.version import VERSION

MOST_REFUSED: Final = 10_000  # bounds the ids remembered of workflows past their owner's limit
MOST_FINISHED: Final = 20_000  # bounds the memory used when nobody takes the statuses
STATUS_REFRESH_S: Final = 60  # rates fall without any event
RESOLUTIONS: Final = {Event.RETIRED: "the source was retired", Event.EXPIRED: "expired"}


def engine_tag(settings: DetectionSettings) -> str:
    return f"{VERSION}+{stable_id(msgspec.json.encode(settings))[:8]}"


class Engine:
    """The same transitions and settings give the same alerts, however they are batched.

    A `brief` engine serves a command that stores no state and shows no rates, job types or hours.
    Its alerts are the same, and its statuses leave those out.
    """

    def __init__(
        self,
        source: str,
        settings: DetectionSettings,
        observer: Observer | None = None,
        store: Store | None = None,
        *,
        brief: bool = False,
    ) -> None:
        self.source = source
        self._brief = brief
        self._store = store = store or Store()
        self._touched: set[str] = set()
        self._unstored: set[str] = set()
        self._unreported = set(store.workflows)
        self._aliases = store.source.aliases
        self._fading_rates: dict[str, float] = {}
        # Forgotten workflows wait here until `take_statuses` has returned their last status.
        self._finished_workflows: deque[Workflow] = deque(maxlen=MOST_FINISHED)
        self._observer = observer = observer or Observer()
        self._timers = Timers(store.workflows, self._touched)
        self._alerting = AlertLifecycle(
            source, engine_tag(settings), store.owners, self._timers, observer, self._on_limit
        )
        context = EngineContext(
            settings, store.workflows, store.owners, self._timers, self._alerting
        )
        self._forecaster = Forecaster(store.workflows, store.owners)
        detectors = [make(context) for make in DETECTORS if not (brief and make.only_reports)]
        for make in DETECTORS:  # a stored state has the deadlines of those left out too
            self._timers.register(make.name, lambda workflow, key: None)
        self._hooks = Hooks(detectors, self._after_run)
        kept_after_end = {detector.name for detector in detectors if detector.outlives_workflow}
        self._tracker = WorkflowTracker(
            context,
            self._hooks,
            observer,
            kept_after_end,
            self._touched,
            self._on_limit,
            self._on_left,
        )
        self._handlers: dict[str, Handler] = dict(self._tracker.handlers)
        for detector in reversed(detectors):
            self._register(detector)

    @classmethod
    def restore(cls, source: str, settings: DetectionSettings, parts: Mapping[str, bytes]) -> Self:
        return cls(source, settings, store=Store.load(parts))

    def process(self, transitions: Iterable[Transition]) -> list[Alert]:
        source, workflows, seen = (
            self._store.source,
            self._store.workflows,
            self._store.seen_offsets,
        )
        offsets, timers, handlers = seen.current, self._timers, self._handlers
        touch, find_holder = self._touched.add, self._tracker.plain_jobs.holder
        for event in transitions:
            if log := event.log:
                applied = offsets.get(log)
                if event.offset <= (seen.lookup(log, source.clock) if applied is None else applied):
                    continue
                offsets[log] = event.offset
            handler = handlers.get(event.event)
            if handler is None:
                self._handle_source_event(event)
                continue
            time = event.time
            if time > source.clock:
                source.clock = time
                if timers.first < time:
                    timers.fire_all(time)
            workflow = workflows.get(event.workflow)
            if workflow is not None and event.job not in workflow.jobs:
                workflow = find_holder(workflow, event)
            if workflow is None or workflow.due < time or not workflow.started:
                workflow = self._catch_up(workflow, event)
                if workflow is None:
                    continue
            # The site's events come from many logs, some found late, so its clock may go back.
            if time > workflow.now or not event.workflow:
                workflow.now = time
            elif workflow.lead:  # or else a job that starts now would seem that much older
                event = replace(event, time=workflow.now)
            touch(workflow.id)
            handler(workflow, event)
        return self._alerting.take_records()

    def take_statuses(self) -> list[WorkflowStatus]:
        """Returns the workflows that have changed since the last call."""
        self._record_touched()
        clock = self._store.source.clock
        due = self._unreported | {key for key, at in self._fading_rates.items() if at <= clock}
        self._unreported = set()
        statuses = [self._status(workflow) for workflow in self._finished_workflows]
        self._finished_workflows.clear()
        for workflow_id in sorted(due - {""}):
            self._fading_rates.pop(workflow_id, None)
            workflow = self._store.workflows.get(workflow_id)
            if workflow and workflow.started:
                statuses.append(self._status(workflow))
                if any(rates["1h"] for rates in statuses[-1].rates.values()):
                    self._fading_rates[workflow_id] = clock + STATUS_REFRESH_S
        return statuses

    def report_again(self) -> None:
        """Makes the next `take_statuses` return every workflow."""
        self._unreported.update(self._store.workflows)

    def must_take_statuses(self) -> bool:
        """Whether finished workflows' last statuses will be lost unless they are taken soon."""
        return len(self._finished_workflows) > MOST_FINISHED // 2

    def source_status(self) -> SourceStatus:
        ending = self._store.source.ending
        retired = ending == Event.RETIRED
        workflows = [] if retired else list(self._store.workflows.values())
        return SourceStatus(
            source=self.source,
            clock=to_datetime(self._store.source.clock),
            closed=self._store.source.closed or retired,
            workflows=sum(1 for each in workflows if each.id and each.started and not each.ended),
            live_jobs=sum(len(each.jobs) for each in workflows),
            open_alerts=sum(p.firing for each in workflows for p in each.problems.values()),
            retired=retired,
            expired=ending == Event.EXPIRED,
        )

    def open_alerts(self) -> Iterator[Alert]:
        """Yields each open alert with its last revision, worded from the current state."""
        for workflow in self._store.workflows.values():
            for problem in workflow.problems.values():
                if problem.firing:
                    yield self._alerting.render(workflow, replace(problem, resolution=None))

    def dump_changes(self, pack: Pack = bytes) -> dict[str, bytes | None]:
        """The parts of the state that have changed since the last call. None means deleted.

        Each goes through `pack` as it is made, so that they are never all in memory at full size.
        """
        self._record_touched()
        changed, self._unstored = self._unstored, set()
        return self._store.dump(changed, pack)

    def dump_all(self, pack: Pack = bytes) -> dict[str, bytes]:
        """The whole state, for `restore`. It does not affect what `dump_changes` returns."""
        return self._store.dump_all(pack)

    def workflows(self) -> Iterable[Workflow]:
        """The state of each workflow, and of the site under an empty id. Only for reading."""
        return self._store.workflows.values()

    def _status(self, workflow: Workflow) -> WorkflowStatus:
        now = workflow.now if workflow.behind else max(workflow.now, self._store.source.clock)
        status = summarise(workflow, self.source, now, self._alerting)
        if self._store.source.ending == Event.RETIRED and status.state == "running":
            status.state = "unknown"
        if status.state == "running":
            add_forecast(status, workflow, now, self._forecaster)
        if not self._brief:
            status.last_good_run = self._forecaster.last_good_run(workflow, now)
            if workflow.ended and not workflow.facts.parent and workflow.outcome != SUCCEEDED:
                status.rerun = rerun_command(self._store.workflows, workflow)
            status.rates, status.series = workflow.windows.rates(now), workflow.windows.series()
            for hook in self._hooks.report:
                hook(workflow, status)
        return status

    def _after_run(self, workflow: Workflow) -> None:
        self._observer.run_ended(partial(self._status, workflow))
        self._store.forget_unused(workflow.now)

    def _register(self, detector: Detector) -> None:
        self._alerting.register(detector.name, detector.kind, detector.describe)
        self._timers.register(detector.name, detector.on_deadline)
        for event in detector.events:
            self._handlers[event] = _before(detector.on_event, self._handlers.get(event))

    def _catch_up(self, workflow: Workflow | None, event: Transition) -> Workflow | None:
        """Finds or starts the event's workflow, and fires its deadlines up to the event."""
        if workflow is None and event.workflow in self._aliases:
            workflow = self._store.workflows.get(self._aliases[event.workflow])
        facts = WorkflowFacts(event.workflow, event.workflow)
        if workflow is not None:
            facts = workflow.facts
            self._timers.fire_own(workflow, event.time)
        elif event.workflow in self._store.source.refused:
            return None
        workflow = self._tracker.declare(facts, event.time, self._store.source.clock)
        if workflow is not None and not workflow.started:
            self._tracker.runs.begin(workflow, max(event.time, 1.0))
        return workflow

    def _handle_source_event(self, event: Transition) -> None:
        source = self._store.source
        if event.event == Event.TICK:
            self._touched.update(follow_tick(self._store, self._timers, event.time))
            source.clock, source.closed = max(source.clock, event.time), False
            if event.behind or source.behind:
                self._timers.set_behind(source.behind, event.behind)
                source.behind = event.behind
            self._timers.fire_all(nextafter(event.time, inf))
            self._resume()
        elif event.event == Event.CLOCK_STEPPED:
            self._touched.update(follow_step(self._store, event))
            self._timers.rebuild()
        elif event.event in RESOLUTIONS:
            self._suspend(event)
        elif event.event == Event.WORKFLOW and event.about and event.about.id:
            if event.about.id in self._aliases and event.about.id not in self._store.workflows:
                return
            # Otherwise an earlier run could expire just after the new one is declared.
            if workflow := self._store.workflows.get(event.about.id):
                self._timers.fire_own(workflow, event.time)
                self._store.note_owner(workflow.owner)
            source.refused.pop(event.about.id, None)
            if self._tracker.declare(event.about, event.time, source.clock) is None:
                source.refused[event.about.id] = None
                drop_oldest(source.refused, MOST_REFUSED)
            elif event.about.alias:
                self._aliases[event.about.alias] = event.about.id
        elif event.event == Event.CLOSED:
            source.closed = True
            self._resume()
            # The site comes last, because closing a workflow can add to its problems.
            for _, workflow in sorted(self._store.workflows.items(), reverse=True):
                self._touched.add(workflow.id)
                self._tracker.close(workflow)

    def _suspend(self, event: Transition) -> None:
        """Resolves every alert. The problems are remembered, because the source may return."""
        self._store.source.ending = event.event
        for _, workflow in sorted(self._store.workflows.items()):
            self._touched.add(workflow.id)
            standing = [p for p in workflow.problems.values() if p.resolution is None]
            for problem in standing:
                # The workflow's clock stays where it stopped, or its deadlines would fire.
                problem.changed = max(problem.changed, event.time)
                self._alerting.resolve(workflow, problem, RESOLUTIONS[event.event])
            self._alerting.flush(workflow)
            for problem in standing:
                problem.resolution = None

    def _resume(self) -> None:
        """Fires the unresolved problems again when a retired or expired source returns."""
        if not self._store.source.ending:
            return
        self._store.source.ending = ""
        for _, workflow in sorted(self._store.workflows.items()):
            self._touched.add(workflow.id)
            for problem in list(workflow.problems.values()):
                if problem.resolution is None and problem.revision and not problem.firing:
                    self._alerting.update(workflow, problem, problem.severity, None)

    def _on_limit(self, workflow: Workflow, limit: str) -> None:
        site = self._store.workflows[""]
        site.now = workflow.now
        reason = f"{workflow.owner or 'An owner'} has {limit}, so further ones are not reported"
        advice = "Look at that owner's workflows with: condorwatch scan PATH"
        detail: Detail = {
            "problem": "limit",
            "subject": workflow.owner,
            "count": 1,
            "advice": advice,
        }
        fault = Transition(site.now, Event.FAULT, reason=reason, detail=detail)
        self._handlers[Event.FAULT](site, fault)

    def _on_left(self, workflow: Workflow) -> None:
        self._store.forget(workflow)
        if self._aliases.get(alias := workflow.facts.alias or "") == workflow.id:
            del self._aliases[alias]
        if workflow.started:
            self._finished_workflows.append(workflow)
        for ids in (self._touched, self._unstored, self._unreported):
            ids.discard(workflow.id)

    def _record_touched(self) -> None:
        self._unstored |= self._touched
        self._unreported |= self._touched
        self._touched.clear()


def _before(first: Handler, then: Handler | None) -> Handler:
    if then is None:
        return first

    def both(workflow: Workflow, event: Transition) -> None:
        first(workflow, event)
        then(workflow, event)

    return both
