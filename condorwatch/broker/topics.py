"""The topics: their names, and the settings that each is created with."""

from collections.abc import Iterable
from typing import Any

from kafka import KafkaAdminClient, errors

from condorwatch.broker.clients import admin
from condorwatch.broker.errors import RefusedError, explained
from condorwatch.errors import InputError
from condorwatch.settings.kafka import KafkaSettings

_MINUTE_MS = 60_000
_DAY_MS = 86_400_000
# The open segment is never compacted, and readers start from the beginning: keep it short.
_COMPACTED = {
    "cleanup.policy": "compact",
    "segment.ms": 10 * _MINUTE_MS,
    "segment.bytes": 64 * 2**20,
    "delete.retention.ms": 30 * _MINUTE_MS,
}
_CHANGELOG = _COMPACTED | {"min.compaction.lag.ms": _MINUTE_MS, "min.cleanable.dirty.ratio": 0.1}
_ACKNOWLEDGEMENT_DAYS = 400  # longer than any acknowledgement lasts
_SNAPSHOT_EXTRA_DAYS = 1  # a transition outlives its retention by up to a segment
_RUNS_SEGMENT_MS = 14 * _DAY_MS  # daily segments would be thousands of small files
RUNS_PARTITIONS = 12  # the key is the owner, so one owner's runs are found in a twelfth of them

# The partitions of the snapshots topic. Choosing a snapshot needs only the small headers.
SNAPSHOT_HEADERS, SNAPSHOT_PIECES = 0, 1


class Topics:
    """The names of the topics under one prefix."""

    def __init__(self, prefix: str) -> None:
        self.transitions = f"{prefix}.transitions"
        self.alerts = f"{prefix}.alerts"
        self.workflows = f"{prefix}.workflows"
        self.sources = f"{prefix}.sources"
        self.runs = f"{prefix}.runs"
        self.checkpoints = f"{prefix}.checkpoints"
        self.snapshots = f"{prefix}.snapshots"
        self.acknowledgements = f"{prefix}.acknowledgements"  # alerts that are marked as known
        self.site = f"{prefix}.site"  # what the workers tell the site agent
        self.site_checkpoints = f"{prefix}.site-checkpoints"
        self.clock = f"{prefix}.clock"  # `doctor` writes here to learn the broker's time


def topic_configs(kafka: KafkaSettings) -> dict[str, dict[str, Any]]:
    """Each topic's retention and compaction, by name."""
    topics = Topics(kafka.prefix)
    return {
        topics.transitions: _kept_for(kafka.transitions_days),
        topics.alerts: _kept_for(kafka.alerts_days),
        topics.workflows: _kept_for(kafka.transitions_days)
        | _COMPACTED
        | {"cleanup.policy": "compact,delete"},
        topics.sources: _COMPACTED,
        topics.runs: _kept_for(kafka.runs_days) | {"segment.ms": _RUNS_SEGMENT_MS},
        topics.acknowledgements: _kept_for(_ACKNOWLEDGEMENT_DAYS)
        | _COMPACTED
        | {"cleanup.policy": "compact,delete"},
        topics.checkpoints: _CHANGELOG,
        topics.snapshots: _kept_for(kafka.transitions_days + _SNAPSHOT_EXTRA_DAYS),
        topics.site: _kept_for(7),
        topics.site_checkpoints: _CHANGELOG,
        topics.clock: _kept_for(1) | {"message.timestamp.type": "LogAppendTime"},
    }


def ensure_topics(kafka: KafkaSettings, *names: str) -> None:
    """Creates those that are missing, and only then needs the right to create."""
    topics = Topics(kafka.prefix)
    with explained(kafka), admin(kafka) as client:
        existing = describe(client, names)
        missing = [name for name in names if name not in existing]
        if topics.checkpoints in missing and topics.transitions not in existing:
            existing |= describe(client, [topics.transitions])
        if missing:
            # Faust keeps a partition's state in the changelog partition of the same number.
            paired = (topics.transitions, topics.checkpoints)
            counts = (len(existing[each]["partitions"]) for each in paired if each in existing)
            count = next(counts, kafka.partitions)
            several = dict.fromkeys(paired, count)
            several |= {topics.runs: RUNS_PARTITIONS, topics.snapshots: SNAPSHOT_PIECES + 1}
            # One partition gives every reader the same order, and is ample for the other topics.
            _create(kafka, client, {name: several.get(name, 1) for name in missing})


def partition_count(kafka: KafkaSettings, topic: str) -> int:
    """0 if there is no such topic."""
    with explained(kafka), admin(kafka) as client:
        return sum(len(each["partitions"]) for each in describe(client, [topic]).values())


def describe(client: KafkaAdminClient, names: Iterable[str]) -> dict[str, dict[str, Any]]:
    """The metadata of those topics that exist."""
    found = {}
    for topic in client.describe_topics(list(names)):
        error = errors.for_code(topic["error_code"])
        if error is errors.TopicAuthorizationFailedError:
            raise error(topic["name"])
        if topic["partitions"]:
            found[topic["name"]] = topic
    return found


def _kept_for(days: float) -> dict[str, Any]:
    return {
        "cleanup.policy": "delete",
        "retention.ms": int(days * _DAY_MS),
        "retention.bytes": -1,
        "segment.ms": _DAY_MS,
    }


def _create(kafka: KafkaSettings, client: KafkaAdminClient, partitions: dict[str, int]) -> None:
    brokers = len(client.describe_cluster()["brokers"])
    copies = kafka.replication or min(3, brokers)
    if copies > brokers:
        raise InputError(f"kafka.replication is {copies}, but the cluster has only {brokers}.")
    shared = {
        "min.insync.replicas": 2 if copies >= 3 else 1,
        "max.message.bytes": 2 * 2**20,
        "message.timestamp.type": "CreateTime",
    }
    own = topic_configs(kafka)
    wanted = {
        name: {
            "num_partitions": count,
            "replication_factor": copies,
            "configs": {
                key: str(value)
                for key, value in (shared | own.get(name, _kept_for(kafka.alerts_days))).items()
            },
        }
        for name, count in partitions.items()
    }
    for result in client.create_topics(wanted, raise_errors=False)["topics"]:
        error = errors.for_code(result["error_code"])
        if issubclass(error, errors.AuthorizationError):
            raise RefusedError(
                f"The topic {result['name']} does not exist and this client may not create it; "
                "run `condorwatch doctor --create-topics` with a login that may."
            )
        if error not in (errors.NoError, errors.TopicAlreadyExistsError):
            raise error(f"cannot create {result['name']}: {result['error_message']}")
    client.wait_for_topics(list(wanted), timeout_ms=60_000)
