"""The worker's speed, size, recovery and latency."""

import statistics
import tempfile
import threading
import time
import uuid
from collections import defaultdict
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

from benchmarks.measure import megabytes
from condorwatch.broker.reader import TopicReader
from condorwatch.gc_tuning import collect_rarely
from condorwatch.models.isolation import IsolatedEngine
from condorwatch.schema.alerts import decode_alert
from condorwatch.schema.transitions import LAST_TIMESTAMP, encode_batch
from condorwatch.settings.detection import DetectionSettings
from condorwatch.settings.worker import WorkerSettings
from tests.support import render
from tests.support.deployment import Deployment, fetch, metrics, partitions_of
from tests.support.processes import Spawner, wait_until
from tests.support.streams import Script

DEFAULTS = {
    "checkpoint_interval": WorkerSettings().checkpoint_interval,
    "session_timeout": WorkerSettings().session_timeout,
}
TRANSITIONS = 540_000  # two full records for each of 300 sources


@contextmanager
def deployed(brokers):
    prefix = f"bench-{uuid.uuid4().hex[:8]}"
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Spawner(Path(folder))) as spawn,
        closing(Deployment(brokers, prefix, spawn, partitions=6)) as deployment,
    ):
        yield deployment, spawn, Path(folder)


def ready_worker(deployment):
    worker = deployment.worker(**DEFAULTS)
    wait_until(lambda: fetch(worker, "/healthz")[0] == 200)
    return worker


def cpu_seconds(process):
    return metrics(process)["process_cpu_seconds_total", None]


def await_statuses(deployment, done):
    wait_until(lambda: done(deployment.sources().values()), 600, interval=0.25)


def _records(sources, events, batch=300):
    records = defaultdict(list)
    for source in (f"ap{number}" for number in range(sources)):
        script = Script()
        for turn in range(events // sources // (3 * batch)):
            failures = [] if turn % 10 else script.run(3, cause="exit_code")
            records[source].append(encode_batch(source, script.run(batch) + failures))
        records[source].append(encode_batch(source, script.close()))
    return records


def engine_seconds(records):
    """The bare engine's CPU time on each source's records, decoding included."""
    collect_rarely()
    began = time.process_time()
    for source, values in records.items():
        intake = IsolatedEngine(source, DetectionSettings())
        for value in values:
            intake.feed(value, LAST_TIMESTAMP)
    return time.process_time() - began


def throughput(brokers, sources, events=TRANSITIONS):
    """Events a CPU second, for the worker with its checkpoints and for the engine alone."""
    records = _records(sources, events)
    bare = events / engine_seconds(records)

    with deployed(brokers) as (deployment, _, _):
        worker = ready_worker(deployment)
        began = cpu_seconds(worker)
        for source, values in records.items():
            deployment.send(source, *values)
        await_statuses(deployment, lambda all_: sum(each.closed for each in all_) == sources)
        live = events / (cpu_seconds(worker) - began)
    print(
        f"{sources} sources: worker {live:,.0f}, engine {bare:,.0f} a CPU second: {live / bare:.0%}"
    )


def scaling(brokers, workers, sources=30, events=TRANSITIONS):
    """Events a wall second, with the broker on the same cores."""
    records = _records(sources, events)
    with deployed(brokers) as (deployment, _, _):
        started = [ready_worker(deployment) for _ in range(workers)]
        wait_until(lambda: all(len(partitions_of(each)) == 6 // workers for each in started))
        began = time.monotonic()
        for source, values in records.items():
            deployment.send(source, *values)
        await_statuses(deployment, lambda all_: sum(each.closed for each in all_) == sources)
        print(f"{workers} workers: {events / (time.monotonic() - began):,.0f} a second")


def _checkpoint_pause(worker):
    return max(value for (name, _), value in metrics(worker).items() if "checkpoint_pause" in name)


def million_jobs(brokers, workflows, jobs=1_000_000):
    """One source holds them all, they all run, and every workflow changes before a checkpoint."""
    scripts = [Script(workflow=f"run{number}") for number in range(workflows)]
    with deployed(brokers) as (deployment, _, _):
        worker = ready_worker(deployment)

        def change(live):
            deployment.send("ap1", [each for script in scripts for each in script.start(1)])
            await_statuses(deployment, lambda all_: [each.live_jobs for each in all_] == [live])

        for script in scripts:
            deployment.send("ap1", *(script.start(1000) for _ in range(jobs // workflows // 1000)))
        change(jobs + workflows)
        deployment.settle(600)
        pause, size = _checkpoint_pause(worker), megabytes(worker.pid)

        worker.kill()
        began, worker = time.monotonic(), deployment.worker(**DEFAULTS)
        change(jobs + 2 * workflows)
        recovery = time.monotonic() - began
        pause = max(pause, wait_until(lambda: _checkpoint_pause(worker), 600))
        size = max(size, megabytes(worker.pid))
    print(
        f"{jobs:,} running jobs in {workflows} workflows: {size:.0f} MB at most, longest pause "
        f"{pause:.2f} s, {recovery:.1f} s from kill -9 to the next record's result"
    )


def latency(brokers, rate, burst=0, probes=200):
    """From a failure's write to its alert's arrival, beside `rate` other events a second.

    With `burst`, that user also logs so many events at once, every five seconds.
    """
    written, delays, stop = {}, [], threading.Event()

    def lives(clusters, node, exit_code):
        now = int(time.time())
        jobs = [render.Job(n, node(n), "", now, now, now, exit_code=exit_code) for n in clusters]
        return "".join(text for job in jobs for _, text in render.life(job))

    def flood(folder):
        first = 10**7
        for turn in count():
            jobs = range(first + turn * burst, first + turn * burst + burst // 3)
            life = lives([9999999], "n{}".format, 0)
            text = "".join(life.replace("9999999", str(cluster)) for cluster in jobs)
            if stop.wait(5):
                return
            with open(folder / "flood.dag.nodes.log", "a") as log:
                log.write(text)

    def write(folder):
        clusters, began = count(1), time.monotonic()
        with open(folder / "load.dag.nodes.log", "a", buffering=1) as load:
            for turn in count():
                if stop.wait(began + turn / 10 - time.monotonic()):
                    return
                load.write(lives([next(clusters) for _ in range(rate // 30)], "n{}".format, 0))
                if turn < probes:
                    with open(folder / f"probe{turn}.dag.nodes.log", "a") as log:
                        log.write(lives([next(clusters)], "n{}".format, 1))
                        written[f"probe{turn}.dag"] = time.monotonic()

    with deployed(brokers) as (deployment, spawn, root):
        folder = root / "logs"
        folder.mkdir()
        for number in range(probes):
            job = render.Job(10**8 + number, "waits", "", int(time.time()), 0, 0)
            (folder / f"probe{number}.dag.nodes.log").write_text(render.submitted(job)[1])
        ready_worker(deployment)
        spawn("ship", folder, "--timezone", "UTC", *deployment.options)
        await_statuses(deployment, lambda all_: [each.workflows for each in all_] == [probes])
        with TopicReader(deployment.kafka, deployment.topics.alerts) as reader:
            list(reader.backlog())
            threading.Thread(target=write, args=[folder], daemon=True).start()
            if burst:
                threading.Thread(target=flood, args=[folder], daemon=True).start()
            while len(delays) < probes:
                for alert in (decode_alert(each.value) for each in reader.poll()):
                    if alert.kind == "job_failed" and alert.revision == 1:
                        delays.append(time.monotonic() - written[alert.workflow.name])
            stop.set()
    cuts = statistics.quantiles(delays, n=100, method="inclusive")
    load = f"{rate:,} events a second" + (f" and bursts of {burst:,}" if burst else "")
    print(f"Latency at {load}: median {cuts[49]:.2f} s, p99 {cuts[98]:.2f} s")


PARTS = {
    throughput: [(1,), (30,), (300,)],
    scaling: [(1,), (2,)],
    million_jobs: [(100,)],
    latency: [(0,), (5000,), (0, 60_000)],
}
