"""What the Workflow and Alert pages show of slow jobs and of failures."""

from datetime import timedelta

from playwright.sync_api import expect

from condorwatch.consumers.live_state.snapshot import SiteSnapshot
from condorwatch.schema.status import SlowRun, TypeStatus
from tests.support.alerts import revise
from tests.support.pages import scanned, serve
from tests.support.views import make_workflow


def open_workflow(page, address, name=""):
    page.goto(address)
    page.locator(".workflows .name:visible", has_text=name).first.locator("a").click()
    expect(page.locator(".standing:visible")).to_be_visible()


def x_of(page, mark):
    return float(page.locator(f".mark.{mark}:visible circle").get_attribute("cx"))


def test_a_slow_job_is_beyond_the_limit_on_both_pages(page, publish):
    open_workflow(page, publish(scanned("one-slow-job").snapshot))
    expect(page.locator(".mark.over:visible title")).to_have_text("292.0 ran 100 s")
    page.locator(".problem h3 a:visible", has_text="is slow").click()
    expect(page.locator("h1:visible")).to_contain_text("is slow")
    expect(page.locator(".mark.run:visible")).to_have_count(99)
    assert x_of(page, "over") > x_of(page, "limit")


def test_running_jobs_declared_limits_and_long_names_are_drawn(page):
    stem = "preprocess_and_align_the_reads_of_the_second_cohort_"
    names = [f"{stem}left", f"{stem}right", "ゲノム配列の前処理と品質管理を行うジョブ" * 2]
    slow = [SlowRun("7.1", 400, 200, running=True), SlowRun("7.2", 300, 200, running=False)]
    types = [TypeStatus(name, 1, [50], None) for name in (*names[1:], stem * 9 + "end")]
    types.append(
        TypeStatus(names[0], 2, [60, 300], 200, slow=slow, running=[90], declared_limit=900)
    )
    snapshot = SiteSnapshot()
    snapshot.put_workflows([make_workflow(types=types)])
    open_workflow(page, serve(snapshot))
    marks = ("ongoing:not(.over)", "limit", "over:not(.ongoing)", "over.ongoing", "declared")
    places = [x_of(page, mark) for mark in marks]
    assert places == sorted(set(places))
    expect(page.locator(".mark.run")).to_have_count(4)
    labels, frame = page.locator("text.name"), page.locator(".run-times svg").bounding_box()
    assert set(names) < set(labels.all_text_contents())
    expect(labels.filter(has_text="…")).to_contain_text("cohort_end")
    for box in (label.bounding_box() for label in labels.all()):
        assert frame["x"] <= box["x"] and box["x"] + box["width"] <= frame["x"] + frame["width"]


def test_a_failed_dag_has_its_command_to_copy_once(page):
    runs = ("exit-code", "post-script", "segfault", "black-hole", "time-limit-remove")
    snapshot = scanned(*runs).snapshot
    url = serve(snapshot)
    failed = [each for each in snapshot.view().ranked if each.state == "failed"]
    assert len(failed) >= len(runs)
    for each in failed:
        page.goto(f"{url}workflow?source={each.source}&id={each.id}")
        page.locator(".command", has_text="condor_submit_dag").get_by_role("button").click()
        assert page.evaluate("navigator.clipboard.readText()") == each.rerun


def test_a_failure_keeps_its_line_and_advice_after_its_alert_expires(page):
    snapshot = scanned("exit-code").snapshot
    snapshot.add_alerts(
        revise(
            each,
            status="resolved",
            time=each.time + timedelta(days=1),
            evidence=each.evidence | {"resolution": "expired"},
        )
        for each in snapshot.view().firing
    )
    open_workflow(page, serve(snapshot))
    expect(page.locator("blockquote")).to_have_text("invalid header in sample sheet")
    expect(page.locator(".advice").first).to_contain_text("trim_001.err")
    expect(page.locator(".command code")).to_contain_text("condor_submit_dag")


def test_a_failed_dag_has_its_command_when_its_alerts_are_no_longer_kept(page):
    snapshot = SiteSnapshot()
    snapshot.put_workflows([make_workflow(state="failed", rerun="condor_submit_dag a.dag")])
    open_workflow(page, serve(snapshot))
    expect(page.locator(".command code")).to_have_text("condor_submit_dag a.dag")


def test_a_failed_parent_names_the_inner_node_and_its_sub_dag(page, publish):
    open_workflow(page, publish(scanned("subdag-failure").snapshot), "samples.dag")
    problem = page.locator(".problem:visible")
    expect(problem.locator("h3")).to_contain_text("Node qc_006 failed: [E::main] truncated record")
    expect(problem.locator(".meta")).to_contain_text("inner.dag (part2)")
    expect(problem.locator(".command code")).to_contain_text("samples.dag")
    rows = page.locator(".workflows .name:visible")
    expect(rows).to_have_text(["inner.dag part2", "inner.dag part1"])
