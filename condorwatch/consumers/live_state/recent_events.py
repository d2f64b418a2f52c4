"""Stands in for the transitions topic where there is no Kafka, so that alerts have timelines."""

import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator

from condorwatch.caches import drop_oldest
from condorwatch.consumers.explain.timeline import Explanation, assemble, listed_jobs
from condorwatch.consumers.live_state.snapshot import SiteSnapshot, View
from condorwatch.schema.alerts import Alert, JobRef
from condorwatch.schema.transitions import Event, Transition

KEPT_STEPS = 200  # of one job; more than a timeline shows, since some are copies

_Key = tuple[str, ...]


class RecentEvents:
    """The transitions of `kept` jobs and nodes that alerts list, and of as many recent others.

    Jobs that succeeded are the first to be forgotten.
    """

    def __init__(self, snapshot: SiteSnapshot, kept: int) -> None:
        self._kept = kept
        self._snapshot = snapshot
        self._lock = threading.Lock()
        self._recent: OrderedDict[_Key, list[Transition]] = OrderedDict()
        self._listed: OrderedDict[_Key, list[Transition]] = OrderedDict()

    def add(self, source: str, transitions: Iterable[Transition], alerts: Iterable[Alert]) -> None:
        """`alerts` are the records that these transitions led to."""
        with self._lock:
            for each in transitions:
                if each.event != Event.OBSERVED or each.reason:
                    for key in _keys(source, each.workflow, each.job, each.node):
                        self._append(key, each)
            for alert in alerts:
                for key in _listed_keys(alert, alert.jobs):
                    self._listed.setdefault(key, self._recent.pop(key, []))
                    self._listed.move_to_end(key)
            drop_oldest(self._recent, self._kept)
            drop_oldest(self._listed, self._kept)

    def _append(self, key: _Key, transition: Transition) -> None:
        steps = self._listed.get(key)
        if steps is None:
            steps = self._recent.setdefault(key, [])
            self._recent.move_to_end(key, last=transition.event != Event.SUCCEEDED)
        steps.append(transition)
        if len(steps) > KEPT_STEPS:
            del steps[KEPT_STEPS // 2]

    def forget(self, view: View, before: float) -> None:
        """Drops the jobs that have been quiet since then, unless the view's pages may show them."""
        listed = {
            key
            for name in view.alerts
            for record in self._snapshot.history(name)
            for key in _listed_keys(record, record.jobs)
        }
        with self._lock:
            for key in self._listed.keys() - listed:
                del self._listed[key]
            for key, steps in list(self._recent.items()):
                if steps[-1].time < before and (key[0], steps[-1].workflow) not in view.workflows:
                    del self._recent[key]

    def explanation(self, alert_id: str) -> Explanation:
        history = self._snapshot.history(alert_id)
        with self._lock:
            found = {
                id(each): each
                for alert in history[-1:]
                for key in _listed_keys(alert, listed_jobs(history))
                for each in self._listed.get(key, ())
            }
        return assemble(
            alert_id, [*self._snapshot.view().alerts.values(), *history], found.values()
        )


def _keys(source: str, workflow: str, job: str | None, node: str | None) -> Iterator[_Key]:
    if job:
        yield source, job
    if node:
        yield source, workflow, node


def _listed_keys(alert: Alert, jobs: Iterable[JobRef]) -> Iterator[_Key]:
    workflow = alert.workflow.id if alert.workflow else ""
    for job in jobs:
        yield from _keys(alert.source, workflow, job.job, job.node)
