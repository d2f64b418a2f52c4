"""Takes ended runs from an engine in this process to the receivers, as `watch` needs."""

from collections.abc import Callable

from condorwatch.consumers.notify.dispatcher import Dispatcher
from condorwatch.models.observer import Observer
from condorwatch.schema.runs import row_of_ended
from condorwatch.schema.status import WorkflowStatus


class RunObserver(Observer):
    """Offers each ended run to the dispatcher, if any route wants to hear of runs."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher

    def run_ended(self, status: Callable[[], WorkflowStatus]) -> None:
        if self._dispatcher.wants_runs:
            self._dispatcher.offer_runs([row_of_ended(status())])
