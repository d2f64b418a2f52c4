"""Runs the engine again on the stored transitions. It joins no group and writes nothing."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cache, cached_property

from msgspec.structs import replace

from condorwatch.broker import clients
from condorwatch.broker.errors import RefusedError, explained
from condorwatch.broker.reader import MissingTopicError, Record, TopicReader, partition_of
from condorwatch.broker.snapshots import SnapshotHeader, read_headers, read_parts
from condorwatch.broker.topics import Topics, describe
from condorwatch.consumers.alerts.filters import Period
from condorwatch.consumers.replay.plan import OPEN_END, Stretch, merged, plan_stretches
from condorwatch.errors import InputError
from condorwatch.models.isolation import IsolatedEngine, RecordCounts
from condorwatch.models.observer import Observer
from condorwatch.schema.alerts import Alert, JobRef
from condorwatch.settings import Settings
from condorwatch.settings.detection import DetectionSettings

log = logging.getLogger(__name__)

Progress = Callable[[int, int], None]
Plans = dict[str, list[Stretch]]  # by source


class Replay:
    """Replays each source from a snapshot or its oldest record, because history matters."""

    def __init__(
        self, settings: Settings, sources: Collection[str], period: Period, progress: Progress
    ) -> None:
        self._settings = settings
        self._sources = sources
        self._period = period
        self._progress = progress
        self._topic = Topics(settings.kafka.prefix).transitions
        self._raised: set[str] = set()
        # These are by source, as far as the replay has come.
        self.first_sent: dict[str, float] = {}
        self.cold: set[str] = set()  # it began with no state, and retention may have taken some
        self.started_from: dict[str, SnapshotHeader] = {}  # a snapshot that held earlier records
        self.inherited: dict[str, int] = {}  # the revisions of the alerts in a snapshot, by id

    def records(self) -> Iterator[tuple[str, Record]]:
        """Every stored record of the sources."""
        keys: list[str | None] = [*dict.fromkeys(self._sources)] or [None]
        for key in keys:
            with self._reader(key) as reader:
                for record in reader.backlog():
                    source = _source_of(record)
                    self.first_sent.setdefault(source, record.timestamp / 1000)
                    yield source, record
        self._check_sources()

    def alerts(self, observer: Observer | None = None) -> Iterator[Alert]:
        observer = observer or Observer()
        with self._reader(None) as reader:
            first_offsets = reader.first_offsets
        plans: defaultdict[int, Plans] = defaultdict(dict)
        for source in dict.fromkeys(self._sources or self._snapshots):
            partition = partition_of(source.encode(errors="replace"), len(first_offsets))
            plans[partition][source] = self._plan(source, first_offsets[partition])
        for partition in sorted(plans if self._sources else first_offsets):
            first_offset = first_offsets[partition]
            for alert in self._replay_partition(
                partition, first_offset, plans[partition], observer
            ):
                self._raised.add(alert.id)
                yield alert
        self._check_sources()

    def _replay_partition(
        self, partition: int, first_offset: int, plans: Plans, observer: Observer
    ) -> Iterator[Alert]:
        """Fetches only the planned ranges, unless a source without snapshots turns up in them."""
        whole = [Stretch(first_offset, OPEN_END)]
        stretches = [each for plan in plans.values() for each in plan]
        ranges = merged(stretches + self._before_snapshots(plans, first_offset)) or whole
        unplanned: set[str] = set()

        def plan_of(source: str) -> list[Stretch] | None:
            if source not in plans and not self._sources:
                if ranges == whole:
                    return self._plan(source, first_offset)
                unplanned.add(source)
            return plans.get(source)

        yield from self._feed(partition, ranges, plan_of, observer)
        if late := {source: self._plan(source, first_offset) for source in unplanned}:
            yield from self._feed(partition, whole, late.get, observer)

    def _before_snapshots(self, plans: Plans, first_offset: int) -> list[Stretch]:
        """The records from before the first snapshot, which may be of sources that have none."""
        headers = [each for source in plans for each in self._snapshots[source]]
        first = min(headers, key=lambda each: each.offset, default=None)
        if self._sources or not first or first.sent_at < (self._period.first_sent or 0):
            return []
        return [Stretch(first_offset, max(first_offset, first.offset))]

    def _feed(
        self,
        partition: int,
        ranges: list[Stretch],
        plan_of: Callable[[str], list[Stretch] | None],
        observer: Observer,
    ) -> Iterator[Alert]:
        """Gives each record to the engine of its stretch, if it is in one."""
        plan_of = cache(plan_of)
        current: dict[bytes | None, tuple[IsolatedEngine, int]] = {}  # by key, with its end
        for record in self._read_ranges(partition, ranges):
            engine, end = current.get(record.key, (None, 0))
            if not engine or record.offset >= end:
                if not (plan := plan_of(source := _source_of(record))):
                    continue
                self.first_sent.setdefault(source, record.timestamp / 1000)
                stretch = next(each for each in plan if record.offset < each.end)
                if record.offset < stretch.start:
                    continue
                engine = self._engine(source, stretch.snapshot, observer)
                current[record.key] = engine, stretch.end
            yield from engine.feed(record.value, record.timestamp / 1000)

    def _reader(self, key: str | None) -> TopicReader:
        return TopicReader(self._settings.kafka, self._topic, key=key, progress=self._progress)

    def _read_ranges(self, partition: int, ranges: list[Stretch]) -> Iterator[Record]:
        for each in ranges:
            with self._reader(None) as reader:
                reader.narrow(partition, each.start, each.end)
                yield from reader.backlog()

    def _check_sources(self) -> None:
        for source in self._sources:
            if source not in self.first_sent:
                raise InputError(f"{self._topic} holds nothing from the source {source}.")

    def covers(self, live: Alert) -> bool:
        """Whether this live record came from the transitions that have been replayed."""
        if live.source not in self.first_sent:
            return False
        if live.id in self.inherited:
            return live.revision > self.inherited[live.id]
        if live.source in self.cold:
            return live.started.timestamp() >= self.first_sent[live.source]
        if (snapshot := self.started_from.get(live.source)) and live.id not in self._raised:
            return live.started.timestamp() >= snapshot.clock
        return True

    def with_detection(self, detection: DetectionSettings) -> "Replay":
        settings = replace(self._settings, detection=detection)
        return Replay(settings, self._sources, self._period, self._progress)

    def _plan(self, source: str, first_offset: int) -> list[Stretch]:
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
            source, settings.detection, observer, settings.worker.skip_records, brief=True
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
        with explained(kafka), clients.admin(kafka) as admin:
            topic_ids = [str(each["topic_id"]) for each in describe(admin, [self._topic]).values()]
        for header in headers:
            if header.topic_id in topic_ids:
                found[header.source].append(header)
        return found


def _source_of(record: Record) -> str:
    return (record.key or b"").decode(errors="replace")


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
