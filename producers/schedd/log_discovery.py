"""Discovery: with no paths named, the queue and the history say which logs to follow."""

import time
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from math import inf
from typing import Final

from condorwatch import clock
from condorwatch.producers.attribution.attributor import AttributionState
from condorwatch.producers.formats.job_ads import Ad, moment
from condorwatch.producers.formats.kinds import DAG_SUFFIXES, family_of
from condorwatch.producers.schedd.client import HISTORY_OVERLAP_S
from condorwatch.producers.schedd.messages import QueueResult, Request, SiteLogs
from condorwatch.producers.schedd.outages import Outages
from condorwatch.producers.schedd.poller import ScheddPoller, Work
from condorwatch.producers.schedd.reconcile import QueueReconciler, Tracked
from condorwatch.producers.schedd.workflow_of_ad import (
    AnyWorkflow,
    WorkflowResolver,
    moved_dagman_out,
)
from condorwatch.producers.tail.finder import Finder, WatchedPath
from condorwatch.producers.tail.follower import Follower
from condorwatch.producers.tail.hang_timeout import Runner
from condorwatch.producers.tail.open_logs import OpenLogs
from condorwatch.schema.transitions import Event, Role, Transition
from condorwatch.settings.discovery import DiscoverySettings

HISTORY_LOG: Final = "history"  # its offset is the time up to which the history has been shipped
_MARK_EVERY_S: Final = 60
_LATE_S: Final = 5  # how long the logs wait for a round that is due
_STAMP_SLACK_S: Final = 5


class LogDiscovery(ScheddPoller):
    """Finds every workflow, follows its logs, and lets them go when its jobs have left."""

    def __init__(
        self,
        context: AttributionState,
        logs: OpenLogs,
        settings: DiscoverySettings,
        finder: Finder,
        offsets: Mapping[str, int],
    ) -> None:
        super().__init__(context, logs, settings)
        self._finder = finder
        self._marked = offsets.get(HISTORY_LOG, 0)
        now = clock.now()
        self._since: float = self._marked - HISTORY_OVERLAP_S
        if not 0 < self._since <= now:  # a first start, or the clock has been set back
            self._since = now - settings.look_back
        self._users: Counter[str] = Counter()  # how many tracked jobs name each log
        self._site: set[str] = set()
        logs.site_families = self._site
        self._outages = Outages()
        self._started = inf
        self._surveyed = False

    @property
    def ready(self) -> bool:
        """What is there at the start should be merged by time, so it waits for the first round."""
        late = time.monotonic() > self._started + _LATE_S
        return self._surveyed or (self._work is None and late)

    def poll(self, follower: Follower) -> Iterator[list[Transition]]:
        now = clock.now()
        if self._started == inf:
            self._started, self._context.surveyed = time.monotonic(), 0
        self._context.surveyed = min(self._context.surveyed, now)
        if self._work is None or not self._surveyed:
            overdue = now - self._settings.interval - _LATE_S
            self._context.surveyed = max(self._context.surveyed, overdue)
        return super().poll(follower)

    def find_all(self, run: Runner) -> QueueResult:
        """One round, for a reading of the logs as they stand. `conclude` follows that."""
        news = self._hear(2 * self._settings.timeout + _LATE_S)
        self.close()
        news = news or QueueResult(clock.now(), faults={"schedd": "it does not answer"})
        self._comparison = self._compare(run)
        deque(self._comparison.learn(news.ads, news.time), 0)
        return news

    def conclude(self, news: QueueResult) -> list[Transition]:
        parts = self._comparison.judge(news.time, news.snapshot) if self._comparison else ()
        told = [each for part in parts for each in part]
        return told + self._outages.update(news, 0) + self._mark(news)

    def _request(self) -> Request:
        request = super()._request()
        request.history_since = self._since
        request.site_logs, request.ce_config = self._all_users, self._settings.ce_config
        return request

    def _placer(self) -> WorkflowResolver:
        return AnyWorkflow(self._context)

    def _compare(self, run: Runner, grace: float = 0) -> QueueReconciler:
        comparison = super()._compare(run, grace)
        comparison.on_new = self._follow_job
        return comparison

    def _follow_site(self, site: SiteLogs) -> None:
        if self._comparison:
            self._comparison.all_are_logged = site.event_log is not None
        if not self._site:
            for path in site.rotated_event_logs:
                self._finder.add(WatchedPath(path, since=self._since))
        for path in filter(None, [site.event_log, *site.daemon_logs]):
            if path not in self._site:
                self._site |= {path, family_of(path)}
                self._finder.add(WatchedPath(path, pinned=True, since=self._since))

    def _follow_job(self, ad: Ad, tracked: Tracked) -> None:
        runs, uid = tracked.placement.runs, tracked.placement.uid
        if runs and (moved := moved_dagman_out(ad, runs.file)):
            self._logs.moved[moved, uid] = runs.file
        # A job's own log may hold months of others. A DAG's logs hold that DAG alone.
        submitted = moment(ad, "QDate", tracked.first_seen)
        for path in tracked.logs:
            self._users[path] += 1
            if self._users[path] == 1:
                since = 0 if path.endswith(DAG_SUFFIXES) else submitted - _STAMP_SLACK_S
                self._finder.add(WatchedPath(path, uid, pinned=True, since=since))

    def _learnt(self, news: QueueResult) -> Work:
        # The global log names no owners, so its events wait for their ads, and for the jobs' own
        # logs, which tell more.
        if self._surveyed:
            yield None
        self._surveyed = True
        self._context.surveyed = max(self._context.surveyed, news.time - 1)
        yield self._outages.update(news, self._settings.grace)
        yield None

    def _judged(
        self, news: QueueResult, gone: list[Tracked], follower: Follower
    ) -> list[Transition]:
        unused = set()
        for path in (path for tracked in gone for path in tracked.logs):
            self._users[path] -= 1
            if not self._users[path]:
                del self._users[path]
                unused.add(path)
        unused -= self._site
        for key in [key for key in self._logs.moved if key[0] in unused]:
            del self._logs.moved[key]
        for path in unused:
            self._finder.remove(path)
        for lane in list(self._logs.lanes.values()) if unused else ():
            if {lane.file.family, lane.path} & unused and not follower.guard.holds_up(lane):
                follower.let_go(lane)
        return self._mark(news) if news.time >= self._marked + _MARK_EVERY_S else []

    def _mark(self, news: QueueResult) -> list[Transition]:
        if news.faults.keys() & {"schedd", "history"}:
            return []
        self._marked = int(news.time)
        return [Transition(news.time, Event.SURVEYED, HISTORY_LOG, self._marked, Role.QUEUE)]
