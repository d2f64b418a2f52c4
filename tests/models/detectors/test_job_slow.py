import pytest

from condorwatch.schema.transitions import Event, JobFacts
from condorwatch.settings.detection import Limit
from tests.support.simulated_runs import DAY, Planned, Runs, seconds, usual

KIND = "job_slow"


def after_history(runs, jobs=None, count=3):
    for number in range(count):
        runs.add(jobs or usual(20, cpu=55), at=number * 3600)
    return runs


def test_a_straggler_is_named_while_it_runs_and_resolves_when_it_ends():
    first, *_, last = Runs(min_delay=0).add([*usual(50, 300), Planned(3000)]).play(KIND)
    assert 5 + 600 < seconds(first) < 5 + 750
    assert (first.severity, first.jobs[0].node) == ("warning", "n50")
    assert first.summary == (
        "Node n50 is slow: running 12 min or more (since 2026-01-05 08:00 UTC);"
        " most of 50 earlier jobs of type align took 5 min"
    )
    assert (last.id, last.status, seconds(last)) == (first.id, "resolved", 3005)


def test_stragglers_of_one_type_share_an_alert():
    hung = [Planned(None, host=f"wn{n}") for n in range(2, 6)]
    alerts = Runs().add([*usual(20), *hung]).play(KIND, until=1000)
    assert len({alert.id for alert in alerts}) == 1
    assert alerts[-1].count == 4


def test_a_large_minority_that_hangs_is_reported_in_the_end():
    alerts = Runs().add([*usual(30), *[Planned(None)] * 20]).play(KIND, until=7200)
    assert seconds(alerts[0]) > 1500
    assert alerts[-1].count == 20


@pytest.mark.parametrize(
    "times",
    [
        pytest.param([40 + 4 * n for n in range(100)], id="spread tenfold"),
        pytest.param([40] * 60 + [400] * 40, id="two modes"),
        pytest.param([1] * 99 + [25], id="seconds"),
        pytest.param([60, 60, 6000], id="too few peers"),
    ],
)
def test_healthy_spreads_raise_nothing(times):
    assert Runs().add([Planned(time) for time in times]).play(KIND) == []


def test_earlier_runs_tell_the_short_nodes_of_a_type_from_the_long():
    jobs = [*usual(10), *usual(10, 600)]
    runs = after_history(Runs(), jobs).add([Planned(200), *jobs[1:]], at=DAY)
    first, *_ = runs.play(KIND)
    assert runs.marked(KIND) == {("run3", "n0")}
    assert first.summary.endswith("the same work took 58 s in earlier runs")


def test_a_run_that_hangs_throughout_is_slow_by_its_history():
    alerts = after_history(Runs()).add([Planned(None)] * 20, at=DAY).play(KIND, until=DAY + 400)
    assert alerts[-1].count == 20


def test_a_lone_job_is_judged_by_its_type():
    first, *_ = Runs().add(usual(20, 600)).add([Planned(9000)], at=DAY).play(KIND)
    assert first.evidence["basis"] == "history"


def test_one_owner_is_not_judged_by_another():
    assert after_history(Runs()).add(usual(20, 900), at=DAY, owner="bob").play(KIND) == []


@pytest.mark.parametrize(
    "jobs",
    [usual(25, 900), usual(20, 900, facts=JobFacts("align", arguments="new"))],
    ids=["size", "arguments"],
)
def test_a_run_with_other_input_is_not_slow(jobs):
    assert after_history(Runs()).add(jobs, at=DAY).play(KIND) == []


def slow_runs(cpu, count, step):
    runs = after_history(Runs())
    for number in range(count):
        runs.add(usual(20, 600, cpu=cpu), at=DAY + number * step)
    runs.play(KIND)
    return {workflow for workflow, _ in runs.marked(KIND)}


def test_a_long_fault_does_not_become_normal():
    assert len(slow_runs(cpu=55, count=24, step=3600)) == 24


def test_more_work_becomes_normal_at_once():
    assert slow_runs(cpu=550, count=8, step=3600) <= {"run3", "run4"}


def test_any_slowness_becomes_normal_after_days():
    reported = slow_runs(cpu=55, count=10, step=DAY)
    assert "run5" in reported
    assert not reported & {"run10", "run11", "run12"}


def lanes(count, waves, **fields):
    return [job for wave in range(waves) for job in usual(count, queued=200 * wave, **fields)]


def test_a_host_that_is_slower_for_everyone_is_allowed_for():
    runs = Runs().add([*lanes(60, 4), *lanes(3, 4, seconds=180, host="old")])
    others = [*usual(40), Planned(180, host="old"), Planned(180), Planned(1800, host="old")]
    runs.add(others, at=3600, owner="bob").play(KIND)
    assert runs.marked(KIND) == {("run1", "n41"), ("run1", "n42")}


def test_arguments_that_mean_more_work_are_allowed_for():
    small, large = JobFacts("align", arguments="small"), JobFacts("align", arguments="large")
    long = [Planned(180, queued=200 * (n // 3), host=f"h{n}", facts=large) for n in range(9)]
    runs = Runs().add([Planned(180, queued=400, facts=small), *long, *lanes(60, 3, facts=small)])
    runs.play(KIND)
    assert runs.marked(KIND) == {("run0", "n0")}


@pytest.mark.parametrize("facts", [JobFacts("align", subdag=""), JobFacts("align", service=True)])
def test_sub_dags_and_services_are_exempt(facts):
    runs = Runs(limits=(Limit(run=500),)).add([*usual(20), Planned(6000, facts=facts)])
    assert runs.play(KIND) == []


def test_a_suspended_job_is_not_slow():
    paused = Planned(600, extra=[(30, Event.SUSPENDED, {})])
    assert Runs().add([*usual(20), paused]).play(KIND) == []


@pytest.mark.parametrize(
    ("stop", "go"), [(Event.SUSPENDED, Event.RESUMED), (Event.DISCONNECTED, Event.RECONNECTED)]
)
def test_a_job_is_judged_again_after_a_pause_which_does_not_count(stop, go):
    pause = [(30, stop, {}), (2030, go, {})]
    jobs = [*usual(20), Planned(2060, extra=pause), Planned(None, extra=pause)]
    runs = Runs().add(jobs)
    warning = next(each for each in runs.play(KIND, until=9000) if each.severity == "warning")
    assert runs.marked(KIND) == {("run0", "n21")}
    assert seconds(warning) == pytest.approx(5 + 2000 + 61 + 900, abs=1)


def test_an_eviction_resolves_it():
    evicted = Planned(None, extra=[(500, Event.EVICTED, {})])
    *_, last = Runs().add([*usual(20), evicted]).play(KIND)
    assert (last.status, seconds(last)) == ("resolved", 500)


@pytest.mark.parametrize(("owner", "times"), [("alice", [105]), ("bob", [205]), ("eve", [])])
def test_the_first_matching_limit_in_the_settings_applies(owner, times):
    limits = (Limit("a*", queue=9000), Limit("a*", "al*", run=100), Limit("[ab]*", run=200))
    alerts = Runs(limits=limits).add([Planned(None)], owner=owner).play(KIND, until=1000)
    assert [seconds(alert) for alert in alerts] == times


def test_a_jobs_own_limit_does_not_count_its_input_transfer():
    job = Planned(None, stage_in=50, facts=JobFacts("align", run_limit=20))
    (alert,) = Runs().add([job]).play(KIND, until=1000)
    assert seconds(alert) == 5 + 50 + 20 + 65  # HTCondor has a minute to enforce it
    assert alert.summary.endswith("the limit is 20 s")


def test_sensitivity_moves_the_limit():
    jobs = [*usual(50, 300), Planned(3000)]
    times = [seconds(Runs(sensitivity=each).add(jobs).play(KIND)[0]) for each in (0.5, 1, 2)]
    assert times[0] > 1.3 * times[1] > 1.3**2 * times[2]


def test_the_status_shows_each_types_times_and_limit():
    runs = Runs().add(usual(50))
    runs.play(KIND)
    ((status,),) = [each.types for each in runs.engine.take_statuses()]
    assert (status.type, status.finished, len(status.recent)) == ("align", 50, 50)
    assert 120 < status.limit < 150


def test_a_type_for_each_node_does_not_pile_up():
    def stored(count):
        jobs = [Planned(5, queued=n, facts=JobFacts(f"type{n}")) for n in range(count)]
        runs = Runs().add(jobs)
        runs.play(KIND)
        return runs.engine.dump_changes()["workflow/run0"].count(b'"set_limit"')

    assert stored(4000) < 3000


def test_the_status_shows_slow_and_running_jobs(run):
    for n in range(30):
        run.job(f"n{n}", n, 60)
    ended, running = run.job("ended", 100, 700), run.job("running", 100)
    run.job("fresh", 979, facts=JobFacts("align", run_limit=5000))
    [status] = run.status(until=1000).types
    assert [(each.job, each.running) for each in status.slow] == [(ended, False), (running, True)]
    assert all(60 < each.limit < 700 <= each.seconds < 900 for each in status.slow)
    assert (len(status.running), status.declared_limit) == (1, 5000)
