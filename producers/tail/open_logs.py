"""The logs that are being read, each one once, whatever names it is found under."""

from collections.abc import Iterable, Mapping
from datetime import tzinfo
from typing import Final
from weakref import WeakValueDictionary

from condorwatch import clock
from condorwatch.producers.attribution.attributor import AttributionState, Attributor
from condorwatch.producers.attribution.by_log import attributor_for
from condorwatch.producers.formats.file_names import base_path_of
from condorwatch.producers.formats.table import DAGMAN_OUT, FORMATS, GLOBAL_LOG, QUEUE_LISTING
from condorwatch.producers.formats.timestamps import TimestampParser
from condorwatch.producers.tail.copies import Copies
from condorwatch.producers.tail.finder import Finder
from condorwatch.producers.tail.infer_year import date_logs
from condorwatch.producers.tail.log_file import LogFile
from condorwatch.producers.tail.log_stream import LogStream, UnfinishedLog
from condorwatch.producers.tail.losses import LogLosses, LostLog
from condorwatch.producers.tail.rotation import Rotations
from condorwatch.producers.tail.watched_path import WatchedPath
from condorwatch.schema.transitions import Transition

_SUCCESSOR_S: Final = 5  # how long a log may be absent while it is being replaced


class OpenLogs:
    """Turns the files that the finder has found into streams, and keeps those.

    Unless the files are `trusted`, as those that the user names are, a file is read as one of the
    site's logs only after `allow_site_log`. Any user can put any path in a job ad.
    """

    def __init__(
        self,
        shared: AttributionState,
        finder: Finder,
        zone: tzinfo | None,
        offsets: Mapping[str, int],
        *,
        trusted: bool,
    ) -> None:
        self.streams: dict[str, LogStream] = {}  # by id
        self.newest = 0.0  # the last timestamp in any log when it was found
        self.losses = LogLosses()
        self._shared = shared
        self._finder = finder
        self._zone = zone
        self._offsets = offsets
        self._trusted = trusted
        self._rotations = Rotations(offsets)
        self._copies = Copies()
        self._listings: list[LogFile] = []  # saved output of `condor_q -json`
        self._damaged = 0  # in the logs that have been removed
        self._site_paths: set[str] = set()
        self._moved: dict[tuple[str, int | None], str] = {}  # DAGs, by dagman.out and its owner
        self._origins: set[str] = set()
        self._inodes: dict[tuple[int, int], LogStream] = {}
        self._dags: dict[str, list[LogStream]] = {}
        # By kind and original path, so that all rotations of a log share one.
        self._attributors = {kind: WeakValueDictionary[str, Attributor]() for kind in FORMATS}

    @property
    def has_any(self) -> bool:
        return bool(self.streams or self._listings)

    @property
    def damaged(self) -> int:
        return self._damaged + sum(each.reader.damaged for each in list(self.streams.values()))

    def allow_site_log(self, path: str) -> None:
        self._site_paths |= {path, base_path_of(path)}

    def note_moved_dagman_out(self, path: str, uid: int | None, dag: str) -> None:
        self._moved[path, uid] = dag

    def forget_paths(self, paths: set[str]) -> None:
        self._moved = {key: dag for key, dag in self._moved.items() if key[0] not in paths}
        for path in paths:
            self._finder.remove(path)

    def take_listings(self) -> list[LogFile]:
        listings, self._listings = self._listings, []
        return listings

    def open(self, paths: list[WatchedPath], at: float | None = None) -> list[LogStream]:
        """Makes streams of the logs that are not being read already, under any name."""
        found = {each.log: each for each in paths if each.log and self._is_allowed(each.log)}
        self._listings += [file for file in found if file.kind is QUEUE_LISTING]
        files = self._copies.originals([each for each in found if each.kind is not QUEUE_LISTING])
        for file in files:
            if file.kind is DAGMAN_OUT and (dag := self._moved.get((file.base_path, file.uid))):
                file.assign_to(dag)
        files.sort(
            key=lambda file: (file.kind.merge_rank, file.compressed, file.sequence, file.path)
        )
        opened = []
        dates = date_logs(files, self._zone, at, clock.now())
        for file, (parser, end) in zip(files, dates, strict=True):
            if self._is_redundant(file) or (found[file].rotated and self._rotations.is_past(file)):
                continue
            stream = self._stream_for(file, found[file], parser)
            self.streams[stream.id] = self._inodes[stream.inode] = stream
            self._origins.add(file.origin)
            self._copies.note_opened(stream.file)
            if file.dag:
                self._dags.setdefault(file.dag, []).append(stream)
            if file.kind is GLOBAL_LOG:
                self._rotations.check_sequence(stream, self.streams)
            if not file.kind.has_own_zone:
                self.newest = max(self.newest, end)
            opened.append(stream)
        return opened

    def of_same_dag(self, stream: LogStream) -> list[LogStream]:
        return self._dags.get(stream.file.dag or "", [stream])

    def seek_successors(self, stream: LogStream) -> bool:
        """Looks again at the path that a log has left, if it has."""
        vacated = stream.take_vacated()
        for path in vacated:
            pinned = stream.pinned and path == stream.file.base_path
            uid = stream.file.uid if stream.pinned else None
            described = path == stream.file.base_path and _is_users_event_log(stream.file)
            self._finder.add(WatchedPath(path, uid, pinned=pinned, described=described))
        return bool(vacated)

    def remove(self, stream: LogStream) -> None:
        file = stream.file
        file.close()
        self._damaged += stream.reader.damaged
        del self.streams[stream.id]
        self._origins.remove(file.origin)
        self._copies.note_closed(file)
        if self._inodes.get(stream.inode) is stream:
            del self._inodes[stream.inode]
        if file.dag:
            self._dags[file.dag].remove(stream)
            if not self._dags[file.dag]:
                del self._dags[file.dag]
        if stream.gone and file.path == file.base_path:
            self._rotations.note_departure(stream)
            self.note_loss(stream)

    def note_loss(self, stream: LogStream) -> None:
        """For a log that has gone. It is a loss if it had unfinished jobs, or unread bytes."""
        file, jobs = stream.file, stream.attributor.jobs
        if file.kind.is_event_log and not file.compressed and (jobs or file.backlog > 0):
            self.losses.add(LostLog(stream.id, stream.as_unfinished(), stream, list(jobs)))

    def unfinished(self) -> dict[str, UnfinishedLog]:
        """By id, the logs that must be reported if they were gone at the next start."""
        return self.losses.unreported() | {
            stream.id: stream.as_unfinished()
            for stream in self.streams.values()
            if stream.attributor.jobs
            and _is_users_event_log(stream.file)
            and not stream.file.compressed
        }

    def take_faults(self, now: float, final: bool = False) -> list[Transition]:
        """`now` is their timestamp. If this is `final`, no log's successor is awaited."""
        lost = self.losses.take_faults(now, 0 if final else _SUCCESSOR_S)
        return self._rotations.take_faults(now) + lost

    def unreadable(self, failing: Iterable[LogStream]) -> dict[str, tuple[str, int | None]]:
        """By path, the reason and the owner: of these logs, and of what the finder cannot read."""
        finder = self._finder
        found = {path: (why, finder.owner_of(path)) for path, why in finder.failing.items()}
        return found | {stream.path: (stream.error or "", stream.file.uid) for stream in failing}

    def workflows_behind(self, delayed: Iterable[LogStream]) -> tuple[str, ...]:
        """The workflows that are not up to date: those of these logs, and of deleted ones."""
        workflows = self.losses.workflows_with_deleted_logs()
        return tuple(sorted(workflows.union(*[each.attributor.workflow_ids() for each in delayed])))

    def _is_allowed(self, file: LogFile) -> bool:
        return self._trusted or not file.kind.site_only or file.base_path in self._site_paths

    def _is_redundant(self, file: LogFile) -> bool:
        twin = self._inodes.get((file.device, file.inode))
        if file.origin in self._origins or (twin and twin.file.fingerprint == file.fingerprint):
            return True
        same_dag = self._dags.get(file.dag or "", [])
        return any(stream.file.kind in file.kind.superseded_by for stream in same_dag)

    def _stream_for(
        self, file: LogFile, watched: WatchedPath, parser: TimestampParser
    ) -> LogStream:
        before = self._rotations.take_predecessor(file)
        # A log that was out of reach for a while, as on a mount that dropped, goes on where it was.
        returned = before if before and before.absent and not file.compressed else None
        # What a rotation of the global log has lost is reported from its sequence numbers.
        same = bool(returned or (before and file.compressed)) or file.kind is GLOBAL_LOG
        self.losses.note_successor(file.base_path, same)
        if returned:
            self._damaged -= returned.reader.damaged
            returned.resume()
            return returned
        attributors = self._attributors[file.kind]
        attributor = attributors.get(file.written_as) or attributor_for(
            self._shared, file.kind, file.written_as, file.uid, file.dag
        )
        attributors[file.written_as] = attributor
        log = self._rotations.log_id(file, before)
        sent = self._offsets.get(log, -1)
        since = watched.since if sent < 0 else 0
        return LogStream(
            file, log, parser, attributor, sent=sent, since=since, pinned=watched.pinned
        )


def _is_users_event_log(file: LogFile) -> bool:
    return file.kind.is_event_log and not file.kind.site_only
