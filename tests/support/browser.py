"""Headless Chromium. A page fails its test if it logs an error or asks another host."""

import re
import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import expect, sync_playwright

from tests.support.needs import need

PHONE = {"width": 390, "height": 844}
DESKTOP = {"width": 1280, "height": 900}
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# A table of jobs has a hundred links, of which the first two are enough.
_LINKS = "a[href]:not([data-facet]):not(.jobs tr:nth-child(n+3) a):visible"

expect.set_options(timeout=60_000)


@contextmanager
def chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    program = next(filter(None, map(shutil.which, names)), None)
    need(program, "Chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_FLAGS)
        yield browser
        browser.close()


@contextmanager
def watched_page(browser, **options):
    context = browser.new_context(**options)
    page, faults = context.new_page(), []

    def on_request(request):
        if urlsplit(request.url).hostname not in (None, "127.0.0.1"):
            faults.append(request.url)

    def on_message(message):
        # A test may stop the server under the page, or take its token away.
        if message.type == "error" and not re.search(
            "ERR_CONNECTION|status of 40[14]", message.text
        ):
            faults.append(message.text)

    page.on("request", on_request)
    page.on("console", on_message)
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    yield page
    context.close()
    assert not faults


def kind_of(address):
    where = urlsplit(address)
    return where.fragment.partition("-")[0] or where.path.rpartition("/")[2] or "site"


def every_page(page, start, most=100):
    """Shows each page that links lead to, up to `most` of a kind, and yields its address."""
    found = [start]
    for address in found:
        page.goto(address)
        page.evaluate("new Promise(requestAnimationFrame)")
        expect(page.locator("main")).not_to_contain_text(re.compile("Reading the [^.]*…"))
        yield address
        links = page.locator(_LINKS).evaluate_all(
            "links => links.map(link => new URL(link.getAttribute('href'), location).href)"
        )
        for link in links:
            if link not in found and sum(kind_of(each) == kind_of(link) for each in found) < most:
                found.append(link)


def next_update(page):
    """Waits until a served page has been brought up to date once more."""
    clock = page.locator("#updated")
    expect(clock).not_to_have_text(clock.text_content())
