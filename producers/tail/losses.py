"""Reports logs that were deleted or truncated before the end of their jobs was read."""

import os
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Final

from condorwatch.producers.faults import cleared, fault
from condorwatch.producers.tail.log_stream import LogStream, UnfinishedLog
from condorwatch.schema.transitions import Transition

REMEMBER_DELETED_S: Final = 3600  # how long a deleted log may come back, and its fault stays open


@dataclass
class LostLog:
    """A log that is gone although it had unfinished jobs or unread bytes."""

    id: str
    log: UnfinishedLog
    stream: LogStream | None = None  # None if it went before this process began
    jobs: Collection[str | None] = ()  # those that were unfinished
    replaced: bool = False  # another log is being read at its path
    since: float = field(default_factory=time.monotonic)

    @property
    def base_path(self) -> str:
        return os.fsdecode(self.log.path)

    def note_replaced(self) -> None:
        self.replaced = True

    def is_over(self, now: float) -> bool:
        """Whether it is old, or the log that took its place has shown the end of all its jobs."""
        if self.replaced and self.stream and self.jobs:
            self.jobs = [job for job in self.jobs if job in self.stream.attributor.jobs]
            if not self.jobs:
                return True
        return now - self.since > REMEMBER_DELETED_S

    def workflow_ids(self) -> set[str]:
        if self.stream:
            return self.stream.attributor.workflow_ids()
        return set(self.log.workflows)


class LogLosses:
    """Reports a fault for each lost log. The engine groups one owner's faults into one alert."""

    def __init__(self) -> None:
        self._waiting: dict[str, LostLog] = {}  # by base path
        self._reported: dict[str, LostLog] = {}
        self._open: set[str] = set()  # the base paths whose fault has not been cleared

    def add(self, lost: LostLog) -> None:
        self._waiting.setdefault(lost.base_path, lost)

    def note_successor(self, base_path: str, same: bool) -> None:
        """A log has turned up at this path. If it is the `same`, nothing was lost."""
        for logs in (self._waiting, self._reported):
            if same:
                logs.pop(base_path, None)
            elif lost := logs.get(base_path):
                lost.note_replaced()

    def unreported(self) -> dict[str, UnfinishedLog]:
        return {lost.id: lost.log for lost in self._waiting.values()}

    def workflows_with_deleted_logs(self) -> set[str]:
        """The workflows that are left without a log."""
        absent = (lost for lost in self._reported.values() if not lost.replaced)
        return {workflow for lost in absent for workflow in lost.workflow_ids()}

    def take_faults(self, timestamp: float, wait_s: float) -> list[Transition]:
        """A loss is reported after `wait_s` seconds, in which the log may come back."""
        now, faults = time.monotonic(), []
        for base_path in [key for key, lost in self._waiting.items() if now - lost.since >= wait_s]:
            lost = self._waiting.pop(base_path)
            if not lost.is_over(now):
                self._reported[base_path] = lost
                self._open.add(base_path)
                what = "truncated or replaced" if lost.replaced else "deleted or emptied"
                reason = f"It was {what} before the end of its jobs had been read"
                faults.append(fault(timestamp, "deleted", base_path, reason, lost.log.uid, count=1))
        self._reported = {
            key: lost for key, lost in self._reported.items() if not lost.is_over(now)
        }
        over = sorted(self._open - self._reported.keys())
        self._open.difference_update(over)
        return faults + [cleared(timestamp, "deleted", base_path) for base_path in over]
