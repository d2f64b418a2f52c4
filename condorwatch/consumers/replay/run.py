"""Runs the engine again on the stored transitions. It joins no group and writes nothing."""

from collections.abc import Callable, Collection, Iterator

from condorwatch.broker.reader import Record, TopicReader
from condorwatch.broker.topics import Topics
from condorwatch.errors import InputError
from condorwatch.models.isolation import IsolatedEngine
from condorwatch.models.observer import Observer
from condorwatch.schema.alerts import Alert, JobRef
from condorwatch.settings import Settings

Progress = Callable[[int, int], None]


class Replay:
    """Replays each source from its oldest record, because history and open jobs matter."""

    def __init__(self, settings: Settings, sources: Collection[str], progress: Progress) -> None:
        self._settings = settings
        self._sources = sources
        self._progress = progress
        self.first_sent: dict[str, float] = {}  # by source, as far as the replay has come
        self.cold: set[str] = set()  # sources of which retention may have taken the start

    def records(self) -> Iterator[tuple[str, Record]]:
        kafka = self._settings.kafka
        topic = Topics(kafka.prefix).transitions
        keys: list[str | None] = [*dict.fromkeys(self._sources)] or [None]
        for key in keys:
            with TopicReader(kafka, topic, key=key, progress=self._progress) as reader:
                for record in reader.backlog():
                    source = (record.key or b"").decode(errors="replace")
                    if source not in self.first_sent:
                        self.first_sent[source] = record.timestamp / 1000
                        if record.partition in reader.trimmed:
                            self.cold.add(source)
                    yield source, record
            if key is not None and key not in self.first_sent:
                raise InputError(f"{topic} holds nothing from the source {key}.")

    def alerts(self, observer: Observer | None = None) -> Iterator[Alert]:
        detection, skip = self._settings.detection, self._settings.worker.skip_records
        engines: dict[str, IsolatedEngine] = {}
        for source, record in self.records():
            if source not in engines:
                engines[source] = IsolatedEngine(source, detection, observer, skip)
            yield from engines[source].feed(record.value, record.timestamp / 1000)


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
    for alert in Replay(settings, [newest.source], progress).alerts(joined):
        if alert.id == newest.id and alert.time >= newest.time and alert.count == newest.count:
            return list(joined.jobs)
    raise InputError(
        f"A replay does not raise the alert {newest.id} again, so its jobs are unknown; pass the "
        "workers' --config, unless retention has taken its transitions."
    )
