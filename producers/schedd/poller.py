"""This machine's queue, as evidence about runs that are live on it."""

import os
import time
from collections.abc import Iterator
from typing import Final

from condorwatch.producers.access.open import user_name
from condorwatch.producers.attribution.attributor import AttributionState
from condorwatch.producers.formats.job_ads import Snapshot
from condorwatch.producers.schedd.client import ScheddClient
from condorwatch.producers.schedd.messages import QueueResult, Request, SiteLogs
from condorwatch.producers.schedd.reconcile import ATTRIBUTES, QueueReconciler, Tracked
from condorwatch.producers.schedd.workflow_of_ad import KnownWorkflowsOnly, WorkflowResolver
from condorwatch.producers.tail.follower import Follower
from condorwatch.producers.tail.hang_timeout import Runner
from condorwatch.producers.tail.open_logs import OpenLogs
from condorwatch.schema.transitions import Transition
from condorwatch.settings.discovery import DiscoverySettings

_TURN_S: Final = 0.2
_GLANCE_S: Final = 10
_LINGER: Final = 3  # graces, for which a job is remembered and its logs are followed after it goes

# None ends the turn, so that the logs are read before the work goes on.
Work = Iterator[list[Transition] | None]


class ScheddPoller:
    """Compares the queue with the runs whose logs were named. It keeps quiet without a schedd."""

    def __init__(
        self, context: AttributionState, logs: OpenLogs, settings: DiscoverySettings
    ) -> None:
        self._context = context
        self._logs = logs
        self._settings = settings
        self._all_users = os.geteuid() == 0 if settings.all_users is None else settings.all_users
        self._discovery: ScheddClient | None = None
        self._comparison: QueueReconciler | None = None
        self._work: Work | None = None

    @property
    def ready(self) -> bool:
        """Whether the logs may be read yet."""
        return True

    def poll(self, follower: Follower) -> Iterator[list[Transition]]:
        if self._comparison is None:
            self._comparison = self._compare(follower.guard.run, self._settings.grace)
        if self._work is None and (news := self._hear()):
            self._work = self._digest(news, self._comparison, follower)
        until = time.monotonic() + _TURN_S
        for told in self._work or ():
            if told:
                yield told
            if told is None or time.monotonic() > until:
                return
        self._work = None

    def glance(self) -> Snapshot | None:
        """The queue as it is now, for a scan. The logs must be read again after it."""
        news = self._hear(_GLANCE_S)
        self.close()
        return news.snapshot if news else None

    def testify(self, snapshot: Snapshot, run: Runner) -> list[Transition] | None:
        """What it adds to the logs; None if none of their jobs is in the queue."""
        comparison = self._compare(run)
        told = comparison.at_once(snapshot)
        return told if comparison.tracked else None

    def close(self) -> None:
        if self._discovery:
            self._discovery.close()

    def _request(self) -> Request:
        owner = None if self._all_users else user_name(os.geteuid())
        return Request(self._settings.interval, self._settings.timeout, ATTRIBUTES, owner)

    def _placer(self) -> WorkflowResolver:
        return KnownWorkflowsOnly(self._context, copied=False)

    def _compare(self, run: Runner, grace: float = 0) -> QueueReconciler:
        return QueueReconciler(self._context, self._logs, self._placer(), run, grace)

    def _hear(self, wait: float = 0) -> QueueResult | None:
        self._discovery = self._discovery or ScheddClient(self._request())
        while isinstance(news := self._discovery.take(wait), SiteLogs):
            self._follow_site(news)
        return news

    def _follow_site(self, site: SiteLogs) -> None:
        """These are told only if they were asked for."""

    def _digest(self, news: QueueResult, comparison: QueueReconciler, follower: Follower) -> Work:
        for _ in comparison.learn(news.ads, news.time):
            yield []
        yield from self._learnt(news)
        if follower.caught_up:
            whole = news.snapshot if news.snapshot and news.snapshot.complete else None
            yield from comparison.judge(news.time, whole, set(follower.behind()))
            if whole:
                gone = comparison.forget(news.time - _LINGER * self._settings.grace)
                yield self._judged(news, gone, follower)

    def _learnt(self, news: QueueResult) -> Work:
        yield None

    def _judged(
        self, news: QueueResult, gone: list[Tracked], follower: Follower
    ) -> list[Transition]:
        return []
