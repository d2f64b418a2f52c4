"""Finds which submit file a cluster came from, when several name the same event log."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC
from math import inf
from typing import Final

from msgspec.structs import replace

from condorwatch.caches import drop_oldest
from condorwatch.producers.access.open import OpenFile
from condorwatch.producers.formats.eventlog.reader import MAX_EVENT, EventLogReader
from condorwatch.producers.formats.timestamps import DAY_S, TimestampParser
from condorwatch.producers.submit import submission
from condorwatch.producers.submit.cluster import Cluster
from condorwatch.producers.submit.description import Description, job_variables
from condorwatch.producers.submit.run_folder import Readers, exists
from condorwatch.producers.submit.submit_folder import PlainSubmitFile, SubmitFolder
from condorwatch.schema.transitions import Event, Role, Transition

MAX_BYTES: Final = 16 << 20  # read from the end of a log; that is about 25,000 jobs
MAX_CLUSTERS: Final = 50_000  # remembered for one log, to bound memory

_READ_SIZE: Final = 4 * MAX_EVENT
_FACTORY_COMMANDS: Final = ("max_materialize", "max_idle", "materialize_max_idle")


def read_job_events(
    log: str, readers: Readers, position: int, most_bytes: int
) -> tuple[list[Transition], int]:
    """The events from `position` on. Their times are only compared, so any zone will do."""
    events: list[Transition] = []
    with OpenFile(log, *readers) as file:
        status = file.status
        position = max(position, status.st_size - most_bytes)
        # A zone ahead of UTC must not put the last events in the future.
        parser = TimestampParser(UTC, status.st_mtime + DAY_S)
        reader = EventLogReader(log, Role.JOB, parser)
        while position < status.st_size:
            data = file.read(_READ_SIZE, position)
            found, used = reader.read(data, position, final=False)
            if not used:
                break
            events += [event for event in found if event.job]
            position += used
    return events, position


@dataclass(slots=True)
class LoggedCluster:
    """What a log says of one cluster."""

    size: int = 0
    memory_mb: int | None = None  # requested by the first job that reported it
    has_ended_job: bool = False


class LoggedClusters:
    """The clusters of one log, which is read only as far as it has grown."""

    def __init__(self, log: str, uid: int | None) -> None:
        self._log = log
        self._uid = uid
        self._inode = self._position = 0
        self._clusters: dict[str, LoggedCluster] = {}

    def of(self, job: str) -> LoggedCluster:
        with suppress(OSError):
            status = os.stat(self._log)
            if status.st_ino != self._inode or status.st_size < self._position:
                self._inode, self._position, self._clusters = status.st_ino, 0, {}
            if status.st_size > self._position:
                self._read()
        return self._clusters.get(job.partition(".")[0]) or LoggedCluster()

    def _read(self) -> None:
        events, self._position = read_job_events(self._log, (self._uid,), self._position, MAX_BYTES)
        for event in events:
            if ids := job_variables(event.job):
                cluster = self._clusters.setdefault(ids["cluster"], LoggedCluster())
                cluster.size = max(cluster.size, int(ids["process"]) + 1)
                cluster.has_ended_job |= event.event in (Event.SUCCEEDED, Event.FAILED, Event.HELD)
                if event.usage and event.usage.requested and not cluster.memory_mb:
                    cluster.memory_mb = event.usage.requested.memory_mb
        drop_oldest(self._clusters, MAX_CLUSTERS)


def clusters_naming(log: str, home: SubmitFolder, files: list[PlainSubmitFile]) -> list[Cluster]:
    """One for each of the files, and last an empty one. All are of the same workflow."""
    found = submission.of_log(log, home)._replace(directory=files[0].folder.path)
    # Jobs stay in the workflow that they had while only the first of the files existed.
    families = {submission.of_submit_file(log, home, file).family for file in files}
    if len(others := families - {found.family}) == 1:
        found = found._replace(family=others.pop())
    return [*(Cluster.of_file(log, file, found) for file in files), Cluster(log, home.lost, found)]


def choose(clusters: list[Cluster], job: str, logged: LoggedClusters) -> Cluster:
    """Applies each sign in turn, the surest first, and passes over one that fits no file."""
    *likely, empty = clusters
    signs: tuple[Callable[[Cluster], bool], ...] = (
        lambda each: _has_output(each, job, named_by_cluster=True),
        lambda each: _queues(each, job, logged.of(job).size),
        lambda each: _requests(each, job, logged.of(job).memory_mb),
        # Until the cluster has written something, a file with a fixed name is an earlier one's.
        lambda each: logged.of(job).has_ended_job and _has_output(each, job),
    )
    for sign in signs:
        likely = list(filter(sign, likely)) or likely
        if len(likely) == 1:
            return likely[0]
    return UndecidedCluster(empty, likely)


def _has_output(cluster: Cluster, job: str, named_by_cluster: bool = False) -> bool:
    files = cluster.describe(job).files(job)
    paths = {*files.error, *files.output} - {os.devnull}
    if named_by_cluster:
        other = job.replace(".", "1.")
        paths.difference_update(cluster.describe(other).streams(other, None))
    return any(exists(path, files.readers) for path in paths)


def _queues(cluster: Cluster, job: str, size: int) -> bool:
    """Whether the file could have queued so many jobs. A factory may not have made them all."""
    submit, variables = cluster.template.submit, job_variables(job)
    count = submit.count(variables)
    if count is None or not size:
        return True
    return count >= size if submit.macros(variables).get(*_FACTORY_COMMANDS) else count == size


def _requests(cluster: Cluster, job: str, memory_mb: int | None) -> bool:
    """Whether the file could have requested so much. Without an amount, the site decides."""
    requests = cluster.describe(job).facts.requests
    return not (memory_mb and requests and requests.memory_mb) or requests.memory_mb == memory_mb


class UndecidedCluster(Cluster):
    """A cluster that any of several files may have made. It knows only what they agree on."""

    def __init__(self, empty: Cluster, candidates: list[Cluster]) -> None:
        super().__init__(empty.log, empty.template, empty.submission)
        self._candidates = candidates

    def describe(self, job: str, submitted: float = inf) -> Description:
        found = super().describe(job, submitted)
        facts = [each.describe(job, submitted).facts for each in self._candidates]
        # The work of a file that is newer than the job is marked, and so is the longer text.
        works = sorted((each.work or "" for each in facts), key=len)
        if not works[0] or not all(work.endswith(works[0]) for work in works):
            return found
        agreed = replace(found.facts, type=facts[0].type, work=works[0])
        return Description(agreed, job, self, self.template, found.shared)

    def guess_output_files(self, name: str, extension: str) -> tuple[str, ...]:
        files = (each.describe(name).stream_files(name) for each in self._candidates)
        paths = {each.error if extension == "err" else each.output for each in files}
        return paths.pop() if len(paths) == 1 else super().guess_output_files(name, extension)
