"""Runs the engines in this process: what `scan` and `watch` have in place of a worker."""

from collections import Counter
from datetime import UTC, datetime

from msgspec.structs import replace

from condorwatch.consumers.alerts.grouping import has_expired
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
        self._settings = settings
        self._live = live
        self._timelines = timelines
        self._brief = brief
        self._observer = RunKeeper(self.snapshot.put_run, observer) if timelines else observer
        self._forgotten_runs: Counter[WorkflowKey] = Counter()
        self._engines: dict[str, Engine] = {}

    def process(self, source: str, transitions: list[Transition]) -> list[Alert]:
        if source not in self._engines:
            self._engines[source] = Engine(source, self._settings, self._observer)
        engine = self._engines[source]
        records = engine.process(transitions)
        if engine.must_take_statuses():
            self._take_statuses(engine)
        if self._timelines:
            self.recent.add(source, transitions, records)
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
        for status in engine.take_statuses(self._brief):
            key = status.source, status.id
            if key in newest:
                self._forgotten_runs[key] = newest[key].earlier_runs + 1
            status.earlier_runs += self._forgotten_runs[key]
            newest[key] = status
        self.snapshot.put_workflows(newest.values())
