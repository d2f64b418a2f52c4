import doctest
import json
import random
import subprocess
import sys

import pytest
from river import checks

from condorwatch.models.learners import failures, rates, silence, statistics, unusual_job
from condorwatch.models.learners.job_score import JobScore
from condorwatch.models.learners.queue_wait import QueueWait
from condorwatch.models.learners.repeats import Repeats
from condorwatch.models.learners.run_time import RunTime
from condorwatch.models.learners.unusual_job import UnusualJob
from condorwatch.schema.transitions import NewerSchemaError


def step_run_time(model, draw):
    model.update(draw.lognormvariate(4, 1))
    return model.get([draw.uniform(0, 300) for _ in range(5)])


def step_queue_wait(model, draw):
    queued = draw.uniform(0, 1000)
    model.update(queued, queued + draw.uniform(0, 100))
    return model.get(500)


def step_repeats(model, draw):
    key = f"n{draw.randrange(200)}"
    model.update(key, draw.random())
    return model.get(key)


def step_job_score(model, draw):
    names = {name: f"{name}{draw.randrange(200)}" for name in ("identity", "type", "host")}
    job = names | {name: draw.uniform(0, 500) for name in ("run", "stage_in", "stage_out", "cpu")}
    score = model.score_one(job)
    model.learn_one(job)
    return score


def step_unusual_job(model, draw):
    job = {name: draw.lognormvariate(5, 1) for name in ("run", "cpu", "sent")}
    score = model.score_one(job)
    model.learn_one(job)
    return score


UNUSUAL_JOB = pytest.param(UnusualJob(), step_unusual_job, id="UnusualJob")
MODELS = [
    pytest.param(RunTime(window=50), step_run_time, id="RunTime"),
    pytest.param(QueueWait(window=50), step_queue_wait, id="QueueWait"),
    pytest.param(Repeats(capacity=50), step_repeats, id="Repeats"),
    pytest.param(JobScore(capacity=50), step_job_score, id="JobScore"),
]
# Those of River's checks that need no data set, which it would download.
RIVER_CHECKS = [
    *("repr", "str", "tags", "doc", "clone_same_class", "clone_is_idempotent"),
    *("init_has_default_params_for_tests", "init_default_params_are_not_mutable"),
    *("clone_changes_memory_addresses", "mutate_can_be_idempotent", "repr_roundtrips_clone"),
    *("pickling_supports_roundtrip", "get_params_matches_signature"),
    "clone_with_new_params_applies",
]
RIVER_STREAM_CHECKS = [
    *("learn_one", "pickling", "shuffle_features_no_impact", "emerging_features"),
    *("disappearing_features", "radically_disappearing_features", "predict_one_pure"),
    *("predict_one_before_any_learn", "no_state_aliasing_with_input", "clone_is_independent"),
]


@pytest.mark.parametrize(("model", "step"), MODELS)
def test_docstring_examples(model, step):
    failed, tried = doctest.testmod(sys.modules[type(model).__module__])
    assert tried and not failed


@pytest.mark.parametrize(("model", "step"), [*MODELS, UNUSUAL_JOB])
def test_rivers_checks(model, step):
    for name in RIVER_CHECKS:
        getattr(checks.common, f"check_{name}")(model.clone())


@pytest.mark.parametrize("module", [failures, rates, silence, statistics, unusual_job])
def test_the_other_docstring_examples(module):
    failed, tried = doctest.testmod(module)
    assert tried and not failed


@pytest.mark.parametrize("name", RIVER_STREAM_CHECKS)
def test_the_score_passes_rivers_checks_on_a_stream(name):
    draw = random.Random(1)
    times = ("run", "stage_in", "stage_out", "cpu")
    jobs = [({time: draw.uniform(1, 99) for time in times}, False) for _ in range(100)]
    getattr(checks.common, f"check_{name}")(JobScore(), jobs)


@pytest.mark.parametrize(("model", "step"), [*MODELS, UNUSUAL_JOB])
@pytest.mark.parametrize("before", [0, 1, 7, 300])
def test_a_restored_model_goes_on_as_the_original(model, step, before):
    model, draw = model.clone(), random.Random(1)
    for _ in range(before):
        step(model, draw)
    restored = type(model).from_state(json.loads(json.dumps(model.to_state(), allow_nan=False)))
    same, again = random.Random(2), random.Random(2)
    assert [step(restored, same) for _ in range(300)] == [step(model, again) for _ in range(300)]


@pytest.mark.parametrize(("model", "step"), MODELS)
def test_memory_is_bounded(model, step):
    model, draw = model.clone(), random.Random(1)
    for _ in range(1000):
        step(model, draw)
    tables = [value for value in model.to_state().values() if isinstance(value, list | dict)]
    assert 0 < max(map(len, tables)) <= 50


def test_a_state_from_a_later_release_is_refused():
    with pytest.raises(NewerSchemaError, match="version 2"):
        RunTime.from_state(RunTime().to_state() | {"version": 2})


def test_the_models_load_no_scipy():
    modules = ", ".join(type(each.values[0]).__module__ for each in MODELS)
    code = f"import sys, {modules}; sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_running_jobs_correct_the_first_finishers():
    times = [float(seconds) for seconds in range(1, 101)]
    model = RunTime()
    for seconds in times[:60]:
        model.update(seconds)
    assert model.get().median == 30
    assert model.get(running=[60.5] * 41).median == 50


def test_a_few_per_cent_of_stragglers_among_thousands_do_not_raise_the_limit():
    model = RunTime()
    for number in range(20_000):
        model.update(100.0 + number % 10)
    running = [number % 100 for number in range(5000)] + [900] * 300
    assert model.get(running).limit < 250


def test_the_manuals_example(pytestconfig):
    page = pytestconfig.rootpath / "docs" / "models.md"
    failed, tried = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert tried and not failed
