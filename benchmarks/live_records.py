"""A live source's stream, where a record holds a tick or a second's few transitions."""

from itertools import groupby
from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import CONDORWATCH, cost, prepared, row, table
from benchmarks.worker import (
    DEFAULTS,
    await_statuses,
    cpu_seconds,
    deployed,
    engine_seconds,
    ready_worker,
)
from condorwatch.broker import clients, patches
from condorwatch.producers.collector import Collector
from condorwatch.producers.shipper.connection import PACKED_FROM
from condorwatch.schema.transitions import Event, Transition, encode_batch
from condorwatch.settings import Settings


def steady_log(folder: Path, size: int) -> None:
    inputs.write_log(folder / "jobs.log", inputs.simulate(size, dag=False, slots=300))


def _live_records(logs: Path) -> list[bytes]:
    transitions = [each for part in Collector([logs], Settings()).read_all() for each in part]
    records, clock = [], int(transitions[0].time)
    for second, together in groupby(transitions, lambda each: int(each.time)):
        records += [[Transition(tick, Event.TICK)] for tick in range(clock, second)]
        records.append(list(together))
        clock = max(clock, second)
    return [encode_batch("ap1", each) for each in records]


def _store(deployment, values: list[bytes]) -> None:
    """As the shipper does: each record in a Kafka batch of its own."""
    options = {"batch_size": 1, "delivery_timeout_ms": 900_000}
    with clients.producer(deployment.kafka, **options) as producer:
        for value in values:
            patches.set_compression(producer, len(value) >= PACKED_FROM)
            producer.send(deployment.topics.transitions, value, b"ap1")
        producer.flush()


def small_records(brokers: str, jobs: int = 12_000) -> None:
    values = _live_records(prepared(steady_log, jobs))
    with deployed(brokers) as (deployment, _, _):
        replay = [*CONDORWATCH, "replay", "--json", *deployment.options]
        _store(deployment, values[:1])
        start_up = cost(replay, repeats=2).cpu
        worker = ready_worker(deployment)
        deployment.settle()  # its first snapshot and checkpoint connect further clients
        worker_start_up = cpu_seconds(worker)
        worker.stop()

        _store(deployment, values[1:])
        seconds = {"Bare engine": engine_seconds({"ap1": values})}
        seconds["`replay`"] = cost(replay).cpu - start_up
        worker = deployment.worker(**DEFAULTS)
        await_statuses(deployment, lambda sources: any(each.closed for each in sources))
        seconds["`worker`"] = cpu_seconds(worker) - worker_start_up
        # The mean of a run before the others and one after, as the machine's speed drifts.
        seconds["Bare engine"] = (seconds["Bare engine"] + engine_seconds({"ap1": values})) / 2
    title = f"A backlog of {len(values):,} small records, less start-up"
    table(title, "Program", "Records a CPU second", "Share")
    for name, taken in seconds.items():
        row(name, f"{len(values) / taken:,.0f}", f"{seconds['Bare engine'] / taken:.0%}")
