"""The logs that are being read: which file is which, and what became of those that went."""

import os
import time
from collections.abc import Iterable, Mapping
from datetime import tzinfo
from typing import Final
from weakref import WeakValueDictionary

from condorwatch import clock
from condorwatch.producers.attribution.attributor import AttributionState, Attributor
from condorwatch.producers.attribution.by_log import (
    DagAttributor,
    DagmanJobAttributor,
    GlobalLogAttributor,
    JobLogAttributor,
)
from condorwatch.producers.faults import fault
from condorwatch.producers.formats.kinds import EVENT_ROLES, Kind
from condorwatch.producers.formats.timestamps import TimestampParser
from condorwatch.producers.tail.finder import Finder, WatchedPath
from condorwatch.producers.tail.infer_year import date_logs
from condorwatch.producers.tail.log_file import LogFile
from condorwatch.producers.tail.log_stream import LogStream
from condorwatch.producers.tail.losses import MOURNING_S, Losses, LostLog, UnfinishedLog
from condorwatch.schema.ids import stable_id
from condorwatch.schema.transitions import Transition

_SUCCESSOR_S: Final = 5  # how long a log may be absent while it is being replaced
_OF_USERS: Final = frozenset({Kind.NODES, Kind.JOB, Kind.MANAGER})


class OpenLogs:
    def __init__(
        self,
        context: AttributionState,
        finder: Finder,
        zone: tzinfo | None,
        offsets: Mapping[str, int],
    ) -> None:
        self.lanes: dict[str, LogStream] = {}  # by id
        self.snapshots: list[LogFile] = []  # saved listings of the queue
        self.newest = 0.0  # the last stamp in any log when it was found
        self.damaged = 0  # in the logs that have gone
        self.site_families: set[str] | None = None  # if set, other files can only be a user's
        self.moved: dict[tuple[str, int | None], str] = {}  # the DAG of a dagman.out and its owner
        self.losses = Losses()
        self._context = context
        self._finder = finder
        self._zone = zone
        self._offsets = offsets
        self._origins: dict[str, LogStream] = {}  # by the id of their first generation
        self._inodes: dict[tuple[int, int], LogStream] = {}
        self._dags: dict[str, list[LogStream]] = {}
        self._scopes = {kind: WeakValueDictionary[str, Attributor]() for kind in Kind}  # by family
        self._departed: dict[str, tuple[LogStream, float]] = {}  # by family
        self._faults: list[Transition] = []
        # The newest file of each global log that has been read from: its sequence and its id.
        self._sequences: dict[str, tuple[int, str]] = {}
        for log in offsets:
            family, *rest = log.split("-")
            if len(rest) == 2 and rest[0].isdecimal():
                self._sequences[family] = max((int(rest[0]), log), self._last_read(family))

    def adopt(self, spots: list[WatchedPath], at: float | None = None) -> list[LogStream]:
        """Makes lanes of the logs that are not being read already, under this name or another."""
        found = {spot.log: spot for spot in spots if spot.log and self._may_be(spot.log)}
        self.snapshots += [file for file in found if file.kind is Kind.SNAPSHOT]
        files = [file for file in found if file.kind is not Kind.SNAPSHOT]
        for file in files:
            if file.kind is Kind.DAGMAN_OUT:
                file.dag = self.moved.get((file.family, file.uid), file.dag)
        files.sort(key=lambda file: (file.kind.value, file.zipped, file.sequence, file.path))
        adopted = []
        dates = date_logs(files, self._zone, at, clock.now())
        for file, (stamps, end) in zip(files, dates, strict=True):
            origin = id_of(file)
            if self._is_known(file, origin) or (
                found[file].rotated and self._is_past(file, origin)
            ):
                continue
            revived = self._revive(origin, file)
            lane = revived or self._new_lane(origin, file, found[file], stamps)
            departed, _ = self._departed.pop(file.family, (None, 0))
            packed = bool(file.zipped and departed and id_of(departed.file) == origin)
            # What a rotation of the global log has lost is told by its sequence numbers.
            same = bool(revived) or packed or file.kind is Kind.GLOBAL
            self.losses.note_successor(file.family, same)
            self.lanes[lane.id] = self._origins[origin] = self._inodes[lane.inode] = lane
            if file.dag:
                self._dags.setdefault(file.dag, []).append(lane)
            if file.kind is Kind.GLOBAL:
                self._check_sequence(lane)
            self.newest = max(self.newest, end)
            file.first_stamp = file.last_stamp = b""
            adopted.append(lane)
        return adopted

    def of_same_dag(self, lane: LogStream) -> list[LogStream]:
        return self._dags.get(lane.file.dag or "", [lane])

    def seek_successors(self, lane: LogStream) -> bool:
        """Looks again at the path that a log has left, if it has."""
        vacated = lane.take_vacated()
        for path in vacated:
            pinned = lane.pinned and path == lane.file.family
            uid = lane.file.uid if lane.pinned else None
            described = path == lane.file.family and lane.file.kind in _OF_USERS
            self._finder.add(WatchedPath(path, uid, pinned=pinned, described=described))
        return bool(vacated)

    def remove(self, lane: LogStream) -> None:
        file = lane.file
        file.close()
        self.damaged += lane.reader.damaged
        del self.lanes[lane.id], self._origins[id_of(file)]
        if self._inodes.get(lane.inode) is lane:
            del self._inodes[lane.inode]
        if file.dag:
            self._dags[file.dag].remove(lane)
            if not self._dags[file.dag]:
                del self._dags[file.dag]
        if lane.gone and file.path == file.family:
            self._departed[file.family] = lane, time.monotonic()
            self.note_loss(lane)

    def note_loss(self, lane: LogStream) -> None:
        """For a log that has gone. It is a loss if it had unfinished jobs, or unread bytes."""
        file, jobs = lane.file, lane.scope.jobs
        if file.kind in EVENT_ROLES and not file.zipped and (jobs or file.backlog > 0):
            self.losses.add(LostLog(lane.id, _unfinished(lane), lane, list(jobs)))

    def unfinished(self) -> dict[str, UnfinishedLog]:
        """By id, the logs that would be missed if they were gone at the next start."""
        return self.losses.unreported() | {
            lane.id: _unfinished(lane)
            for lane in self.lanes.values()
            if lane.scope.jobs and lane.file.kind in _OF_USERS and not lane.file.zipped
        }

    def take_faults(self, now: float, final: bool = False) -> list[Transition]:
        """`now` is their timestamp. If this is `final`, no log's successor is awaited."""
        oldest = time.monotonic() - MOURNING_S
        for family in [family for family, (_, at) in self._departed.items() if at < oldest]:
            del self._departed[family]
        faults, self._faults = self._faults, []
        for each in faults:
            each.time = now
        return faults + self.losses.take_faults(now, 0 if final else _SUCCESSOR_S)

    def unreadable(self, failing: Iterable[LogStream]) -> dict[str, tuple[str, int | None]]:
        """By path, the reason and the owner: of these logs, and of what the finder cannot read."""
        finder = self._finder
        found = {path: (why, finder.owner_of(path)) for path, why in finder.failing.items()}
        return found | {lane.path: (lane.error or "", lane.file.uid) for lane in failing}

    def unvouched(self) -> set[str]:
        """The workflows whose log was deleted under them."""
        return self.losses.unvouched()

    def _may_be(self, file: LogFile) -> bool:
        """A user's file must not pass for the site's, which speak of everybody's jobs."""
        of_site = file.kind in (Kind.GLOBAL, Kind.DAEMON, Kind.SNAPSHOT)
        return not of_site or self.site_families is None or file.family in self.site_families

    def _is_known(self, file: LogFile, origin: str) -> bool:
        twin = self._inodes.get((file.device, file.inode))
        if origin in self._origins or (twin and twin.file.mark == file.mark):
            return True
        # `jobstate.log` is third-hand, and comes last in the order of adoption.
        better = [lane.file.kind for lane in self._dags.get(file.dag or "", [])]
        return file.kind is Kind.JOBSTATE and (Kind.NODES in better or Kind.DAGMAN_OUT in better)

    def _is_past(self, file: LogFile, log: str) -> bool:
        """Whether a rotated file is from before the point that the last process reached."""
        last = self._last_read(stable_id(file.family))[0]
        return log not in self._offsets and not 0 <= last < file.sequence

    def _revive(self, origin: str, file: LogFile) -> LogStream | None:
        """A log that was away for a while, as on a mount that dropped, goes on where it was."""
        lane, _ = self._departed.get(file.family, (None, 0))
        if lane is None or not lane.absent or file.zipped or id_of(lane.file) != origin:
            return None
        self.damaged -= lane.reader.damaged
        lane.gone, lane.unread = False, True
        return lane

    def _new_lane(
        self, origin: str, file: LogFile, spot: WatchedPath, stamps: TimestampParser
    ) -> LogStream:
        log = self._generation(file, origin)
        sent = self._offsets.get(log, -1)
        lane = LogStream(
            file, log, stamps, self._scope_for(file), sent, spot.since if sent < 0 else 0
        )
        lane.pinned = spot.pinned
        return lane

    def _generation(self, file: LogFile, log: str) -> str:
        """A log that was cut short but still starts the same way uses its offsets again."""
        departed = self._departed.get(file.family)
        if departed and id_of(departed[0].file) == log:
            return stable_id(departed[0].id, "cut")
        while not file.zipped and (
            self._offsets.get(log, -1) > file.size or stable_id(log, "cut") in self._offsets
        ):
            log = stable_id(log, "cut")
        return log

    def _scope_for(self, file: LogFile) -> Attributor:
        context, scopes = self._context, self._scopes[file.kind]
        scope = scopes.get(file.family)
        if scope is None:
            if file.dag:
                workflow = context.workflows.dag(file.dag, file.uid)
                scope = (DagmanJobAttributor if file.kind is Kind.MANAGER else DagAttributor)(
                    context, workflow
                )
            elif file.kind is Kind.JOB:
                scope = JobLogAttributor(context, file.family, file.uid)
            else:
                scope = (
                    GlobalLogAttributor(context)
                    if file.kind is Kind.GLOBAL
                    else Attributor(context)
                )
            scopes[file.family] = scope
        return scope

    def _last_read(self, family: str) -> tuple[int, str]:
        return self._sequences.get(family, (-1, ""))

    def _check_sequence(self, lane: LogStream) -> None:
        """Events are lost unless the file before this one could be read to its end."""
        family, sequence = stable_id(lane.file.family), lane.file.sequence
        last, last_log = self._last_read(family)
        if sequence <= last:
            return
        self._sequences[family] = sequence, lane.id
        before = self.lanes.get(last_log)
        if last >= 0 and (sequence > last + 1 or before is None or before.gone):
            first = last if before is None or before.gone else last + 1
            reason = (
                f"It was rotated away unread: events of files {first} to {sequence - 1} are lost"
            )
            count = sequence - first
            self._faults.append(fault(0, "missed_rotation", lane.file.family, reason, count=count))


def _unfinished(lane: LogStream) -> UnfinishedLog:
    file = lane.file
    workflows = tuple(sorted(lane.scope.workflow_ids()))
    return UnfinishedLog(os.fsencode(file.family), file.uid, id_of(file), workflows)


def id_of(file: LogFile) -> str:
    if file.kind is Kind.GLOBAL:  # its offsets tell a restarted shipper which file it reached
        return f"{stable_id(file.family)}-{file.sequence}-{stable_id(file.mark)}"
    return stable_id(os.fsencode(file.family), file.mark)
