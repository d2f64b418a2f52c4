"""Alert records made to order, and a way to put them on a real topic."""

from datetime import UTC, datetime, timedelta

import msgspec

from condorwatch.broker import clients
from condorwatch.broker.topics import Topics, ensure_topics
from condorwatch.schema.alerts import Alert, JobRef, WorkflowRef, encode_alert
from condorwatch.schema.ids import stable_id


def make_alert(name="a", age=0, **fields):
    """Alerts of different names are different problems. `age` is in seconds."""
    time = datetime.now(UTC).replace(microsecond=0) - timedelta(seconds=age)
    usual = {
        "id": stable_id(name),
        "revision": 1,
        "status": "firing",
        "severity": "warning",
        "kind": "job_held",
        "cause": "missing_input",
        "started": time,
        "time": time,
        "source": "ap1",
        "owner": "alice",
        "workflow": WorkflowRef(stable_id("workflow", name), f"{name}.dag", f"/home/alice/{name}"),
        "count": 1,
        "jobs": [JobRef("7.0", "align_0")],
        "summary": f"problem {name}",
        "advice": "Restore ref.fa, then: condor_release 7.0",
        "engine": "0.1.0+test",
    }
    return Alert(**usual | fields)


def revise(alert, **changes):
    return msgspec.structs.replace(alert, revision=alert.revision + 1, **changes)


def publish(kafka, *records, sent=None):
    """Each record is an alert, or bytes. `sent` is Kafka's timestamp, in Unix seconds."""
    topic = Topics(kafka.prefix).alerts
    ensure_topics(kafka, topic)
    with clients.producer(kafka) as producer:
        timestamp = sent and int(sent * 1000)
        futures = [
            producer.send(topic, encode_alert(each), each.id.encode(), timestamp_ms=timestamp)
            if isinstance(each, Alert)
            else producer.send(topic, each, b"other", timestamp_ms=timestamp)
            for each in records
        ]
        for future in futures:
            future.get(60)
