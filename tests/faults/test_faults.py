"""The short trial. `make soak` runs the long one, which also kills one of three brokers."""

import random
from functools import partial

import pytest

from tests.faults import faults
from tests.faults.rig import BROKER_OPTIONS, Rig
from tests.faults.trial import inflict, pause, shipper_lanes, shuffled, verify
from tests.support.kafka import Cluster

SEED = 1


@pytest.mark.timeout(600)
def test_nothing_is_lost(tmp_path):
    chance = random.Random(SEED)
    of_workers = [
        faults.kill_worker_in_mid_checkpoint,
        faults.freeze_worker_in_mid_checkpoint,
        faults.stop_worker,
        faults.remake_alerts_topic,
        faults.compact_changelog_after_crash,
    ]
    with (
        Cluster(*BROKER_OPTIONS) as cluster,
        Rig(cluster, tmp_path, SEED, sources=2, jobs_a_second=100) as rig,
    ):
        lanes = [
            shuffled(of_workers, len(of_workers), chance),
            [faults.submit_200_000_jobs, *shuffled(faults.OF_RECORDS, 8, chance)],
            [pause(20), partial(faults.stop_all_brokers, seconds=3)],
            [pause(5), faults.fill_notifier_disk],
            *shipper_lanes(rig.nodes, len(faults.OF_SHIPPERS), chance),
        ]
        inflict(rig, lanes, SEED)
        rig.finish()
        verify(rig)
