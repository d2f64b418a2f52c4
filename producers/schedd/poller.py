"""Asks this machine's schedd about its queue, as evidence about the runs that are live here."""

import os
import time
from collections.abc import Iterator
from math import inf
from typing import Final

from msgspec.structs import replace

from condorwatch import clock
from condorwatch.producers.access.users import user_name
from condorwatch.producers.attribution.attributor import AttributionState, PollState
from condorwatch.producers.formats.job_ads import Ad
from condorwatch.producers.schedd.client import ScheddClient
from condorwatch.producers.schedd.earlier_jobs import split_history
from condorwatch.producers.schedd.log_discovery import LATE_S, LogDiscovery
from condorwatch.producers.schedd.messages import QueueResult, Request, SiteLogs
from condorwatch.producers.schedd.reconcile import ATTRIBUTES, QueueReconciler
from condorwatch.producers.schedd.refusals import Refusals
from condorwatch.producers.schedd.workflow_of_ad import AnyWorkflow, KnownWorkflowsOnly
from condorwatch.producers.tail.follower import Follower
from condorwatch.producers.tail.hang_timeout import Runner
from condorwatch.producers.tail.open_logs import OpenLogs
from condorwatch.producers.tail.scanner import Scanner
from condorwatch.schema.transitions import Transition
from condorwatch.settings.discovery import DiscoverySettings

_SCAN_WAIT_S: Final = 10  # a scan of named paths can do without the queue, so it waits no longer
_KEPT_GRACES: Final = 3  # a job that has left is kept this many grace periods, for its last events


class ScheddPoller:
    """Takes each result from the schedd through `learn` and then `reconcile`.

    A large queue needs several polls for each. Without `discovery`, only the workflows whose logs
    are being read count, and a schedd that does not answer is not reported.
    """

    def __init__(
        self,
        shared: AttributionState,
        logs: OpenLogs,
        settings: DiscoverySettings,
        discovery: LogDiscovery | None,
    ) -> None:
        resolver = AnyWorkflow(shared) if discovery else KnownWorkflowsOnly(shared, copied=False)
        on_new_job = discovery.on_new_job if discovery else None
        self._reconciler = QueueReconciler(shared, logs, resolver, on_new_job)
        self._refusals = Refusals(shared.policies.evaluator)
        self._policies = shared.policies
        self._settings = settings
        self._discovery = discovery
        self._client: ScheddClient | None = None
        self._result: QueueResult | None = None  # the one that is being worked on
        self._learning: Iterator[None] | None = None
        self._reconciling: Iterator[list[Transition]] | None = None
        self._is_first = True
        self._earlier: list[Ad] = []  # of a long history at the start, which waits for the queue
        self._preparing: Iterator[None] | None = None

    @property
    def has_jobs(self) -> bool:
        return bool(self._reconciler.tracked)

    @property
    def logs_may_be_read(self) -> bool:
        return self._discovery is None or self._discovery.is_ready(busy=self._result is not None)

    def query_once(self) -> bool:
        """Waits for the one result that a scan uses, and says whether there is one."""
        if self._discovery:
            result = self._receive(2 * self._settings.timeout + LATE_S)  # the queue and the history
            result = result or QueueResult(clock.now(), faults={"schedd": "it does not answer"})
        elif result := self._receive(_SCAN_WAIT_S):
            snapshot = result.snapshot
            result = replace(result, time=snapshot.time, faults={}) if snapshot else None
        self.close()
        self._result = result
        return result is not None

    def learn(self, reader: Scanner | Follower) -> QueueResult | None:
        """Finds the workflow of each ad. It returns the result in the poll that finishes this."""
        live = isinstance(reader, Follower)
        turn_s = reader.turn_s if isinstance(reader, Follower) else inf
        run, deadline = reader.timeout.run, time.monotonic() + turn_s
        if live and self._discovery:
            self._discovery.on_poll(busy=self._result is not None)
        if live and self._result is None:
            self._result = self._receive()
            if self._discovery:
                self._arrange_history(self._discovery, run, deadline)
        if self._discovery and not self._earlier and (self._result or self.logs_may_be_read):
            self._discovery.follow_event_logs()
        if (result := self._result) is None or self._reconciling:
            return None
        self._learning = self._learning or self._learn(result, reader)
        if any(time.monotonic() > deadline for _ in self._learning):
            return None
        self._learning = None
        if result.slots:
            self._refusals.use_slots(result.slots)
        if result.snapshot:  # a path that was named may have the logs of another pool
            jobs = None if self._discovery else self._reconciler.tracked
            self._policies.use_site_release(result.site_release, jobs)
        if self._discovery:
            self._discovery.on_learned(result)
        return result

    def reconcile(self, reader: Scanner | Follower, state: PollState) -> Iterator[list[Transition]]:
        """What the learned ads add to the logs, which must have been read since `learn`."""
        if self._result is None or self._learning:
            return
        if isinstance(reader, Follower):
            deadline = time.monotonic() + reader.turn_s
            steps = self._live(self._result, reader, state)
        else:
            deadline, steps = inf, self._once(self._result, reader, state)
        self._reconciling = self._reconciling or steps
        for transitions in self._reconciling:
            yield transitions
            if time.monotonic() > deadline:
                return
        self._result = self._reconciling = None

    def close(self) -> None:
        if self._client:
            self._client.close()

    def _learn(self, result: QueueResult, reader: Scanner | Follower) -> Iterator[None]:
        yield from self._reconciler.learn(result.ads, result.time, reader.timeout.run)
        if self._discovery and isinstance(reader, Follower):
            yield from reader.add_together(self._discovery.take_postponed())

    def _arrange_history(self, discovery: LogDiscovery, run: Runner, deadline: float) -> None:
        """A long history is prepared between results, and joins the first one after that."""
        if (result := self._result) is None:
            if self._preparing and not any(time.monotonic() > deadline for _ in self._preparing):
                self._preparing = None
        elif self._is_first:
            self._is_first = False
            self._result, self._earlier = split_history(result)
            self._preparing = self._reconciler.prepare(self._earlier, run)
        elif self._earlier and not self._preparing:
            self._result = replace(result, departures=self._earlier + result.departures)
            self._earlier = []
            discovery.postpone_logs()

    def _once(
        self, result: QueueResult, scanner: Scanner, state: PollState
    ) -> Iterator[list[Transition]]:
        yield from self._reconciler.reconcile(
            result.time, result.snapshot, state, scanner.timeout.run
        )
        yield from self._refused(result)
        if discovery := self._discovery:
            yield discovery.outages.update(result, 0) + discovery.history_offset(result)

    def _live(
        self, result: QueueResult, follower: Follower, state: PollState
    ) -> Iterator[list[Transition]]:
        discovery, grace = self._discovery, self._settings.grace
        if discovery:
            yield discovery.outages.update(result, grace)
        if self._earlier or not follower.caught_up:
            return
        whole = result.snapshot if result.snapshot and result.snapshot.complete else None
        run, behind = follower.timeout.run, set(follower.behind())
        yield from self._reconciler.reconcile(result.time, whole, state, run, grace, behind)
        yield from self._refused(result)
        if whole:
            gone = self._reconciler.forget(result.time - _KEPT_GRACES * grace)
            if discovery:
                follower.stop_following(discovery.on_jobs_left(gone))
                yield discovery.history_offset(result, only_if_due=True)

    def _refused(self, result: QueueResult) -> Iterator[list[Transition]]:
        if result.snapshot:
            yield from self._refusals.report(result.snapshot, self._reconciler.tracked)

    def _receive(self, wait: float = 0) -> QueueResult | None:
        self._client = self._client or ScheddClient(self._request())
        while isinstance(message := self._client.take(wait), SiteLogs):
            self._reconciler.expect_all_logged(message.event_log is not None)
            if self._discovery:
                self._discovery.on_site_logs(message)
        return message

    def _request(self) -> Request:
        settings = self._settings
        all_users = os.geteuid() == 0 if settings.all_users is None else settings.all_users
        owner = None if all_users else user_name(os.geteuid())
        queue = settings.interval, settings.timeout, ATTRIBUTES, owner
        if self._discovery:
            return Request(*queue, self._discovery.since, all_users, settings.ce_config)
        return Request(*queue)
