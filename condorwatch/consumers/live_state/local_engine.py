"""Runs the engines in this process: what `scan` and `watch` have in place of a worker."""

from collections import Counter, OrderedDict
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from condorwatch.consumers.alerts.grouping import has_expired
from condorwatch.consumers.live_state.kept_transitions import KeptTransitions
from condorwatch.consumers.live_state.recent_events import RecentEvents
from condorwatch.consumers.live_state.run_keeper import RunKeeper
from condorwatch.consumers.live_state.snapshot import SiteSnapshot, WorkflowKey
from condorwatch.models.engine import Engine
from condorwatch.models.observer import Observer
from condorwatch.schema.alerts import Alert
from condorwatch.schema.status import WorkflowStatus
from condorwatch.schema.transitions import Transition
from condorwatch.settings.detection import DetectionSettings

_JOBS_KEPT, _JOBS_KEPT_LIVE = 500_000, 50_000  # with timelines; `watch` runs for weeks, so fewer
_BYTES_KEPT, _BYTES_KEPT_LIVE = 500_000_000, 50_000_000  # of compressed transitions, likewise
_FINISHED_KEPT = timedelta(days=120)  # by `watch`, from when it saw a workflow finish
_FORGET_EVERY = timedelta(days=1)  # because it looks at every job that is kept


class LocalEngines:
    """An engine for each source. Unless `live`, it forgets nothing and expires no alert.

    A `brief` one leaves the rates and the job types out of its workflows' statuses.
    """

    def __init__(
        self,
        settings: DetectionSettings,
        *,
        live: bool,
        timelines: bool,
        brief: bool = False,
        observer: Observer | None = None,
    ) -> None:
        self.snapshot = SiteSnapshot(bounded=live)
        self.recent = RecentEvents(self.snapshot, kept=_JOBS_KEPT_LIVE if live else _JOBS_KEPT)
        self.transitions = KeptTransitions(_BYTES_KEPT_LIVE if live else _BYTES_KEPT)
        self._settings = settings
        self._live = live
        self._timelines = timelines
        self._brief = brief
        self._observer = RunKeeper(self.snapshot.put_run, observer) if timelines else observer
        self._forgotten_runs: Counter[WorkflowKey] = Counter()
        self._finished: OrderedDict[WorkflowKey, datetime] = OrderedDict()  # by its source's clock
        self._engines: dict[str, Engine] = {}
        self._forgot_at = datetime.fromtimestamp(0, UTC)

    def process(self, source: str, transitions: list[Transition]) -> list[Alert]:
        if source not in self._engines:
            self._engines[source] = Engine(
                source, self._settings, self._observer, brief=self._brief
            )
        engine = self._engines[source]
        records = engine.process(transitions)
        if engine.must_take_statuses():
            self._take_statuses(engine)
        if self._timelines:
            self.recent.add(source, transitions, records)
            self.transitions.add(source, transitions)
        self.snapshot.add_alerts(each for each in records if self._live or not has_expired(each))
        return records

    def refresh(self) -> None:
        """Brings the snapshot's workflows and sources up to date. Its alerts always are."""
        for source, engine in self._engines.items():
            self._take_statuses(engine)
            status = replace(engine.source_status(), seen=datetime.now(UTC))
            self.snapshot.put_source(source, status)

    def _take_statuses(self, engine: Engine) -> None:
        """An engine forgets a workflow that is long over, and counts anew if it returns."""
        newest: dict[WorkflowKey, WorkflowStatus] = {}
        for status in engine.take_statuses():
            key = status.source, status.id
            if key in newest:
                self._forgotten_runs[key] = newest[key].earlier_runs + 1
            status.earlier_runs += self._forgotten_runs[key]
            newest[key] = status
        self.snapshot.put_workflows(newest.values())
        if self._live and newest:
            self._forget_long_finished(newest, engine.source_status().clock)

    def _forget_long_finished(
        self, changed: dict[WorkflowKey, WorkflowStatus], now: datetime
    ) -> None:
        for key, status in changed.items():
            self._finished.pop(key, None)
            if status.state != "running":
                self._finished[key] = now
        while self._finished and now - next(iter(self._finished.values())) > _FINISHED_KEPT:
            key, _ = self._finished.popitem(last=False)
            self._forgotten_runs.pop(key, None)
            self.snapshot.drop_workflow(key)
        if abs(now - self._forgot_at) >= _FORGET_EVERY:
            self._forgot_at, before = now, now - _FINISHED_KEPT
            self.snapshot.forget_resolved(before)
            view = self.snapshot.view()
            self.recent.forget(view, before.timestamp())
            self.transitions.keep_only(view.workflows)
