"""What `explain` needs, from logs and without Kafka."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from condorwatch.consumers.alerts.filters import cluster_number
from condorwatch.consumers.alerts.grouping import has_expired
from condorwatch.consumers.explain.timeline import Explanation, assemble, records_of_one
from condorwatch.models.engine import Engine
from condorwatch.models.observer import Observer
from condorwatch.schema.alerts import Alert, JobRef
from condorwatch.schema.runs import RunRow, row_of, row_of_ended
from condorwatch.schema.status import WorkflowStatus
from condorwatch.schema.transitions import Transition
from condorwatch.settings.detection import DetectionSettings


class LogHistory(Observer):
    """Runs an engine for each source, and keeps all that goes in and comes out."""

    def __init__(
        self, batches: Iterable[tuple[str, list[Transition]]], settings: DetectionSettings
    ) -> None:
        self._transitions: dict[str, list[Transition]] = defaultdict(list)  # by source
        self._records: list[Alert] = []
        self._runs: dict[str, RunRow] = {}
        self._joined: dict[str, dict[JobRef, None]] = defaultdict(dict)  # by alert
        engines: dict[str, Engine] = {}
        for source, transitions in batches:
            if source not in engines:
                engines[source] = Engine(source, settings, self)
            self._transitions[source] += transitions
            records = engines[source].process(transitions)
            self._records += [each for each in records if not has_expired(each)]  # as `scan` does
        for engine in engines.values():
            self._runs.update((run.id, run) for run in map(row_of, engine.take_statuses()))

    def run_ended(self, status: Callable[[], WorkflowStatus]) -> None:
        run = row_of_ended(status())
        self._runs[run.id] = run

    def job_joined(self, alert_id: str, workflow_id: str, job: JobRef) -> None:
        self._joined[alert_id][job] = None

    def alert_records(self, start: str) -> list[Alert]:
        found = [each for each in self._records if each.id.startswith(start.lower())]
        return records_of_one(start, found)

    def explain_alert(self, records: list[Alert]) -> Explanation:
        return assemble(records[0].id, self._records, self._transitions[records[0].source])

    def jobs_behind(self, records: list[Alert]) -> list[JobRef]:
        listed = (job for record in records for job in record.jobs)
        return list(self._joined[records[0].id] or dict.fromkeys(listed))

    def runs(self) -> Iterator[list[RunRow]]:
        yield list(self._runs.values())

    def workflows_with(self, cluster: int, runs: Sequence[RunRow]) -> set[tuple[str, str]]:
        return {
            (source, each.workflow)
            for source, transitions in self._transitions.items()
            for each in transitions
            if cluster_number(each.job or "") == cluster
        }

    def transitions(self, runs: Sequence[RunRow]) -> list[Transition]:
        workflow = runs[0].workflow.id
        return [each for each in self._transitions[runs[0].source] if each.workflow == workflow]

    def alerts(self, runs: Sequence[RunRow]) -> Iterable[Alert]:
        return self._records
