from dataclasses import replace

import pytest

from condorwatch.models.engine import Engine
from condorwatch.schema.transitions import JobFacts
from tests.support.simulated_runs import DAY, Planned, Runs, seconds, usual

KIND = "host_failing"


def spread(jobs):
    return [replace(job, host=f"wn{number}") for number, job in enumerate(jobs)]


def last_scores(*runs_of_jobs):
    runs = Runs()
    for number, jobs in enumerate(runs_of_jobs):
        runs.add(jobs, at=number * 7200)
    runs.play(KIND)
    last = f"run{len(runs_of_jobs) - 1}"
    return [runs.jobs[last, f"n{number}"].score for number in range(len(runs_of_jobs[-1]))]


@pytest.mark.parametrize("odd", [{"run": 900}, {"stage_in": 200}, {"cpu": 60}], ids=str)
def test_each_signal_raises_the_score(odd):
    jobs = spread(usual(20, 300, cpu=280, stage_in=10))
    first, *others = last_scores(jobs, jobs, [replace(jobs[0], **odd), *jobs[1:]])
    assert first > 2
    assert max(others) < 0.5


def test_long_and_short_types_score_alike():
    jobs = spread([*usual(10, 300), *usual(10, 2000, facts=JobFacts("merge"))])
    slowed = [replace(job, run=3 * job.run) if n % 10 == 0 else job for n, job in enumerate(jobs)]
    scores = last_scores(jobs, slowed)
    assert scores[0] == pytest.approx(scores[10], rel=0.1)


def test_a_straggler_ranks_first_without_any_earlier_run():
    jobs = [replace(job, queued=10 * n) for n, job in enumerate(usual(100))]
    first, *others = last_scores([Planned(600, queued=200), *jobs])
    assert first > 1.5 * max(others)


def test_a_long_fault_keeps_scoring_and_more_work_does_not():
    normal = spread(usual(4, 300, cpu=280))
    assert min(last_scores(normal, *[spread(usual(4, 900, cpu=280))] * 30)) > 2.5
    assert max(last_scores(*[normal] * 10, *[spread(usual(4, 900, cpu=840))] * 60)) < 1.5


def with_bad_host(seconds_there, elsewhere=300):
    def run(there, others):
        return [*usual(20, there, host="bad"), *spread(usual(90, others))]

    return Runs().add(run(300, 300)).add(run(seconds_there, elsewhere), at=3600), run(300, 300)


def test_a_host_whose_jobs_keep_scoring_high_is_information_until_it_goes_quiet():
    first, last = with_bad_host(900)[0].play(KIND, until=DAY)
    assert (first.severity, first.host, first.workflow) == ("info", "bad", None)
    assert first.summary.startswith("bad is slow: 10 jobs in a row")
    assert last.status == "resolved"


def test_it_resolves_when_the_host_does_well_again():
    runs, normal = with_bad_host(900)
    *_, last = runs.add(normal, at=7200).add(normal, at=10800).play(KIND, until=DAY)
    assert last.status == "resolved"
    assert seconds(last) < 12000


def test_no_host_is_blamed_when_all_are_slow():
    assert with_bad_host(900, elsewhere=850)[0].play(KIND) == []


def test_the_only_host_is_not_blamed():
    jobs = [*usual(100, 60), *usual(30, 900)]
    assert Runs().add(jobs).play(KIND) == []


def test_saving_and_restoring_changes_no_alert():
    runs, normal = with_bad_host(900)
    runs.add([Planned(wait=800), Planned(None), *normal[2:]], at=7200).play(KIND, until=DAY)
    assert {"job_slow", "job_waiting", KIND} <= {alert.kind for alert in runs.alerts}
    engine, parts, alerts = Engine("ap1", runs.settings), {}, []
    events = runs.stream(DAY)
    for start in range(0, len(events), 3):
        alerts += engine.process(events[start : start + 3])
        engine.take_statuses()
        parts = {name: part for name, part in (parts | engine.dump_changes()).items() if part}
        engine = Engine.restore("ap1", runs.settings, parts)
    assert alerts == runs.alerts
