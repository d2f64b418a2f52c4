"""An open page follows the logs, and leaves alone what its visitor is doing."""

import re
from collections import Counter

from playwright.sync_api import expect

from condorwatch.consumers.live_state.snapshot import SiteSnapshot
from tests.support.alerts import make_alert, revise
from tests.support.browser import PHONE, next_update
from tests.support.pages import serve
from tests.support.views import address_of, log_events, make_workflow

SELECTION = "getSelection().toString().trim()"
STATES = {"000": "idle", "001": "running", "012": "held", "013": "idle"}


def test_a_selection_neither_stops_an_update_nor_is_lost(page):
    snapshot = SiteSnapshot()
    snapshot.put_workflows([make_workflow()])
    snapshot.add_alerts([make_alert("note", severity="info")])
    page.goto(serve(snapshot))
    expect(page.locator("h1")).to_have_text("All is well")
    page.locator("h1").dblclick(position={"x": 10, "y": 10})
    snapshot.add_alerts([make_alert("held")])
    expect(page.locator("h1")).to_have_text("1 problem needs attention")

    page.locator(".problem", has_text="problem note").get_by_text("alice").dblclick(
        position={"x": 5, "y": 5}
    )
    snapshot.add_alerts([make_alert("worse", severity="critical")])
    expect(page.locator("#alerts h3")).to_have_text(
        ["problem worse", "problem held", "problem note"]
    )
    assert page.evaluate(SELECTION) == "alice"

    page.locator(".workflows .name a").click()
    page.locator(".standing p").first.select_text()
    snapshot.put_workflows([make_workflow(done=9)])
    expect(page.locator(".standing")).to_contain_text("9 of 10 done")


def test_the_focus_stays_on_its_alert_wherever_that_moves(page):
    snapshot, mine = SiteSnapshot(), make_alert("mine", count=5)
    snapshot.add_alerts([make_alert("above", count=9), mine, make_alert("below")])
    page.goto(serve(snapshot))
    page.get_by_role("link", name="problem mine").focus()
    for record, listed in (
        (make_alert("new", severity="critical"), ["new", "above", "mine", "below"]),
        (make_alert("below", revision=2, count=99), ["new", "below", "above", "mine"]),
        (revise(mine, status="resolved"), ["new", "below", "above"]),
    ):
        snapshot.add_alerts([record])
        expect(page.locator("#alerts h3")).to_have_text([f"problem {name}" for name in listed])
        assert page.evaluate("document.activeElement.textContent") == "problem mine"


def test_tables_and_plots_stay_scrolled_on_a_phone(page):
    def assert_stay_scrolled(boxes, *alerts, done):
        scroll = "boxes => boxes.map(box => box.scrollLeft)"
        page.locator(".scroll").evaluate_all("all => all.forEach(box => box.scrollLeft = 120)")
        assert page.locator(".scroll").evaluate_all(scroll) == [120] * boxes
        snapshot.add_alerts(alerts)
        snapshot.put_workflows([make_workflow(done=done)])
        expect(page.get_by_role("progressbar")).to_have_attribute("aria-valuenow", str(done))
        assert page.locator(".scroll").evaluate_all(scroll) == [120] * boxes

    snapshot = SiteSnapshot()
    snapshot.put_workflows([make_workflow()])
    page.set_viewport_size(PHONE)
    page.goto(serve(snapshot))
    assert_stay_scrolled(1, make_alert("other"), done=4)
    page.locator(".workflows .name a").click()
    expect(page.locator(".standing")).to_be_visible()
    assert_stay_scrolled(page.locator(".scroll").count(), make_alert(), done=5)


def test_what_is_typed_and_what_is_unfolded_outlast_an_update(page):
    snapshot, root = SiteSnapshot(), make_alert("root")
    led_to = {"caused_by": [root.id]}
    snapshot.add_alerts([root, *(make_alert(f"w{n}", evidence=led_to) for n in range(5))])
    page.goto(serve(snapshot))
    page.get_by_text("and 2 more").click()
    page.get_by_role("searchbox").press_sequentially("problem ")
    next_update(page)
    page.keyboard.type("w")
    expect(page.get_by_role("searchbox")).to_have_value("problem w")
    expect(page.locator(".consequence:visible")).to_have_count(5)


def states_in(log):
    """Each job's state by its last event, read from the log without condorwatch."""
    states = {}
    for code, job, text in re.findall(
        r"^(\d{3}) \((.*?)\)(.*?)^\.\.\.", log.read_text(), re.M | re.S
    ):
        states[job] = STATES.get(code) or ("succeeded" if "value 0" in text else "failed")
    return Counter(states.values())


def test_the_numbers_are_those_of_the_log_while_a_run_grows(page, spawn, tmp_path):
    log = log_events(tmp_path / "jobs.log", "submitted")
    site, workflow = page, page.context.new_page()
    site.goto(address_of(spawn("watch", log, "--web", "--port", 0)))
    workflow.goto(site.locator(".workflows .name a").evaluate("link => link.href"))
    jobs = page.context.new_page()
    jobs.goto(workflow.url.replace("/workflow?", "/jobs?"))
    for step in (
        {"submitted": range(1, 12), "started": range(8)},
        {"succeeded": range(3), "held": [3, 4], "submitted": range(12, 15)},
        {"failed": [5], "released": [3], "started": range(8, 15)},
        {"released": [4], "started": [3, 4], "succeeded": [3, 4, *range(6, 15)]},
    ):
        for event, procs in step.items():
            for proc in procs:
                log_events(log, event, proc=proc)
        truth = states_in(log)
        done, total = truth["succeeded"], truth.total()
        columns = [str(truth[state]) for state in ("idle", "running", "held", "failed")]
        expect(site.locator(".workflows td.number")).to_have_text([f"{done} / {total}", *columns])
        expect(workflow.locator(".standing p").first).to_have_text(f"{done} of {total} done")
        order = ("succeeded", "running", "held", "failed", "idle")
        expect(workflow.locator(".standing .legend span")).to_have_text(
            [f"{truth[state]} {state}" for state in order if truth[state]]
        )
        worst_first = ("failed", "held", "running", "idle", "succeeded")
        expect(jobs.locator(".jobs .badge")).to_have_text(
            [state for state in worst_first for _ in range(truth[state])]
        )
        restarted = 2 if done == 14 else 0  # their last attempts may be only a part of the work
        expect(workflow.locator(".mark.run")).to_have_count(done - restarted)
        expect(workflow.locator(".mark.ongoing")).to_have_count(truth["running"])
    assert truth == {"succeeded": 14, "failed": 1}


def test_a_timeline_follows_the_log_though_its_alert_does_not_change(page, spawn, tmp_path):
    log = log_events(tmp_path / "jobs.log", "submitted", "held", "released", age=9)
    page.goto(address_of(spawn("watch", log, "--web", "--port", 0)))
    page.locator(".problem h3 a").click()
    expect(page.locator(".timeline")).to_contain_text("released")
    log_events(log, "started")
    expect(page.locator(".timeline")).to_contain_text("node7.example.org", timeout=20_000)
