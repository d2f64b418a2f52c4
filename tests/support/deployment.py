"""One prefix on a broker, as the tests of the worker see it."""

import re
import urllib.error
import urllib.request
from collections import defaultdict

import msgspec
from kafka import TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from condorwatch.broker import clients
from condorwatch.broker.reader import read_topic
from condorwatch.broker.topics import Topics, ensure_topics
from condorwatch.models.isolation import IsolatedEngine
from condorwatch.schema.alerts import decode_alert, encode_alert
from condorwatch.schema.status import SourceStatus, WorkflowStatus
from condorwatch.schema.transitions import encode_batch
from condorwatch.settings.detection import DetectionSettings
from condorwatch.settings.kafka import KafkaSettings
from tests.support.processes import wait_until

SITE_KINDS = ("source_silent", "site_incident")


class Deployment:
    def __init__(self, brokers, prefix, spawn, partitions=4):
        self.kafka = KafkaSettings(
            brokers=brokers, prefix=prefix, partitions=partitions, timeout=60
        )
        self.topics = topics = Topics(prefix)
        self.options = ("--brokers", brokers, "--prefix", prefix)
        self._spawn = spawn
        ensure_topics(self.kafka, *(name for name in vars(topics).values() if name != topics.clock))
        self._producer = clients.producer(self.kafka)

    def reconnect(self):
        self.close()
        self._producer = clients.producer(self.kafka)

    def close(self):
        self._producer.close(timeout=5)

    def worker(self, module="condorwatch", **settings):
        settings = {"checkpoint_interval": 0.5, "session_timeout": 6} | settings
        env = {f"CONDORWATCH_WORKER_{key.upper()}": str(value) for key, value in settings.items()}
        return self._spawn("worker", *self.options, env=env, module=module)

    def send(self, source, *records, **options):
        """Each record is a list of transitions, or a raw value."""
        key = source.encode() if isinstance(source, str) else source
        values = [encode_batch(source, r) if isinstance(r, list) else r for r in records]
        send = self._producer.send
        for each in [send(self.topics.transitions, v, key, **options) for v in values]:
            receipt = each.get(timeout=120)
        return receipt

    def read(self, topic):
        return list(read_topic(self.kafka, topic))

    def alert_records(self):
        """The alerts topic without exact repeats."""
        return list(dict.fromkeys(each.value for each in self.read(self.topics.alerts)))

    def alerts(self, kind=None):
        every = map(decode_alert, self.alert_records())
        return [alert for alert in every if kind in (None, alert.kind)]

    def sources(self):
        return self._newest(self.topics.sources, SourceStatus)

    def workflows(self):
        return self._newest(self.topics.workflows, WorkflowStatus)

    def _newest(self, topic, kind):
        newest = {each.key.decode(): each.value for each in self.read(topic)}
        return {key: msgspec.json.decode(value, type=kind) for key, value in newest.items()}

    def lag(self):
        """Transition records that no checkpoint includes yet."""
        numbers = range(self.kafka.partitions)
        partitions = [TopicPartition(self.topics.transitions, number) for number in numbers]
        group = f"{self.kafka.prefix}.workers"
        with clients.consumer(self.kafka, group_id=group) as consumer:
            ends = consumer.end_offsets(partitions)
            return sum(end - (consumer.committed(each) or 0) for each, end in ends.items())

    def settle(self, timeout=120):
        wait_until(lambda: self.lag() == 0, timeout, interval=0.3)

    def undisturbed(self, observer=lambda source: None):
        """Runs new engines over the stored records, and returns them with their alerts."""
        engines, records = {}, defaultdict(list)
        for each in self.read(self.topics.transitions):
            source = (each.key or b"").decode(errors="replace")
            if source not in engines:
                engines[source] = IsolatedEngine(source, DetectionSettings(), observer(source))
            for alert in engines[source].feed(each.value, each.timestamp / 1000):
                records[source].append(encode_alert(alert))
        return engines, dict(records)

    def live(self):
        """The engines' records on the alerts topic, in the form that `undisturbed` gives."""
        records = defaultdict(list)
        for value in self.alert_records():
            if (alert := decode_alert(value)).kind not in SITE_KINDS:
                records[alert.source].append(value)
        return dict(records)


def partitions_of(worker):
    """The numbers of the transitions topic's partitions that a worker last said it has."""
    lines = re.findall(r"Working on (.*)", worker.output)
    return set(map(int, re.findall(r"transitions:(\d+)", lines[-1]))) if lines else set()


def fetch(process, path):
    """The status and text of a page of the process's monitoring endpoint."""
    addresses = wait_until(lambda: re.findall(r"(http://\S+)/metrics", process.output))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(addresses[-1] + path, timeout=30) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()
    except OSError as error:  # it is starting again, on another port
        return None, str(error)


def metrics(process):
    """Values by name and first label."""
    families = text_string_to_metric_families(fetch(process, "/metrics")[1])
    samples = [sample for family in families for sample in family.samples]
    return {(s.name, next(iter(s.labels.values()), None)): s.value for s in samples}
