"""Advice on requests, the alert about them, and the figures of a hold at a limit."""

import pytest

from condorwatch.schema.transitions import JobFacts, Resources, Usage
from condorwatch.usage_text import submit_lines

HOUR = 3600


def finish(run, jobs, requests, start=0, workflow="w", **used):
    for n in range(jobs):
        facts, usage = JobFacts("align", requests=requests), Usage(**used)
        run.job(f"n{start + n}", start + n, 2 * HOUR, facts=facts, usage=usage, workflow=workflow)


def hold(run, job, at, used_mb):
    usage = Usage(memory_mb=used_mb)
    run.add(at, "held", job=job, code=34, diagnosis="out_of_memory", usage=usage)


@pytest.mark.parametrize(
    ("requested", "used", "severity", "words"),
    [
        (65536, 700, "warning", "used 700 MB of memory on average but requested 64 GB"),
        (4096, 700, "info", "GB-hours unused"),
        (2048, 15360, "info", "used up to 15 GB of memory in a slot with 2 GB"),
    ],
)
def test_a_request_that_is_far_off_is_told_with_its_figures(run, requested, used, severity, words):
    finish(run, 40, Resources(memory_mb=requested), memory_mb=used)
    [alert] = run.alerts("resource_mismatch", until=3 * HOUR)
    assert (alert.severity, words in alert.summary) == (severity, True)
    [kind] = run.status(until=3 * HOUR).types
    assert used <= kind.advice.memory_mb <= 1.2 * used
    assert submit_lines(kind.usage, kind.advice) == alert.evidence["submit_lines"]


def test_a_request_that_fits_is_left_alone(run):
    finish(run, 40, Resources(memory_mb=2048), memory_mb=1700)
    [kind] = run.status(until=3 * HOUR).types
    assert run.alerts("resource_mismatch", until=3 * HOUR) == []
    assert submit_lines(kind.usage, kind.advice) == []


def test_idle_gpus_are_a_warning(run):
    finish(run, 3, Resources(gpus=1), gpus=0.0)
    [alert] = run.alerts("resource_mismatch", until=3 * HOUR)
    assert (alert.severity, "6 GPU-hours idle" in alert.summary) == ("warning", True)


def test_a_shift_in_memory_is_told(run):
    finish(run, 60, Resources(memory_mb=2560), memory_mb=1000)
    finish(run, 30, Resources(memory_mb=2560), start=100, memory_mb=2200)
    [alert] = run.alerts("resource_mismatch", until=3 * HOUR)
    assert "from using about 1,000 MB of memory to about 2.1 GB" in alert.summary


def test_an_earlier_run_advises_before_any_job_has_ended(run):
    requests = Resources(memory_mb=8192)
    run.dag("earlier")
    finish(run, 10, requests, workflow="earlier", memory_mb=900)
    run.job("a", 3 * HOUR, facts=JobFacts("align", requests=requests))
    [kind] = run.status(until=3 * HOUR + 60).types
    assert kind.advice.from_earlier_runs
    assert 900 <= kind.advice.memory_mb <= 1280


def test_a_job_that_is_evicted_and_held_counts_once_as_needing_more(run):
    job = run.job("a", 0, facts=JobFacts("align", requests=Resources(memory_mb=1024)))
    run.add(60, "evicted", job=job, diagnosis="out_of_memory", usage=Usage(memory_mb=1000))
    hold(run, job, 60, 1000)
    [kind] = run.status(until=100).types
    assert (kind.usage.killed, kind.advice.memory_mb) == (1, 2048)


def test_idle_jobs_that_will_meet_the_same_limit_are_raised_too(run):
    facts = JobFacts("align", requests=Resources(memory_mb=128))
    held = run.job("a", 0, facts=facts)
    for n in range(4):
        run.job(f"idle{n}", 0, wait=None, facts=facts)
    run.job("other", 0, wait=None, facts=JobFacts("merge"))
    hold(run, held, 60, 310)
    first = run.records("job_held", until=100)[0]
    assert "(used 310 MB, requested 128 MB)" in first.summary
    assert "4 idle jobs of this type" in first.advice
    edit, release, raise_idle = first.evidence["command"].split(" && ", 2)
    assert (edit, release) == (f"condor_qedit {held} RequestMemory 512", f"condor_release {held}")
    assert raise_idle.startswith("condor_qedit -constraint 'RequestMemory < 512 && ")
