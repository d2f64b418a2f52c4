"""Makes from logs the summaries that a worker would write to the runs topic."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from condorwatch.models.engine import Engine
from condorwatch.models.observer import Observer
from condorwatch.schema.runs import RunRow, row_of
from condorwatch.schema.status import WorkflowStatus
from condorwatch.schema.transitions import Transition
from condorwatch.settings.detection import DetectionSettings


class _EndedRuns(Observer):
    def __init__(self, rows: dict[str, RunRow]) -> None:
        self._rows = rows

    def run_ended(self, status: Callable[[], WorkflowStatus]) -> None:
        row = row_of(status())
        self._rows[row.id] = replace(row, state="unknown") if row.state == "running" else row


def runs_in(
    batches: Iterable[tuple[str, list[Transition]]], settings: DetectionSettings
) -> list[RunRow]:
    """Each run once. One that is still under way has the attempts that have ended so far."""
    rows: dict[str, RunRow] = {}
    engines: dict[str, Engine] = {}
    for source, transitions in batches:
        if source not in engines:
            engines[source] = Engine(source, settings, _EndedRuns(rows))
        engines[source].process(transitions)
    for engine in engines.values():
        rows |= {row.id: row for row in map(row_of, engine.take_statuses())}
    return list(rows.values())
