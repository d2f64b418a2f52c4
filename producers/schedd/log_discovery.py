"""Discovery: with no paths named, the queue and the history say which logs to follow."""

import time
from collections import Counter
from collections.abc import Mapping
from math import inf
from typing import Final

from condorwatch import clock
from condorwatch.producers.formats.file_names import DAG_SUFFIXES, base_path_of
from condorwatch.producers.formats.job_ads import Ad, timestamp_in
from condorwatch.producers.schedd.client import HISTORY_OVERLAP_S
from condorwatch.producers.schedd.messages import QueueResult, SiteLogs
from condorwatch.producers.schedd.outages import Outages
from condorwatch.producers.schedd.reconcile import TrackedJob
from condorwatch.producers.schedd.workflow_of_ad import moved_dagman_out
from condorwatch.producers.tail.finder import Finder
from condorwatch.producers.tail.open_logs import OpenLogs
from condorwatch.producers.tail.watched_path import WatchedPath
from condorwatch.schema.transitions import Event, Role, Transition
from condorwatch.settings.discovery import DiscoverySettings

HISTORY_LOG: Final = "history"  # its offset is the time up to which the history has been shipped
LATE_S: Final = 5  # how long the logs wait for a result from the schedd that is due
_OFFSET_EVERY_S: Final = 60  # a restart reads at most this much more of the history again
_TIMESTAMP_SLACK_S: Final = 5  # a submit event may be dated a little before the job's QDate


class LogDiscovery:
    """Listens to `ScheddPoller`, and has each job's logs followed until the job has left."""

    def __init__(
        self,
        logs: OpenLogs,
        finder: Finder,
        settings: DiscoverySettings,
        offsets: Mapping[str, int],
    ) -> None:
        self._history_offset = offsets.get(HISTORY_LOG, 0)
        self.since: float = self._history_offset - HISTORY_OVERLAP_S  # older events are skipped
        if not 0 < self.since <= clock.now():  # a first start, or the clock has been set back
            self.since = clock.now() - settings.look_back
        self.ads_known_until = inf  # see `PollState`
        self.outages = Outages()
        self._logs = logs
        self._finder = finder
        self._interval = settings.interval
        self._job_counts: Counter[str] = Counter()  # how many tracked jobs name each log
        self._site_paths: set[str] = set()
        self._first_poll = inf
        self._has_learned = False
        self._event_logs: list[WatchedPath] = []  # global ones, while they wait for ads
        self._postponed: list[WatchedPath] | None = None

    def is_ready(self, busy: bool) -> bool:
        """The logs that exist at the start must be merged by time, so they wait for the queue."""
        return self._has_learned or (not busy and time.monotonic() > self._first_poll + LATE_S)

    def on_poll(self, busy: bool) -> None:
        """Keeps the global event log moving when the schedd is late. `busy` means it answered."""
        now = clock.now()
        if self._first_poll == inf:
            self._first_poll, self.ads_known_until = time.monotonic(), 0
        self.ads_known_until = min(self.ads_known_until, now)
        if not (busy and self._has_learned):
            self.ads_known_until = max(self.ads_known_until, now - self._interval - LATE_S)

    def follow_event_logs(self) -> None:
        """The global event log needs the ads of all its jobs, so it waits for a long history."""
        while self._event_logs:
            self._follow(self._event_logs.pop(0))

    def postpone_logs(self) -> None:
        """The logs that the next result names are found together, so that they are merged."""
        self._postponed = []

    def take_postponed(self) -> list[WatchedPath]:
        postponed, self._postponed = self._postponed, None
        return postponed or []

    def on_learned(self, result: QueueResult) -> None:
        if not self._has_learned:  # the first reading merges all logs, so none has to wait
            self.release_global_events(result)
        self._has_learned = True

    def release_global_events(self, result: QueueResult) -> bool:
        """Lets the events from before this result be attributed; False if they could be already."""
        before = self.ads_known_until
        self.ads_known_until = max(before, result.time - 1)  # timestamps are whole seconds
        return self.ads_known_until > before

    def on_site_logs(self, site: SiteLogs) -> None:
        if not self._site_paths:
            for path in site.rotated_event_logs:
                self._event_logs.append(WatchedPath(path, since=self.since))
        for path in filter(None, [site.event_log, *site.daemon_logs]):
            if path not in self._site_paths:
                self._site_paths |= {path, base_path_of(path)}
                self._logs.allow_site_log(path)
                add = self._event_logs.append if path == site.event_log else self._follow
                add(WatchedPath(path, pinned=True, since=self.since))

    def on_new_job(self, ad: Ad, tracked: TrackedJob) -> None:
        runs, uid = tracked.resolved.runs, tracked.resolved.uid
        if runs and (moved := moved_dagman_out(ad, runs.file)):
            self._logs.note_moved_dagman_out(moved, uid, runs.file)
        # A job's own log may hold months of other jobs. A DAG's logs hold that DAG alone.
        submitted = timestamp_in(ad, "QDate", tracked.first_seen)
        for path in tracked.logs:
            self._job_counts[path] += 1
            if self._job_counts[path] == 1:
                since = 0 if path.endswith(DAG_SUFFIXES) else submitted - _TIMESTAMP_SLACK_S
                self._follow(WatchedPath(path, uid, pinned=True, since=since))

    def on_jobs_left(self, gone: list[TrackedJob]) -> set[str]:
        """Returns the paths that no longer need to be followed."""
        unused = set()
        for path in (path for tracked in gone for path in tracked.logs):
            self._job_counts[path] -= 1
            if not self._job_counts[path]:
                del self._job_counts[path]
                unused.add(path)
        return unused - self._site_paths

    def history_offset(self, result: QueueResult, only_if_due: bool = False) -> list[Transition]:
        """The transition whose offset tells a restarted shipper where to resume the history."""
        early = only_if_due and result.time < self._history_offset + _OFFSET_EVERY_S
        if early or result.faults.keys() & {"schedd", "history"}:
            return []
        self._history_offset = offset = int(result.time)
        return [Transition(result.time, Event.SURVEYED, HISTORY_LOG, offset, Role.QUEUE)]

    def _follow(self, watched: WatchedPath) -> None:
        if self._postponed is None:
            self._finder.add(watched)
        else:
            self._postponed.append(watched)
