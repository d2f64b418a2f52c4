import json
import time
import uuid

import pytest
from click.testing import CliRunner

from condorwatch.broker import clients
from condorwatch.broker.reader import read_topic
from condorwatch.broker.topics import Topics, ensure_topics
from condorwatch.cli.main import main
from condorwatch.schema.transitions import (
    Diagnosis,
    JobFacts,
    Transition,
    WorkflowFacts,
    encode_batch,
)
from condorwatch.settings.kafka import KafkaSettings
from tests.support.processes import Process, wait_until
from tests.support.receivers import MailServer, WebServer
from tests.support.runs import RUNS

SHIPPED = {"ap1": ["one-slow-job", "hold-release"], "ap2": ["retry-forever", "subdag-failure"]}


@pytest.fixture
def kafka(brokers, prefix):
    return KafkaSettings(brokers=brokers, prefix=prefix)


def where(kafka):
    return ["--brokers", kafka.brokers, "--prefix", kafka.prefix]


@pytest.fixture
def run(kafka):
    """Runs a Kafka command in this process, which saves starting Python again."""

    def invoke(*arguments):
        return CliRunner().invoke(
            main, [*map(str, arguments), *where(kafka)], catch_exceptions=False
        )

    return invoke


@pytest.fixture
def start(kafka, spawn):
    """Starts a Kafka command as a process."""
    return lambda *arguments, **options: spawn(*arguments, *where(kafka), **options)


@pytest.fixture
def mail():
    with MailServer() as server:
        yield server


@pytest.fixture
def web():
    with WebServer() as server:
        yield server


@pytest.fixture(scope="session")
def site(brokers, tmp_path_factory):
    """Topics that real shippers and a real worker have filled from recorded runs."""
    folder = tmp_path_factory.mktemp("site")
    kafka = KafkaSettings(brokers=brokers, prefix=f"test-{uuid.uuid4().hex[:12]}")
    topics = Topics(kafka.prefix)
    ensure_topics(kafka, topics.transitions, topics.sources)
    with clients.producer(kafka) as producer:
        producer.send(topics.transitions, b"not a batch", b"ap1").get(60)
        producer.send(topics.transitions, mass_failure(), b"ap4").get(60)

    def begin(name, *arguments):
        state = ["--state-dir", folder / name]
        return Process([*arguments, *where(kafka), *state], folder / f"{name}.log")

    processes = [begin("worker", "worker")]
    try:
        for source, run in SHIPPED.items():
            paths = [RUNS / "recorded" / each for each in run]
            processes.append(
                begin(source, "ship", *paths, "--once", "--name", source, "--timezone", "UTC")
            )
        for shipper in processes[1:]:
            assert shipper.wait(120) == 0, shipper.output

        def closed():
            statuses = [json.loads(each.value) for each in read_topic(kafka, topics.sources)]
            return {each["source"] for each in statuses if each["closed"]} >= {*SHIPPED, "ap4"}

        wait_until(closed, interval=0.5)
        assert processes[0].stop() == 0
    finally:
        for process in processes:
            process.kill()
            process.wait()
    return kafka


def mass_failure():
    """A record in which 50 jobs of bob's fail alike."""
    start = time.time() - 600
    facts = WorkflowFacts("sweep-id", "sweep", "/home/bob", "bob", cluster=9)
    failure = {"exit_code": 3, "diagnosis": Diagnosis("exit_code", line="oops \x1b[2J")}
    steps = [
        ("submitted", {"facts": JobFacts()}),
        ("started", {"host": "wn7"}),
        ("failed", failure),
    ]
    jobs = [
        Transition(start + 5 * turn, event, role="job", job=f"9.{n}", workflow=facts.id, **fields)
        for turn, (event, fields) in enumerate(steps)
        for n in range(50)
    ]
    about = Transition(start, "workflow", workflow=facts.id, about=facts)
    return encode_batch("ap4", [about, *jobs, Transition(start + 60, "closed")])
