"""Gives the start of a parallel universe job the host of its node 0."""

from typing import Final

from condorwatch.caches import drop_older_half
from condorwatch.schema.transitions import Transition

NODE_STARTED: Final = "node_started"  # event 014, which never leaves the reader
_NO_HOST: Final = "MPI_job"  # what event 001 has in place of a host, once every node runs
_SIGNS: Final = (b"014 (", b"NodeExecuteEvent", _NO_HOST.encode())
_KEPT_HOSTS: Final = 1000  # far more parallel jobs than start at one time


def has_parallel_job(data: bytes) -> bool:
    return any(sign in data for sign in _SIGNS)


class ParallelStarts:
    """Remembers where each job's node 0 began, until the job's own start is logged."""

    def __init__(self) -> None:
        self._first_nodes: dict[str | None, Transition] = {}

    def merge(self, transitions: list[Transition]) -> list[Transition]:
        for each in transitions:
            if each.event == NODE_STARTED and each.code == 0:
                drop_older_half(self._first_nodes, _KEPT_HOSTS)
                self._first_nodes[each.job] = each
            elif each.host == _NO_HOST:
                first = self._first_nodes.pop(each.job, None)
                each.host, each.slot = (first.host, first.slot) if first else (None, None)
        return [each for each in transitions if each.event != NODE_STARTED]
