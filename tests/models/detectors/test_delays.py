"""A delay is a warning only when it is worth a person's time, and then it is one warning."""

import pytest

from condorwatch.schema.transitions import Event, JobFacts, Mismatch
from condorwatch.settings.detection import Limit
from tests.support.script import Script, at
from tests.support.simulated_runs import DAY, Planned, Runs, seconds, usual

HOUR = 3600


def warnings(runs, until=None):
    """The first record of each alert that is more than `info`."""
    runs.play("", until)
    return list({each.id: each for each in runs.alerts[::-1] if each.severity != "info"}.values())


@pytest.mark.parametrize("min_delay", [300, 900, 5000])
def test_a_slow_job_warns_when_it_has_cost_the_least_delay(min_delay):
    runs = Runs(min_delay=min_delay).add([*usual(21), Planned(None)])
    (warning,) = warnings(runs, until=3 * HOUR)
    assert (warning.kind, seconds(warning)) == (
        "job_slow",
        pytest.approx(5 + 62 + min_delay, abs=1),
    )
    assert next(each for each in runs.alerts if each.id == warning.id).severity == "info"


@pytest.mark.parametrize(
    ("limit", "job"), [(Limit(run=400), Planned(None)), (Limit(queue=400), Planned(wait=None))]
)
def test_a_declared_limit_warns_when_it_is_passed_by_a_job_that_was_only_unusual(limit, job):
    (warning,) = warnings(Runs(limits=(limit,)).add([job, *usual(20, 10)]), until=800)
    assert (warning.evidence["basis"], seconds(warning)) == ("limit", 400 + (job.wait or 0))


def test_a_slow_job_does_not_warn_once_its_peers_take_as_long():
    quick = usual(8, 20)
    longer = [Planned(800, queued=60 + n, cpu=800, host=f"wn{n}") for n in range(30)]
    runs = Runs().add([*quick, Planned(1000), *longer])
    assert warnings(runs) == []


def test_an_alert_describes_the_worst_job_that_is_in_it_now():
    runs = Runs().add([*usual(40), Planned(5000), Planned(None, queued=4600)])
    records = runs.play("job_slow", until=DAY)
    after = next(each for each in records if seconds(each) >= 5005)
    assert (after.severity, after.evidence["running_seconds"]) == ("info", 400)
    assert after.evidence["command"] == "condor_vacate_job 141.0"
    assert records[-1].severity == "warning"
    assert records[-1].evidence["running_seconds"] > 0.75 * (DAY - 4605)
    assert len(records) < 30


@pytest.mark.parametrize(("trial", "count"), [(1, 1), (5, 5), (5, 100)])
def test_a_short_trial_is_no_history(trial, count):
    runs = Runs().add(usual(trial, 8)).add(usual(count, 3 * HOUR), at=HOUR)
    assert warnings(runs) == []


@pytest.mark.parametrize("pause", [120, HOUR])
def test_a_short_trial_in_the_same_workflow_is_no_history(pause):
    run = Script()
    run.add(0, "progress")
    for n in range(55):
        run.job(None, *((0, 8) if n < 5 else (pause, 3 * HOUR)))
    assert run.alarms() == set()


@pytest.mark.parametrize(("earlier_runs", "took"), [(1, HOUR), (4, 60)])
def test_a_long_run_or_a_habit_is_history(earlier_runs, took):
    runs = Runs()
    for day in range(earlier_runs):
        runs.add([Planned(took)], at=day * DAY)
    (warning,) = warnings(runs.add([Planned(10 * HOUR)], at=9 * DAY))
    assert warning.kind == "job_slow"


@pytest.mark.parametrize(("took", "count"), [(HOUR, 0), (5 * HOUR, 1)])
def test_runs_by_hand_that_ended_in_seconds_warn_only_after_hours(took, count):
    runs = Runs()
    for number in range(8):
        runs.add([Planned(3)], at=600 * number)
    assert len(warnings(runs.add([Planned(took)], at=DAY))) == count


def test_the_cost_is_the_time_beyond_what_most_peers_took():
    peers = [Planned(30)] * 15 + [Planned(660, cpu=600)] * 5
    assert warnings(Runs().add([*peers, Planned(1500, queued=700)])) == []


@pytest.mark.parametrize(("min_delay", "severity"), [(900, "info"), (0, "warning")])
def test_a_rise_in_failures_repeats_their_alert(run, min_delay, severity):
    for n in range(60):
        run.job(f"n{n}", n, 5, "failed" if n >= 50 else "succeeded")
    first, *_ = run.records("rate_shift", min_delay=min_delay)
    assert (first.evidence["event"], first.severity) == ("failed", severity)


@pytest.mark.parametrize("one_workflow", [True, False])
@pytest.mark.parametrize("gap", [200, 1500, HOUR])
def test_jobs_that_start_in_order_never_warn_however_the_slots_come(one_workflow, gap):
    jobs = [Planned(30, wait=5 + gap * (n // 10), queued=n) for n in range(42)]
    runs = Runs()
    for each in [jobs] if one_workflow else [[job] for job in jobs]:
        runs.add(each)
    assert warnings(runs) == []


@pytest.mark.parametrize(("place", "by"), [(3, 1000), (23, 2.1 * HOUR)], ids=["passed", "last"])
def test_a_job_that_is_left_behind_warns_once(place, by):
    jobs = usual(23, 30)
    jobs.insert(place, Planned(wait=None))
    (warning,) = warnings(Runs().add(jobs), until=2 * DAY)
    assert (warning.kind, warning.jobs[0].node) == ("job_waiting", f"n{place}")
    assert 900 < seconds(warning) < by


def test_jobs_that_restart_do_not_overtake_one_that_was_evicted_before_them(run):
    for n in range(6):
        job = run.job(f"n{n}", 0)
        for time in range(1000 + 100 * n, 20_000, 1000) if n else ():
            run.add(time, "evicted", job=job)
            run.add(time + 10, "started", job=job)
    run.add(900, "evicted", job="100.0")
    assert "job_waiting" not in run.alarms()


def test_a_waiting_warning_is_far_past_the_waits_that_it_quotes():
    peers = [Planned(20, wait=5 + 600 * (n // 8), queued=1) for n in range(49)]
    (warning,) = warnings(Runs().add([Planned(wait=None), *peers]), until=DAY)
    assert warning.evidence["idle_seconds"] >= 2 * warning.evidence["longest_wait_seconds"]


@pytest.mark.parametrize(("hours", "kinds"), [(1, set()), (5, {"rate_shift"})])
def test_lost_slots_warn_only_when_they_have_cost_hours(run, hours, kinds):
    end = 1800 + hours * HOUR
    for n in range(1800):
        run.job(f"n{n}", n, 20)
    for n, start in enumerate(range(1800, end + 4000, 200)):
        run.job(f"few{n}", 1790, 199, wait=start - 1790, facts=JobFacts("merge"))
    assert run.alarms(until=end) == kinds


def observed(time, mismatch=None):
    return time, Event.OBSERVED, {"reason": "no match found", "mismatch": mismatch}


@pytest.mark.parametrize(("grows", "warns_at"), [(False, 900), (True, 2 * HOUR)])
def test_a_job_that_no_slot_matches_is_told_why(grows, warns_at):
    line = "asks for 64 GB of memory; the largest machine has 16 GB"
    job = Planned(wait=None, extra=[observed(100), observed(200, Mismatch(line, grows))])
    (warning,) = warnings(Runs().add([job]), until=2 * DAY)
    assert (seconds(warning), warning.permanent) == (warns_at, None)
    assert warning.summary.startswith(f"Node n0 is unable to start: it {line}")
    assert "priority" not in warning.advice


def test_a_mismatch_is_withdrawn_when_a_slot_appears():
    job = Planned(wait=1500, extra=[observed(100, Mismatch("asks for a GPU")), observed(500)])
    records = Runs().add([job]).play("job_waiting")
    assert [(each.severity, each.status) for each in records] == [
        ("info", "firing"),
        ("info", "resolved"),
    ]


@pytest.mark.parametrize(
    ("events", "phase"),
    [
        ([Event.QUEUED_IN], "input_queued"),
        ([Event.QUEUED_IN, Event.STAGING_IN], "input"),
        ([Event.STARTED, Event.QUEUED_OUT], "output_queued"),
        ([Event.STARTED, Event.QUEUED_OUT, Event.STAGING_OUT], "output"),
    ],
)
@pytest.mark.parametrize("peers", [0, 20])
def test_a_job_that_is_stuck_in_a_transfer_is_said_to_be(events, phase, peers):
    stuck = Planned(wait=None, extra=[(10 + 20 * n, each, {}) for n, each in enumerate(events)])
    (warning,) = warnings(Runs().add([stuck, *usual(peers)]), until=9 * HOUR)
    assert warning.evidence.get("phase") == (phase if peers else None)
    assert "transfer" in warning.summary
    assert "-io" in warning.advice


@pytest.mark.parametrize("peers", [0, 20])
def test_a_job_runs_on_after_the_transfer_of_its_checkpoint(peers):
    checkpoint = [(100, Event.STAGING_OUT, {}), (100, Event.STAGED_OUT, {})]
    runs = Runs().add([Planned(None, extra=checkpoint), *usual(peers)])
    assert len(warnings(runs, until=9 * HOUR)) == (1 if peers else 0)
    assert not any("transfer" in each.summary for each in runs.alerts)


def test_an_hour_in_the_transfer_queue_is_waiting_ones_turn():
    turn = [(10, Event.QUEUED_IN, {}), (HOUR, Event.STAGING_IN, {})]
    assert warnings(Runs().add([Planned(wait=HOUR + 5, extra=turn), *usual(20)])) == []


def test_the_transfer_at_the_end_of_a_long_job_is_no_stall(run):
    job = run.job("a", 0, 9 * HOUR)
    run.add(8.5 * HOUR, "staging_out", job=job)
    assert [at(each) for each in run.records() if each.severity != "info"] == []
