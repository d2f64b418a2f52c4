"""The shipper's reading half: from paths to one stream of attributed transitions."""

import os
import stat
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from math import inf
from pathlib import Path
from typing import Final

from condorwatch import clock
from condorwatch.errors import InputError
from condorwatch.producers.access.open import vouch_for
from condorwatch.producers.attribution.attributor import AttributionState
from condorwatch.producers.attribution.workflows import KnownWorkflows
from condorwatch.producers.diagnosis.diagnoser import Diagnoser
from condorwatch.producers.faults import fault
from condorwatch.producers.schedd.client import htcondor_is_here, require_htcondor
from condorwatch.producers.schedd.log_discovery import HISTORY_LOG, LogDiscovery
from condorwatch.producers.schedd.poller import ScheddPoller
from condorwatch.producers.schedd.saved_listing import SavedQueues
from condorwatch.producers.submit.catalog import Catalog
from condorwatch.producers.tail.finder import NOT_A_LOG, Finder, WatchedPath
from condorwatch.producers.tail.follower import Follower
from condorwatch.producers.tail.hang_timeout import HUNG_REASON, HangTimeout
from condorwatch.producers.tail.log_stream import LogStream
from condorwatch.producers.tail.losses import UnfinishedLog
from condorwatch.producers.tail.merge import merge, sliced
from condorwatch.producers.tail.named import NamedPath, require_paths
from condorwatch.producers.tail.open_logs import OpenLogs
from condorwatch.producers.tail.resuming import EarlierLogs
from condorwatch.schema.transitions import Event, Transition
from condorwatch.settings import Settings
from condorwatch.settings.discovery import DiscoverySettings

_NOW_S: Final = 5  # an `at` this close is the present
_PROGRESS_S_A_LOG: Final = 1e-4


class Collector:
    """Use either `read_all` or `poll`.

    `offsets` has, by log, the highest `Transition.offset` that must not be given again.
    `unfinished` is what `unfinished_logs` gave before a restart.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        settings: Settings,
        *,
        at: float | None = None,
        offsets: Mapping[str, int] | None = None,
        unfinished: Mapping[str, UnfinishedLog] | None = None,
    ) -> None:
        catalog = Catalog()
        workflows = KnownWorkflows(catalog, one_schedd=not paths)
        self._paths = paths
        self._at = at
        self._progress, self._progress_due = (0, 0), 0.0
        self._context = AttributionState(catalog, Diagnoser(settings.diagnosis), workflows)
        self._finder = Finder(catalog, resuming=bool(offsets))
        self._logs = OpenLogs(self._context, self._finder, settings.logs.zone, dict(offsets or {}))
        self._follower: Follower | None = None
        self._saved = SavedQueues(self._context, self._logs)
        self._queue = self._local_queue(settings.discovery, offsets or {})
        self._guard = HangTimeout.patient()  # for the first search, and for `read_all`
        folders = []
        for path, status in require_paths(paths).items():
            spot = WatchedPath(os.path.abspath(path), pinned=True)
            spot.named = True
            folders.append(
                spot.path if stat.S_ISDIR(status.st_mode) else os.path.dirname(spot.path)
            )
            vouch_for(folders[-1])
            self._finder.add(spot)
        self._earlier = EarlierLogs(self._logs, unfinished or {}, offsets or {}, folders)
        self._search()
        for path in paths:
            why = self._finder.failing.get(os.path.abspath(path))
            if why and why != NOT_A_LOG:
                raise InputError(f"Cannot read {path}: {why}.")
        awaited = self._finder.expects_logs() or self._earlier.unchecked() or self._guard.stuck()
        if paths and not (self._has_logs or awaited):
            raise self._no_logs()

    @property
    def progress(self) -> tuple[int, int]:
        """Bytes read, and bytes known."""
        now = time.monotonic()
        if now >= self._progress_due:  # it is asked often, and has to look at every log
            files = [lane.file for lane in list(self._logs.lanes.values())]
            read = sum(min(file.position, file.size) for file in files)
            self._progress = read, sum(file.size for file in files)
            self._progress_due = now + _PROGRESS_S_A_LOG * len(files)
        return self._progress

    @property
    def damaged(self) -> int:
        lanes = list(self._logs.lanes.values())
        return self._logs.damaged + sum(lane.reader.damaged for lane in lanes)

    def live_logs(self) -> set[str]:
        """The ids whose offsets are still worth keeping."""
        return {*self._logs.lanes, HISTORY_LOG}

    def unfinished_logs(self) -> dict[str, UnfinishedLog]:
        """By id, the logs whose loss the next process must report."""
        return self._earlier.unchecked() | self._logs.unfinished()

    def read_all(self) -> Iterator[list[Transition]]:
        """The logs as they stand, merged by time. It ends with a TICK and CLOSED."""
        began, queue, run = clock.now(), self._queue, self._guard.run
        at = self._at
        if at is not None and abs(at - began) < _NOW_S:
            self._at = None  # the queue is asked later still, and the logs must keep up with it
        survey = queue.find_all(run) if isinstance(queue, LogDiscovery) else None
        self._search(final=True)
        if self._paths and not (self._has_logs or self._earlier.unchecked()):
            raise self._no_logs()
        self._earlier.check(run)
        # If a DAG file hangs, so does its log, which is then reported.
        HangTimeout.patient().run(
            [NamedPath("")], lambda _: self._context.workflows.read_ancestry()
        )
        lanes = list(self._logs.lanes.values())
        yield from self._read_to_end(lanes)
        told, unfinished = None, any(lane.scope.jobs for lane in lanes)
        if isinstance(queue, LogDiscovery) and survey:
            told = queue.conclude(survey)
        elif queue and unfinished and self._at is None and (snapshot := queue.glance()):
            yield from self._read_to_end(
                [lane for lane in run(lanes, LogStream.look) if lane.unread]
            )
            told = queue.testify(snapshot, run)
        yield from sliced(self._saved.weave(told or [], inf if self._at is None else self._at))
        reached = [lane.reached for lane in self._logs.lanes.values()]
        newest = max(self._saved.newest, self._logs.newest, *reached) or began
        if told is not None:  # the run is live on this machine
            yield self._closing(clock.now() if self._at is None else self._at)
        else:
            yield self._closing(newest if at is None else at)

    def poll(self) -> Iterator[list[Transition]]:
        """What is new, then a TICK if one is due. It never sleeps."""
        self._follower = self._follower or Follower(self._logs, self._finder, self._context)
        if self._queue:
            for transitions in self._queue.poll(self._follower):
                yield from sliced(transitions)
        if self._queue is None or self._queue.ready:
            for transitions in self._follower.poll():
                yield from sliced(self._saved.weave(transitions))
            self._earlier.check(self._follower.guard.run)

    def close(self) -> None:
        if self._queue:
            self._queue.close()
        for lane in self._logs.lanes.values():
            lane.file.close()

    def _local_queue(
        self, settings: DiscoverySettings, offsets: Mapping[str, int]
    ) -> ScheddPoller | None:
        if self._paths:
            return ScheddPoller(self._context, self._logs, settings) if htcondor_is_here() else None
        require_htcondor()
        return LogDiscovery(self._context, self._logs, settings, self._finder, offsets)

    def _read_to_end(self, lanes: list[LogStream]) -> Iterator[list[Transition]]:
        while lanes:
            for lane in lanes:
                lane.final, lane.until = True, inf if self._at is None else self._at
            for transitions in self._guard.iterate(partial(merge, lanes)):
                self._context.recent.age()
                yield from sliced(self._saved.weave(transitions))
            free = [lane for lane in lanes if not self._guard.holds_up(lane)]
            for lane in free:
                if lane.gone:
                    self._logs.note_loss(lane)
            rotated = [lane for lane in free if self._logs.seek_successors(lane)]
            lanes = self._search(final=True) if rotated else []

    @property
    def _has_logs(self) -> bool:
        return bool(self._logs.lanes or self._logs.snapshots)

    def _search(self, final: bool = False) -> list[LogStream]:
        return self._logs.adopt(self._finder.search(self._guard.run, [], final), self._at)

    def _hung(self) -> list[str]:
        """What blocked. Other files of the same device may have been passed over with it."""
        return sorted({item.path for item in self._guard.stuck()})

    def _closing(self, end: float) -> list[Transition]:
        lanes = self._logs.lanes.values()
        failed = [lane for lane in lanes if lane.error]
        unreadable = self._logs.unreadable(failed)
        faults = self._logs.take_faults(end, final=True)
        faults += [fault(end, "unreadable", path, *unreadable[path]) for path in sorted(unreadable)]
        if hung := self._hung():
            faults += [fault(end, "hung", path, HUNG_REASON) for path in hung]
            failed += [lane for lane in lanes if self._guard.holds_up(lane)]
        behind = self._logs.unvouched().union(*[lane.scope.workflow_ids() for lane in failed])
        tick = Transition(end, Event.TICK, behind=tuple(sorted(behind)))
        return [*faults, tick, Transition(end, Event.CLOSED)]

    def _no_logs(self) -> InputError:
        if hung := self._hung():
            return InputError(f"Cannot read {hung[0]}: its file system does not answer.")
        if self._finder.failing:
            return InputError("Cannot read {}: {}.".format(*min(self._finder.failing.items())))
        return InputError(
            f"Found no HTCondor or DAGMan logs in {', '.join(map(str, self._paths))}."
        )
