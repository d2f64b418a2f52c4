"""Finish times, the alerts that are set apart, past runs and the report."""

import re
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from condorwatch.consumers.alerts import acknowledgements
from condorwatch.consumers.live_state.snapshot import SiteSnapshot
from condorwatch.schema.acknowledgements import Acknowledgement
from condorwatch.schema.status import SourceStatus
from condorwatch.schema.totals import Totals
from condorwatch.settings.kafka import KafkaSettings
from tests.support import alerts
from tests.support.alerts import make_alert, revise
from tests.support.pages import scanned, serve
from tests.support.processes import wait_until
from tests.support.run_rows import publish_runs, run_row
from tests.support.views import MARKUP, address_of, fetch, make_workflow


def acknowledged(alert, hours=1, note=""):
    now = datetime.now(UTC)
    until = now + timedelta(hours=hours)
    return Acknowledgement(
        alert=alert.id, severity=alert.severity, by="carol", note=note, time=now, until=until
    )


def test_only_what_needs_attention_is_counted(page):
    snapshot, now = SiteSnapshot(), datetime.now(UTC)
    snapshot.put_source("ap1", SourceStatus(source="ap1", clock=now, seen=now))
    snapshot.put_source("ap2", SourceStatus(source="ap2", clock=now, seen=now, closed=True))
    known, lapsed, old = make_alert("known"), make_alert("lapsed"), make_alert("old", source="ap2")
    snapshot.add_alerts([known, lapsed, old])
    snapshot.put_workflows([make_workflow("known")])
    snapshot.add_acknowledgements([acknowledged(known, note=MARKUP), acknowledged(lapsed, -1)])
    address = serve(snapshot)
    page.goto(address)
    expect(page.locator("h1")).to_have_text("1 problem needs attention")
    expect(page.locator(".tile.warning b")).to_have_text("1")
    for card, name in (("alerts", "lapsed"), ("stale", "old"), ("acknowledged", "known")):
        expect(page.locator(f"#{card} h3")).to_have_text([f"problem {name}"])
    expect(page.locator("#acknowledged .meta")).to_contain_text(MARKUP)
    expect(page.locator(".workflows td:last-child")).to_have_text("1 acknowledged")

    for change, headline in (
        (revise(lapsed, status="resolved"), "1 problem may still need attention"),
        (revise(old, status="resolved"), "Nothing is open but 1 acknowledged problem"),
        (revise(known, severity="critical"), "1 problem needs attention"),
    ):
        snapshot.add_alerts([change])
        assert f"<h1>{headline}</h1>" in fetch(address).text


def test_past_runs_are_chosen_by_owner_state_words_and_day(page, publish):
    snapshot = SiteSnapshot()
    for name, day, owner, state in (
        ("first", 1, "alice", "failed"),
        ("second", 2, "bob", "succeeded"),
        ("third", 3, "alice", "succeeded"),
    ):
        snapshot.put_run(
            run_row(name, datetime(2026, 3, day, 23, 59).astimezone(), owner, state=state)
        )
    page.goto(publish(snapshot))
    page.get_by_role("link", name="Runs").click()

    def expect_runs(*names):
        expect(page.locator(".runs .name:visible")).to_contain_text([f"{n}.sub" for n in names])
        expect(page.locator(".runs .name:visible")).to_have_count(len(names))

    form = page.locator(".filters:visible")
    expect_runs("third", "second", "first")
    form.locator("[name=until]").fill("2026-03-02")
    expect_runs("second", "first")
    form.locator("[name=owner]").select_option("alice")
    expect_runs("first")
    form.locator("[name=until]").fill("")
    form.locator("[name=since]").fill("2026-03-03")
    expect_runs("third")
    form.locator("[name=q]").fill("second")
    expect(page.locator(".blank:visible")).to_contain_text("No run")


def test_the_runs_of_logs_lead_to_their_workflow_and_make_a_report(page, publish):
    engines = scanned("subdag-failure")
    page.goto(publish(engines.snapshot, engines.recent))
    page.get_by_role("link", name="Report").click()
    runs = len(engines.snapshot.view().workflows)
    expect(page.locator(".tile:visible b").first).to_have_text(str(runs))
    expect(page.locator("figure svg:visible")).to_have_count(1)
    page.get_by_role("link", name="Runs").click()
    link = page.locator(".runs .name a").first
    name = link.text_content()
    link.click()
    expect(page.locator("h1:visible")).to_contain_text(name)


def test_a_period_that_makes_no_sense_is_explained():
    address = serve(SiteSnapshot())
    for query, words in (
        ("since=yesterday", "yesterday is not a day"),
        ("until=0001-01-01", "is not a day since 1971"),
        ("since=2026-03-02&until=2026-03-01", "the period is empty"),
        ("since=9000-01-01", "has not come yet"),
    ):
        for name in ("runs", "report"):
            wait_until(lambda path=f"/{name}?{query}", w=words: w in fetch(address, path).text)


def test_runs_and_acknowledgements_come_from_their_topics(page, spawn, brokers, prefix):
    kafka, now = KafkaSettings(brokers, prefix), datetime.now(UTC)
    alerts.publish(kafka, alert := make_alert())
    acknowledgements.publish(kafka, acknowledged(alert))
    ages = {"old": 9, "recent": 2, **{f"run{n}": 1 for n in range(50)}}
    totals = Totals(slot_hours=2, slot_hours_lost=1)
    publish_runs(kafka, [run_row(n, now - timedelta(a), totals=totals) for n, a in ages.items()])
    page.goto(address_of(spawn("dashboard", "--port", 0, "--brokers", brokers, "--prefix", prefix)))
    expect(page.locator("#acknowledged h3")).to_have_text(["problem a"])
    page.get_by_role("link", name="Runs").click()
    expect(page.locator("#runs h2")).to_contain_text("51 runs")
    page.get_by_role("link", name="Show more").click()
    expect(page.locator(".runs .name").last).to_contain_text("recent.sub")
    expect(page.locator(".runs code").last).to_have_text("condorwatch explain recent")
    page.get_by_role("link", name="Report").click()
    expect(page.locator(".tile b")).to_have_text([re.compile(n) for n in ("51", "102", "51")])
