"""The commands that use Kafka, beside other stream processors on the same broker."""

import re
import secrets
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import msgspec

from benchmarks import inputs
from benchmarks.measure import CACHE, CONDORWATCH, cost, prepared, row, table
from benchmarks.reading import BINDINGS, EVENTS
from benchmarks.worker import (
    await_statuses,
    cpu_seconds,
    deployed,
    engine_seconds,
    ready_worker,
)
from condorwatch.broker import clients
from condorwatch.schema.transitions import decode_batch
from tests.support.processes import free_port, wait_until

PEERS = Path(__file__).with_name("peers")
QUIX = "quixstreams==3.28.1"
SINGLE_RECORDS = 40_000


def quix_python() -> Path:
    """Its own environment, as its pins are not ours."""
    python = CACHE / "quix" / "bin" / "python"
    if not python.exists():
        subprocess.run([sys.executable, "-m", "venv", CACHE / "quix"], check=True)
    subprocess.run([python, "-m", "pip", "-q", "--disable-pip-version-check", "install", QUIX])
    return python


def peer_seconds(python, program, deployment, name, values, folder) -> float:
    topic = f"{deployment.kafka.prefix}-{name}"
    with clients.admin(deployment.kafka) as admin:
        shape = {"num_partitions": 1, "replication_factor": 1}
        admin.create_topics({topic: shape}, wait_for_metadata=True)
    with clients.producer(deployment.kafka, linger_ms=20) as producer:
        for value in values:
            producer.send(topic, value, b"ap1")
    command = [python, PEERS / program, deployment.kafka.brokers, topic, str(len(values))]
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True, timeout=600)
    return float(done.stdout.split()[-1])


def pipeline(brokers: str) -> None:
    """One large log all the way through."""
    logs = prepared(inputs.clusters, EVENTS)
    with deployed(brokers) as (deployment, spawn, folder):
        ship = [
            *CONDORWATCH,
            "ship",
            "--once",
            logs,
            "--name",
            "ap1",
            "--state-dir",
            folder,
            *deployment.options,
        ]
        shipping, reading = cost(ship).cpu, cost([*BINDINGS, logs / "jobs.log"]).cpu
        stored = deployment.read(deployment.topics.transitions)
        table(
            f"Shipping {EVENTS:,} events", "`ship --once`", "`JobEventLog`", "Ratio", "Bytes a job"
        )
        rates = (f"{EVENTS / seconds:,.0f} a CPU second" for seconds in (shipping, reading))
        row(*rates, f"{reading / shipping:.1f}x", _stored_bytes(deployment) * 8 // EVENTS)

        batches = [record.value for record in stored]
        seconds = {"Bare engine, decoding included": engine_seconds({"ap1": batches})}
        worker = ready_worker(deployment)
        await_statuses(deployment, lambda sources: any(each.closed for each in sources))
        deployment.settle()
        seconds["`worker`, start-up and checkpoints included"] = cpu_seconds(worker)
        _investigate(deployment, spawn)  # without a worker, `explain` would wait for one
        worker.stop()
        replay = [*CONDORWATCH, "replay", "--json", *deployment.options]
        seconds["`replay`, start-up included"] = cost(replay).cpu

        events = [each for batch in batches for each in decode_batch(batch).transitions]
        singles = [msgspec.json.encode(each) for each in events if each.workflow][:SINGLE_RECORDS]
        quix = quix_python()
        for number, (name, python, program, values) in enumerate((
            ("Textbook Faust, one a record", sys.executable, "textbook_faust.py", singles),
            ("Quix Streams count, one a record", quix, "quix_count.py", singles),
            ("Quix Streams count, our batches", quix, "quix_count.py", batches),
        )):  # fmt: skip
            taken = peer_seconds(python, program, deployment, number, values, folder)
            seconds[name] = taken * (len(events) / len(singles) if values is singles else 1)
        table(f"Those {len(events):,} transitions", "Program", "Transitions a CPU second")
        for name, taken in seconds.items():
            row(name, f"{len(events) / taken:,.0f}")


def _stored_bytes(deployment) -> int:
    with clients.admin(deployment.kafka) as admin:
        described = str(admin.describe_log_dirs([deployment.topics.transitions]))
    return sum(map(int, re.findall(r"partition_size'?[=:] ?(\d+)", described)))


def _investigate(deployment, spawn) -> None:
    table("Investigating it: wall seconds", "Command or page", "Seconds")
    alert = deployment.alerts("job_failed")[-1]
    row("`explain`", f"{cost([*CONDORWATCH, 'explain', alert.id, *deployment.options]).wall:.2f}")
    port = free_port()
    token = secrets.token_hex(16)
    variables = {"CONDORWATCH_DASHBOARD_TOKEN": token}
    dashboard = spawn("dashboard", "--port", port, *deployment.options, env=variables)
    wait_until(lambda: str(port) in dashboard.output)
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    opener.addheaders = [("Authorization", f"Bearer {token}")]
    wait_until(lambda: b"workflow?" in opener.open(f"http://127.0.0.1:{port}/").read())
    for name, path in (
        ("Site page", ""),
        ("Workflow page", f"workflow?source={alert.source}&id={alert.workflow.id}"),
        ("Alert page, before its timelines", f"alert?id={alert.id}"),
    ):
        began = time.perf_counter()
        opener.open(f"http://127.0.0.1:{port}/{path}").read()
        row(name, f"{time.perf_counter() - began:.2f}")
    dashboard.stop()
