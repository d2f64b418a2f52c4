"""The pages in headless Chromium: from Kafka, from `watch --web` and from a saved file."""

import subprocess

from playwright.sync_api import expect

from condorwatch.broker import clients
from condorwatch.broker.topics import Topics
from condorwatch.consumers.live_state.snapshot import SiteSnapshot
from condorwatch.schema.alerts import JobRef, WorkflowRef
from condorwatch.schema.status import SourceStatus, TypeStatus
from condorwatch.settings.kafka import KafkaSettings
from tests.support.alerts import make_alert, revise
from tests.support.browser import PHONE, every_page
from tests.support.pages import save, scanned, serve
from tests.support.runs import RUNS
from tests.support.views import COMMAND, MARKUP, address_of, fetch, log_events, make_workflow


def assert_no_markup(page):
    assert page.locator("img, main script").count() == 0
    assert page.locator("script").count() == 1


def test_a_hold_goes_from_a_log_through_kafka_to_every_page(page, spawn, brokers, prefix, tmp_path):
    kafka = ("--brokers", brokers, "--prefix", prefix)
    dashboard = spawn("dashboard", *kafka, "--port", 0)
    page.goto(address_of(dashboard))
    expect(page.locator("h1")).to_have_text("Nothing to show yet")
    expect(page.locator("#notices")).to_contain_text("There is no topic")

    log = log_events(tmp_path / "jobs.log", "submitted", "started")
    spawn("worker", *kafka)
    spawn("ship", log, *kafka, "--name", "ap1")
    expect(page.locator("h1")).to_have_text("All is well")
    expect(page.locator(".source .badge")).to_have_text("live")
    expect(page.locator(".source")).to_contain_text("last heard")

    with clients.producer(KafkaSettings(brokers=brokers)) as producer:
        for topic in (Topics(prefix).alerts, Topics(prefix).workflows):
            producer.send(topic, b"not JSON", b"junk").get(60)
    log_events(log, "held", reason=MARKUP)
    expect(page.locator("h1")).to_have_text("1 problem needs attention")
    page.locator(".workflows .name a").click()
    expect(page.locator("#rates a.mark.warning").first).to_be_attached()
    assert_no_markup(page)
    page.locator("#rates a.mark.warning circle").first.click()
    expect(page.locator(".timeline")).to_contain_text(MARKUP)
    expect(page.locator(".timeline")).to_contain_text("node7.example.org")
    assert_no_markup(page)

    log_events(log, "released")
    expect(page.locator("h1 .badge")).to_have_text("resolved")
    assert dashboard.stop() == 0
    expect(page.locator(".offline")).to_be_visible()


def test_watch_serves_the_pages_to_whoever_has_its_link(page, spawn, tmp_path):
    log = log_events(tmp_path / "jobs.log", "submitted", "started", "held", reason=MARKUP)
    url = address_of(spawn("watch", log, "--web", "--port", 0))
    assert fetch(url).status == 401
    page.goto(url)
    page.locator(".problem h3 a").click()
    expect(page.locator(".timeline")).to_contain_text(MARKUP)
    page.go_back()
    assert "token" not in page.url


def test_a_saved_file_has_every_page_and_its_own_search(page, tmp_path):
    runs = [RUNS / "recorded" / name for name in ("missing-input-transfer", "healthy-fan-out")]
    log = log_events(tmp_path / "jobs.log", "submitted", "held", reason=MARKUP)
    file = tmp_path / "report.html"
    scan = subprocess.run([*COMMAND, "scan", *runs, log, "--html", file], capture_output=True)
    assert scan.returncode == 1, scan.stderr
    page.goto(file.as_uri())
    rows = page.locator(".workflows tbody tr:visible")
    expect(rows).to_have_count(3)
    page.get_by_role("searchbox").fill("MISSING-input-transfer")
    expect(rows).to_have_count(1)
    rows.locator("a").click()
    expect(page.locator("figure svg:visible").first).to_be_visible()
    expect(page.get_by_role("searchbox")).to_be_hidden()
    page.locator(".problem h3 a:visible").first.click()
    expect(page.locator(".timeline:visible")).to_contain_text("held")
    page.locator(".brand").click()
    page.get_by_role("searchbox").fill("onerror")
    expect(page.locator(".problem:visible")).to_contain_text("Job 7.0")
    page.locator(".problem h3 a:visible").click()
    expect(page.locator(".timeline:visible")).to_contain_text(MARKUP)
    assert_no_markup(page)


def test_each_page_of_a_saved_file_has_its_own_title(page, tmp_path):
    snapshot = scanned("subdag-failure").snapshot
    titles = [page.title() for _ in every_page(page, save(snapshot, tmp_path))]
    assert len(set(titles)) == len(titles) == 3 + 2 * 3 + len(snapshot.view().alerts)
    assert "inner.dag (part2) · condorwatch" in titles


def test_a_token_with_a_plus_opens_the_pages_and_a_tab_says_when_it_is_no_longer_valid(page):
    token = "q83v+Zx/0123456789+A=="
    url = serve(SiteSnapshot(), token=token)
    assert fetch(url, "/", [("Authorization", f"bearer {token}")]).status == 200
    assert fetch(url, "/", [("Authorization", f"Basic {token}")]).status == 401
    page.goto(f"{url}?token={token}")
    page.reload()
    expect(page.locator("h1")).to_have_text("Nothing to show yet")
    (cookie,) = page.context.cookies()
    page.context.add_cookies([cookie | {"value": "that of an earlier start"}])
    expect(page.locator("main")).to_contain_text("no longer valid: open the address")
    expect(page.locator(".offline")).to_be_visible()
    page.context.add_cookies([cookie])
    expect(page.get_by_role("searchbox")).to_be_visible()
    expect(page.locator(".offline")).to_be_hidden()


def test_workflows_of_one_name_can_be_told_apart_on_a_phone(page):
    snapshot = SiteSnapshot()
    name = "a-rather-long-name-of-a-pipeline.dag"
    places = [("/a/one/run", "ap1"), ("/a/two/run", "ap1"), ("/a/two/run", "ap2")]
    snapshot.put_workflows(
        make_workflow(path + source, name=name, path=path, source=source) for path, source in places
    )
    page.set_viewport_size(PHONE)
    page.goto(serve(snapshot))
    labels = page.locator(".workflows .name small")
    assert sorted(labels.all_inner_texts()) == ["one/run", "two/run on ap1", "two/run on ap2"]
    for label in labels.all():
        label.scroll_into_view_if_needed()
        expect(label).to_be_in_viewport(ratio=0.99)


def test_markup_is_text_in_every_field_and_in_the_plots(page):
    odd = f"\"'></title></svg>{MARKUP}"
    named = dict.fromkeys(("source", "owner"), odd)
    workflow = make_workflow(
        id=odd, name=odd, path=odd, types=[TypeStatus("<img src=x>", 1, [5], 9)], **named
    )
    alert = make_alert(
        **dict.fromkeys(("id", "kind", "cause", "host", "summary", "advice", "engine"), odd),
        **named,
        workflow=WorkflowRef(odd, odd, odd),
        jobs=[JobRef(odd, odd)],
        evidence={"line": odd, "file": odd, "command": odd, odd: {odd: [odd, "\u202egpj.exe"]}},
    )
    snapshot = SiteSnapshot()
    snapshot.add_alerts([alert])
    snapshot.put_workflows([workflow])
    snapshot.put_source(odd, SourceStatus(source=odd, clock=workflow.time))
    page.goto(serve(snapshot))
    assert_no_markup(page)
    page.locator(".workflows .name a").click()
    expect(page.locator("h1")).to_contain_text(odd)
    expect(page.locator("a.mark title").first).to_have_text(odd)
    expect(page.locator(".run-times text.name")).to_have_text("<img src=x>")
    assert_no_markup(page)
    page.locator(".problem h3 a").click()
    expect(page.locator("blockquote")).to_have_text(odd)
    expect(page.locator("dl")).to_contain_text("\\u202egpj.exe")
    assert_no_markup(page)
    page.get_by_role("button", name="Copy").click()
    assert page.evaluate("navigator.clipboard.readText()") == odd


def test_filters_work_and_outlast_live_updates(page):
    snapshot, alert = SiteSnapshot(), make_alert("w3", severity="critical")
    snapshot.put_workflows(make_workflow(f"w{n}", owner=f"u{n % 2}") for n in range(60))
    snapshot.add_alerts([alert])
    page.goto(serve(snapshot))
    rows = page.locator(".workflows tbody tr")
    expect(rows).to_have_count(25)
    page.get_by_text("Show more").click()
    expect(rows).to_have_count(60)
    page.get_by_role("combobox", name="owner").select_option("u1")
    expect(page.locator("#workflows h2")).to_contain_text("30 of 60")
    page.get_by_role("searchbox").fill("w3")
    expect(rows).to_have_count(6)
    page.locator(".tile.critical").click()
    expect(rows).to_have_count(1)
    snapshot.add_alerts([revise(alert, status="resolved")])
    expect(page.locator("#workflows")).to_contain_text("No workflow fits")
    page.reload()
    expect(page.get_by_role("searchbox")).to_have_value("w3")
    expect(page.get_by_role("combobox", name="owner")).to_have_value("u1")
