"""The Site page's search, filters and counts, both from the server and in a saved file."""

from playwright.sync_api import expect

from condorwatch.consumers.live_state.snapshot import SiteSnapshot
from condorwatch.schema.status import SourceStatus
from tests.support.alerts import make_alert
from tests.support.views import make_workflow


def site_of(alerts, workflows):
    snapshot = SiteSnapshot()
    snapshot.add_alerts(alerts)
    snapshot.put_workflows(workflows)
    for each in workflows:
        snapshot.put_source(each.source, SourceStatus(source=each.source, clock=each.time))
    return snapshot


def test_an_alert_is_found_by_all_that_it_knows(page, publish):
    evidence = {
        "hosts": ["ep1.example.org", "ep2.example.org"],
        "subjects": ["/in/first.fa", "/in/second.fa"],
        "file": "/logs/align_7.err",
        "line": "KeyError: 'Probe'",
        "reason": "Transfer input files failure",
    }
    alerts = [make_alert("a", evidence=evidence), make_alert("b")]
    page.goto(publish(site_of(alerts, [make_workflow("a", batch="Survey-9"), make_workflow("b")])))
    found = page.locator(".open-alerts h3:visible, .workflows .name a:visible")
    for text in ("EP2.example", "second.fa", '"align_7.err"', "keyerror: 'probe'", "survey-9"):
        page.get_by_role("searchbox").fill("nothing-has-this")
        expect(found).to_have_count(0)
        page.get_by_role("searchbox").fill(text)
        expect(found).to_have_text(["problem a", "a.dag"])


def test_each_count_is_of_the_rows_that_it_opens(page, publish):
    causes = ["exit_code"] * 4 + ["out_of_memory"] * 3
    owners = [{"owner": name, "source": f"{name}-ap"} for name in ("alice", "bob")]
    alerts = [
        make_alert(f"w{n}", kind="job_failed", cause=cause, **owners[n % 2])
        for n, cause in enumerate(causes)
    ]
    workflows = [
        make_workflow(f"w{n}", state="removed" if n < 3 else "failed", **owners[n % 2])
        for n in range(7)
    ]
    page.goto(publish(site_of(alerts, workflows)))
    problems, chips = page.locator(".open-alerts .problem:visible"), page.locator(".chip:visible")
    removed = page.locator(".tile.removed")
    expect(chips).to_have_text(["job failed 4", "out of memory 3"])
    expect(removed.locator("b")).to_have_text("3")
    chips.first.click()
    expect(problems).to_have_count(4)
    page.get_by_role("combobox", name="owner").select_option("bob")
    expect(chips).to_have_text(["job failed 2", "out of memory 1"])
    expect(problems).to_have_count(2)
    expect(page.locator(".tile.warning b")).to_have_text("2")
    expect(page.locator(".source h3:visible")).to_have_text(["bob-ap"])
    expect(removed.locator("b")).to_have_text("1")
    removed.click()
    expect(page.locator(".workflows .name a:visible")).to_have_text(["w1.dag"])


def test_under_a_failing_host_an_owner_sees_only_their_own_alerts(page, publish):
    host = make_alert(
        "host",
        kind="host_failing",
        owner=None,
        workflow=None,
        evidence={"owners": ["alice", "bob"]},
    )
    led_to = {"caused_by": [host.id]}
    alerts = [make_alert(f"a{n}", count=9, evidence=led_to) for n in range(3)]
    alerts.append(make_alert("b", owner="bob", evidence=led_to))
    page.goto(publish(site_of([host, *alerts], [make_workflow("b", owner="bob")])))
    consequences = page.locator(".open-alerts .consequence:visible")
    expect(consequences.first).to_contain_text("in a0.dag of alice")
    page.get_by_role("combobox", name="owner").select_option("bob")
    expect(consequences).to_have_text(["led to: problem b in b.dag of bob"])
    expect(page.locator(".open-alerts h3:visible")).to_have_text(["problem host"])
