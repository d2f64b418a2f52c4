import socket
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import pytest

from condorwatch.consumers.dashboard.server import USUAL_PORT, Server
from condorwatch.consumers.live_state.recent_events import RecentEvents
from condorwatch.consumers.live_state.snapshot import SiteSnapshot
from condorwatch.errors import InputError
from condorwatch.schema.status import SourceStatus
from condorwatch.settings.dashboard import DashboardSettings
from condorwatch.settings.load import load_settings
from tests.support.alerts import make_alert
from tests.support.views import fetch, make_workflow

TOKEN = "0123456789abcdef"
MINE = make_alert("mine", host="node7")
THEIRS = make_alert("hidden", owner="zelda", source="zsource", host="node7")
INCIDENT = make_alert("incident", owner=None, workflow=None, summary="zelda is hit", host="node7")
MY_FLOW = make_workflow("mine")
THEIR_FLOW = make_workflow("hidden", owner="zelda", source="zsource")
THEIR_CHILD = make_workflow("hidden-child", owner="zelda", parent=MY_FLOW.id)
MY_PAGES = ["/", f"/workflow?source=ap1&id={MY_FLOW.id}", f"/alert?id={MINE.id}"]
THEIR_PAGES = [
    f"/workflow?source=zsource&id={THEIR_FLOW.id}",
    f"/alert?id={THEIRS.id}",
    f"/alert?id={INCIDENT.id}",
]


def serve(**settings):
    snapshot = SiteSnapshot()
    snapshot.add_alerts([MINE, THEIRS, INCIDENT])
    snapshot.put_workflows([MY_FLOW, THEIR_FLOW, THEIR_CHILD])
    for name in ("ap1", "zsource"):
        snapshot.put_source(name, SourceStatus(source=name, clock=MY_FLOW.time))
    chosen = DashboardSettings(**{"port": 0} | settings)
    return Server(chosen, snapshot, RecentEvents(snapshot, 10).explanation, None).url


def test_by_default_it_is_on_loopback_read_only_and_under_a_strict_policy():
    url = serve()
    assert url.startswith("http://127.0.0.1:")
    for path in MY_PAGES + THEIR_PAGES:
        response = fetch(url, path)
        policy = response.headers["Content-Security-Policy"]
        assert response.status == 200
        assert policy.startswith("default-src 'none'") and "unsafe" not in policy
    assert fetch(url, method="POST").status == 405
    assert fetch(url, "/alert?id=none").status == fetch(url, "/other").status == 404


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:9999", 200),
        ("[::1]:80", 200),
        ("Watch.Example.org.", 200),
        ("other.example.org", 421),
        ("localhost.example.org", 421),
        ("127.0.0.1.example.org", 421),
    ],
)
def test_the_host_header_is_checked(host, status):
    response = fetch(serve(allowed_hosts="watch.example.org"), headers=[("Host", host)])
    assert (response.status, "mine.dag" in response.text) == (status, status == 200)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"host": "0.0.0.0"}, "token_file or dashboard.trusted_proxies"),
        ({"token": "short"}, "at least 16"),
        ({"token": ""}, "at least 16"),
        ({"token_file": "no-such-file"}, "Cannot read dashboard.token_file"),
    ],
)
def test_unsafe_settings_are_refused(settings, words):
    with pytest.raises(InputError, match=words):
        serve(**settings)


def test_a_proxy_must_be_given_by_address():
    with pytest.raises(InputError, match="does not appear to be"):
        load_settings(environ={"CONDORWATCH_DASHBOARD_TRUSTED_PROXIES": "::1, proxy.example.org"})


def test_a_token_guards_every_page(tmp_path):
    (tmp_path / "token").write_text(f"\ufeff{TOKEN}\r\n")
    url = serve(token_file=str(tmp_path / "token"))
    cookie = fetch(url, f"/?token={TOKEN}").headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    for path in MY_PAGES:
        for wrong in ([], [("Authorization", "Bearer é" + TOKEN)], [("X-Forwarded-User", "alice")]):
            response = fetch(url, path, wrong)
            assert response.status == 401 and "mine.dag" not in response.text
        assert fetch(url, path, [("Authorization", f"Bearer {TOKEN}")]).status == 200
        assert fetch(url, path, [("Cookie", cookie.partition(";")[0])]).status == 200
    assert fetch(url, "/healthz").text == "ok\n"


def test_a_proxy_limits_people_to_their_own_on_every_page():
    url = serve(trusted_proxies="127.0.0.0/8", admins=("root",))
    alice, root = [("X-Forwarded-User", "alice")], [("X-Forwarded-User", "root")]
    secrets = ("zelda", "zsource", "hidden.dag", "hidden-child", "problem hidden")
    for path in MY_PAGES:
        assert any(secret in fetch(url, path, root).text for secret in secrets)
        text = fetch(url, path, alice).text
        assert "mine.dag" in text
        assert not [secret for secret in secrets if secret in text]
    assert "hidden.dag" not in fetch(url, "/?owner=zelda&q=hidden", alice).text
    for path in THEIR_PAGES:
        assert (fetch(url, path, alice).status, fetch(url, path, root).status) == (404, 200)
    assert fetch(url).status == fetch(url, "/", root + alice).status == 403


def test_only_a_trusted_proxy_is_believed():
    url = serve(trusted_proxies="127.0.0.2", admins="root")
    assert fetch(url, "/", [("X-Forwarded-User", "root")]).status == 403


def test_a_busy_port_is_an_error_only_if_it_was_asked_for():
    with ExitStack() as held:
        with suppress(OSError):  # it is busy already
            held.enter_context(socket.create_server(("127.0.0.1", USUAL_PORT)))
        url = serve(port=None)
        assert urlsplit(url).port != USUAL_PORT and fetch(url).status == 200
    with pytest.raises(InputError, match="Address already in use"):
        serve(port=urlsplit(url).port)
