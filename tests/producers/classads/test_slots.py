"""Why no slot of a pool could run a job."""

import pytest

from condorwatch.producers.classads.evaluator import Evaluator
from condorwatch.producers.classads.slots import Pool
from condorwatch.producers.formats.job_ads import SlotListing

pytest.importorskip("classad2")

EVALUATOR = Evaluator()
USUAL = (
    '(TARGET.Arch == "X86_64") && (TARGET.Memory >= RequestMemory) && (TARGET.Cpus >= RequestCpus)'
)


def slot(memory, cpus=8, **more):
    """A partitionable slot that is full."""
    totals = {"TotalSlotMemory": memory, "TotalMemory": memory, "TotalSlotCpus": cpus}
    return {"Arch": "X86_64", "PartitionableSlot": True, "Memory": 0, "Cpus": 0} | totals | more


SLOTS = [slot(16384, 4), slot(8192, 32, HasDocker=True, GPUs=0, TotalSlotGPUs=2)]


def mismatch(own="true", slots=SLOTS, flocks=False, asked=None, **job):
    ad = {"Requirements": f"/Expr(({own}) && {USUAL})/", "RequestMemory": 1024, "RequestCpus": 1}
    return Pool(EVALUATOR, SlotListing(slots, flocks, asked)).mismatch(ad | job, "alice")


@pytest.mark.parametrize(
    ("job", "line"),
    [
        ({"RequestMemory": 65536}, "asks for 64 GB of memory; the largest machine has 16 GB"),
        ({"RequestMemory": "/Expr(Base * 2)/", "Base": 10240}, "asks for 20 GB of memory;"),
        ({"RequestCpus": 48}, "asks for 48 CPUs; the largest slot has 32 CPUs"),
        ({"RequestGPUs": 4}, "asks for 4 GPUs; the largest slot has 2 GPUs"),
        ({"own": "HasDocker", "RequestMemory": 12288}, "meets its other requirements has 8 GB"),
        (
            {"own": 'HasDocker && OpSys == "a && b"'},
            'requires OpSys == "a && b", which is true of no',
        ),
        ({"own": "HasA || HasB && HasDocker"}, "requires HasA || HasB && HasDocker,"),
    ],
)
def test_the_clause_and_the_numbers_are_named(job, line):
    found = mismatch(**job)
    assert line in found.line
    assert not found.pool_grows


@pytest.mark.parametrize(
    "job",
    [
        {"RequestMemory": 16384},
        {"RequestGPUs": 2, "own": "countMatches(MY.RequireGPUs, TARGET.AvailableGPUs) >= 2"},
        {"own": 'TARGET.State == "Unclaimed"'},
        {"own": "TARGET.Disk >= RequestDisk + 1"},
        {"own": "HasNew", "asked": ["arch", "memory", "cpus"]},
        {"own": "HasNew", "slots": [{"Memory": 2048, "Cpus": 1}]},
        {"RequestMemory": 65536, "slots": []},
    ],
)
def test_a_full_pool_or_a_missing_attribute_is_no_mismatch(job):
    assert mismatch(**job) is None


@pytest.mark.parametrize("pool", [{"flocks": True}, {"slots": [slot(2048, GLIDEIN_Site="a")]}])
def test_a_pool_that_grows_is_said_to(pool):
    assert mismatch(RequestMemory=65536, **pool).pool_grows


def test_jobs_in_a_row_each_get_their_own_answer():
    pool = Pool(EVALUATOR, SlotListing(SLOTS))
    large = {"Requirements": f"/Expr({USUAL})/", "RequestMemory": 65536, "RequestCpus": 1}
    small = large | {"RequestMemory": 1024}
    ads = [large, large, small, small | {"RequestGPUs": 4}, small]
    assert [bool(pool.mismatch(ad, "alice")) for ad in ads] == [True, True, False, True, False]
