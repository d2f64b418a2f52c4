"""The notifier's own alert, with the default rate of messages."""

from contextlib import closing

from condorwatch.broker.workers import Workers
from condorwatch.consumers.notify.dispatcher import Dispatcher
from condorwatch.consumers.notify.no_worker import NoWorkerAlert
from condorwatch.settings import Settings
from condorwatch.settings.notify import NotifySettings
from tests.support.processes import wait_until


def test_each_outage_is_told_at_once_and_a_restart_repeats_none(web, tmp_path):
    settings = Settings(state_dir=str(tmp_path), notify=NotifySettings(webhook=web.url, wait=600))

    def run(*steps):
        with closing(Dispatcher(settings)) as dispatcher:
            alert = NoWorkerAlert(settings.kafka, dispatcher)
            for state, told in steps:
                alert.update(state)
                wait_until(lambda told=told: len(web.alerts) >= told, timeout=30)

    run((Workers.NEVER_SEEN, 0), (Workers.RUNNING, 0), (Workers.STOPPED, 1), (Workers.UNKNOWN, 1))
    run((Workers.STOPPED, 1), (Workers.FORBIDDEN, 1))
    assert len(web.alerts) == 1
    run(*((Workers.STOPPED if told % 2 else Workers.RUNNING, told) for told in range(2, 9)))
    assert [each["status"] for each in web.alerts] == ["firing", "resolved"] * 4
    assert len({each["id"] for each in web.alerts}) == 4
