"""A worker that keeps up with a busy site, where statuses and checkpoints are most of the work."""

import random
import time

from benchmarks.measure import process_seconds, row, table
from benchmarks.worker import await_statuses, deployed, ready_worker
from condorwatch.broker import clients
from condorwatch.schema.transitions import encode_batch
from tests.support.streams import Script

SOURCES = 30
WORKFLOWS = 20  # of each source
HISTORY_MINUTES = 60  # so that each status has a series and a forecast
SECONDS = 25


def _records(seed: int) -> tuple[list[list], list[list]]:
    """One source's history, and then a record a second, in which a job of some workflow runs."""
    choice, start = random.Random(seed).choice, time.time() - 60 * HISTORY_MINUTES - SECONDS - 10
    scripts = [Script(f"user{n % 5}", f"run{n}", start) for n in range(WORKFLOWS)]

    def job(script: Script, at: float) -> list:
        script.now = at
        return script.run(1, host=f"wn{choice(range(50))}")

    history = [script.submit(50) for script in scripts]
    for minute in range(0, HISTORY_MINUTES, 3):
        history.append([each for script in scripts for each in job(script, start + 60 * minute)])
    end = start + 60 * HISTORY_MINUTES
    return history, [job(choice(scripts), end + second)[1:] for second in range(SECONDS)]


def live_site(brokers: str) -> None:
    records = {f"ap{number}": _records(number) for number in range(SOURCES)}
    with (
        deployed(brokers) as (deployment, _, _),
        clients.producer(deployment.kafka) as producer,
    ):
        worker = ready_worker(deployment)
        for source, (history, _) in records.items():
            deployment.send(source, [each for record in history for each in record])
        await_statuses(deployment, lambda all_: len(all_) == SOURCES)
        time.sleep(2)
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
