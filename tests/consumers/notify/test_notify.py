"""`condorwatch notify` as a process, on real Kafka."""

import re
from urllib.request import urlopen

import pytest

from tests.support.alerts import make_alert, publish, revise
from tests.support.processes import wait_until
from tests.support.receivers import Alertmanager, MailServer


@pytest.fixture
def configure(tmp_path):
    def write(**settings):
        lines = [f"{key} = {value!r}" for key, value in settings.items()]
        (file := tmp_path / "notify.toml").write_text("\n".join(["[notify]", *lines]))
        return ["notify", "--config", file, "--state-dir", tmp_path / "state"]

    return write


def test_nothing_is_lost_or_repeated_across_a_kill_and_an_outage(
    kafka, start, configure, web, tmp_path
):
    mail, manager = MailServer(), Alertmanager(tmp_path)
    arguments = configure(to=mail.url, webhook=web.url, alertmanager=manager.url, wait=0, resend=1)
    stays, ends, missed, over = map(make_alert, ("stays", "ends", "missed", "over"))
    history = [over, revise(over, status="resolved"), over]
    publish(kafka, *history, b"junk", stays, ends)

    with manager:
        notifier = start(*arguments)
        wait_until(lambda: len(manager.firing()) == 2 and "deliver to notify.to" in notifier.output)
        wait_until(lambda: len(re.findall("Delivered .* notify.webhook", notifier.output)) == 2)
        notifier.kill()
        notifier.wait()
    publish(kafka, revise(ends, status="resolved"), revise(stays, count=9), missed)

    with manager, mail:
        notifier = start(*arguments)
        expected = {stays.id, missed.id}
        wait_until(lambda: {each["labels"]["alert_id"] for each in manager.firing()} == expected)
        publish(kafka, live := make_alert("live", owner="bob"))

        def mailed():
            return "".join(message.get_content() for _, message in mail.mails)

        news = ["WARNING stays.dag", "RESOLVED ends.dag", "WARNING missed.dag", "WARNING live.dag"]
        wait_until(lambda: all(each in mailed() for each in news) and len(web.alerts) == 5)
        address = re.search(r"(http://\S+)/metrics", notifier.output)[1]
        assert urlopen(f"{address}/healthz").status == 200
        metrics = urlopen(f"{address}/metrics").read().decode()
        assert "condorwatch_notify_open_alerts 3.0" in metrics
        assert 'condorwatch_notify_failures_total{receiver="notify.webhook"} 0.0' in metrics
        assert notifier.stop() == 0

    assert "over.dag" not in mailed()
    assert sorted((each["id"], each["status"]) for each in web.alerts) == sorted(
        [(ends.id, "resolved"), *((each.id, "firing") for each in (stays, ends, missed, live))]
    )


def test_it_waits_for_a_worker_and_stops_cleanly(start, configure, web):
    notifier = start(*configure(webhook=web.url))
    wait_until(lambda: "Waiting for the topic" in notifier.output)
    assert notifier.stop() == 0


def test_a_test_message_and_missing_receivers(run, configure, web):
    assert run(*configure(webhook=web.url), "--test").stdout == "notify.webhook: delivered\n"
    assert web.alerts[0]["kind"] == "test"
    web.status = 403
    refused = run(*configure(webhook=web.url), "--test")
    assert (refused.exit_code, refused.stdout) == (3, "notify.webhook: failed: HTTP 403\n")
    nobody = run(*configure())
    assert (nobody.exit_code, "nobody to notify" in nobody.stderr) == (2, True)
