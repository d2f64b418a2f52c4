import pytest

from tests.support.browser import chromium, watched_page
from tests.support.pages import save, serve


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with watched_page(browser, permissions=["clipboard-read"]) as page:
        yield page


@pytest.fixture(params=["served", "saved"])
def publish(request, tmp_path):
    """Gives the address of a snapshot's Site page. The test runs once for each kind of page."""
    if request.param == "served":
        return serve
    return lambda snapshot, *parts: save(snapshot, tmp_path, *parts)
