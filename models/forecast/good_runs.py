"""Each owner's latest runs that succeeded, by workflow name, since directories often change."""

from typing import Final

from msgspec import Struct

from condorwatch.models.forecast.history import EarlierRun
from condorwatch.models.state.forgetting import Sweep
from condorwatch.models.state.memory import Memory
from condorwatch.models.state.structs import Owner, Workflow

KEPT_RUNS: Final = 5  # their median survives two odd runs, and follows a change after three
MOST_NAMES: Final = 100
MOST_KEPT_STAGES: Final = 7500  # about 1 MB for one owner: ten of the largest real workflows
KEPT_S: Final = 400 * 86400  # a workflow that runs once a year keeps its history


class GoodRuns(Struct):
    """The name that was used last comes last, and so does its newest run."""

    by_name: dict[str, list[EarlierRun]] = {}
    stages: int = 0  # in all of those runs

    def put(self, name: str, runs: list[EarlierRun]) -> None:
        self._drop(name)
        self.by_name[name] = runs
        self.stages += _stages(runs)
        while len(self.by_name) > (MOST_NAMES if self.stages <= MOST_KEPT_STAGES else 1):
            self._drop(next(iter(self.by_name)))

    def forget_unused(self, sweep: Sweep) -> bool:
        for name, runs in list(self.by_name.items()):
            if runs[-1].began <= sweep.now - KEPT_S:
                self._drop(name)
        return bool(self.by_name)

    def _drop(self, name: str) -> None:
        if runs := self.by_name.pop(name, None):
            self.stages -= _stages(runs)


GOOD_RUNS = Memory("GoodRuns", GoodRuns)


def other_runs(owner: Owner, workflow: Workflow) -> list[EarlierRun]:
    """The good runs of this workflow, without its latest run itself."""
    kept = GOOD_RUNS.get(owner)
    runs = kept.by_name.get(workflow.facts.name) if kept else None
    return [run for run in runs if run.began != workflow.started] if runs else []


def remember(owner: Owner, workflow: Workflow, run: EarlierRun) -> None:
    runs = [*other_runs(owner, workflow), run][-KEPT_RUNS:]
    GOOD_RUNS.of(owner).put(workflow.facts.name, runs)


def _stages(runs: list[EarlierRun]) -> int:
    return sum([len(run.stages) for run in runs])
