"""Checks the broker, the login, the topics, the workers and this machine's clock."""

import re
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

from kafka import KafkaAdminClient, errors
from kafka.admin import ConfigResource, ConfigResourceType
from msgspec.structs import replace

from condorwatch.broker import clients, security
from condorwatch.broker.errors import RefusedError, explained
from condorwatch.broker.topics import Topics, describe, ensure_topics, topic_configs
from condorwatch.broker.workers import Workers, find_workers
from condorwatch.cli.checks.finding import CheckResult
from condorwatch.errors import CondorwatchError, InputError, UnreachableError
from condorwatch.schema.transitions import FUTURE_SLACK_S
from condorwatch.settings.kafka import KafkaSettings
from condorwatch.text import duration, plural

SKEW_LIMIT_S = 5  # far more than NTP leaves, and than the measurement's error
CREATE = "`condorwatch doctor --create-topics`"
_LOOPBACK = re.compile(r"(?:localhost|127[\d.]+|\[::1\]):\d+")


def check_cluster(kafka: KafkaSettings, create_topics: bool) -> Iterator[CheckResult]:
    try:
        with explained(kafka), clients.admin(kafka) as admin:
            brokers = admin.describe_cluster()["brokers"]
    except CondorwatchError as error:
        if isinstance(error, RefusedError):
            yield CheckResult("broker", "ok", f"Something answers at {kafka.brokers}.")
        unreached = isinstance(error, UnreachableError) and not isinstance(error, RefusedError)
        yield CheckResult.of_error("broker" if unreached else "login", error)
        for check in ("login", "topics", "workers", "clock")[0 if unreached else 1 :]:
            yield CheckResult(check, "skipped", "This check needs a connection to Kafka.")
        return
    yield CheckResult(
        "broker", "ok", f"Kafka at {kafka.brokers} has {plural(len(brokers), 'broker')}."
    )
    yield _login(kafka)
    try:
        if create_topics:
            ensure_topics(kafka, *topic_configs(kafka))
        with explained(kafka), clients.admin(kafka) as admin:
            yield from _topics(kafka, admin, len(brokers))
    except CondorwatchError as error:
        yield CheckResult.of_error("topics", error)
    yield _workers(kafka)
    yield _clock(kafka)


def _workers(kafka: KafkaSettings) -> CheckResult:
    state = find_workers(kafka)
    if state is Workers.RUNNING:
        return CheckResult("workers", "ok", "A worker is running.")
    finding = CheckResult.of_error("workers", InputError(state.notice(kafka)))
    # A new site is checked before its first worker starts.
    stopped = state is Workers.STOPPED
    return finding if stopped else replace(finding, status="warning", exit_status=0)


def _login(kafka: KafkaSettings) -> CheckResult:
    who = kafka.username or ("the holder of our certificate" if kafka.cert_file else "anonymous")
    summary = f"Accepted as {who}, over {security.protocol(kafka)}."
    if kafka.encrypted or all(map(_LOOPBACK.fullmatch, kafka.brokers.split(","))):
        return CheckResult("login", "ok", summary)
    advice = "Users' paths and error lines cross the network unencrypted: see docs/security.md."
    return CheckResult("login", "warning", summary, advice)


def _topics(kafka: KafkaSettings, admin: KafkaAdminClient, brokers: int) -> Iterator[CheckResult]:
    visible = []
    found: dict[str, dict[str, Any]] = {}
    for name in topic_configs(kafka):
        with suppress(errors.AuthorizationError):  # each part's login sees only its own topics
            found |= describe(admin, [name])
            visible.append(name)
    if not visible:
        raise errors.TopicAuthorizationFailedError(f"{kafka.prefix}.*")
    findings = [
        *_check_partition_pairs(Topics(kafka.prefix), found),
        *_check_single_partition(Topics(kafka.prefix), found),
        *(each for topic in found.values() for each in _check_topic(kafka, admin, topic, brokers)),
    ]
    if missing := set(visible) - set(found) - {Topics(kafka.prefix).clock}:
        summary = f"Not created yet: {', '.join(sorted(missing))}."
        advice = f"Check --prefix; then start a worker, or run {CREATE}."
        findings.append(CheckResult("topics", "warning", summary, advice))
    yield from findings or [
        CheckResult("topics", "ok", f"These exist and are set up well: {', '.join(found)}.")
    ]


def _check_partition_pairs(
    topics: Topics, found: dict[str, dict[str, Any]]
) -> Iterator[CheckResult]:
    for pair in (topics.transitions, topics.checkpoints), (topics.site, topics.site_checkpoints):
        counts = [len(found[name]["partitions"]) for name in pair if name in found]
        if len(set(counts)) > 1:
            error = InputError(
                f"{pair[0]} has {plural(counts[0], 'partition')} and {pair[1]} has {counts[1]}, so "
                "workers will not start; the count cannot change, so move to a new --prefix."
            )
            yield CheckResult.of_error("topics", error)


def _check_single_partition(
    topics: Topics, found: dict[str, dict[str, Any]]
) -> Iterator[CheckResult]:
    for name in sorted(found.keys() & {topics.alerts, topics.workflows, topics.sources}):
        if (count := len(found[name]["partitions"])) > 1:
            summary = f"{name} has {count} partitions, not 1, so its records may come out of order."
            advice = (
                "condorwatch allows for that. Your own Kafka clients must go by each alert's "
                "`revision`, and by each status's Kafka timestamp."
            )
            yield CheckResult("topics", "warning", summary, advice)


def _check_topic(
    kafka: KafkaSettings, admin: KafkaAdminClient, topic: dict[str, Any], brokers: int
) -> Iterator[CheckResult]:
    name, partitions = topic["name"], topic["partitions"]
    if any(each["leader_id"] < 0 for each in partitions):
        error = UnreachableError(f"Part of {name} has no leader; start the brokers that hold it.")
        yield CheckResult.of_error("topics", error)
    elif brokers > 1 and any(len(each["isr_nodes"]) < 2 for each in partitions):
        advice = "Start the brokers that are down, or add copies with kafka-reassign-partitions.sh."
        yield CheckResult("topics", "warning", f"Part of {name} has only one current copy.", advice)
    if "DESCRIBE_CONFIGS" not in topic["authorized_operations"]:
        return
    resource = ConfigResource(ConfigResourceType.TOPIC, name, ["cleanup.policy"])
    configs = admin.describe_configs([resource], config_filter="all")["topic"][name]
    policy = configs["cleanup.policy"]["value"]
    wanted = topic_configs(kafka)[name]["cleanup.policy"]
    if set(policy.split(",")) != set(wanted.split(",")):
        mistake = InputError(
            f"{name} has cleanup.policy={policy}, which keeps the wrong records; run "
            f"`kafka-configs.sh --bootstrap-server {kafka.brokers} --alter --topic {name} "
            f"--add-config 'cleanup.policy=[{wanted}]'`."
        )
        yield CheckResult.of_error("topics", mistake)


def _clock(kafka: KafkaSettings) -> CheckResult:
    try:
        ahead = _clock_offset(kafka)
    except CondorwatchError:
        ahead = None
    if ahead is None:
        topic = Topics(kafka.prefix).clock
        advice = f"Run {CREATE}, and allow this login to write there."
        return CheckResult("clock", "skipped", f"This check needs the topic {topic}.", advice)
    if abs(ahead) <= SKEW_LIMIT_S:
        return CheckResult("clock", "ok", f"This clock differs from Kafka's by {abs(ahead):.2f} s.")
    summary = f"It is {duration(abs(ahead))} {'ahead of' if ahead > 0 else 'behind'} Kafka's."
    advice = "Synchronise both machines: `timedatectl set-ntp true`."
    if ahead > FUTURE_SLACK_S:  # Kafka refuses records from so far ahead
        return CheckResult("clock", "failed", summary, advice, InputError.exit_status)
    return CheckResult("clock", "warning", summary, advice)


def _clock_offset(kafka: KafkaSettings) -> float | None:
    """Writes an empty record, to which the broker gives its own timestamp."""
    topics = Topics(kafka.prefix)
    with explained(kafka):
        with clients.admin(kafka) as admin:
            if not describe(admin, [topics.clock, topics.transitions]):
                return None  # a mistyped prefix should leave nothing behind
        ensure_topics(kafka, topics.clock)
        with closing(clients.producer(kafka, enable_idempotence=False)) as producer:
            for _ in range(2):  # the first also pays for connecting
                sent = time.time()
                answer = producer.send(topics.clock, b"", timestamp_ms=1).get(kafka.timeout)
            ours = (sent + time.time()) / 2
    return ours - float(answer.timestamp) / 1000 if answer.timestamp > 1 else None
