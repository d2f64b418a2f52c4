"""axe-core checks each page that links lead to, so a new page is checked once it is linked."""

from datetime import UTC, datetime, timedelta

import pytest
from axe_playwright_python.sync_playwright import Axe

from condorwatch.schema.acknowledgements import Acknowledgement
from condorwatch.schema.status import SourceStatus
from tests.support.alerts import make_alert
from tests.support.browser import DESKTOP, PHONE, every_page, kind_of
from tests.support.pages import save, scanned, serve
from tests.support.views import make_workflow

WCAG_AA = {
    "runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"],
    "resultTypes": ["violations"],
}
# Colours do not depend on the width, nor the layout on the colours.
LOOKS = [("light", DESKTOP), ("dark", PHONE)]
# Which parts a page has. A page is checked if it is the first of its kind, or has a new part.
PARTS = """() => [...document.querySelectorAll("main *")]
    .filter(each => each.checkVisibility())
    .flatMap(each => [each.tagName, ...each.classList])"""


@pytest.fixture(scope="module")
def engines():
    engines = scanned("subdag-failure", "one-slow-job")
    states = ("running", "removed", "halted", "unknown")
    engines.snapshot.put_workflows(make_workflow(state, state=state) for state in states)
    root = make_alert("running")
    led_to = [make_alert(f"w{n}", evidence={"caused_by": [root.id]}) for n in range(4)]
    others = [make_alert(state, cause=state) for state in (*states[1:], "signal")]
    engines.snapshot.add_alerts([root, *led_to, *others])
    now = datetime.now(UTC)
    engines.snapshot.put_source("ap2", SourceStatus(source="ap2", clock=now, closed=True))
    engines.snapshot.add_alerts([make_alert("stale", source="ap2"), known := make_alert("known")])
    when = {"time": now, "until": now + timedelta(days=1)}
    engines.snapshot.add_acknowledgements(
        [Acknowledgement(alert=known.id, severity="warning", by="carol", **when)]
    )
    engines.snapshot.set_notice("kafka", "Kafka does not answer.")
    return engines


def violations(page):
    found = []
    for scheme, size in LOOKS:
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size(size)
        results = Axe().run(page, options=WCAG_AA)
        if results.violations_count:
            found.append(f"{page.url}, {scheme}, {size}: {results.generate_report()}")
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            found.append(f"{page.url} is wider than {size}")
    return found


def test_every_page_meets_wcag_aa_in_light_and_dark(page, engines, tmp_path):
    """A saved page has a served one's markup, so it is checked only for what is new in it."""
    checked, found = set(), []
    given = engines.recent, engines.transitions.feed
    for start in (serve(engines.snapshot, *given), save(engines.snapshot, tmp_path, *given)):
        kinds = set()
        for address in every_page(page, start, most=3):
            kinds.add(kind := kind_of(address))
            parts = {start, f"{kind} page", *page.evaluate(PARTS)}
            if not parts <= checked:
                checked |= parts
                found += violations(page)
        assert kinds >= {"site", "workflow", "jobs", "job", "alert", "runs", "report"}
    assert not found, "\n".join(found)


def test_a_refusal_meets_wcag_aa(page, engines):
    page.goto(serve(engines.snapshot, token="0123456789abcdef"))
    page.locator("body.stale").wait_for()
    assert violations(page) == []
