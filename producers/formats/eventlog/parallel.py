"""Gives the start of a parallel universe job the host of its node 0."""

from typing import Final

from condorwatch.caches import drop_older_half
from condorwatch.schema.transitions import Event, Transition

NODE_STARTED: Final = "node_started"  # event 014, which never leaves the reader
_KEPT_HOSTS: Final = 1000  # far more parallel jobs than start at one time


class ParallelStarts:
    """Remembers where each job's node 0 began, until the job's own start is logged."""

    def __init__(self) -> None:
        self._first_nodes: dict[str | None, Transition] = {}

    def merge(self, transitions: list[Transition]) -> list[Transition]:
        for each in transitions:
            if each.event == NODE_STARTED and each.code == 0:
                drop_older_half(self._first_nodes, _KEPT_HOSTS)
                self._first_nodes[each.job] = each
            elif each.event == Event.STARTED and (first := self._first_nodes.pop(each.job, None)):
                each.host, each.slot = first.host, first.slot
        return [each for each in transitions if each.event != NODE_STARTED]
