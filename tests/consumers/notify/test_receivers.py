"""The dispatcher against real mail and web servers. `watch` uses it like this, without Kafka."""

import logging
import time
from contextlib import closing

import pytest
from apprise import Apprise

from condorwatch.consumers.notify.dispatcher import Dispatcher
from condorwatch.errors import InputError
from condorwatch.settings import Settings
from condorwatch.settings.notify import NotifySettings, Route
from tests.support.alerts import make_alert, revise
from tests.support.processes import wait_until
from tests.support.receivers import Alertmanager, WebServer

MARKUP = "<b>x</b> <!channel> <@U1> @here [a](http://b.invalid) <http://c.invalid|d> ````"


@pytest.fixture
def dispatcher(tmp_path):
    def build(wait=0, **notify):
        settings = Settings(state_dir=str(tmp_path), notify=NotifySettings(wait=wait, **notify))
        return closing(Dispatcher(settings))

    return build


@pytest.fixture
def deliver(dispatcher):
    """Closing delivers all that waits, so there is no need to poll."""

    def send(*alerts, **notify):
        with dispatcher(wait=600, **notify) as running:
            for alert in alerts:
                running.offer(alert)

    return send


def test_without_receivers_nothing_is_written(deliver, tmp_path):
    deliver(make_alert())
    assert not list(tmp_path.iterdir())


def test_each_owner_gets_their_own_mail_once(deliver, mail):
    alerts = make_alert("a"), make_alert("b", owner="bob", summary="naïve 作业")
    for _ in range(2):
        deliver(*alerts, to=mail.url, dashboard="https://watch.example.org/")
    (to_alice, first), (to_bob, second) = mail.mails
    assert (to_alice, to_bob) == (["alice@example.org"], ["bob@example.org"])
    assert second["Subject"] == "[condorwatch] WARNING b.dag: naïve 作业"
    assert alerts[0].advice in first.get_content()
    assert f"https://watch.example.org/alert?id={alerts[0].id}" in first.get_content()


def test_an_owner_name_cannot_redirect_mail(deliver, mail):
    owners = ["x@other.invalid,y", "x&bcc=y", "x%40other.invalid ", "x\n", "x&smtp=y#", "", None]
    deliver(make_alert(), *(make_alert(owner, owner=owner) for owner in owners), to=mail.url)
    assert [recipients for recipients, _ in mail.mails] == [["alice@example.org"]]


def test_an_unknown_owner_is_not_mailed_and_one_learned_late_is(deliver, mail):
    unknown, mistaken = make_alert("a", owner="nobody"), make_alert("b", owner="root")
    deliver(unknown, mistaken, to=mail.url)
    deliver(revise(unknown, owner="alice"), revise(mistaken, owner="bob"), to=mail.url)
    assert sorted(to for (to,), _ in mail.mails) == [
        f"{name}@example.org" for name in ("alice", "bob", "root")
    ]


def test_text_stays_text_in_mail(deliver, mail):
    deliver(make_alert(summary=f"x\r\nBcc: eve@other.invalid\r\n\r\n{MARKUP}"), to=mail.url)
    ((recipients, message),) = mail.mails
    assert recipients == ["alice@example.org"]
    assert "Bcc" not in message
    assert message.get_content_type() == "text/plain"
    assert MARKUP in message.get_content()


def test_text_stays_text_in_slack(deliver, web, monkeypatch):
    url = "slack://T000/B000/XXXX"
    monkeypatch.setattr(type(Apprise.instantiate(url)), "webhook_url", web.url)
    deliver(make_alert(summary=MARKUP), to=url)
    (attachment,) = web.posts[0]["attachments"]
    for text in (attachment["title"], attachment["text"]):
        assert "&lt;b&gt;x&lt;/b&gt;" in text
        assert "<" not in text
        assert "@here" not in text


def test_text_stays_text_in_mattermost_and_fits(deliver, web):
    alerts = [make_alert(n, summary=f"{MARKUP} {'long ' * 50}") for n in range(100)]
    deliver(*alerts, to=f"mmost://{web.address}/token")
    (post,) = web.posts
    before, inside, after = post["text"].split("```")
    assert (before, after) == ("[condorwatch] 100 alerts: 100 warning\n", "")
    assert "<b>x</b>" in inside
    assert "@here" not in inside
    assert len(post["text"]) <= 4000


def test_routes_choose_and_one_receiver_hears_once(deliver, web):
    bob, slow = make_alert("b", owner="bob"), make_alert("s", kind="job_slow", severity="info")
    both = make_alert("both", owner="bob", source="ap2", severity="critical")
    routes = (
        Route(webhook=web.url, owner=("bob", "carol")),
        Route(webhook=web.url, kind="job_slow", min_severity="info"),
        Route(webhook=web.url, source="ap2", min_severity="critical"),
    )
    deliver(make_alert("a"), make_alert("c", source="ap2"), slow, bob, both, routes=routes)
    assert [alert["id"] for alert in web.alerts] == [both.id, bob.id, slow.id]


def test_a_storm_becomes_a_digest_with_the_worst_first(dispatcher, mail):
    with dispatcher(wait=1.5, to=mail.url) as running:
        running.offer(make_alert("worst", severity="critical"))
        for number in range(99):
            running.offer(make_alert(number))
        wait_until(lambda: mail.mails)
    ((_, message),) = mail.mails
    assert message["Subject"] == "[condorwatch] 100 alerts: 1 critical, 99 warning"
    assert message.get_content().startswith("CRITICAL worst.dag")
    assert message.get_content().rstrip().endswith("and 50 more")


def test_a_steady_drip_is_limited_and_nothing_is_dropped(dispatcher, web):
    with dispatcher(webhook=web.url) as running:
        for number in range(5):
            running.offer(make_alert(number))
            wait_until(lambda number=number: len(web.posts) > number)
        for number in range(5, 8):
            running.offer(make_alert(number))
            time.sleep(0.3)
    assert [len(post["alerts"]) for post in web.posts] == [1, 1, 1, 1, 1, 3]


def test_failing_receivers_hold_up_no_other(dispatcher, web, mail, caplog):
    caplog.set_level(logging.DEBUG)
    web.status = 302
    mail.unknown.add("alice@example.org")
    with WebServer() as hung:
        hung.answering.clear()
        secret = [f"{hung.url}/s3cret", f"{web.url}?key=s3cret"]
        chat = f"mmost://{web.address}/s3cret"
        with dispatcher(webhook=tuple(secret), to=(mail.url, chat)) as running:
            running.offer(make_alert("a"))
            wait_until(lambda: hung.requests and caplog.text.count("Cannot deliver") >= 3)
            running.offer(make_alert("b", owner="bob"))
            wait_until(lambda: mail.mails)
            assert not hung.posts
            web.status = 200
            mail.unknown.clear()
            hung.answering.set()
            wait_until(lambda: (len(hung.alerts), len(web.posts), len(mail.mails)) == (2, 4, 2))
    assert "notify.webhook[1], and will try again: HTTP 302" in caplog.text
    assert "s3cret" not in caplog.text


@pytest.mark.parametrize(
    "setting",
    [
        {"to": "nonsense://s3cret"},
        {"to": "mailto://u:s3cret@127.0.0.1?from=a@example.org&to={user}"},
        {"webhook": "host/s3cret"},
        {"alertmanager": "http://host:s3cret"},
    ],
)
def test_a_bad_url_is_refused_without_quoting_it(deliver, setting, caplog):
    with pytest.raises(InputError, match=rf"notify\.routes\[0\]\.{next(iter(setting))}") as raised:
        deliver(routes=(Route(**setting),))
    assert "s3cret" not in f"{raised.value} {caplog.text}"


def test_filters_without_a_receiver_are_refused(deliver, web):
    with pytest.raises(InputError, match="only to its own receivers"):
        deliver(min_severity="critical", routes=(Route(webhook=web.url),))


def test_alertmanager_mirrors_an_alerts_life(dispatcher, tmp_path):
    with (
        Alertmanager(tmp_path) as manager,
        dispatcher(alertmanager=manager.url, resend=1) as running,
    ):

        def firing():
            return [(a["labels"]["severity"], a["annotations"]["count"]) for a in manager.firing()]

        running.offer(alert := make_alert(summary=MARKUP))
        (first,) = wait_until(manager.firing)
        assert first["labels"]["alert_id"] == alert.id
        assert "<!channel>" not in first["annotations"]["summary"]
        wait_until(lambda: manager.firing()[0]["endsAt"] > first["endsAt"])
        running.offer(alert := revise(alert, severity="critical", count=9))
        wait_until(lambda: firing() == [("critical", "9")], timeout=40)
        running.offer(revise(alert, status="resolved"))
        wait_until(lambda: not firing(), timeout=40)
