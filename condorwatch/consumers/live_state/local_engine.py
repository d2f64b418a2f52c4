"""The engines and a board in one process: what `scan` and `watch` have in place of a worker."""

from datetime import UTC, datetime

from condorwatch.consumers.alerts.grouping import has_expired
from condorwatch.consumers.live_state.recent_events import RecentEvents
from condorwatch.consumers.live_state.snapshot import SiteSnapshot
from condorwatch.models.engine import MOST_PARTING, Engine
from condorwatch.schema.alerts import Alert
from condorwatch.schema.transitions import Transition
from condorwatch.settings.detection import DetectionSettings


class LocalEngines:
    """A `live` one forgets old things. The other keeps all, and leaves expired alerts open."""

    def __init__(self, settings: DetectionSettings, *, live: bool, timelines: bool) -> None:
        self.board = SiteSnapshot(bounded=live)
        self.journal = RecentEvents(self.board, kept=50_000 if live else 500_000)
        self._settings = settings
        self._live = live
        self._timelines = timelines
        self._brief = not (live or timelines)  # only the screen and the pages show rates
        self._engines: dict[str, Engine] = {}

    def process(self, source: str, transitions: list[Transition]) -> list[Alert]:
        if source not in self._engines:
            self._engines[source] = Engine(source, self._settings)
        engine = self._engines[source]
        records = engine.process(transitions)
        if len(engine.parting) > MOST_PARTING // 2:
            self.board.put_workflows(engine.take_statuses(self._brief))
        if self._timelines:
            self.journal.add(source, transitions, records)
        self.board.add_alerts(each for each in records if self._live or not has_expired(each))
        return records

    def refresh(self) -> None:
        """Brings the board's workflows and sources up to date. Its alerts always are."""
        for source, engine in self._engines.items():
            self.board.put_workflows(engine.take_statuses(self._brief))
            status = engine.source_status()
            status.seen = datetime.now(UTC)
            self.board.put_source(source, status)
