"""The Jobs and Job pages, and what the Workflow page says of the finish and of usage."""

import re
import subprocess
from datetime import timedelta
from types import SimpleNamespace

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from condorwatch.consumers.dashboard.job_pages import JobSearch
from condorwatch.consumers.dashboard.pages import Pages
from condorwatch.consumers.live_state.kept_transitions import KeptTransitions
from condorwatch.consumers.live_state.local_engine import LocalEngines
from condorwatch.consumers.live_state.snapshot import SiteSnapshot
from condorwatch.consumers.live_state.workflow_jobs import WorkflowJobs
from condorwatch.schema.forecast import Difference, Finish, LastGoodRun
from condorwatch.settings.detection import DetectionSettings
from tests.support.pages import scanned, serve
from tests.support.runs import RUNS
from tests.support.streams import Script
from tests.support.views import COMMAND, make_workflow


def open_workflow(page, publish, engines):
    page.goto(publish(engines.snapshot, engines.recent, engines.transitions.feed))
    page.locator(".workflows .name a:visible").first.click()


def test_a_held_job_has_its_reason_its_attempt_and_its_usage(page, publish):
    open_workflow(page, publish, scanned("memory-hold"))
    expect(page.locator(".time-lost:visible")).to_contain_text("to holds")
    page.get_by_role("link", name="All jobs", exact=True).click()
    page.locator(".jobs .name a:visible").first.click()
    expect(page.locator("blockquote:visible")).to_contain_text(re.compile("memory", re.I))
    expect(page.locator(".attempts .badge:visible")).to_have_text(["held"])
    expect(page.locator("dl:visible")).to_contain_text("of 64 MB")


@pytest.mark.parametrize(
    ("run", "reason"),
    [
        ("pre-script", "The list includes 1 node that failed without a job."),
        ("rescue-rerun", "Nodes that a rescue file marks as done count as succeeded, but have no"),
        ("healthy-fan-out", None),
    ],
)
def test_the_jobs_page_says_why_its_counts_differ_from_the_workflows(run, reason):
    engines = scanned(run)
    view = engines.snapshot.view()
    [workflow] = view.workflows.values()
    jobs = WorkflowJobs(workflow, engines.transitions.feed)
    html = Pages(view, None).jobs(workflow, jobs, JobSearch({}))
    assert (reason or "with the worst first.</p>") in html


def test_scan_saves_every_kind_of_page(tmp_path):
    file = tmp_path / "pages.html"
    subprocess.run([*COMMAND, "scan", RUNS / "recorded" / "exit-code", "--html", file])
    kinds = set(re.findall(r'class="page" id="([a-z]+)', file.read_text()))
    assert kinds == {"site", "workflow", "jobs", "job", "alert", "runs", "report"}


def test_a_request_that_is_far_too_large_has_a_line_to_paste(page):
    engines = scanned("healthy-fan-out")
    [workflow] = engines.snapshot.view().workflows.values()
    stats = workflow.types[0]
    usage = replace(stats.usage, memory_mb=replace(stats.usage.memory_mb, requested=8192))
    engines.snapshot.put_workflows([replace(workflow, types=[replace(stats, usage=usage)])])
    open_workflow(page, serve, engines)
    expect(page.locator(".requests .use").first).to_have_text("5 MB of 8 GB")
    expect(page.locator(".requests code")).to_contain_text("request_memory = {128, 256}")


def test_jobs_are_listed_worst_first_and_chosen_by_host_and_state(page):
    script, engines = Script(), LocalEngines(DetectionSettings(), live=False, timelines=True)
    good, bad = script.run(120, host="wn1"), script.run(3, host="wn2", cause="exit_code")
    engines.process("ap1", [*good, *good, *bad, *script.run(2, host="wn2")])  # one is resent
    engines.refresh()
    open_workflow(page, serve, engines)
    page.get_by_role("link", name="All jobs", exact=True).click()
    states = page.locator(".jobs .badge")
    expect(states).to_have_text(["failed"] * 3 + ["succeeded"] * 97)
    page.get_by_role("link", name="Next").click()
    expect(states).to_have_count(25)
    page.get_by_role("combobox", name="Host").select_option("wn2")
    expect(page.locator(".job-states b")).to_have_text(["3", "2"])
    page.locator(".job-states a", has_text="succeeded").click()
    expect(states).to_have_text(["succeeded"] * 2)


def test_the_finish_is_in_the_list_and_on_the_plot(page):
    now = make_workflow().time
    times = (now + timedelta(minutes=minutes) for minutes in (20, 10, 40))
    slower = Difference("align", "run_seconds", 1500, 600)
    before = LastGoodRun(started=now - timedelta(days=1), seconds=3600, differences=(slower,))
    snapshot = SiteSnapshot()
    snapshot.put_workflows([make_workflow(time=now, finish=Finish(*times), last_good_run=before)])
    page.goto(serve(snapshot))
    expect(page.locator(".finish-time")).to_contain_text("in 10 to 40 min")
    page.locator(".workflows .name a").click()
    expect(page.locator(".finish")).to_contain_text("in 10 to 40 min")
    expect(page.locator(".area.interval")).to_have_count(1)
    expect(page.locator(".last-good-run")).to_contain_text("align runs for 25 min, against 10 min")


def test_a_feed_gives_each_transition_once_and_the_quietest_workflow_goes_first():
    kept, scripts = (
        KeptTransitions(most_bytes=100_000),
        {name: Script(workflow=name) for name in "ab"},
    )
    feed = kept.feed(make_workflow(id="a"))
    for jobs in (1, 300, 2):
        kept.add("ap1", transitions := scripts["a"].run(jobs))
        assert list(feed()) == transitions
    for _ in range(40):
        kept.add("ap1", scripts["b"].run(100))
    assert list(kept.feed(make_workflow(id="a"))()) == []
    assert list(kept.feed(make_workflow(id="b"))())


def test_the_search_for_jobs_takes_words_as_the_other_pages_do():
    row = SimpleNamespace(job="7.0", node="qc_006", type="qc", host=None, causes=("signal",))
    assert JobSearch({}, '"QC_006" signal').found([row]) == [row]
    assert JobSearch({}, "(").found([row]) == []
