"""A very large run is learned from a sample, and still has every job judged."""

from condorwatch.models.detectors.job_slow.limits import RUN_TIMES
from condorwatch.models.engine import Engine
from condorwatch.models.state.store import Store
from condorwatch.models.tracking.sampling import LARGE_RUN, ONE_IN
from condorwatch.schema.transitions import Usage
from condorwatch.settings.detection import DetectionSettings

MORE = 800


def test_each_odd_job_is_reported_though_few_normal_ones_are_learned(run):
    for n in range(LARGE_RUN + MORE):
        run.job(f"n{n}", n, 100 + n % 7, usage=Usage(sent_bytes=10**6))
    late = [LARGE_RUN + 21 * n for n in range(ONE_IN)]
    slow = {run.job(f"slow{at}", at, 500, host=f"wn{at}") for at in late}
    empty = {run.job(f"empty{at}", at, 100, usage=Usage(sent_bytes=0)) for at in late}
    store = Store()
    records = Engine("ap1", DetectionSettings(), store=store).process(run.transitions())
    for kind, jobs in (("job_slow", slow), ("job_unusual", empty)):
        assert {job.job for each in records if each.kind == kind for job in each.jobs} == jobs
    learned = RUN_TIMES.of(store.owners["alice"]).types["align"].seconds.n
    assert LARGE_RUN < learned <= LARGE_RUN + MORE // ONE_IN + ONE_IN
