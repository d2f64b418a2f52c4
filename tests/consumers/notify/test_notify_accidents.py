"""`notify` and `watch` as processes, through the ordinary accidents of a site."""

import resource
import time

import pytest

from condorwatch.broker import clients
from condorwatch.broker.topics import Topics
from tests.support.alerts import make_alert, publish, revise
from tests.support.clock import SteppedClock
from tests.support.deployment import metrics
from tests.support.log_writing import START, append, event
from tests.support.processes import wait_until
from tests.support.receivers import WebServer

DAY = 86400
# No file may grow past this size, which leaves room for the test's log but not for the state.
FULL, ROOMY = (4000, resource.RLIM_INFINITY), (resource.RLIM_INFINITY,) * 2
needs_prlimit = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux")


@pytest.fixture
def env(web):
    settings = {"WEBHOOK": web.url, "WAIT": "0", "DIGEST_WINDOW": "0"}
    return {f"CONDORWATCH_NOTIFY_{key}": value for key, value in settings.items()}


def heard(web):
    return [(each["summary"], each["status"]) for each in web.alerts]


def publish_and_await(kafka, web, alert):
    publish(kafka, alert)
    wait_until(lambda: (alert.summary, alert.status) in heard(web), timeout=40)


@pytest.fixture(autouse=True)
def no_bytecode(monkeypatch):
    """Under a limit on file size, Python would leave truncated .pyc files in the source tree."""
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


def fill_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, FULL)


@needs_prlimit
def test_notify_goes_on_with_a_full_disk_and_saves_once_there_is_room(kafka, start, web, env):
    before, during, late, last = map(make_alert, ("before", "during", "late", "last"))
    notifier = start("notify", env=env)
    publish_and_await(kafka, web, before)
    resource.prlimit(notifier.pid, resource.RLIMIT_FSIZE, FULL)
    publish_and_await(kafka, web, during)
    publish_and_await(kafka, web, revise(before, status="resolved"))
    failing = "condorwatch_notify_state_failing", "notify.webhook"
    wait_until(lambda: metrics(notifier)[failing] == 1)
    resource.prlimit(notifier.pid, resource.RLIMIT_FSIZE, ROOMY)
    wait_until(lambda: metrics(notifier)[failing] == 0)
    notifier.kill()
    notifier.wait()

    notifier = start("notify", env=env, preexec_fn=fill_disk)
    publish_and_await(kafka, web, late)
    resource.prlimit(notifier.pid, resource.RLIMIT_FSIZE, ROOMY)
    assert notifier.stop() == 0
    start("notify", env=env)
    publish_and_await(kafka, web, last)
    assert len(heard(web)) == len(set(heard(web))) == 5


@needs_prlimit
def test_watch_delivers_though_its_disk_is_full_from_the_start(spawn, web, env, tmp_path):
    now = time.time() - START - 5
    append(
        tmp_path / "a.log", "".join(event(what, "7.0", now) for what in ("submit", "run", "fail"))
    )
    watch = spawn("watch", tmp_path, "--timezone", "UTC", env=env, preexec_fn=fill_disk)
    wait_until(lambda: web.alerts or watch.poll() is not None)
    assert watch.stop() == 0
    assert "job_failed" in [each["kind"] for each in web.alerts]


def test_a_new_receiver_gets_one_digest_and_no_repeat_after_it(kafka, start, web, env):
    old = [make_alert("hours", age=7200), make_alert("months", age=100 * DAY)]
    over = make_alert("over", age=DAY)
    publish(kafka, *old, over, revise(over, status="resolved"), over)
    notifier = start("notify", env=env)
    (digest,) = wait_until(lambda: web.posts, timeout=40)
    assert {each["id"] for each in digest["alerts"]} == {each.id for each in old}

    with clients.admin(kafka) as admin:
        admin.delete_topics([Topics(kafka.prefix).alerts])
    wait_until(lambda: Topics(kafka.prefix).alerts not in topic_names(kafka))
    publish(kafka, *old)
    publish_and_await(kafka, web, make_alert("on the new topic"))
    assert notifier.stop() == 0
    start("notify", env=env)
    publish_and_await(kafka, web, revise(old[1], status="resolved"))
    assert [each for each in heard(web)[2:] if each[0].startswith("problem")] == [
        ("problem on the new topic", "firing"),
        ("problem months", "resolved"),
    ]


def topic_names(kafka):
    with clients.admin(kafka) as admin:
        return admin.list_topics()


def test_steps_of_the_clock_delay_and_lose_nothing(kafka, start, web, env, tmp_path):
    clock = SteppedClock(tmp_path)
    start("notify", env=env | clock.env | {"CONDORWATCH_NOTIFY_WAIT": "1"})
    publish_and_await(kafka, web, make_alert("first"))
    for step in (60 * DAY, -600):
        clock.set(step)
        web.status, requests = 503, web.requests
        publish(kafka, alert := make_alert(step))
        wait_until(lambda requests=requests: web.requests > requests, timeout=40)
        time.sleep(0.3)  # the notifier notes when to try again
        clock.set(min(0, 2 * step))
        web.status = 200
        wait_until(lambda alert=alert: (alert.summary, "firing") in heard(web), timeout=40)


def test_receivers_hear_once_that_no_worker_runs_and_once_that_one_does(start, web, tmp_path):
    with WebServer() as admins, WebServer() as alice:
        (config := tmp_path / "notify.toml").write_text(f"""
            [notify]
            webhook = "{web.url}"
            routes = [
                {{webhook = "{admins.url}", kind = "source_silent", source = "ap1"}},
                {{webhook = "{alice.url}", owner = "alice"}},
            ]
        """)
        worker, notifier = start("worker"), start("notify", "--config", config)
        wait_until(lambda: metrics(notifier).get(("condorwatch_worker_running", None)) == 1)
        assert worker.stop() == 0
        wait_until(lambda: notifier.output.count("Delivered") == 2)
        assert notifier.stop() == 0
        start("notify", "--config", config)
        start("worker")
        wait_until(lambda: len(web.alerts) > 1 and len(admins.alerts) > 1)
    firing, resolved = web.alerts
    assert (firing["kind"], firing["severity"]) == ("no_worker", "critical")
    assert (resolved["id"], resolved["status"]) == (firing["id"], "resolved")
    assert (admins.alerts, alice.alerts) == (web.alerts, [])
