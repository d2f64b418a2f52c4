"""Real shippers, workers and brokers under load, for faults to act on."""

import threading
import time
from collections import defaultdict

from kafka import TopicPartition
from kafka.admin import ConfigResource

from condorwatch.broker import clients
from condorwatch.broker.reader import TopicReader
from condorwatch.schema.transitions import decode_batch
from tests.faults.workload import Node
from tests.support.deployment import Deployment, partitions_of
from tests.support.processes import Spawner, wait_until
from tests.support.receivers import WebServer

BROKER_OPTIONS = ("--set", "log.cleaner.backoff.ms=500")
PATIENCE_S = 600  # any wait may span an outage
STATES = {"submitted": "idle", "released": "idle", "started": "running"}


class Rig:
    def __init__(self, cluster, root, seed, sources, jobs_a_second):
        self.cluster, self.root = cluster, root
        self.spawn = Spawner(root)
        self.deployment = Deployment(cluster.brokers, f"faults-{seed}", self.spawn)
        self.nodes = [Node(f"ap{number}", root, seed) for number in range(sources)]
        self.shippers, self.workers = {}, []
        self.webhook, self.notifier = WebServer(), None
        self.deleted_alerts = []  # the records that the alerts topic had when it was deleted
        self.broker_faults = 0  # rises when one begins, and again when it ends
        self.brokers_in_use = threading.Lock()  # a topic cannot be made anew during an outage
        self.takeovers = []  # seconds from a worker's death until its work had been checkpointed
        self._jobs_a_step = max(1, jobs_a_second // (10 * sources))
        self._ending = threading.Event()
        self._threads = [threading.Thread(target=each) for each in (self._write, self._follow)]
        self._shipped = defaultdict(dict)
        self._closing = False

    def __enter__(self):
        # Compaction at every chance, in place of once in a while.
        eager = {"segment.ms": "2000", "min.compaction.lag.ms": "0", "delete.retention.ms": "5000"}
        with clients.admin(self.deployment.kafka) as admin:
            changelog = self.deployment.topics.checkpoints
            admin.alter_configs([ConfigResource("topic", changelog, eager)])
        for node in self.nodes:
            self.start_shipper(node)
        self.start_worker()
        self.start_worker()
        self.webhook.__enter__()
        receiver = {"CONDORWATCH_NOTIFY_WEBHOOK": self.webhook.url, "CONDORWATCH_NOTIFY_WAIT": "1"}
        unhurried = {"CONDORWATCH_NOTIFY_DIGEST_WINDOW": "5", "CONDORWATCH_NOTIFY_FLAP_WAIT": "5"}
        self.notifier = self.spawn("notify", *self.deployment.options, env=receiver | unhurried)
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._ending.set()
        self._closing = True
        self.spawn.close()
        for thread in self._threads:
            thread.join()
        self.deployment.close()
        self.webhook.__exit__()

    def state_of(self, node):
        return self.root / "state" / node.name

    def start_shipper(self, node, *options):
        arguments = ["--name", node.name, "--state-dir", self.state_of(node), "--timezone", "UTC"]
        arguments += [*self.deployment.options, *options]
        shipper = self.spawn("ship", node.folder, *arguments, env=node.clock.env)
        self.shippers[node.name] = shipper
        return shipper

    def start_worker(self):
        """Waits until it has joined. One that starts in an outage ends, as it should."""
        while True:
            worker = self.deployment.worker("tests.faults.rigged")
            self.wait(lambda w=worker: "Working on" in w.output or w.poll() is not None)
            if worker.poll() is None:
                self.workers.append(worker)
                return worker
            assert worker.returncode == 3, worker.output
            time.sleep(5)

    def wait(self, predicate):
        return wait_until(predicate, PATIENCE_S, interval=0.2)

    def alert_records(self):
        """All that the alerts topic has ever had, without exact repeats."""
        return list(dict.fromkeys([*self.deleted_alerts, *self.deployment.alert_records()]))

    def is_shipped(self, node):
        """Whether the topic shows each job in the state that the logs do."""
        shipped = self._shipped[node.name]
        return all(shipped.get(job) == state for job, state in list(node.truth.items()))

    def await_takeover(self, died_at, broker_faults):
        """Until every record from before the death is in a checkpoint."""
        kafka, topic = self.deployment.kafka, self.deployment.topics.transitions
        everything = set(range(kafka.partitions))
        self.wait(lambda: set().union(*map(partitions_of, self.workers)) == everything)
        if broker_faults % 2 or broker_faults != self.broker_faults:
            return
        try:
            with clients.consumer(kafka, group_id=f"{kafka.prefix}.workers") as consumer:
                ends = consumer.end_offsets([TopicPartition(topic, n) for n in everything])
                self.wait(lambda: all((consumer.committed(p) or 0) >= ends[p] for p in ends))
        except Exception:
            if broker_faults == self.broker_faults:
                raise
        if broker_faults == self.broker_faults:
            self.takeovers.append(time.monotonic() - died_at)

    def finish(self):
        """Lets the jobs end, closes the sources, and waits for the workers."""
        self._ending.set()
        self._threads[0].join()
        for node in self.nodes:
            self.wait(lambda node=node: self.is_shipped(node))
            assert self.shippers[node.name].stop() == 0
        for shipper in [self.start_shipper(node, "--once") for node in self.nodes]:
            assert shipper.wait(PATIENCE_S) == 0, shipper.output
        self.deployment.settle(PATIENCE_S)
        for worker in self.workers:
            assert worker.stop() == 0, worker.output

    def _write(self):
        while not self._ending.wait(0.2):
            for node in self.nodes:
                if not node.writing.locked():  # a fault that holds one node must not hold all
                    node.step(self._jobs_a_step)
        for node in self.nodes:
            while node.step(0):
                pass

    def _follow(self):
        latest = {}
        with TopicReader(self.deployment.kafka, self.deployment.topics.transitions) as reader:
            records = list(reader.backlog())
            while not self._closing:
                for record in records:
                    try:
                        batch = decode_batch(record.value or b"")
                    except ValueError:
                        continue
                    for each in batch.transitions:
                        if each.job and each.offset > latest.get(each.log, -1):
                            latest[each.log] = each.offset
                            self._note(self._shipped[batch.source], each)
                records = reader.poll()

    def _note(self, states, transition):
        """An end is final: after a step of the clock, a rotated log may be sent after the next."""
        if states.get(transition.job) not in ("succeeded", "failed"):
            states[transition.job] = STATES.get(transition.event, transition.event)
