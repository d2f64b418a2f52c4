"""Summaries of runs, for the tests of what reads the runs topic."""

from datetime import timedelta

import msgspec

from condorwatch.broker import clients
from condorwatch.broker.topics import Topics, ensure_topics
from condorwatch.schema.alerts import WorkflowRef
from condorwatch.schema.runs import RunRow
from condorwatch.schema.status import Counts


def run_row(name, time, owner="alice", **fields):
    usual = {
        "id": name,
        "workflow": WorkflowRef(name, f"{name}.sub", f"/home/{owner}/{name}"),
        "owner": owner,
        "source": "ap1",
        "state": "succeeded",
        "started": time - timedelta(hours=1),
        "time": time,
        "done": 1,
        "total": 1,
        "counts": Counts(succeeded=1),
    }
    return RunRow(**usual | fields)


def publish_runs(kafka, rows):
    """As a worker does."""
    topic = Topics(kafka.prefix).runs
    ensure_topics(kafka, topic)
    with clients.producer(kafka, linger_ms=20) as producer:
        for row in rows:
            ended = int(1000 * row.time.timestamp())
            key = (row.owner or "").encode()
            producer.send(topic, msgspec.json.encode(row), key, timestamp_ms=ended)
