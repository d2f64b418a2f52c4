"""Fetches the records that explain an alert, reading as little of the topics as it can."""

import time
from collections.abc import Iterable, Iterator
from itertools import chain

from msgspec.structs import replace

from condorwatch.broker.errors import RefusedError
from condorwatch.broker.reader import MissingTopicError, Record, read_topic
from condorwatch.broker.topics import Topics
from condorwatch.consumers.alerts.filters import AlertDecoder
from condorwatch.consumers.explain.timeline import (
    SHORT_ID,
    Explanation,
    NoSuchAlertError,
    assemble,
    linked_ids,
    listed_jobs,
    records_of_one,
    timelines,
)
from condorwatch.schema.alerts import Alert
from condorwatch.schema.transitions import Event, Transition, decode_batch
from condorwatch.settings import Settings
from condorwatch.settings.kafka import KafkaSettings

_DAY = 86400
# How long before the alert to look for its jobs' submission. Each is tried in turn.
_LOOKS_BACK = (_DAY / 4, 7 * _DAY, None)


def explain(settings: Settings, alert_id: str) -> Explanation:
    """`alert_id` may be the start of an id, if only one alert has it."""
    return explain_records(settings.kafka, find_records(settings.kafka, alert_id))


def explain_records(kafka: KafkaSettings, own: list[Alert]) -> Explanation:
    alert = own[-1]
    others = _possibly_related(kafka, alert)
    try:
        return assemble(alert.id, chain(own, others), _transitions(kafka, own))
    except (MissingTopicError, RefusedError):  # a consumer's login may cover the alerts alone
        return assemble(alert.id, chain(own, others), ())


def find_records(kafka: KafkaSettings, alert_id: str) -> list[Alert]:
    """One alert's records, oldest first."""
    topic = Topics(kafka.prefix).alerts
    start = alert_id.strip().lower()
    key = start.encode(errors="replace")
    # Most questions are about a recent alert. Only a short start could fit an older one as well.
    for since in (time.time() - _DAY, None) if len(start) >= SHORT_ID else (None,):
        records = read_topic(kafka, topic, since=since)
        found = _decoded(record for record in records if (record.key or b"").startswith(key))
        if any(alert.revision == 1 for alert in found):
            break
    if not found:
        raise NoSuchAlertError(f"There is no alert {alert_id} on {topic}; `alerts` lists them.")
    return records_of_one(alert_id, found)


def _decoded(records: Iterable[Record]) -> list[Alert]:
    return list(filter(None, map(AlertDecoder().decode, records)))


def alerts_mentioning(
    kafka: KafkaSettings, words: Iterable[str | None], since: float
) -> list[Alert]:
    records = read_topic(kafka, Topics(kafka.prefix).alerts, since=since)
    return _decoded(_containing(records, [f'"{word}"' for word in words if word]))


def _containing(records: Iterable[Record], texts: Iterable[str]) -> Iterator[Record]:
    """A search of the bytes, which is many times quicker than decoding them."""
    needles = [text.encode() for text in texts]
    return (each for each in records if any(map((each.value or b"").__contains__, needles)))


def _possibly_related(kafka: KafkaSettings, alert: Alert) -> list[Alert]:
    topic, linked = Topics(kafka.prefix).alerts, linked_ids(alert)
    since = alert.started.timestamp() - _DAY
    place = alert.workflow.id if alert.workflow else alert.source
    found = alerts_mentioning(kafka, [alert.id, alert.host, place, *linked], since)
    if older := {each.encode() for each in set(linked) - {other.id for other in found}}:
        found += _decoded(record for record in read_topic(kafka, topic) if record.key in older)
    return found


def _transitions(kafka: KafkaSettings, history: list[Alert]) -> Iterable[Transition]:
    alert = replace(history[-1], jobs=listed_jobs(history))
    if not alert.jobs:
        return ()
    for look_back in _LOOKS_BACK:
        since = None if look_back is None else alert.started.timestamp() - look_back
        found = list(_of_listed_jobs(kafka, alert, since))
        if all(
            line.job is None or (line.steps and line.steps[0].event == Event.SUBMITTED)
            for line in timelines(history, found)
        ):
            break
    return found


def _of_listed_jobs(
    kafka: KafkaSettings, alert: Alert, since: float | None
) -> Iterator[Transition]:
    jobs = {job.job for job in alert.jobs if job.job}
    nodes = {job.node for job in alert.jobs if job.node}
    workflow = alert.workflow.id if alert.workflow else None
    until = alert.time.timestamp() + _DAY if alert.status == "resolved" else None
    words = [workflow] if workflow else jobs
    for each in read_transitions(kafka, alert.source, [f'"{w}"' for w in words], since, until):
        if each.job in jobs:
            yield each
        elif each.node in nodes and each.workflow == workflow:
            jobs.update(filter(None, [each.job]))
            yield each


def workflow_transitions(
    kafka: KafkaSettings,
    source: str,
    workflow_id: str,
    since: float | None,
    until: float | None = None,
) -> Iterator[Transition]:
    found = read_transitions(kafka, source, [f'"{workflow_id}"'], since, until)
    return (each for each in found if each.workflow == workflow_id)


def read_transitions(
    kafka: KafkaSettings,
    source: str,
    texts: Iterable[str],
    since: float | None = None,
    until: float | None = None,
) -> Iterator[Transition]:
    """Those of a source's records that were sent after `since` and contain one of `texts`."""
    records = read_topic(kafka, Topics(kafka.prefix).transitions, since=since, key=source)
    for record in _containing(records, texts):
        try:
            transitions = decode_batch(record.value or b"", record.timestamp / 1000).transitions
        except ValueError:
            continue  # the worker has reported it
        if until and transitions and transitions[0].time > until:
            return
        yield from transitions
