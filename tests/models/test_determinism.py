"""Any split into records, and a save and restore at any point, give identical alerts."""

import os
import random
import subprocess
import sys
from functools import cache

import pytest

from condorwatch.models.engine import Engine
from condorwatch.producers.collector import Collector
from condorwatch.schema.alerts import encode_alert
from condorwatch.schema.transitions import Diagnosis, Event, JobFacts, decode_batch, encode_batch
from condorwatch.settings import Settings
from condorwatch.settings.detection import DetectionSettings
from condorwatch.settings.logs import LogSettings
from tests.support.runs import RUNS
from tests.support.script import Script

SETTINGS = DetectionSettings(expire_after=4000)
EVENTS = [value for name, value in vars(Event).items() if name.isupper()]
DIAGNOSES = [
    None,
    Diagnosis("user"),
    Diagnosis("exit_code", exit_code=2),
    Diagnosis("missing_input", True, "no such file", subject="a.bam"),
    Diagnosis("missing_output", missing_outputs=("a.bam",)),
    Diagnosis("other", record_missing=True),
]


def chaos(seed):
    """Plausible workflows, mixed with every event at random, whatever the job's state."""
    dice, script = random.Random(seed), Script()
    for number in range(4):
        name, start = f"w{number}", dice.randrange(6000)
        script.dag(name, start, dice.random() < 0.7, dice.choice("ab"), nodes=150)
        jobs = []
        for n in range(150):
            host, node = dice.randrange(5), f"n{dice.randrange(120)}"
            bad = dice.random() < (0.9 if host == number else 0.05)
            job = script.job(
                node,
                start + n * dice.choice((1, 1, 9)),
                dice.choice((None, *[20, 22, 25] * 15, 400)),
                "failed" if bad else "succeeded",
                wait=dice.choice((None, *[1, 2] * 20, 500)),
                host=f"wn{host}",
                workflow=name,
                facts=JobFacts(dice.choice("xy"), post=dice.random() < 0.2),
            )
            jobs.append((job, node))
        for _ in range(200):
            job, node = dice.choice([*jobs, (None, None)])
            script.add(
                start + dice.randrange(1500),
                dice.choice(EVENTS),
                name,
                dice.choice(("nodes", "job", "dagman", "queue")),
                job=job,
                node=node,
                exit_code=dice.choice((None, 0, 1)),
                cpu=dice.choice((None, 3.0)),
                diagnosis=dice.choice(DIAGNOSES),
            )
    return script.transitions(until=40 * 86400)


@cache
def recorded():
    settings = Settings(logs=LogSettings(timezone="UTC"))
    slices = Collector([RUNS / "recorded"], settings, at=1_799_000_000).read_all()
    return [event for events in slices for event in events]


def in_pieces(events, dice):
    engine, stored, records, start = Engine("ap1", SETTINGS), {}, [], 0
    while start < len(events):
        end = start + dice.choice((1, 5, len(events) // 20))
        records += engine.process(decode_batch(encode_batch("ap1", events[start:end])).transitions)
        start = end
        if dice.random() < 0.3:
            engine.take_statuses()
        if dice.random() < 0.7:
            stored = {name: part for name, part in (stored | engine.dump_changes()).items() if part}
            if dice.random() < 0.7:
                engine = Engine.restore("ap1", SETTINGS, stored)
    return records


@pytest.mark.parametrize("seed", range(10))
def test_splits_and_restores_change_nothing(seed):
    events = chaos(seed) if seed else recorded()
    whole = Engine("ap1", SETTINGS).process(events)
    assert len({record.kind for record in whole}) >= 8
    pieces = in_pieces(events, random.Random(seed))
    assert list(map(encode_alert, pieces)) == list(map(encode_alert, whole))


@pytest.mark.parametrize("seed", range(20, 30))
def test_every_alert_resolves_in_the_end(seed):
    last = {record.id: record for record in Engine("ap1", SETTINGS).process(chaos(seed))}
    assert last
    assert [record for record in last.values() if record.status == "firing"] == []


def test_hash_order_changes_nothing():
    command = [sys.executable, "-m", "condorwatch", "scan", "--json", str(RUNS / "recorded")]
    first, second = (
        subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert first.stdout
    assert first.stdout == second.stdout


@pytest.mark.parametrize("seed", range(4))
def test_a_brief_engine_raises_the_same_alerts(seed):
    events = chaos(seed) if seed else recorded()
    brief = Engine("ap1", SETTINGS, brief=True).process(events)
    assert brief == Engine("ap1", SETTINGS).process(events)
