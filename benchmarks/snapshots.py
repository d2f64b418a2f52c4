"""The size of a snapshot, and the time that snapshots save a replay."""

import os
import subprocess
import sys
import time

from benchmarks.worker import deployed, ready_worker
from condorwatch.models.isolation import IsolatedEngine
from condorwatch.schema.alerts import to_datetime
from condorwatch.schema.transitions import LAST_TIMESTAMP, encode_batch
from condorwatch.settings.detection import DetectionSettings
from condorwatch.streams.checkpoints import pack
from tests.support.streams import Script

DAY = 86400


def snapshot_size(jobs=1_000_000):
    isolated, script = IsolatedEngine("ap1", DetectionSettings()), Script()
    for _ in range(jobs // 1000):
        isolated.feed(encode_batch("ap1", script.start(1000)), LAST_TIMESTAMP)
    began = time.process_time()
    size = sum(map(len, isolated.engine.dump_all(pack).values()))
    seconds = time.process_time() - began
    print(f"{jobs:,} running jobs: a snapshot of {size / 1e6:.1f} MB in {seconds:.1f} s")


def replay_of_a_day(brokers, days=30, records=50, jobs=100):
    """Each day has this many records, and each record the whole lives of this many jobs."""
    start = (time.time() // DAY - days - 1) * DAY
    with deployed(brokers) as (deployment, _, _):
        ready_worker(deployment)
        for day in range(days):
            script = Script(workflow=f"day{day}", start=start + day * DAY + 3600)
            lives = [script.run(jobs) for _ in range(records)] + [script.run(3, cause="exit_code")]
            deployment.send("ap1", *lives, script.tick(), timestamp_ms=int(1000 * script.now))
        deployment.settle(600)
        middle = [to_datetime(start + (days // 2 + at) * DAY).isoformat() for at in (0.01, 0.99)]
        for name, period in ("all", []), ("one", ["--from", middle[0], "--to", middle[1]]):
            began = sum(os.times()[2:4])  # of child processes
            command = [sys.executable, "-m", "condorwatch", "replay", *deployment.options, *period]
            subprocess.run(command, check=True, capture_output=True)
            seconds = sum(os.times()[2:4]) - began
            print(f"A replay of {name} of {days} days: {seconds:.1f} s of CPU time")
