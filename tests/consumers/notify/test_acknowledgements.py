"""Known problems, in the notifier and in the commands."""

import json
from math import inf

import pytest

from condorwatch.schema.acknowledgements import Acknowledgement
from condorwatch.schema.alerts import to_datetime
from tests.consumers.notify.test_policy import HOUR, URL, ClockedNotifier
from tests.support.alerts import make_alert, publish, revise
from tests.support.processes import wait_until


def acknowledge(notifier, alert, seconds):
    now, until = to_datetime(notifier.now), to_datetime(notifier.now + seconds)
    known = Acknowledgement(
        alert=alert.id, severity=alert.severity, by="bob", time=now, until=until
    )
    notifier.policy.acknowledge([known], notifier.now)


def test_it_is_sent_again_once_when_the_time_runs_out(tmp_path):
    notifier, alert = ClockedNotifier(tmp_path), make_alert()
    notifier.offer(alert)
    assert notifier.after(11) == [alert]
    acknowledge(notifier, alert, HOUR)
    notifier.restart()
    notifier.offer(alert)
    assert notifier.after(HOUR - 5) + notifier.policy.take("", inf) == []
    assert notifier.after(10) == [alert]
    assert notifier.after(HOUR) == []


def test_only_a_greater_severity_and_the_end_get_through(tmp_path):
    notifier, alert = ClockedNotifier(tmp_path), make_alert()
    acknowledge(notifier, alert, HOUR)
    grown = revise(alert, count=9)
    worse = revise(grown, severity="critical")
    ended = revise(worse, status="resolved", severity="warning")
    heard = []
    for each in (alert, grown, worse, ended):
        notifier.offer(each)
        heard += notifier.after(11)
    assert heard + notifier.after(2 * HOUR) == [worse, ended]


def test_a_severe_spell_is_sent_only_once(tmp_path):
    notifier, alert = ClockedNotifier(tmp_path), make_alert()
    acknowledge(notifier, alert, HOUR)
    heard = []
    for severity in ("warning", "critical", "warning", "critical"):
        notifier.offer(alert := revise(alert, severity=severity))
        heard += notifier.after(11)
    assert [each.revision for each in heard] == [3]


def test_it_leaves_alertmanager_meanwhile(tmp_path):
    notifier, alert = ClockedNotifier(tmp_path, alertmanager=URL), make_alert()
    notifier.offer(alert)
    notifier.after(11)
    acknowledge(notifier, alert, HOUR)
    assert [each.status for each in notifier.after(1)] == ["resolved"]
    assert (notifier.after(HOUR - 10), notifier.after(20)) == ([], [alert])


def test_ack_holds_back_the_notifier_and_leaves_the_open_problems(kafka, run, start, web):
    known, other = make_alert("known"), make_alert("other")
    publish(kafka, known, other)
    assert "2 open problems" in run("alerts", "--open").stdout
    assert run("ack", known.id[:8], "--for", "2d", "--note", "ticket 7\x1b[2J").exit_code == 0
    shown = run("alerts", "--open").stdout
    assert "1 open problem " in shown
    assert shown.splitlines()[-1].endswith(": ticket 7\\x1b[2J")
    rows = map(json.loads, run("alerts", "--open", "--json").stdout.splitlines())
    assert [row["id"] for row in rows if "acknowledgement" in row] == [known.id]

    env = {"CONDORWATCH_NOTIFY_WEBHOOK": web.url, "CONDORWATCH_NOTIFY_WAIT": "0"}
    notifier = start("notify", env=env)
    wait_until(lambda: web.alerts)
    assert [each["id"] for each in web.alerts] == [other.id]
    assert run("ack", known.id, "--undo").exit_code == 0
    wait_until(lambda: [each["id"] for each in web.alerts] == [other.id, known.id])
    assert notifier.stop() == 0
    assert "2 open problems" in run("alerts", "--open").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ffff"], "No open alert"),
        ([make_alert().id, "--for", "400d"], "up to 365 days"),
        ([make_alert().id, "--undo"], "is not acknowledged"),
    ],
)
def test_a_mistake_is_explained(kafka, run, arguments, message):
    publish(kafka, make_alert())
    done = run("ack", *arguments)
    assert (done.exit_code, message in done.stderr) == (2, True)
