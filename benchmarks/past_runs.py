"""`runs` and `report` on a simulated year of a large site."""

import random
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from multiprocessing import get_context

import msgspec

from benchmarks.measure import CONDORWATCH, cost, row, table
from benchmarks.worker import deployed
from condorwatch.broker.clients import admin
from condorwatch.consumers.report.from_logs import runs_in
from condorwatch.schema.ids import stable_id
from condorwatch.schema.runs import RunRow
from condorwatch.schema.transitions import JobFacts, Resources, Usage
from condorwatch.settings.detection import DetectionSettings
from condorwatch.settings.kafka import KafkaSettings
from tests.support.run_rows import publish_runs
from tests.support.script import Script

YEAR = timedelta(days=365)
SOURCES, OWNERS, HOSTS, TYPES = 30, 500, 3000, 600
MODELS = 400  # runs that the engine summarises; the year repeats them under other names
CAUSES = ("exit_code", "out_of_memory", "missing_input", "signal", "permission", "out_of_space")


def _model(chance: random.Random) -> RunRow:
    """A DAG of 3 to 60 jobs, of up to five types. Jobs fail in a third of the DAGs."""
    script, failing = Script(), chance.choice((0, 0, 0.2))
    script.dag()
    types = [f"step{n}" for n in chance.sample(range(TYPES), chance.randint(1, 5))]
    requests = Resources(memory_mb=2048 * chance.randint(1, 8), cpus=1, disk_mb=4096)
    for number in range(chance.choice((3, 10, 30, 60))):
        seconds, failed = chance.randint(60, 20_000), chance.random() < failing
        script.job(
            f"node{number}",
            number,
            seconds,
            "failed" if failed else "succeeded",
            facts=JobFacts(type=chance.choice(types)),
            host=f"ep{chance.randrange(HOSTS)}.example.org",
            cpu=seconds * chance.random(),
            usage=Usage(memory_mb=chance.randint(200, 2000), disk_mb=900, requested=requests),
            **{"diagnosis": chance.choice(CAUSES)} if failed else {},
        )
    return runs_in([("ap1", script.transitions(until=30_000))], DetectionSettings())[0]


def _year(models: list[RunRow], runs: int, chance: random.Random) -> Iterator[RunRow]:
    first = datetime.now(UTC) - YEAR
    for number in range(runs):
        model, name = chance.choice(models), stable_id(number)
        owner = int(OWNERS * chance.random() ** 3)  # the busiest has an eighth of the runs
        ended = first + YEAR * number / runs
        yield msgspec.structs.replace(
            model,
            id=name,
            workflow=msgspec.structs.replace(model.workflow, id=name, name=f"{number}.dag"),
            owner=f"user{owner}",
            source=f"ap{owner % SOURCES}",
            state="failed" if model.totals.failed else "succeeded",
            started=ended - timedelta(hours=6),
            time=ended,
        )


def _fill(kafka: KafkaSettings, runs: int) -> float:
    """Gives a record's mean size in kB."""
    chance = random.Random(1)
    models = [_model(chance) for _ in range(MODELS)]
    publish_runs(kafka, _year(models, runs, chance))
    return len(msgspec.json.encode(models)) / MODELS / 1000


def a_year_of_runs(brokers: str, runs: int = 200_000) -> None:
    day = (datetime.now(UTC) - YEAR / 2).date()
    with deployed(brokers) as (deployment, _, folder):
        # In a child, since a command's peak memory is never less than that of this process.
        with ProcessPoolExecutor(1, get_context("spawn")) as child:
            size = child.submit(_fill, deployment.kafka, runs).result()
        title = f"A year of {runs:,} runs, with {size:.1f} kB in a record"
        table(title, "Command", "CPU seconds", "Seconds", "MB")
        for line in (
            "runs --owner user0 --since DAY --until DAY",
            "report",
            "report --since 365d --by owner",
            "report --since 365d --html FILE",
        ):
            words = line.replace("DAY", str(day)).replace("FILE", f"{folder}/report.html").split()
            taken = cost([*CONDORWATCH, *words, *deployment.options])
            row(f"`{line}`", f"{taken.cpu:.1f}", f"{taken.wall:.1f}", f"{taken.megabytes:.0f}")
        with admin(deployment.kafka) as client:
            client.delete_topics([deployment.topics.runs])
