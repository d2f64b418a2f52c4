"""Each owner's latest runs that succeeded, by workflow name, since directories often change."""

from typing import Final

from msgspec import Struct

from condorwatch.models.forecast.history import EarlierRun
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import Owner, Workflow

KEPT_RUNS: Final = 5  # their median survives two odd runs, and follows a change after three
MOST_NAMES: Final = 100
MOST_KEPT_STAGES: Final = 7500  # about 1 MB for one owner: ten of the largest real workflows
KEPT_S: Final = 400 * 86400  # a workflow that runs once a year keeps its history


class GoodRuns(Struct):
    """The name that was used last comes last, and so does its newest run."""

    by_name: dict[str, list[EarlierRun]] = {}


GOOD_RUNS = Memory("GoodRuns", GoodRuns)


def other_runs(owner: Owner, workflow: Workflow) -> list[EarlierRun]:
    """The good runs of this workflow, without its latest run itself."""
    kept = GOOD_RUNS.get(owner)
    runs = kept.by_name.get(workflow.facts.name, ()) if kept else ()
    return [run for run in runs if run.began != workflow.started]


def remember(owner: Owner, workflow: Workflow, run: EarlierRun) -> None:
    runs = [*other_runs(owner, workflow), run][-KEPT_RUNS:]
    by_name = GOOD_RUNS.of(owner).by_name
    is_new = by_name.pop(workflow.facts.name, None) is None
    by_name[workflow.facts.name] = runs
    if is_new or len(run.stages) > 1:
        _drop_oldest(by_name, run.began - KEPT_S)


def _drop_oldest(by_name: dict[str, list[EarlierRun]], used_before: float) -> None:
    stages = sum(len(run.stages) for runs in by_name.values() for run in runs)
    for name, runs in list(by_name.items())[:-1]:
        fits = stages <= MOST_KEPT_STAGES and len(by_name) <= MOST_NAMES
        if fits and runs[-1].began > used_before:
            return
        stages -= sum(len(run.stages) for run in by_name.pop(name))
