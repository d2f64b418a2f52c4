"""The forecast's arithmetic, on a cluster that runs on a fixed number of slots."""

import heapq

import msgspec
import pytest

from condorwatch.models.forecast.delay import worst_delay
from condorwatch.models.forecast.finish import time_left
from condorwatch.models.forecast.history import record
from condorwatch.models.forecast.progress import Progress
from condorwatch.models.forecast.stages import stages_of_clusters
from condorwatch.schema.shape import MOST_STAGES, Stage


def sweep(jobs, slots, seconds=600.0, until=1e18):
    """Run times are within 20% of `seconds`."""
    progress, free, events = Progress(), [5.0] * slots, []
    stage = progress.stage("align")
    for number in range(jobs):
        progress.queue(stage, 0.0)
        start = heapq.heappop(free)
        end = start + seconds * (0.8 + 0.04 * (number * 7 % 11))
        heapq.heappush(free, end)
        events += [(start, True, start), (end, False, start)]
    for at, starts, start in sorted(event for event in events if event[0] <= until):
        progress.start(stage, 0.0, at) if starts else progress.succeed(stage, start, at)
    return progress


def left_of(progress, now, earlier=()):
    return time_left(stages_of_clusters(progress, {}), progress, earlier, now)[0]


def test_a_plain_cluster_is_forecast_from_its_share_of_the_pool():
    span = sweep(2000, 50).last_end
    left = left_of(sweep(2000, 50, until=span / 4), span / 4)
    assert left.expected == pytest.approx(0.75 * span, rel=0.07)
    assert left.least < 0.75 * span < left.most


@pytest.mark.parametrize(("slots", "seconds", "part"), [(20, 600, "wait"), (50, 1500, "run")])
def test_a_slower_run_is_followed_and_explained(slots, seconds, part):
    usual = sweep(2000, 50)
    earlier = [record(stages_of_clusters(usual, {}), usual)] * 3
    half = sweep(2000, slots, seconds).last_end / 2
    progress = sweep(2000, slots, seconds, until=half)
    left = left_of(progress, half, earlier)
    assert left.expected == pytest.approx(half, rel=0.2)
    assert left.least < half < left.most
    assert worst_delay(progress, earlier, half)[:2] == ("align", part)


def test_a_throttle_limits_the_slots():
    progress = sweep(10, 10, until=700)
    free, throttled = (
        time_left([Stage("align", jobs=1000, limit=limit)], progress, [], 700.0)[0].expected
        for limit in (0, 10)
    )
    assert free < throttled == pytest.approx(60_000, rel=0.1)


def test_a_chain_runs_in_order():
    left, _ = time_left([Stage("align", jobs=500, chain=500)], sweep(1, 1), [], 490.0)
    assert left.expected == pytest.approx(500 * 490, rel=0.1)


def test_the_state_does_not_grow_with_jobs_or_types():
    progress = sweep(20_000, 300)
    assert len(msgspec.json.encode(progress, enc_hook=lambda mean: mean.to_state())) < 8000
    for number in range(2 * MOST_STAGES):
        progress.stage(f"type{number}")
    assert len(progress.stages) == MOST_STAGES + 1
