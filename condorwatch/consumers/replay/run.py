"""Runs the engine again on the stored transitions. It joins no group and writes nothing."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cached_property

from msgspec.structs import replace

from condorwatch.broker import clients
from condorwatch.broker.errors import RefusedError, explained
from condorwatch.broker.reader import MissingTopicError, Record, TopicReader
from condorwatch.broker.snapshots import SnapshotHeader, read_headers, read_parts
from condorwatch.broker.topics import Topics, describe
from condorwatch.consumers.alerts.filters import Period
from condorwatch.consumers.replay.plan import Stretch, plan_stretches
from condorwatch.errors import InputError
from condorwatch.models.isolation import IsolatedEngine, RecordCounts
from condorwatch.models.observer import Observer
from condorwatch.schema.alerts import Alert, JobRef
from condorwatch.settings import Settings
from condorwatch.settings.detection import DetectionSettings

log = logging.getLogger(__name__)

Progress = Callable[[int, int], None]


class Replay:
    """Replays each source from a snapshot or its oldest record, because history matters."""

    def __init__(
        self, settings: Settings, sources: Collection[str], period: Period, progress: Progress
    ) -> None:
        self._settings = settings
        self._sources = sources
        self._period = period
        self._progress = progress
        self._first_offsets: dict[int, int] = {}  # by partition
        self._raised: set[str] = set()
        # These are by source, as far as the replay has come.
        self.first_sent: dict[str, float] = {}
        self.cold: set[str] = set()  # it began with no state, and retention may have taken some
        self.started_from: dict[str, SnapshotHeader] = {}  # a snapshot that held earlier records
        self.inherited: dict[str, int] = {}  # the revisions of the alerts in a snapshot, by id

    def records(self) -> Iterator[tuple[str, Record]]:
        """Every stored record of the sources."""
        kafka = self._settings.kafka
        topic = Topics(kafka.prefix).transitions
        keys: list[str | None] = [*dict.fromkeys(self._sources)] or [None]
        for key in keys:
            with TopicReader(kafka, topic, key=key, progress=self._progress) as reader:
                self._first_offsets = reader.first_offsets
                for record in reader.backlog():
                    source = (record.key or b"").decode(errors="replace")
                    if source not in self.first_sent:
                        self.first_sent[source] = record.timestamp / 1000
                    yield source, record
            if key is not None and key not in self.first_sent:
                raise InputError(f"{topic} holds nothing from the source {key}.")

    def alerts(self, observer: Observer | None = None) -> Iterator[Alert]:
        observer = observer or Observer()
        plans: dict[str, list[Stretch]] = {}
        engines: dict[str, IsolatedEngine] = {}
        for source, record in self.records():
            if (stretches := plans.get(source)) is None:
                stretches = plans[source] = self._plan(source, record.partition)
            while record.offset >= stretches[0].end:
                del stretches[0]
                engines.pop(source, None)
            if record.offset >= stretches[0].start:
                if source not in engines:
                    engines[source] = self._engine(source, stretches[0].snapshot, observer)
                for alert in engines[source].feed(record.value, record.timestamp / 1000):
                    self._raised.add(alert.id)
                    yield alert

    def covers(self, live: Alert) -> bool:
        """Whether this live record came from the transitions that have been replayed."""
        if live.id in self.inherited:
            return live.revision > self.inherited[live.id]
        if live.source in self.cold:
            return live.started.timestamp() >= self.first_sent[live.source]
        if (snapshot := self.started_from.get(live.source)) and live.id not in self._raised:
            return live.started.timestamp() >= snapshot.clock
        return live.source in self.first_sent

    def with_detection(self, detection: DetectionSettings) -> "Replay":
        settings = replace(self._settings, detection=detection)
        return Replay(settings, self._sources, self._period, self._progress)

    def _plan(self, source: str, partition: int) -> list[Stretch]:
        first_offset = self._first_offsets[partition]
        stretches = plan_stretches(self._snapshots[source], first_offset, self._period)
        if (snapshot := stretches[0].snapshot) is None:
            if first_offset:
                self.cold.add(source)
        elif snapshot.seen is not None:
            self.started_from[source] = snapshot
        return stretches

    def _engine(
        self, source: str, snapshot: SnapshotHeader | None, observer: Observer
    ) -> IsolatedEngine:
        settings = self._settings
        isolated = IsolatedEngine(
            source, settings.detection, observer, settings.worker.skip_records
        )
        if snapshot and snapshot.seen is not None:
            isolated.restore_counts(RecordCounts(seen=snapshot.seen))
            isolated.restore(read_parts(settings.kafka, snapshot))
            if isolated.parked:
                raise InputError(f"Cannot start from a snapshot: {isolated.parked.summary}.")
            for workflow in isolated.engine.workflows():
                for problem in workflow.problems.values():
                    self.inherited.setdefault(problem.id, problem.revision)
                    for job in problem.jobs.values():
                        observer.job_joined(problem.id, workflow.id, job)
        return isolated

    @cached_property
    def _snapshots(self) -> dict[str, list[SnapshotHeader]]:
        kafka = self._settings.kafka
        found: dict[str, list[SnapshotHeader]] = defaultdict(list)
        try:
            headers = read_headers(kafka)
        except MissingTopicError:
            return found
        except RefusedError as error:
            log.warning("Replaying without snapshots. %s", error)
            return found
        topic = Topics(kafka.prefix).transitions
        with explained(kafka), clients.admin(kafka) as admin:
            topic_ids = [str(each["topic_id"]) for each in describe(admin, [topic]).values()]
        for header in headers:
            if header.topic_id in topic_ids:
                found[header.source].append(header)
        return found


class _JoinedJobs(Observer):
    def __init__(self, alert_id: str) -> None:
        self._alert_id = alert_id
        self.jobs: dict[JobRef, None] = {}

    def job_joined(self, alert_id: str, workflow_id: str, job: JobRef) -> None:
        if alert_id == self._alert_id:
            self.jobs[job] = None


def jobs_behind(settings: Settings, records: list[Alert], progress: Progress) -> list[JobRef]:
    """Every job that has counted towards an alert, given its records."""
    if all(record.count <= len(record.jobs) for record in records):
        return list(dict.fromkeys(job for record in records for job in record.jobs))
    newest = records[-1]
    joined = _JoinedJobs(newest.id)
    replay = Replay(settings, [newest.source], Period.between(newest.started), progress)
    for alert in replay.alerts(joined):
        if alert.id == newest.id and alert.time >= newest.time and alert.count == newest.count:
            return list(joined.jobs)
    if newest.id in replay.inherited and len(joined.jobs) >= newest.count:
        return list(joined.jobs)  # it has not changed since the oldest snapshot
    raise InputError(
        f"A replay does not raise the alert {newest.id} again, so its jobs are unknown; pass the "
        "workers' --config, unless retention has taken its transitions."
    )
