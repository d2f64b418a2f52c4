"""The message at the end of a run: when it is sent, and what it says."""

import time

import msgspec
import pytest

from condorwatch.broker import clients
from condorwatch.broker.topics import Topics, ensure_topics
from condorwatch.consumers.notify import run_message
from condorwatch.consumers.notify.delivery_log import DeliveryLog
from condorwatch.consumers.notify.ended_runs import EndedRunPolicy
from condorwatch.consumers.notify.receivers.base import EndedRun
from condorwatch.consumers.notify.routing import destinations
from condorwatch.errors import InputError
from condorwatch.schema.alerts import WorkflowRef, to_datetime
from condorwatch.schema.runs import RunRow
from condorwatch.schema.status import Counts, OpenAlert
from condorwatch.schema.totals import Totals
from condorwatch.settings.notify import NotifySettings
from tests.consumers.notify.test_policy import URL
from tests.support.alerts import make_alert, publish
from tests.support.processes import wait_until


def make_run(name, age=0, **fields):
    usual = {
        "id": name,
        "workflow": WorkflowRef(name, f"{name}.sub", f"/home/alice/{name}"),
        "owner": "alice",
        "source": "ap1",
        "state": "failed",
        "started": to_datetime(time.time() - age - 1800),
        "time": to_datetime(time.time() - age),
        "done": 1,
        "total": 30,
        "counts": Counts(succeeded=1, failed=29),
        "clusters": [(16, 18)],
    }
    return RunRow(**usual | fields)


def policy_in(folder, **chosen):
    settings = NotifySettings(webhook=URL, finished=True, **chosen)
    (destination,) = destinations(settings)
    return EndedRunPolicy(destination, DeliveryLog(folder, destination.key, time.time()), settings)


def sent(policy, now):
    runs = policy.take("") if policy.due(now) else []
    policy.delivered("", runs, now)
    return [run.row.id for run in runs]


def test_runs_in_quick_succession_share_a_digest_and_none_is_repeated(tmp_path):
    policy, now = policy_in(tmp_path), time.time()
    runs = [make_run("a"), make_run("b", state="succeeded"), make_run("c")]
    policy.offer_all(runs[:1], now)
    assert (sent(policy, now + 5), sent(policy, now + 11)) == ([], ["a"])
    policy.offer_all(runs, now + 20)
    assert (sent(policy, now + 200), sent(policy, now + 312)) == ([], ["c", "b"])
    policy = policy_in(tmp_path)
    policy.offer_all(runs, now + 400)
    assert sent(policy, now + 9000) == []


@pytest.mark.parametrize(
    ("route", "run", "is_sent"),
    [
        ({}, {"parent": "outer"}, False),
        ({}, {"age": 7200}, False),
        ({"owner": "bob"}, {}, False),
        ({"source": "ap2"}, {}, False),
        ({"exclude_workflow": "a.sub"}, {}, False),
        ({"exclude_source": "ap1"}, {}, False),
        ({"workflow": "17", "exclude_owner": "bob"}, {}, True),
        ({"kind": "job_slow", "exclude_kind": "job_held", "min_severity": "critical"}, {}, True),
    ],
)
def test_which_runs_are_told(tmp_path, route, run, is_sent):
    policy, now = policy_in(tmp_path, **route), time.time()
    policy.offer_all([make_run("a", **run)], now)
    assert bool(sent(policy, now + 11)) == is_sent


def test_alertmanager_alone_cannot_be_told():
    with pytest.raises(InputError, match="needs to or webhook"):
        destinations(NotifySettings(alertmanager=URL, finished=True))


def test_the_message_says_how_it_went_and_what_to_run():
    alert = make_alert()
    alerts = [OpenAlert(alert.id, alert.kind, "warning"), OpenAlert("x", "job_lost", "warning")]
    row = make_run("my sweep", alerts=alerts, totals=Totals(lost_to_failures=3))
    assert run_message.body([EndedRun(row, [alert])], 5000).splitlines()[:5] == [
        "my sweep.sub failed after 30 min: 1 of 30 done, 29 jobs failed",
        "  Problem: problem a",
        "           1 alert of the kind job_lost",
        "  Lost:    3 h to failed attempts",
        "  Rerun:   condorwatch rerun '/home/alice/my sweep'",
    ]


def test_the_notifier_sends_each_run_once_across_a_restart(kafka, start, mail, web, tmp_path):
    (config := tmp_path / "notify.toml").write_text(
        f"[notify]\nto = '{mail.url}'\nwebhook = '{web.url}'\n"
        "finished = true\nwait = 0\ndigest_window = 0\n"
    )
    topic = Topics(kafka.prefix).runs
    ensure_topics(kafka, topic)
    publish(kafka)
    for count, name in enumerate("ab", 1):
        with clients.producer(kafka) as producer:
            for value in (b"junk", *2 * [msgspec.json.encode(make_run(name))]):
                producer.send(topic, value, b"alice").get(60)
        notifier = start("notify", "--config", config)
        wait_until(lambda count=count: min(len(mail.mails), len(web.posts)) >= count)
        assert notifier.stop() == 0
    assert [(to, message["Subject"][:26]) for to, message in mail.mails] == [
        (["alice@example.org"], f"[condorwatch] {name}.sub failed") for name in "ab"
    ]
    assert [(post["alerts"], [row["id"] for row in post["runs"]]) for post in web.posts] == [
        ([], ["a"]),
        ([], ["b"]),
    ]
