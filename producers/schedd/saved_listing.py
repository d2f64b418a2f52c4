"""Puts what saved listings of the queue and the slots show into the stream of a run's logs."""

from collections import deque
from contextlib import suppress
from heapq import merge
from itertools import chain
from typing import Final

from condorwatch.producers.access.open import open_as
from condorwatch.producers.attribution.attributor import AttributionState, PollState
from condorwatch.producers.faults import fault
from condorwatch.producers.formats.job_ads import QueueListing, SlotListing, read_listing
from condorwatch.producers.schedd.reconcile import QueueReconciler
from condorwatch.producers.schedd.refusals import Refusals
from condorwatch.producers.schedd.workflow_of_ad import AnyWorkflow, KnownWorkflowsOnly
from condorwatch.producers.tail.archives import read_up_to, unpacked
from condorwatch.producers.tail.hang_timeout import run_directly
from condorwatch.producers.tail.log_file import MAX_RATIO, LogFile
from condorwatch.producers.tail.open_logs import OpenLogs
from condorwatch.schema.transitions import Transition

MAX_SNAPSHOT: Final = 2**30  # bytes; a whole ad takes about 4,000


class SavedListings:
    """Compares each saved listing with the logs when they have been read up to its time."""

    def __init__(self, shared: AttributionState, logs: OpenLogs) -> None:
        self.newest = 0.0
        self._shared = shared
        self._logs = logs
        self._waiting: deque[tuple[float, LogFile]] = deque()
        self._reconciler: QueueReconciler | None = None
        self._refusals = Refusals(shared.policies.evaluator)

    def merge_into(self, transitions: list[Transition], state: PollState) -> list[Transition]:
        """Adds the listings that were saved before the last second of these transitions."""
        found = self.until(transitions[-1].time - 1, state)
        return list(merge(transitions, found, key=lambda each: each.time)) if found else transitions

    def until(self, time: float, state: PollState) -> list[Transition]:
        found = self._admit(time)
        while self._waiting and self._waiting[0][0] <= time:
            file = self._waiting.popleft()[1]
            with suppress(ValueError, OSError):
                if isinstance(snapshot := _read(file), QueueListing):
                    found += self._compare(file, snapshot, state)
        return found

    def _admit(self, until: float) -> list[Transition]:
        """Each file is read twice, first for its time, so that only one is ever in memory."""
        files, faults = self._logs.take_listings(), []
        for file in files:
            try:
                if isinstance(listing := _read(file), QueueListing):
                    self._waiting.append((listing.time, file))
                else:
                    self._refusals.use_slots(listing)
            except (ValueError, OSError):
                reason = (
                    "It is not whole JSON from condor_q -json or condor_status -json, or over 1 GB,"
                    " so it was left out"
                )
                faults.append(
                    fault(min(until, file.mtime), "damaged", file.path, reason, file.uid, count=1)
                )
        if files:
            self._waiting = deque(sorted(self._waiting, key=lambda each: (each[0], each[1].path)))
        return faults

    def _compare(self, file: LogFile, snapshot: QueueListing, state: PollState) -> list[Transition]:
        if self._reconciler is None:
            # Beside logs it is evidence about their runs. Alone, all of its jobs are of interest.
            shared, logs = self._shared, self._logs
            resolver = (
                KnownWorkflowsOnly(shared, copied=True)
                if logs.streams
                else AnyWorkflow(shared, file.uid)
            )
            self._reconciler = QueueReconciler(shared, logs, resolver)
        self.newest = max(self.newest, snapshot.time)
        deque(self._reconciler.learn(snapshot.ads, snapshot.time, run_directly), 0)
        parts = self._reconciler.reconcile(snapshot.time, snapshot, state, run_directly)
        refused = self._refusals.report(snapshot, self._reconciler.tracked)
        return [each for part in chain(parts, refused) for each in part]


def _read(file: LogFile) -> QueueListing | SlotListing:
    with open_as(file.path, file.uid) as stored, unpacked(stored) as source:
        data = bytearray()
        while more := read_up_to(source, 2**20):
            data += more
            if b"\0" in more or len(data) > min(MAX_SNAPSHOT, MAX_RATIO * stored.tell()):
                raise ValueError("it is sparse, or past the limit")
    return read_listing(data, file.mtime)
