"""What is sent and when, with the default settings and a clock that the test moves."""

import time

import pytest

from condorwatch.consumers.notify.delivery_log import DeliveryLog, Notice
from condorwatch.consumers.notify.policy import NotificationPolicy
from condorwatch.consumers.notify.routing import destinations
from condorwatch.errors import InputError
from condorwatch.schema.alerts import to_datetime
from condorwatch.settings.notify import NotifySettings
from tests.support.alerts import make_alert, revise

HOUR = 3600
URL = "http://127.0.0.1:1/never-used"


class ClockedNotifier:
    def __init__(self, folder, **settings):
        self.folder, self.settings = folder, NotifySettings(**settings or {"webhook": URL})
        self.now = time.time()
        self.restart()

    def restart(self):
        (destination,) = destinations(self.settings)
        deliveries = DeliveryLog(self.folder, destination.key, self.now)
        self.policy = NotificationPolicy(destination, deliveries, self.settings)

    def offer(self, *alerts, published=None):
        for alert in alerts:
            self.policy.offer_all([(alert, published or self.now)], self.now)

    def after(self, seconds, down=False):
        self.now += seconds
        changes = self.policy.take("", self.now)
        if not down:
            self.policy.delivered(changes, self.now)
        return [change.alert for change in changes]


@pytest.fixture
def notifier(tmp_path):
    return ClockedNotifier(tmp_path)


def test_only_the_start_an_escalation_and_the_end_are_news(notifier):
    first = make_alert()
    grown = revise(first, count=50)
    critical = revise(grown, severity="critical")
    calmer = revise(critical, severity="info")
    again = revise(calmer, severity="critical")
    resolved = revise(again, status="resolved", severity="info")
    heard = []
    for alert in (first, grown, critical, calmer, again, resolved, first, grown):
        notifier.offer(alert)
        heard += notifier.after(11)
    assert heard + notifier.after(HOUR) == [first, critical, resolved]


def test_info_is_told_only_once_it_becomes_a_warning(notifier):
    note = make_alert(severity="info")
    notifier.offer(note)
    assert notifier.after(60) == []
    notifier.offer(warning := revise(note, severity="warning"))
    assert notifier.after(11) == [warning]


@pytest.mark.parametrize("new_ids", [False, True])
def test_a_flapping_problem_is_told_again_only_if_it_stays(notifier, new_ids):
    alert, heard = make_alert(), []
    for turn in range(20):
        resolved = revise(alert, status="resolved")
        for record in (alert, resolved):
            notifier.offer(record)
            heard += notifier.after(120)
        name = str(turn) if new_ids else alert.id
        alert = revise(resolved, status="firing", id=name, time=to_datetime(notifier.now))
    assert [each.status for each in heard] == ["firing", "resolved"]
    notifier.offer(alert)
    assert notifier.after(601) == [alert]


def test_a_problem_that_comes_back_worse_is_told_at_once(notifier):
    first = make_alert()
    for record in (first, revise(first, status="resolved")):
        notifier.offer(record)
        notifier.after(11)
    notifier.offer(worse := make_alert(id="new", severity="critical"))
    assert notifier.after(11) == [worse]


@pytest.mark.parametrize("receiver", ["webhook", "alertmanager"])
def test_a_backfill_pages_nobody(tmp_path, receiver):
    notifier = ClockedNotifier(tmp_path, **{receiver: URL})
    old, fixed = make_alert("old", age=2 * HOUR), make_alert("fixed", age=HOUR / 2)
    notifier.offer(old, fixed)
    assert notifier.after(45) == []
    notifier.offer(revise(fixed, status="resolved"), revise(old, status="resolved"))
    assert notifier.after(HOUR) == []


def test_our_own_downtime_makes_nothing_old(notifier):
    alert, published = make_alert(), notifier.now
    notifier.now += 72 * HOUR
    notifier.restart()
    notifier.offer(alert, published=published)
    assert notifier.after(11) == [alert]


@pytest.mark.parametrize(("hours_late", "told"), [(5, True), (72, True), (200, False)])
def test_a_late_record_is_told_after_an_outage_but_not_from_long_ago(notifier, hours_late, told):
    notifier.now += hours_late * HOUR
    notifier.offer(make_alert())
    assert bool(notifier.after(601)) == told


def test_what_ended_during_a_long_outage_pages_nobody(notifier):
    notifier.now += 72 * HOUR
    notifier.offer(alert := make_alert())
    assert notifier.after(300) == []
    notifier.offer(revise(alert, status="resolved"))
    assert notifier.after(HOUR) == []


@pytest.mark.parametrize("published_before", [2400 * HOUR, 60, -60])
def test_a_new_receiver_is_told_what_is_open_however_old(notifier, published_before):
    notifier.offer(alert := make_alert(age=2400 * HOUR), published=notifier.now - published_before)
    assert notifier.after(11 if published_before > 0 else 601) == [alert]


@pytest.mark.parametrize("restart", [False, True])
def test_a_repeat_is_never_told_again_and_its_end_still_is(tmp_path, restart):
    notifier = ClockedNotifier(tmp_path, webhook=URL, max_age=1e9)
    notifier.offer(alert := make_alert())
    assert notifier.after(11) == [alert]
    for _ in range(3):
        notifier.now += 40 * 24 * HOUR
        if restart:
            notifier.restart()
        with notifier.policy.deliveries.transaction():
            notifier.policy.deliveries.prune(notifier.now)
        notifier.offer(alert)
        assert notifier.after(HOUR) == []
    notifier.offer(resolved := revise(alert, status="resolved"))
    assert notifier.after(11) == [resolved]


def test_what_came_and_went_while_the_receiver_was_down_is_told_as_resolved(notifier):
    notifier.offer(alert := make_alert())
    notifier.after(11, down=True)
    notifier.offer(resolved := revise(alert, status="resolved"))
    notifier.restart()
    assert notifier.after(48 * HOUR) == [resolved]


def test_a_resolution_during_the_delivery_is_not_lost(notifier):
    notifier.offer(alert := make_alert())
    under_way = notifier.policy.take("", notifier.now + 11)
    notifier.offer(resolved := revise(alert, status="resolved"))
    notifier.policy.delivered(under_way, notifier.now)
    assert notifier.after(11) == [resolved]


def test_reminders_are_only_for_alerts_that_this_process_follows(tmp_path):
    notifier = ClockedNotifier(tmp_path, alertmanager=URL)
    notifier.offer(kept := make_alert("kept"), make_alert("of another run of watch"))
    assert len(notifier.after(11)) == len(notifier.after(60)) == 2
    notifier.restart()
    notifier.offer(kept)
    assert notifier.after(60) == [kept]


def test_the_state_forgets_what_is_over(notifier):
    over, going = make_alert("over"), make_alert("going")
    notifier.offer(over, going, revise(over, status="resolved"))
    notifier.after(11)
    with notifier.policy.deliveries.transaction():
        notifier.policy.deliveries.prune(notifier.now + 100 * 24 * HOUR)
        assert notifier.policy.deliveries.ids() == {going.id}


def test_mail_that_an_earlier_release_queued_for_nobody_is_dropped(tmp_path):
    notifier = ClockedNotifier(
        tmp_path, to="mailto://127.0.0.1:1?from=a@example.org&to={owner}@example.org"
    )
    deliveries = notifier.policy.deliveries
    with deliveries.transaction():
        deliveries.put(Notice("nobody", make_alert(owner="nobody"), due=notifier.now, tried=True))
    assert notifier.policy.take("nobody", notifier.now) == []
    with deliveries.transaction():
        assert deliveries.queues(notifier.now + HOUR) == []


def test_a_damaged_state_file_is_named(tmp_path):
    (tmp_path / "notify.sqlite").write_text("not a database " * 100)
    with pytest.raises(InputError, match=r"notify\.sqlite"):
        ClockedNotifier(tmp_path)


def test_any_one_exclusion_leaves_an_alert_out():
    (route,) = destinations(
        NotifySettings(webhook=URL, exclude_owner="Bob", exclude_kind=("job_slow", "job_lost"))
    )
    changes = ({}, {"owner": None}, {"owner": "bob"}, {"kind": "job_lost"})
    assert [route.wants(make_alert(**each)) for each in changes] == [True, True, False, False]
    with pytest.raises(InputError, match="the nearest is job_slow"):
        destinations(NotifySettings(webhook=URL, exclude_kind="job_slwo"))
