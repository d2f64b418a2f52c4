"""What the bare engine costs for each job and workflow, and what it keeps over the years."""

import os
import time
from concurrent.futures import ProcessPoolExecutor

from benchmarks import engine_inputs as inputs
from benchmarks.measure import megabytes, row, table
from condorwatch.consumers.live_state.local_engine import LocalEngines
from condorwatch.gc_tuning import collect_rarely
from condorwatch.models.engine import Engine
from condorwatch.schema.transitions import Event, Transition
from condorwatch.settings.detection import DetectionSettings

SHAPES = {
    "Nodes of one DAG": inputs.one_dag,
    "DAGs of ten nodes": inputs.small_dags,
    "Workflows of one job": inputs.one_job_workflows,
    "Held clusters of one workflow": inputs.held_clusters,
    "Held workflows of one job": inputs.held_workflows,
}
BATCH = 1000
WARM_UP_JOBS = 500  # enough to load what is imported on first use
HALF_YEAR = 182


def engine_cost(jobs=20_000):
    table(f"The engine on {jobs:,} jobs", "Input", "µs a job", "Times the cost of a tenth")
    for title, shape in SHAPES.items():
        tenth, whole = (_best_seconds(shape, size) for size in (jobs // 10, jobs))
        row(title, f"{1e6 * whole / jobs:.0f}", f"{whole / tenth:.1f}")


def _best_seconds(shape, jobs):
    """Each run has its own process, so that what an earlier run left in memory cannot slow it."""
    with ProcessPoolExecutor(
        1, initializer=_seconds, initargs=(shape, WARM_UP_JOBS), max_tasks_per_child=1
    ) as children:
        return min(children.map(_seconds, [shape] * 3, [jobs] * 3))


def _seconds(shape, jobs):
    """Both sizes end with the same quiet hour, in which their workflows are still checked."""
    transitions = shape(jobs)
    transitions.append(Transition(transitions[-1].time + 3600, Event.TICK))
    engine = Engine("ap1", DetectionSettings())
    collect_rarely()
    began = time.process_time()
    for start in range(0, len(transitions), BATCH):
        engine.process(transitions[start : start + BATCH])
    return time.process_time() - began


def years(days=6 * HALF_YEAR):
    with ProcessPoolExecutor(2) as children:  # so that each has its own memory
        engine, watch = (children.submit(each, days) for each in (_engine_sizes, _watch_sizes))
    table("Ever-new work", "Day", "Engine, MB", "Its checkpoint, MB", "`watch --web`, MB")
    for (day, resident, stored), watching in zip(engine.result(), watch.result(), strict=True):
        row(day, f"{resident:.0f}", f"{stored:.1f}", f"{watching:.0f}")


def _engine_sizes(days):
    engine, sizes = Engine("ap1", DetectionSettings()), []
    for day, transitions in enumerate(inputs.days_of_new_work(days), 1):
        engine.process(transitions)
        engine.take_statuses()
        if day % HALF_YEAR == 0:
            stored = sum(map(len, engine.dump_all().values())) / 1e6
            sizes.append((day, megabytes(os.getpid(), peak=False), stored))
    return sizes


def _watch_sizes(days):
    """Measures the state behind its pages."""
    local, sizes = LocalEngines(DetectionSettings(), live=True, timelines=True), []
    for day, transitions in enumerate(inputs.days_of_new_work(days), 1):
        local.process("ap1", transitions)
        local.refresh()
        if day % HALF_YEAR == 0:
            sizes.append(megabytes(os.getpid(), peak=False))
    return sizes
