"""Deadlines in event time, which let detectors notice that something has not happened."""

from collections.abc import Callable, Container
from heapq import heapify, heappop, heappush

from condorwatch.models.state.structs import NEVER, Workflow

# Stale entries are tolerated up to this size, so that rebuilding the heap is rare.
STALE_PER_WORKFLOW, SPARE_ENTRIES = 4, 1000
TimerCallback = Callable[[Workflow, str], None]


class Timers:
    """Each workflow stores its own heap. This one orders the workflows by their first deadline."""

    def __init__(self, workflows: dict[str, Workflow], touched: set[str]) -> None:
        self._callbacks: dict[str, TimerCallback] = {}
        self.first = NEVER
        self.horizon = 0.0  # while deadlines fire: the time that the clock is moving to
        self._workflows = workflows
        self._touched = touched
        self.rebuild()

    def register(self, timer_owner: str, callback: TimerCallback) -> None:
        """The name is stored with each of that owner's deadlines, so it must never change."""
        self._callbacks[timer_owner] = callback

    def add(self, workflow: Workflow, time: float, timer_owner: str, key: str = "") -> None:
        heappush(workflow.deadlines, (time, timer_owner, key))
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
        time, timer_owner, key = heappop(workflow.deadlines)
        workflow.due = due = workflow.deadlines[0][0] if workflow.deadlines else NEVER
        if time > workflow.now or not workflow.id:
            workflow.now = time
        self._touched.add(workflow.id)
        self._callbacks[timer_owner](workflow, key)
        if workflow.due == due:  # or else the callback added an earlier one, which is in the heap
            self._enqueue(workflow)

    def _enqueue(self, workflow: Workflow) -> None:
        """Older entries for the workflow stay in the heap, and are ignored by their time."""
        if len(self._queue) > STALE_PER_WORKFLOW * len(self._workflows) + SPARE_ENTRIES:
            self.rebuild()
        elif workflow.due < NEVER:
            heappush(self._queue, (workflow.due, workflow.id))
            self.first = self._queue[0][0]

    def rebuild(self) -> None:
        self._queue = [(each.due, each.id) for each in self._workflows.values()] + [(NEVER, "")]
        heapify(self._queue)
        self.first = self._queue[0][0]
