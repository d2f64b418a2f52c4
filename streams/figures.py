"""What the metrics say of one source's work. The copy is made for another thread to read."""

from collections import Counter
from typing import NamedTuple

from msgspec.structs import replace

from condorwatch.models.detectors.run_totals import SOURCE_TOTALS, SourceShares
from condorwatch.models.engine import Engine
from condorwatch.schema.totals import Share, Totals


class WorkFigures(NamedTuple):
    """The live jobs by state, and the totals since the source's first record."""

    jobs: dict[str, int]
    runs: dict[str, int]  # that are over, by outcome
    totals: Totals
    causes: list[Share]


def work_figures(engine: Engine, retired: bool) -> WorkFigures:
    idle = running = held = 0
    ever = SourceShares()
    for workflow in engine.workflows():
        counts = workflow.counts
        idle, running, held = idle + counts.idle, running + counts.running, held + counts.held
        if not workflow.id:
            ever = SOURCE_TOTALS.get(workflow) or ever
    jobs = {"idle": idle, "running": running, "held": held}
    if retired:
        jobs = dict.fromkeys(jobs, 0)
    causes = [replace(each) for each in ever.causes.values()]
    return WorkFigures(jobs, dict(ever.runs), replace(ever.totals), causes)


AlertCounts = Counter[tuple[str, str, str]]  # by source, kind and severity
