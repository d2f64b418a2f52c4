"""Puts what saved `condor_q -json` files show into the stream of a run's logs."""

from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from heapq import merge
from typing import Final

from condorwatch.producers.access.open import open_as
from condorwatch.producers.attribution.attributor import AttributionState
from condorwatch.producers.faults import fault
from condorwatch.producers.formats.job_ads import Snapshot, read_snapshot
from condorwatch.producers.schedd.reconcile import QueueReconciler
from condorwatch.producers.schedd.workflow_of_ad import AnyWorkflow, KnownWorkflowsOnly
from condorwatch.producers.tail.archives import read_up_to, unpacked
from condorwatch.producers.tail.hang_timeout import run_directly
from condorwatch.producers.tail.log_file import MAX_RATIO, LogFile
from condorwatch.producers.tail.open_logs import OpenLogs
from condorwatch.schema.transitions import Transition

MAX_SNAPSHOT: Final = 2**30  # bytes; a whole ad takes about 4,000


class SavedQueues:
    def __init__(self, context: AttributionState, logs: OpenLogs) -> None:
        self.newest = 0.0
        self._context = context
        self._logs = logs
        self._waiting: deque[tuple[float, LogFile]] = deque()
        self._comparison: QueueReconciler | None = None

    def weave(self, transitions: list[Transition], until: float | None = None) -> list[Transition]:
        """Adds what was saved up to `until`, or else up to the last of these transitions."""
        if not (self._logs.snapshots or self._waiting):
            return transitions
        if until is None:
            if not transitions:
                return []
            until = transitions[-1].time - 1
        told = self._admit(until)
        while self._waiting and self._waiting[0][0] <= until:
            file = self._waiting.popleft()[1]
            with suppress(ValueError, OSError):
                told += self._compare(file, _read(file))
        return list(merge(transitions, told, key=lambda each: each.time)) if told else transitions

    def _admit(self, until: float) -> list[Transition]:
        """Each file is read twice, first for its time, so that only one is ever in memory."""
        files, self._logs.snapshots = self._logs.snapshots, []
        faults = []
        for file in files:
            try:
                self._waiting.append((_read(file).time, file))
            except (ValueError, OSError):
                reason = (
                    "It is not whole JSON from condor_q -json, or over 1 GB, so it was left out"
                )
                faults.append(
                    fault(min(until, file.mtime), "damaged", file.path, reason, file.uid, count=1)
                )
        if files:
            self._waiting = deque(sorted(self._waiting, key=lambda each: (each[0], each[1].path)))
        return faults

    def _compare(self, file: LogFile, snapshot: Snapshot) -> Iterable[Transition]:
        if self._comparison is None:
            # Beside logs it is evidence about their runs. Alone, all of its jobs are of interest.
            context, logs = self._context, self._logs
            placer = (
                KnownWorkflowsOnly(context, copied=True)
                if logs.lanes
                else AnyWorkflow(context, file.uid)
            )
            self._comparison = QueueReconciler(context, logs, placer, run_directly)
        self.newest = max(self.newest, snapshot.time)
        return self._comparison.at_once(snapshot)


def _read(file: LogFile) -> Snapshot:
    with open_as(file.path, file.uid) as stored, unpacked(stored) as source:
        data = bytearray()
        while more := read_up_to(source, 2**20):
            data += more
            if b"\0" in more or len(data) > min(MAX_SNAPSHOT, MAX_RATIO * stored.tell()):
                raise ValueError("it is sparse, or past the limit")
    return read_snapshot(data, file.mtime)
