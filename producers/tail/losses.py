"""Reports logs that were deleted or truncated while they still had something to tell."""

import os
import time
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Final

from msgspec import Struct

from condorwatch.producers.faults import cleared, fault
from condorwatch.producers.tail.log_stream import LogStream
from condorwatch.schema.transitions import Transition

MOURNING_S: Final = 3600  # how long a log that went is awaited, and its loss stays open


class UnfinishedLog(Struct, frozen=True, gc=False):
    """What a restarted shipper needs in order to miss a log. It is part of the stored state."""

    path: bytes  # a name need not be UTF-8
    uid: int
    origin: str  # the id that its path and its first event give it
    workflows: tuple[str, ...]  # of its unfinished jobs


@dataclass
class LostLog:
    id: str
    log: UnfinishedLog
    lane: LogStream | None = None  # None if it went before this process began
    jobs: Collection[str | None] = ()  # those that were unfinished
    replaced: bool = False  # another log is being read at its path
    since: float = field(default_factory=time.monotonic)

    @property
    def family(self) -> str:
        return os.fsdecode(self.log.path)

    def is_over(self, now: float) -> bool:
        """Whether it is old, or the log that took its place has shown the end of all its jobs."""
        if self.replaced and self.lane and self.jobs:
            self.jobs = [job for job in self.jobs if job in self.lane.scope.jobs]
            if not self.jobs:
                return True
        return now - self.since > MOURNING_S

    def workflow_ids(self) -> set[str]:
        if self.lane:
            return self.lane.scope.workflow_ids()
        return set(self.log.workflows)


class Losses:
    """A fault for each log. The engine makes one alert of all that one owner has."""

    def __init__(self) -> None:
        self._waiting: dict[str, LostLog] = {}  # by family
        self._reported: dict[str, LostLog] = {}
        self._open: set[str] = set()  # the families whose fault has not been cleared

    def add(self, lost: LostLog) -> None:
        self._waiting.setdefault(lost.family, lost)

    def note_successor(self, family: str, same: bool) -> None:
        """A log has turned up at this path. If it is the `same`, nothing was lost."""
        for logs in (self._waiting, self._reported):
            if same:
                logs.pop(family, None)
            elif lost := logs.get(family):
                lost.replaced = True

    def unreported(self) -> dict[str, UnfinishedLog]:
        return {lost.id: lost.log for lost in self._waiting.values()}

    def unvouched(self) -> set[str]:
        """The workflows that are left without a log."""
        absent = (lost for lost in self._reported.values() if not lost.replaced)
        return {workflow for lost in absent for workflow in lost.workflow_ids()}

    def take_faults(self, timestamp: float, wait_s: float) -> list[Transition]:
        """A loss is reported after `wait_s` seconds, in which the log may come back."""
        now, news = time.monotonic(), []
        for family in [key for key, lost in self._waiting.items() if now - lost.since >= wait_s]:
            lost = self._waiting.pop(family)
            if not lost.is_over(now):
                self._reported[family] = lost
                self._open.add(family)
                what = "truncated or replaced" if lost.replaced else "deleted or emptied"
                reason = f"It was {what} before the end of its jobs had been read"
                news.append(fault(timestamp, "deleted", family, reason, lost.log.uid, count=1))
        self._reported = {
            key: lost for key, lost in self._reported.items() if not lost.is_over(now)
        }
        over = sorted(self._open - self._reported.keys())
        self._open.difference_update(over)
        return news + [cleared(timestamp, "deleted", family) for family in over]
