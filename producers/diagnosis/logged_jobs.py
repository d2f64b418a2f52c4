"""What a job's event log says of the other jobs: which wrote a file last, and which succeeded.

A copy of a run has lost its files' times, and a scan meets a job's end before it has read what
came later. So the log is read ahead here, once a job's files are needed as evidence.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from condorwatch.caches import drop_oldest
from condorwatch.producers.access.open import list_as
from condorwatch.producers.submit.description import Description
from condorwatch.producers.submit.run_folder import Readers
from condorwatch.producers.submit.shared_log import read_job_events
from condorwatch.schema.transitions import Event, Role, Transition

MAX_BYTES = 64 << 20  # read from the end of a log; that is about 100,000 jobs
MAX_BYTES_RECENT = 1 << 20  # enough for what followed a live event, and for the last successes
MAX_JOBS = 200_000  # remembered, to bound memory
MAX_DESCRIBED = 5000  # the last jobs whose paths are worked out, since each takes some time
MAX_SIBLING_LOGS = 2000  # read where each job or cluster of a submit file has its own log
MAX_SIBLING_LOGS_RECENT = 100  # enough for the last successes
MAX_SUCCESSES = 3  # of each type; more would add few lines that these do not print
FILE_TIME_SLACK_S = 600  # for a file server's clock, and a batch system's epilogue

_ANY_JOB = "999999999.999999999"  # stands for the numbers in the name of a log
_ANY_ID = re.compile("999999999")
_WRITES = (Event.STARTED, Event.STAGING_OUT, Event.SUCCEEDED, Event.FAILED)


class LoggedJob:
    """A job, and the last of its events at which its files were written."""

    __slots__ = ("id", "node", "retry", "transfers", "wrote")

    def __init__(self, job: str, node: str | None, retry: int) -> None:
        self.id = job
        self.node = node
        self.retry = retry
        self.transfers = False  # if so, its files change only when it ends
        self.wrote: Transition | None = None

    @property
    def place(self) -> tuple[str | None, str]:
        """What it has in common with its own resubmission."""
        return self.node, self.id.partition(".")[2]


class Success(NamedTuple):
    """A job that exited 0."""

    description: Description
    end: Transition
    retry: int


class LoggedJobs:
    """The jobs of one log, and of the other logs of its `family` as they first stood."""

    def __init__(
        self, log: str, family: str | None, readers: Readers, recent: bool, *, in_dag: bool
    ) -> None:
        """With `recent`, only the last jobs are read."""
        self._log = log
        self._family = family
        self._in_dag = in_dag
        self._readers = readers
        self._most_bytes = MAX_BYTES_RECENT if recent else MAX_BYTES
        self._most_siblings = MAX_SIBLING_LOGS_RECENT if recent else MAX_SIBLING_LOGS
        self._forget()

    def _forget(self) -> None:
        self._position = self._size = 0
        self._inode = 0
        self._modified = self._last_event = 0.0
        self._jobs: dict[str, LoggedJob] = {}
        self._attempts: dict[str | None, tuple[str, int]] = {}  # a node's last cluster and retry
        self._last_in_place: dict[tuple[str | None, str], LoggedJob] = {}
        self._undescribed: dict[str, LoggedJob] = {}
        self._last_writers: dict[str, LoggedJob] = {}
        self._successes: dict[str, dict[str, Success]] = {}

    def is_overwritten(self, path: str, event: Transition, description: Description) -> bool:
        """Whether the file was written again after this event of the described job."""
        self._catch_up(description)
        own = self._jobs.get(event.job or "")
        place = event.node, (event.job or "").partition(".")[2]
        again = self._last_in_place.get(place)
        if again and again is not own and path not in self._paths(again, description):
            again = None
        writers = filter(None, (again, self._last_writers.get(path)))
        if any(_wrote_after(writer, own, event) for writer in writers):
            return True
        return bool(own and self._is_newer(path, own, event))

    def successes(self, description: Description) -> list[Success]:
        """The last jobs of the described job's type that exited 0."""
        self._catch_up(description)
        return list(self._successes.get(description.facts.type, {}).values())

    def _is_newer(self, path: str, own: LoggedJob, event: Transition) -> bool:
        """A file that is newer than the log had another writer, unless both are only copies."""
        if own.wrote is None or own.wrote.event != event.event:
            return False
        log_ended = event.time + self._last_event - own.wrote.time
        with suppress(OSError):
            if abs(self._modified - log_ended) < FILE_TIME_SLACK_S:
                return os.stat(path).st_mtime > self._modified + FILE_TIME_SLACK_S
        return False

    def _catch_up(self, description: Description) -> None:
        with suppress(OSError):
            status = os.stat(self._log)
            if status.st_ino != self._inode or status.st_size < self._size:
                self._forget()
            if status.st_size == self._size:
                return
            first = not self._inode
            self._inode, self._size, self._modified = status.st_ino, status.st_size, status.st_mtime
            events, self._position = self._read(self._log, self._position)
            self._last_event = max([self._last_event, *(event.time for event in events)])
            if first and self._family:
                with suppress(OSError):  # a directory may be entered and yet not be listed
                    events += self._of_siblings(self._family)
                events.sort(key=lambda event: event.time)
            for event in events:
                self._note(event)
            self._describe_writers(description)

    def _read(self, log: str, position: int) -> tuple[list[Transition], int]:
        return read_job_events(log, self._readers, position, self._most_bytes)

    def _of_siblings(self, family: str) -> Iterator[Transition]:
        folder, name = os.path.split(family)
        named = re.compile(_ANY_ID.sub(r"\\d+", re.escape(name))).fullmatch
        logs = {
            os.path.join(folder, each) for each in list_as(folder, *self._readers) if named(each)
        }
        for log in sorted(logs - {self._log})[-self._most_siblings :]:
            with suppress(OSError):
                yield from self._read(log, 0)[0]

    def _note(self, event: Transition) -> None:
        job_id = event.job or ""
        if (job := self._jobs.get(job_id)) is None:
            cluster = job_id.partition(".")[0]
            last, retry = self._attempts.get(event.node, (cluster, 0))
            if event.node:
                retry += cluster != last
                self._attempts[event.node] = cluster, retry
            job = self._jobs[job_id] = LoggedJob(job_id, event.node, retry)
            drop_oldest(self._jobs, MAX_JOBS)
        if event.event == Event.STAGING_IN:
            job.transfers = True
        elif event.event in _WRITES and not (job.transfers and event.event == Event.STARTED):
            job.wrote = event
            self._last_in_place[job.place] = job
            self._undescribed.pop(job_id, None)
            self._undescribed[job_id] = job

    def _describe_writers(self, description: Description) -> None:
        for job in list(self._undescribed.values())[-MAX_DESCRIBED:]:
            other = self._describe(job, description)
            self._last_writers |= dict.fromkeys(other.streams(job.id, job.retry), job)
            if job.wrote and job.wrote.event == Event.SUCCEEDED:
                successes = self._successes.setdefault(other.facts.type, {})
                successes[job.id] = Success(other, job.wrote, job.retry)
                drop_oldest(successes, MAX_SUCCESSES)
        self._undescribed.clear()
        drop_oldest(self._last_writers, MAX_JOBS)

    def _describe(self, job: LoggedJob, like: Description) -> Description:
        return like.group.describe((job.node or "") if self._in_dag else job.id)

    def _paths(self, job: LoggedJob, like: Description) -> tuple[str, ...]:
        return self._describe(job, like).streams(job.id, job.retry)


def has_own_streams(description: Description, job: str) -> bool:
    """Whether a plain job's output files are named by both its cluster and its process."""
    if description.name != job or description.group.varying is None:
        return False
    cluster, _, process = job.partition(".")
    own = set(description.streams(job, 0))
    others = f"{cluster}1.{process}", f"{cluster}.{process}1"
    return all(own.isdisjoint(description.streams(each, 0)) for each in others)


def log_family(description: Description) -> str | None:
    """What the logs of a submit file have in common, if its jobs or clusters have one each."""
    log = description.group.log
    if description.log != log:
        return None
    family = description.group.describe(_ANY_JOB).log
    if family and _ANY_ID.search(family) and os.path.dirname(family) == os.path.dirname(log):
        return family
    return None


def _wrote_after(writer: LoggedJob, own: LoggedJob | None, event: Transition) -> bool:
    if writer.wrote is None:
        return False
    if writer is own:  # it ran again after an eviction or a hold
        same_log = event.role == (Role.NODES if event.node else Role.JOB)
        goes_on = event.event in (Event.EVICTED, Event.HELD)
        return goes_on and same_log and writer.wrote.offset > event.offset
    if own and own.wrote:
        return (writer.wrote.time, writer.wrote.offset) > (own.wrote.time, own.wrote.offset)
    return cluster_of(writer.id) > cluster_of(event.job)


def cluster_of(job: str | None) -> int:
    number = (job or "").partition(".")[0][:12]
    return int(number) if number.isascii() and number.isdigit() else -1
