"""Makes from logs the summaries that a worker would write to the runs topic."""

from collections.abc import Iterable

from condorwatch.consumers.live_state.run_keeper import RunKeeper
from condorwatch.models.engine import Engine
from condorwatch.schema.runs import RunRow, row_of
from condorwatch.schema.transitions import Transition
from condorwatch.settings.detection import DetectionSettings


def runs_in(
    batches: Iterable[tuple[str, list[Transition]]], settings: DetectionSettings
) -> list[RunRow]:
    """Each run once. One that is still under way has the attempts that have ended so far."""
    rows: dict[str, RunRow] = {}
    keeper = RunKeeper(lambda row: rows.update({row.id: row}))
    engines: dict[str, Engine] = {}
    for source, transitions in batches:
        if source not in engines:
            engines[source] = Engine(source, settings, keeper)
        engines[source].process(transitions)
    for engine in engines.values():
        rows |= {row.id: row for row in map(row_of, engine.take_statuses())}
    return list(rows.values())
