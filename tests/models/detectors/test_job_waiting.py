import pytest

from condorwatch.schema.transitions import Event, JobFacts
from condorwatch.settings.detection import Limit
from tests.support.simulated_runs import DAY, Planned, Runs, seconds, usual

KIND = "job_waiting"


def test_a_job_that_later_peers_overtake_is_reported_and_resolves_when_it_starts():
    later = [Planned(5000, queued=40 + n) for n in range(5)]
    first, last = Runs(min_delay=0).add([Planned(wait=900), *later]).play(KIND)
    assert (first.severity, seconds(first)) == ("warning", 120)
    assert first.summary == (
        "Node n0 is still waiting: idle 2 min or more (since 2026-01-05 08:00 UTC); the last 5"
        " jobs of type align waited 5 s at most, and all of them were queued later"
    )
    assert (last.status, seconds(last)) == ("resolved", 900)


@pytest.mark.parametrize("peers", [2, 23])
def test_the_last_job_is_reported_when_its_peers_have_come_and_gone(peers):
    runs = Runs().add([*usual(peers, 10), Planned(wait=None, queued=1)])
    (alert,) = runs.play(KIND, until=1000)
    assert alert.evidence["basis"] == "left_behind"
    assert seconds(alert) < 150


def test_peers_that_queued_long_do_not_hide_the_job_that_they_all_passed():
    peers = [Planned(20, wait=5 + 21 * (n // 8), queued=1) for n in range(49)]
    (alert,) = Runs().add([Planned(wait=None), *peers]).play(KIND, until=1000)
    assert seconds(alert) < 300


@pytest.mark.parametrize("slots", [1, 4, 39])
@pytest.mark.parametrize("order", [1, -1], ids=["first in, first out", "last in, first out"])
def test_a_busy_pool_is_no_fault(slots, order):
    waits = [5 + 3610 * (n // slots) for n in range(40)][::order]
    jobs = [Planned(3600, wait + 40 - n / 4, queued=n / 4) for n, wait in enumerate(waits)]
    assert Runs().add(jobs).play(KIND) == []


def test_losing_the_pool_for_a_while_is_no_fault():
    assert Runs().add([*usual(100), *usual(40, wait=1500)]).play(KIND) == []


def test_one_long_wait_in_a_chain_is_no_fault():
    chain = [Planned(590, queued=600 * n) for n in range(8)]
    assert Runs().add([*chain, Planned(wait=900, queued=4800)]).play(KIND) == []


def test_a_wait_far_past_earlier_runs_is_information():
    alerts = Runs().add(usual(10)).add(usual(10, wait=7200), at=DAY).play(KIND)
    assert {(alert.severity, alert.evidence["basis"]) for alert in alerts} == {("info", "history")}


def test_a_limit_still_applies_after_that_information():
    runs = Runs(limits=(Limit(queue=5000),)).add(usual(10)).add(usual(10, wait=7200), at=DAY)
    warning = next(alert for alert in runs.play(KIND) if alert.severity == "warning")
    assert seconds(warning) == DAY + 5000


def test_peers_are_found_in_the_owners_other_workflows():
    def alerts(owner):
        runs = Runs().add([Planned(wait=None)])
        for number in range(4):
            runs.add([Planned()], at=60 + number, owner=owner)
        return runs.play(KIND, until=1000)

    assert {alert.workflow.id for alert in alerts("alice")} == {"run0"}
    assert alerts("bob") == []


def test_requirements_that_are_never_true_need_no_peers():
    job = Planned(wait=None, facts=JobFacts("align", unmatchable=True))
    (alert,) = Runs().add([job]).play(KIND, until=1000)
    assert (alert.permanent, seconds(alert)) == (True, 30)
    assert "condor_qedit 100.0 Requirements" in alert.advice


@pytest.mark.parametrize("observed", [50, 300])
def test_the_negotiators_reason_is_evidence(observed):
    job = Planned(wait=None, extra=[(observed, Event.OBSERVED, {"reason": "no match found"})])
    *_, last = Runs().add([*usual(5, 10), job]).play(KIND, until=1000)
    assert last.evidence["no_match"] == "no match found"
    assert "no match found" in last.summary


def test_a_limit_in_the_settings():
    runs = Runs(limits=(Limit(type="align", queue=500),))
    jobs = [Planned(wait=499), Planned(wait=None, queued=100)]
    (alert,) = runs.add(jobs).play(KIND, until=1000)
    assert (seconds(alert), alert.jobs[0].node) == (600, "n1")


def test_a_jobs_own_limit_starts_again_after_a_hold():
    hold = [(20, Event.HELD, {}), (400, Event.RELEASED, {})]
    job = Planned(wait=None, facts=JobFacts("align", queue_limit=60), extra=hold)
    (alert,) = Runs().add([job]).play(KIND, until=1000)
    assert seconds(alert) == 400 + 60 + 65


@pytest.mark.parametrize("event", [Event.HELD, Event.REMOVED])
def test_it_resolves_when_the_job_is_no_longer_idle(event):
    job = Planned(wait=None, extra=[(500, event, {})])
    *_, last = Runs().add([*usual(5, 10), job]).play(KIND, until=1000)
    assert (last.status, seconds(last)) == ("resolved", 500)


def test_a_deferred_job_is_meant_to_wait():
    job = Planned(wait=5000, facts=JobFacts("align", deferred=True))
    assert Runs(limits=(Limit(queue=100),)).add([job, *usual(9, queued=50)]).play(KIND) == []
