"""Absence, as deadlines in event time."""

from collections.abc import Callable, Container
from heapq import heapify, heappop, heappush

from condorwatch.models.state.structs import NEVER, Workflow

Addressee = Callable[[Workflow, str], None]


class Timers:
    """Each workflow stores its own heap. This one orders the workflows by their first deadline."""

    def __init__(self, workflows: dict[str, Workflow], touched: set[str]) -> None:
        self.addressees: dict[str, Addressee] = {}
        self.first = NEVER
        self.horizon = 0.0  # while deadlines fire: the time that the clock is moving to
        self._workflows = workflows
        self._touched = touched
        self._rebuild()

    def add(self, workflow: Workflow, time: float, addressee: str, key: str = "") -> None:
        heappush(workflow.deadlines, (time, addressee, key))
        self._touched.add(workflow.id)  # it need not be the one whose event this is
        if time < workflow.due:
            workflow.due = time
            self._enqueue(workflow)

    def fire_all(self, before: float) -> None:
        self.horizon = before
        while self.first < before:
            time, workflow_id = heappop(self._queue)
            self.first = self._queue[0][0]
            workflow = self._workflows.get(workflow_id)
            if workflow and workflow.due == time and not workflow.behind:
                self._fire_first(workflow)

    def fire_own(self, workflow: Workflow, before: float) -> None:
        self.horizon = before
        while workflow.due < before:
            self._fire_first(workflow)

    def set_behind(self, earlier: tuple[str, ...], ids: tuple[str, ...]) -> None:
        behind: Container[str] = set(ids)
        for workflow_id in earlier + ids:
            if workflow_id and (workflow := self._workflows.get(workflow_id)):
                workflow.behind = workflow_id in behind
                self._touched.add(workflow_id)
                self._enqueue(workflow)

    def _fire_first(self, workflow: Workflow) -> None:
        time, addressee, key = heappop(workflow.deadlines)
        workflow.due = workflow.deadlines[0][0] if workflow.deadlines else NEVER
        self._enqueue(workflow)
        if time > workflow.now or not workflow.id:
            workflow.now = time
        self._touched.add(workflow.id)
        self.addressees[addressee](workflow, key)

    def _enqueue(self, workflow: Workflow) -> None:
        """Older entries for the workflow stay, and are known as stale by their time."""
        if len(self._queue) > 4 * len(self._workflows) + 1000:
            self._rebuild()
        elif workflow.due < NEVER:
            heappush(self._queue, (workflow.due, workflow.id))
            self.first = self._queue[0][0]

    def _rebuild(self) -> None:
        self._queue = [(each.due, each.id) for each in self._workflows.values()] + [(NEVER, "")]
        heapify(self._queue)
        self.first = self._queue[0][0]
