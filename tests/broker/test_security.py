"""One real broker with a listener of each kind, under the ACLs that the manual gives."""

import argparse
import json
import re
import shlex
import shutil
import subprocess
import urllib.request
from pathlib import Path

import pytest
from kafka.admin import (
    ACL,
    ACLFilter,
    ACLOperation,
    ACLPermissionType,
    ResourcePattern,
    ResourceType,
)

from condorwatch.broker import clients
from condorwatch.broker.errors import RefusedError
from condorwatch.broker.reader import read_topic
from condorwatch.broker.topics import Topics, ensure_topics, topic_configs
from condorwatch.broker.workers import Workers, find_workers, worker_group
from condorwatch.schema.transitions import decode_batch
from condorwatch.settings.kafka import KafkaSettings
from tests.support.kafka import Cluster
from tests.support.needs import need
from tests.support.processes import free_port, wait_until
from tests.support.runs import RUNS

MANUAL = Path(__file__).parents[2] / "docs" / "security.md"
RUN = RUNS / "recorded" / "cluster-three-fail"
USERS = ("shipper", "worker", "consumer", "viewer")
PASSWORD = "pw-4f9a1c"
LISTENERS = {"TLS": "SSL", "MUTUAL": "SSL", "LOGIN": "SASL_SSL", "CLEAR": "SASL_PLAINTEXT"}


def make_certificates(directory):
    def make(name, *options):
        command = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name}"
        files = f"-keyout {name}.key -out {name}.pem"
        arguments = " ".join(["openssl", command, files, *options]).split()
        subprocess.run(arguments, cwd=directory, check=True, capture_output=True)

    signed = "-CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE"
    make("ca", "-nodes -addext keyUsage=keyCertSign")
    make("stranger", "-nodes")
    make("broker", signed, "-nodes -addext subjectAltName=IP:127.0.0.1")
    for user in USERS:
        make(user, signed, f"-passout pass:{PASSWORD}")
    both = [(directory / f"broker.{part}").read_text() for part in ("key", "pem")]
    (directory / "keystore.pem").write_text("".join(both))
    (directory / "password").write_text(f"{PASSWORD}\n")


def documented_acls(prefix):
    parser = argparse.ArgumentParser()
    parser.add_argument("user")
    for option in ("--operation", "--topic", "--group"):
        parser.add_argument(option, action="append", default=[])
    for line in MANUAL.read_text().splitlines():
        if line.startswith("allow "):
            rule = parser.parse_args(shlex.split(line.replace("condorwatch", prefix))[1:])
            for kind, names in ((ResourceType.TOPIC, rule.topic), (ResourceType.GROUP, rule.group)):
                for name in names:
                    for operation in rule.operation:
                        yield ACL(
                            f"User:{rule.user}",
                            "*",
                            ACLOperation[operation.upper()],
                            ACLPermissionType.ALLOW,
                            ResourcePattern(kind, name),
                        )


class Secured:
    def __init__(self, directory):
        self.directory = directory
        self.ports = {name: free_port() for name in LISTENERS}
        module = "org.apache.kafka.common.security"
        users = " ".join(f'user_{user}="{PASSWORD}"' for user in USERS)
        scram = f"{module}.scram.ScramLoginModule required;"
        properties = {
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",  # the plain listener, and TLS without a login
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": directory / "keystore.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": directory / "ca.pem",
            "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
            "listener.name.mutual.ssl.client.auth": "required",
            "listener.name.login.sasl.enabled.mechanisms": "SCRAM-SHA-512,PLAIN",
            "listener.name.login.scram-sha-512.sasl.jaas.config": scram,
            "listener.name.login.plain.sasl.jaas.config": (
                f"{module}.plain.PlainLoginModule required {users};"
            ),
            "listener.name.clear.sasl.enabled.mechanisms": "SCRAM-SHA-256",
            "listener.name.clear.scram-sha-256.sasl.jaas.config": scram,
        }
        self.cluster = Cluster(
            *(f"--listener={name}:{how}:{self.ports[name]}" for name, how in LISTENERS.items()),
            *(f"--scram={user}:{PASSWORD}" for user in USERS),
            *(f"--set={key}={value}" for key, value in properties.items()),
        )

    def keys(self, way, user):
        """The `[kafka]` table with which `user` connects in this way."""
        trust = {"ca_file": str(self.directory / "ca.pem")}
        secret = str(self.directory / "password")
        own = {
            "cert_file": str(self.directory / f"{user}.pem"),
            "key_file": str(self.directory / f"{user}.key"),
            "key_password_file": secret,
        }
        login = {"username": user, "password_file": secret}
        listener, keys = {
            "tls": ("TLS", trust),
            "mutual": ("MUTUAL", trust | own),
            "scram": ("LOGIN", trust | login),
            "plain": ("LOGIN", trust | login | {"mechanism": "plain"}),
            "clear": ("CLEAR", login | {"tls": False, "mechanism": "SCRAM-SHA-256"}),
        }[way]
        return keys | {"brokers": f"127.0.0.1:{self.ports[listener]}"}

    def config(self, way, user, prefix):
        keys = self.keys(way, user) | {"prefix": prefix}
        file = self.directory / f"{prefix}-{user}.toml"
        file.write_text("[kafka]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in keys.items()))
        return "--config", file

    def prepare(self, prefix, topics=True):
        kafka = KafkaSettings(self.cluster.brokers, prefix, partitions=1)
        with clients.admin(kafka) as admin:
            assert not admin.create_acls(list(documented_acls(prefix)))["failed"]
        if topics:
            ensure_topics(kafka, *topic_configs(kafka))
        return kafka


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    need(shutil.which("openssl"), "openssl")
    site = Secured(tmp_path_factory.mktemp("secured"))
    make_certificates(site.directory)
    with site.cluster:
        yield site


def finished(process):
    assert process.wait() == 0, process.output
    assert PASSWORD not in process.output
    return process.output


@pytest.mark.parametrize("way", ["tls", "mutual", "scram", "plain", "clear"])
def test_logs_become_alerts_under_the_least_acls(secured, way, prefix, spawn):
    kafka = secured.prepare(prefix)
    worker = spawn("worker", *secured.config(way, "worker", prefix))
    finished(spawn("ship", "--once", RUN, *secured.config(way, "shipper", prefix)))
    wait_until(lambda: worker.poll() is not None or list(read_topic(kafka, Topics(prefix).alerts)))
    assert worker.poll() is None, worker.output
    assert "job_failed" in finished(
        spawn("alerts", "--json", *secured.config(way, "consumer", prefix))
    )
    if way == "scram":
        check_who_may_ask_about_workers(secured, kafka, spawn)
    assert worker.stop() == 0
    for topic in (Topics(prefix).checkpoints, Topics(prefix).workflows, Topics(prefix).sources):
        assert list(read_topic(kafka, topic))
    assert "WARNING" not in finished(worker)
    if way == "scram":
        check_the_other_readers(secured, prefix, spawn)


def check_who_may_ask_about_workers(secured, kafka, spawn):
    def login(user):
        return KafkaSettings(**secured.keys("scram", user), prefix=kafka.prefix)

    assert {find_workers(login(user)) for user in USERS} == {Workers.RUNNING}
    consumer = secured.config("scram", "consumer", kafka.prefix)
    assert "may not" not in finished(spawn("alerts", "--open", *consumer))
    group = ResourcePattern(ResourceType.GROUP, worker_group(kafka))
    rule = ("User:consumer", "*", ACLOperation.DESCRIBE, ACLPermissionType.DENY, group)
    with clients.admin(kafka) as admin:
        admin.create_acls([ACL(*rule)])
        wait_until(lambda: find_workers(login("consumer")) is Workers.FORBIDDEN)
        said = finished(spawn("alerts", "--open", *consumer))
        assert "job_failed" in said and f"Describe on the group {worker_group(kafka)}" in said
        admin.delete_acls([ACLFilter(*rule)])


def check_the_other_readers(secured, prefix, spawn):
    consumer = secured.config("scram", "consumer", prefix)
    viewer = secured.config("scram", "viewer", prefix)
    pages, metrics = free_port(), free_port()
    dashboard = spawn("dashboard", "--port", pages, *viewer)
    variables = {
        "CONDORWATCH_NOTIFY_WEBHOOK": f"http://127.0.0.1:{free_port()}/",
        "CONDORWATCH_MONITORING_PORT": str(metrics),
    }
    spawn("notify", *consumer, env=variables)
    records = finished(spawn("alerts", "--json", "--group", "ops", *consumer))
    first = json.loads(records.splitlines()[0])
    assert first["id"] in finished(spawn("replay", "--json", *viewer))
    assert first["kind"] in finished(spawn("explain", first["id"], *viewer))
    query = wait_until(lambda: re.search(r"\?token=\S+", dashboard.output))[0]
    wait_until(lambda: first["id"] in page(pages, query))
    wait_until(lambda: re.search(r"notify_open_alerts [1-9]", page(metrics, "metrics")))


def page(port, path):
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/{path}") as response:
            return response.read().decode()
    except OSError:
        return ""


def test_a_worker_goes_on_without_the_right_to_record_runs(secured, prefix, spawn):
    kafka, topics = secured.prepare(prefix), Topics(prefix)
    # The first is hidden, as at a site that has not added its ACLs. The second is only visible.
    rules = [
        ("User:worker", "*", denied, ACLPermissionType.DENY, ResourcePattern(ResourceType.TOPIC, t))
        for t, denied in ((topics.runs, ACLOperation.ALL), (topics.snapshots, ACLOperation.WRITE))
    ]
    with clients.admin(kafka) as admin:
        admin.create_acls([ACL(*rule) for rule in rules])
    worker = spawn("worker", *secured.config("scram", "worker", prefix))
    finished(spawn("ship", "--once", RUN, *secured.config("scram", "shipper", prefix)))
    for topic in (topics.runs, topics.snapshots):
        wait_until(lambda topic=topic: f"Going on without {topic}" in worker.output)
    assert worker.stop() == 0
    assert list(read_topic(kafka, topics.alerts)) and list(read_topic(kafka, topics.checkpoints))


def test_a_refused_record_is_never_overtaken(secured, prefix, spawn, tmp_path):
    kafka, log = secured.prepare(prefix), tmp_path / "jobs.log"
    topic = Topics(prefix).transitions
    written = []

    def submit():
        with log.open("a") as file:
            file.write(f"000 (7.{len(written)}.0) 2026-01-05 10:00:00 Job submitted\n...\n")
        written.append(f"7.{len(written)}")

    def shipped():
        batches = [decode_batch(record.value) for record in read_topic(kafka, topic)]
        return [t.job for batch in batches for t in batch.transitions if t.event == "submitted"]

    submit()
    shipper = spawn("ship", log, *secured.config("scram", "shipper", prefix))
    wait_until(shipped)
    resource = ResourcePattern(ResourceType.TOPIC, topic)
    rule = ("User:shipper", "*", ACLOperation.WRITE, ACLPermissionType.DENY, resource)
    with clients.admin(kafka) as admin:
        admin.create_acls([ACL(*rule)])
        wait_until(lambda: submit() or "Waiting for Kafka" in shipper.output)
        submit()
        admin.delete_acls([ACLFilter(*rule)])
    wait_until(lambda: submit() or "Kafka is back" in shipper.output)
    wait_until(lambda: len(shipped()) >= len(written))
    assert shipped() == written


@pytest.mark.parametrize(
    ("way", "changes", "said"),
    [
        ("scram", {"password": "wrong-pw", "password_file": None}, "refused the login of shipper"),
        ("plain", {"password": "wrong-pw", "password_file": None}, "refused the login of shipper"),
        ("scram", {"mechanism": "SCRAM-SHA-256"}, "refused the login of shipper by SCRAM-SHA-256"),
        ("scram", {"username": None, "password_file": None}, "kafka.username"),
        ("tls", {"ca_file": None, "tls": True}, "is not trusted"),
        ("tls", {"ca_file": None}, "kafka.tls"),
        ("mutual", {"cert_file": None, "key_file": None}, "kafka.cert_file"),
    ],
)
def test_a_refusal_names_its_cause(secured, way, changes, said):
    with pytest.raises(RefusedError, match=said) as caught:
        clients.producer(KafkaSettings(**secured.keys(way, "shipper") | changes))
    assert "wrong-pw" not in str(caught.value)


def test_a_certificate_for_another_name_is_not_trusted(secured):
    keys = secured.keys("tls", "shipper") | {"brokers": f"localhost:{secured.ports['TLS']}"}
    with pytest.raises(RefusedError, match=r"not trusted \(Hostname mismatch"):
        clients.consumer(KafkaSettings(**keys))


def test_a_client_certificate_from_elsewhere_is_refused(secured):
    own = {
        "cert_file": f"{secured.directory}/stranger.pem",
        "key_file": f"{secured.directory}/stranger.key",
    }
    with pytest.raises(RefusedError, match=r"kafka\.cert_file"):
        clients.admin(KafkaSettings(**secured.keys("mutual", "shipper") | own))


@pytest.mark.parametrize("command", [["ship", RUN], ["worker"], ["alerts"]], ids=lambda c: c[0])
def test_a_refused_login_ends_a_command_in_one_sentence(secured, command, spawn):
    keys = secured.keys("scram", "shipper") | {"password": "wrong-pw"}
    del keys["password_file"]
    env = {f"CONDORWATCH_KAFKA_{key.upper()}": value for key, value in keys.items()}
    process = spawn(*command, env=env)
    assert process.wait() == 3
    assert "refused the login" in process.output.splitlines()[-1]
    assert "wrong-pw" not in process.output
    assert "Traceback" not in process.output


def test_missing_rights_are_named(secured, prefix, spawn):
    def refusal(user, *command):
        process = spawn(*command, *secured.config("scram", user, prefix))
        assert process.wait() == 3
        return process.output

    kafka = secured.prepare(prefix, topics=False)
    assert "doctor --create-topics" in refusal("shipper", "ship", "--once", RUN)
    finished(
        spawn("doctor", "--create-topics", "--brokers", kafka.brokers, "--prefix", prefix, RUN)
    )
    assert "docs/security.md" in refusal("viewer", "ship", "--once", RUN)
    assert "docs/security.md" in refusal("shipper", "alerts", "--follow")
    finished(spawn("doctor", RUN, *secured.config("scram", "shipper", prefix)))
