"""What `explain` needs, from a site's topics."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Final

from condorwatch.broker.errors import RefusedError
from condorwatch.broker.reader import MissingTopicError
from condorwatch.consumers.alerts.filters import Filter, cluster_number
from condorwatch.consumers.alerts.known_names import has_cluster
from condorwatch.consumers.explain import fetch
from condorwatch.consumers.explain.timeline import Explanation, NoSuchAlertError
from condorwatch.consumers.explain.work import run_matcher
from condorwatch.consumers.site_runs import find_runs
from condorwatch.models.tracking.clusters import MOST_RANGES
from condorwatch.schema.alerts import Alert, JobRef
from condorwatch.schema.runs import RunRow
from condorwatch.schema.transitions import FUTURE_SLACK_S, Transition
from condorwatch.settings import Settings

_RECENT: Final = timedelta(days=14)  # most questions are about these days, which are quick to read
_LATE_EVENTS_S: Final = 86400  # how long after a run's end its jobs' events are looked for


class KafkaHistory:
    """A login that may read only some of the topics gets what those hold."""

    def __init__(
        self,
        settings: Settings,
        wanted: Filter,
        name: str,
        progress: Callable[[int, int], None],
    ) -> None:
        self._settings, self._kafka = settings, settings.kafka
        self._is_named = run_matcher(name)
        self._wanted, self._name, self._progress = wanted, name, progress

    def alert_records(self, start: str) -> list[Alert]:
        try:
            return fetch.find_records(self._kafka, start)
        except NoSuchAlertError:
            return []

    def explain_alert(self, records: list[Alert]) -> Explanation:
        return fetch.explain_records(self._kafka, records)

    def jobs_behind(self, records: list[Alert]) -> list[JobRef]:
        from condorwatch.consumers.replay.run import jobs_behind  # the engine is slow to import

        return jobs_behind(self._settings, records, self._progress)

    def runs(self) -> Iterator[list[RunRow]]:
        with suppress(MissingTopicError, RefusedError):
            for since in (datetime.now(UTC) - _RECENT, None):
                found = find_runs(self._kafka, self._wanted, since, progress=self._progress)
                yield list(filter(self._may_matter, found))

    def _may_matter(self, run: RunRow) -> bool:
        """The rows of a whole year would take too much memory."""
        cluster = cluster_number(self._name)
        by_number = cluster is not None and (
            has_cluster(run, self._name) or _may_omit(run, cluster)
        )
        return bool(run.parent) or by_number or self._is_named(run)

    def workflows_with(self, cluster: int, runs: Sequence[RunRow]) -> set[tuple[str, str]]:
        found: set[tuple[str, str]] = set()
        with suppress(MissingTopicError, RefusedError):
            for source in {run.source for run in runs if _may_omit(run, cluster)}:
                steps = fetch.read_transitions(self._kafka, source, [f'"job":"{cluster}.'])
                found.update(
                    (source, each.workflow)
                    for each in steps
                    if cluster_number(each.job or "") == cluster
                )
        return found

    def transitions(self, runs: Sequence[RunRow]) -> list[Transition]:
        last = max(runs, key=lambda run: run.time)
        until = None if last.state == "running" else last.time.timestamp() + _LATE_EVENTS_S
        try:
            return list(
                fetch.workflow_transitions(
                    self._kafka, last.source, last.workflow.id, _first_sent(runs), until
                )
            )
        except (MissingTopicError, RefusedError):
            return []

    def alerts(self, runs: Sequence[RunRow]) -> Iterable[Alert]:
        ids = {run.workflow.id for run in runs}
        return fetch.alerts_mentioning(self._kafka, ids, _first_sent(runs))


def _first_sent(runs: Sequence[RunRow]) -> float:
    return min(run.started for run in runs).timestamp() - FUTURE_SLACK_S


def _may_omit(run: RunRow, cluster: int) -> bool:
    """A row lists only its workflow's newest clusters."""
    return len(run.clusters) >= MOST_RANGES and cluster < run.clusters[0][0]
