"""Stands in for the runs topic where there is no Kafka, so that pages can list past runs."""

from collections.abc import Callable

from condorwatch.models.observer import Observer
from condorwatch.schema.runs import RunRow, row_of_ended
from condorwatch.schema.status import WorkflowStatus


class RunKeeper(Observer):
    """Gives `keep` each run that ends. `also` is told of the run too, and of nothing else."""

    def __init__(self, keep: Callable[[RunRow], None], also: Observer | None = None) -> None:
        self._keep, self._also = keep, also or Observer()

    def run_ended(self, status: Callable[[], WorkflowStatus]) -> None:
        self._keep(row_of_ended(status()))
        self._also.run_ended(status)
