"""What was true of one attempt is not held against the next."""

from condorwatch.schema.transitions import JobFacts
from tests.support.script import at


def test_a_slow_job_that_is_vacated_restarts_without_a_stall(run):
    for n in range(10):
        run.job(f"n{n}", n, 600)
    job = run.job("stuck", 10)
    run.add(3000, "evicted", job=job)
    run.add(3010, "started", job=job, host="wn2")
    run.add(3610, "succeeded", job=job)
    assert run.records("job_slow")
    stalls = run.records("workflow_stalled")
    assert [each for each in stalls if at(each) > 3000 and each.status == "firing"] == []


def test_an_earlier_attempt_without_cpu_use_is_no_stall_of_the_next(run):
    run.job("first", 0, 5, facts=JobFacts("split"))
    job = run.job("stuck", 10)
    for time in range(100, 3000, 300):
        run.add(time, "observed", role="queue", job=job, cpu=1.0)
    run.add(3000, "evicted", job=job)
    run.add(3010, "started", job=job, host="wn2")
    run.add(3300, "observed", role="queue", job=job, cpu=2.0)
    stalls = run.records("workflow_stalled", until=4500)
    times = [
        at(each)
        for each in stalls
        if each.status == "firing" and each.evidence["finding"] == "no_cpu"
    ]
    assert times and max(times) < 3000


def test_each_attempts_post_script_gets_its_whole_time(run):
    facts = JobFacts("align", post=True, retries=1)
    run.job("a", 0, 9, "failed", facts=facts)
    run.add(12, "post_failed", node="a", exit_code=1)
    run.job("a", 20, 107, "failed", facts=facts)
    reported = [(at(each), each.count) for each in run.records("job_failed", until=400)]
    assert reported == [(12, 1), (248, 2)]
