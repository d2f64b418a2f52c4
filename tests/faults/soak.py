"""The long trial: every fault, many times, on three brokers. `python -m tests.faults.soak`"""

import argparse
import logging
import random
import shutil
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from tests.faults import faults
from tests.faults.rig import BROKER_OPTIONS, Rig
from tests.faults.trial import inflict, pause, shipper_lanes, shuffled, verify
from tests.support.kafka import Cluster

OUTAGE_S = 150  # longer than it takes a source to fall silent


def lanes_of(rig, count, chance):
    of_workers, of_records, of_brokers = count * 20 // 100, count * 10 // 100, count * 2 // 100
    records = shuffled(faults.OF_RECORDS, of_records, chance)
    brokers = [faults.kill_one_broker] * of_brokers
    brokers.insert(of_brokers // 2, partial(faults.stop_all_brokers, seconds=OUTAGE_S))
    return [
        shuffled(faults.OF_WORKERS, of_workers, chance),
        [step for each in [faults.submit_200_000_jobs, *records] for step in (pause(20), each)],
        [step for each in brokers for step in (pause(70), each)],
        [step for _ in range(of_brokers * 2) for step in (pause(40), faults.fill_notifier_disk)],
        *shipper_lanes(rig.nodes, count - of_workers - of_records - of_brokers, chance),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200, help="at least this many")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    logging.disable()  # this process has clients and engines too, and they note every fault
    root, began = Path(tempfile.mkdtemp(prefix="condorwatch-soak-")), time.monotonic()
    print(f"The logs are in {root}, and stay there if the trial fails.")
    with (
        Cluster(*BROKER_OPTIONS, size=3) as cluster,
        Rig(cluster, root, options.seed, sources=3, jobs_a_second=60) as rig,
    ):
        lanes = lanes_of(rig, options.faults, random.Random(options.seed))
        done = inflict(rig, lanes, options.seed)
        rig.finish()
        figures = verify(rig)
    shutil.rmtree(root)

    print(f"\nNothing was lost in {done.total()} faults, over {time.monotonic() - began:.0f} s.")
    for name, number in [*sorted(done.items()), *figures.items()]:
        print(f"{number:9,} {name.replace('_', ' ')}")
    if times := rig.takeovers:
        middle = statistics.median(times)
        print(f"{len(times)} takeovers: median {middle:.1f} s, longest {max(times):.1f} s")


if __name__ == "__main__":
    main()
