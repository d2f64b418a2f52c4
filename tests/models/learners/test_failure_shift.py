import json
import random
from statistics import median

import pytest

from condorwatch.models.learners.failures import MEMORY, FailureShift


def jobs_until_found(draw, before, after):
    shift, jobs = FailureShift(), 0
    for _ in range(300):
        shift.update(draw.random() < before)
    while not shift.drift_detected and jobs < 1000:
        shift.update(draw.random() < after)
        jobs += 1
    return jobs


@pytest.mark.parametrize(("share", "most"), [(0.2, 45), (0.5, 10), (1.0, 5)])
def test_a_rise_is_found_soon(share, most):
    draw = random.Random(1)
    assert median(jobs_until_found(draw, 0.02, share) for _ in range(60)) <= most


@pytest.mark.parametrize("share", [0.02, 0.3, 1.0])
def test_a_steady_share_is_no_rise(share):
    draw = random.Random(1)
    assert sum(jobs_until_found(draw, share, share) < 1000 for _ in range(10)) <= 1


def test_a_rise_lasts_until_jobs_succeed_again():
    shift = FailureShift()
    shift.update_successes(1_000_000)
    for _ in range(500):
        shift.update(True)
    assert (shift.drift_detected, shift.failures, shift.outcomes) == (True, 500, 500)
    shift.update_successes(40)
    assert (shift.drift_detected, shift.failures, shift.usual) == (False, 0, 0)


def test_a_restored_model_goes_on_as_the_original():
    draw, whole, restored, rises = random.Random(1), FailureShift(), FailureShift(), 0
    for n in range(4000):
        failed, successes = draw.random() < (0.6 if n % 500 > 450 else 0.1), n % 97 == 0
        for shift in (whole, restored):
            shift.update(failed)
            shift.update_successes(30 * successes)
        state = json.loads(json.dumps(restored.to_state()))
        assert state == whole.to_state()
        assert len(state["history"]) <= MEMORY
        restored, rises = FailureShift.from_state(state), rises + whole.drift_detected
    assert rises


@pytest.mark.parametrize("risen", [False, True])
def test_the_state_of_the_first_release_opens(risen):
    shift = FailureShift.from_state(
        [5.5, 3, 1000, 10.0, 200.0, 6.0 * risen, 8.0 * risen, 12, risen]
    )
    assert (shift.sensitivity, shift.usual, shift.drift_detected) == (2, 0.05, risen)
    assert (shift.failures, shift.outcomes) == (6 * risen, 8 * risen)
