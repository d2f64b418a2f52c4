"""What the pages are made from: the snapshot, recent events, the search and the plots' numbers."""

import gc
import re
import threading
from datetime import timedelta

import pytest
from msgspec.structs import replace

from condorwatch.consumers.alerts.grouping import by_root, split_advice
from condorwatch.consumers.dashboard.pages import Pages
from condorwatch.consumers.dashboard.plots.rates import windowed_rates
from condorwatch.consumers.dashboard.search import Search
from condorwatch.consumers.dashboard.server import Server
from condorwatch.consumers.live_state import snapshot as snapshots
from condorwatch.consumers.live_state.local_engine import LocalEngines
from condorwatch.consumers.live_state.recent_events import RecentEvents
from condorwatch.consumers.live_state.snapshot import SiteSnapshot
from condorwatch.errors import UnreachableError
from condorwatch.schema.status import Series, SourceStatus, TypeStatus
from condorwatch.schema.transitions import Event, Transition
from condorwatch.settings.dashboard import DashboardSettings
from condorwatch.settings.detection import DetectionSettings
from tests.support.alerts import make_alert, revise
from tests.support.processes import wait_until
from tests.support.streams import START, Script
from tests.support.views import fetch, make_workflow


def site(snapshot, **query):
    return Pages(snapshot.view(), None).site(Search.from_query(query))


def test_a_resent_record_does_not_reopen_an_alert():
    snapshot, alert = SiteSnapshot(), make_alert()
    snapshot.add_alerts([alert, revise(alert, status="resolved"), alert])
    assert [record.status for record in snapshot.history(alert.id)] == ["firing", "resolved"]


def test_only_what_is_over_is_forgotten(monkeypatch):
    monkeypatch.setattr(snapshots, "KEPT_RESOLVED", 2)
    monkeypatch.setattr(snapshots, "KEPT_FINISHED", 2)
    snapshot, noisy = SiteSnapshot(), make_alert("open")
    snapshot.add_alerts(make_alert("open", revision=number) for number in range(1, 500))
    snapshot.put_workflows([make_workflow("open")])
    for name in "abcd":
        snapshot.add_alerts([make_alert(name, status="resolved")])
        snapshot.put_workflows([make_workflow(name, state="succeeded")])
    view, history = snapshot.view(), snapshot.history(noisy.id)
    assert {alert.workflow.name for alert in view.alerts.values()} == {"open.dag", "c.dag", "d.dag"}
    assert {workflow.name for workflow in view.ranked} == {"open.dag", "c.dag", "d.dag"}
    assert (len(history), history[0].revision, history[-1].revision) == (40, 1, 499)


def test_a_listed_job_keeps_its_timeline_while_thousands_pass():
    snapshot, alert = SiteSnapshot(), make_alert()
    recent = RecentEvents(snapshot, kept=10)

    def run(job, *events, alerts=()):
        recent.add("ap1", [Transition(1, event, job=job) for event in events], alerts)

    run("7.0", Event.SUBMITTED)
    for number in range(1000):
        run(f"8.{number}", Event.SUBMITTED, Event.SUCCEEDED)
    run("7.0", Event.HELD, alerts=[alert])
    for number in range(1000):
        run(f"9.{number}", Event.SUBMITTED)
    run("7.0", Event.RELEASED)
    snapshot.add_alerts([alert])
    steps = recent.explanation(alert.id).jobs[0].steps
    assert [step.event for step in steps] == ["submitted", "held", "released"]


def test_consequences_fold_under_their_root_which_takes_their_severity():
    hold = make_alert("hold")
    stall = make_alert("stall", evidence={"caused_by": ["gone", hold.id]})
    end = make_alert("end", severity="critical", evidence={"caused_by": [stall.id]})
    other = make_alert("other", count=99)
    assert by_root([end, other, stall, hold]) == [
        (hold, [end, stall], "critical"),
        (other, [], "warning"),
    ]


def test_causes_in_a_circle_hide_nothing():
    a, b = make_alert("a"), make_alert("b")
    circle = [revise(a, evidence={"caused_by": [b.id]}), revise(b, evidence={"caused_by": [a.id]})]
    assert [problem.root for problem in by_root(circle)] == circle


def test_only_the_engine_says_what_is_a_command():
    assert split_advice(make_alert(advice="Restore x: condor_rm -all")).command == ""
    alert = make_alert(evidence={"command": "condor_release 7.0"})
    assert split_advice(alert) == ("Restore ref.fa, then:", "condor_release 7.0", "")


def test_the_site_page_stays_small_with_5000_workflows_and_finds_any_of_them():
    snapshot = SiteSnapshot()
    snapshot.put_workflows(make_workflow(f"w{n}", owner=f"u{n % 50}") for n in range(5000))
    snapshot.add_alerts(make_alert(f"w{n}", owner=f"u{n % 50}") for n in range(0, 5000, 5))

    def listed(**query):
        return re.findall(r'class="name".*?>(w\d+)\.dag<', site(snapshot, **query))

    assert len(site(snapshot)) < 100_000
    assert "1,000 problems need attention" in site(snapshot)
    assert listed(q="W4321.DAG") == ["w4321"]
    assert listed(q="align_0 w4325.") == ["w4325"]  # by a job of its alert
    assert len(listed(owner="u1", workflows="500")) == 100  # and not u10's
    assert listed(owner="u1", severity="warning") == []
    assert len(listed(workflows="99999999999")) == 1000


@pytest.mark.parametrize(
    ("unheard", "lag", "flags", "health", "verdict"),
    [
        (0, 0, {}, "live", "All is well"),
        (0, 3600, {}, "behind", "1 source is behind"),
        (600, 0, {"closed": True}, "closed", "All is well"),
        (600, 0, {}, "silent", "1 source is not reporting"),
        (0, 0, {"expired": True}, "silent", "1 source is not reporting"),
        (0, 0, {"parked": True}, "parked", "1 source is not reporting"),
    ],
)
def test_a_source_shows_its_health(unheard, lag, flags, health, verdict):
    snapshot, seen = SiteSnapshot(), make_workflow().time - timedelta(seconds=unheard)
    clock = seen - timedelta(seconds=lag)
    snapshot.put_source("ap1", SourceStatus(source="ap1", seen=seen, clock=clock, **flags))
    assert f'<span class="badge {health}">' in site(snapshot)
    assert f"<h1>{verdict}</h1>" in site(snapshot)


def test_a_snapshot_that_is_incomplete_does_not_say_that_all_is_well():
    snapshot = SiteSnapshot()
    snapshot.put_workflows([make_workflow()])
    snapshot.set_notice("alerts", "Kafka does not answer")
    assert "Kafka does not answer" in site(snapshot) and "All is well" not in site(snapshot)


def test_rates_are_jobs_a_minute_with_quiet_steps_as_zero():
    workflow = make_workflow()
    rates = windowed_rates(workflow)
    assert rates.window == 60
    assert rates.by_event["submitted"] == [0, 5, *[0] * 10]
    assert rates.by_event["succeeded"].index(3) == 7
    assert rates.times[7] - rates.times[0] == 420


def test_an_alert_has_a_page_while_its_explanation_is_slow_or_fails():
    alert, snapshot, may_end = make_alert(), SiteSnapshot(), threading.Event()

    def find(alert_id):
        may_end.wait()
        raise UnreachableError("Kafka is away.")

    snapshot.add_alerts([alert])
    url, path = Server(DashboardSettings(port=0), snapshot, find, None).url, f"/alert?id={alert.id}"
    page = fetch(url, path).text
    assert alert.advice in page and "Reading the jobs" in page
    may_end.set()
    wait_until(lambda: "Kafka is away." in fetch(url, path).text)


@pytest.mark.parametrize(
    ("fields", "plots"),
    [
        ({"series": Series(10, []), "types": [], "total": 0, "done": 0, "rates": {}}, 0),
        ({"series": Series(1, [[5, 1, 0, 0, 0, 0]]), "types": [TypeStatus("t", 1, [0], None)]}, 3),
        ({"types": [TypeStatus(f"t{n}", 9, [1e7 * n], 1e9) for n in range(99)]}, 4),
    ],
    ids=["empty", "decades long", "many types"],
)
def test_odd_workflows_have_a_page(fields, plots):
    page = Pages(SiteSnapshot().view(), None).workflow(make_workflow(**fields))
    assert page.count("<figure") == plots and len(page) < 100_000


def _watch_for_days(days, also=lambda now: []):
    """Each day has a new workflow, in which a job fails."""
    engines = LocalEngines(DetectionSettings(), live=True, timelines=True)
    for day in range(days):
        script = Script(workflow=f"day{day}", start=START + day * 86400)
        transitions = script.run(2) + script.run(1, cause="exit_code")
        for each in transitions:
            each.job = each.job and f"{day + 1}{each.job}"
        ended = Transition(script.now, Event.WORKFLOW_ENDED, workflow=f"day{day}", exit_code=1)
        engines.process("ap1", [*also(script.now), *transitions, ended, *script.tick(80_000)])
        engines.refresh()
    return engines


def _objects_in(*roots):
    seen, todo = set(), list(roots)
    while todo:
        if id(each := todo.pop()) not in seen and not callable(each):
            seen.add(id(each))
            todo += gc.get_referents(each)
    return len(seen)


def test_what_watch_keeps_for_its_pages_levels_off(monkeypatch):
    monkeypatch.setattr(snapshots, "KEPT_RUNS", 100)
    early, late = (
        _objects_in(each.snapshot, each.recent, each.transitions)
        for each in map(_watch_for_days, (150, 300))
    )
    assert late < 1.02 * early


def test_a_job_that_is_held_for_months_keeps_its_pages():
    script = Script(workflow="stuck")
    declared, submitted, started = script.start(1)
    held = replace(started, event=Event.HELD, code=13, reason="No such file")
    first_day = iter([[declared, submitted, held]])

    def also(now):
        script.now = now
        return next(first_day, []) + script.run(1)

    engines = _watch_for_days(150, also)
    view = engines.snapshot.view()
    [alert] = [each for each in view.firing if each.kind == "job_held"]
    steps = engines.recent.explanation(alert.id).jobs[0].steps
    assert [step.event for step in steps] == ["submitted", "held"]
    assert held in engines.transitions.feed(view.workflows["ap1", "stuck"])()
    assert ("ap1", "day0") not in view.workflows
