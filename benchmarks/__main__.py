"""`python -m benchmarks [PART...]` prints its figures as Markdown.

It starts a broker of its own, unless TEST_KAFKA_BROKERS names one.
"""

import multiprocessing
import os
import sys
import time
from contextlib import ExitStack

from benchmarks import (
    alerts_topic,
    engine,
    following,
    live_records,
    live_site,
    pages,
    past_runs,
    reading,
    snapshots,
    streaming,
    worker,
)
from tests.support.kafka import Cluster

WITHOUT_KAFKA = (
    reading.scan,
    reading.start_up,
    reading.folders,
    reading.own_folders,
    engine.engine_cost,
    engine.years,
    reading.wide,
    following.watch,
    snapshots.snapshot_size,
)
WITH_KAFKA = (
    streaming.pipeline,
    live_records.small_records,
    alerts_topic.alerts_topic,
    live_site.live_site,
    snapshots.replay_of_a_day,
    past_runs.a_year_of_runs,
    pages.dashboard_pages,
    following.idle_shipper,
    following.discovery,
    following.first_discovery,
    *worker.PARTS,
)


def run_part(part, brokers):
    began = time.monotonic()
    if part in WITHOUT_KAFKA:
        part()
    else:
        for arguments in worker.PARTS.get(part, [()]):
            part(brokers, *arguments)
    print(f"\nThe part {part.__name__} took {time.monotonic() - began:.0f} s.", flush=True)


names = [part.__name__ for part in WITHOUT_KAFKA + WITH_KAFKA]
if unknown := set(sys.argv[1:]) - set(names):
    sys.exit(f"There is no part {min(unknown)}; the parts are {', '.join(names)}.")
with ExitStack() as stack:
    brokers = os.environ.get("TEST_KAFKA_BROKERS")
    for part in WITHOUT_KAFKA + WITH_KAFKA:
        if part.__name__ not in (sys.argv[1:] or names):
            continue
        if part in WITH_KAFKA:
            brokers = brokers or stack.enter_context(Cluster()).brokers
        # A command inherits the peak memory of its parent, so each part gets a fresh process.
        child = multiprocessing.get_context("fork").Process(target=run_part, args=(part, brokers))
        child.start()
        child.join()
        if child.exitcode:
            sys.exit(f"The part {part.__name__} failed.")
