"""A worker that keeps up with a busy site, whose small records arrive one by one."""

import random
import time
from itertools import cycle

from benchmarks.measure import process_seconds, row, table
from benchmarks.worker import await_statuses, deployed, ready_worker
from condorwatch.broker import clients
from condorwatch.schema.transitions import encode_batch
from tests.support.streams import Script

SOURCES = 30
WORKFLOWS = 20  # of each source
HISTORY_MINUTES = 30  # so that each status has a series and a forecast
TURN_S = 9
IDLE_JOBS = 20  # of each workflow
SECONDS = 20


def _records(seed: int) -> tuple[list, list[list]]:
    """One source's history, and then a record a second, in which a job of some workflow runs."""
    choice, end = random.Random(seed).choice, time.time() - SECONDS
    # The workflows take turns, so that their periodic checks are spread out as on a real site.
    turns = [end - ago for ago in range(60 * HISTORY_MINUTES, 0, -TURN_S)]
    scripts = [Script(f"user{n % 5}", f"run{n}", turns[n]) for n in range(WORKFLOWS)]

    def job(script: Script, at: float) -> list:
        script.now = at
        return script.run(1, host=f"wn{choice(range(50))}")

    history = [each for script in scripts for each in script.submit(IDLE_JOBS)]
    for script, at in zip(cycle(scripts), turns[WORKFLOWS:]):
        history += job(script, at)
    return history, [job(choice(scripts), end + second)[1:] for second in range(SECONDS)]


def live_site(brokers: str) -> None:
    records = {f"ap{number}": _records(number) for number in range(SOURCES)}
    with (
        deployed(brokers) as (deployment, _, _),
        clients.producer(deployment.kafka) as producer,
    ):
        worker = ready_worker(deployment)
        for source, (history, _) in records.items():
            deployment.send(source, history)
        await_statuses(deployment, lambda all_: len(all_) == SOURCES)
        time.sleep(2)  # for the first checkpoints
        since, began, cpu = time.time(), time.monotonic(), process_seconds(worker.pid)
        for second in range(SECONDS):
            for number, (source, (_, live)) in enumerate(records.items()):
                time.sleep(max(0, began + second + number / SOURCES - time.monotonic()))
                value = encode_batch(source, live[second])
                producer.send(deployment.topics.transitions, value, source.encode())
        share = (process_seconds(worker.pid) - cpu) / SECONDS
        statuses = deployment.read(deployment.topics.workflows)
        sizes = [len(each.value) for each in statuses if each.timestamp >= 1000 * since]
    table(
        f"A live site: {SOURCES} sources, {SOURCES * WORKFLOWS} workflows, {SOURCES} jobs a second",
        "Share of a core",
        "Statuses a second",
        "Bytes a status",
    )
    row(f"{share:.1%}", f"{len(sizes) / SECONDS:.0f}", f"{sum(sizes) // len(sizes):,}")
