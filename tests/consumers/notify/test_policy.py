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


class Desk:
    def __init__(self, folder, **settings):
        self.folder, self.settings = folder, NotifySettings(**settings or {"webhook": URL})
        self.now = time.time()
        self.restart()

    def restart(self):
        (destination,) = destinations(self.settings)
        ledger = DeliveryLog(self.folder, destination.key, self.now)
        self.outbox = NotificationPolicy(destination, ledger, self.settings)

    def offer(self, *alerts, published=None):
        for alert in alerts:
            self.outbox.offer(alert, published or self.now, self.now)

    def after(self, seconds, down=False):
        self.now += seconds
        changes = self.outbox.take("", self.now)
        if not down:
            self.outbox.delivered(changes, self.now)
        return [change.alert for change in changes]


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


def test_only_the_start_an_escalation_and_the_end_are_news(desk):
    first = make_alert()
    grown = revise(first, count=50)
    critical = revise(grown, severity="critical")
    calmer = revise(critical, severity="info")
    again = revise(calmer, severity="critical")
    resolved = revise(again, status="resolved", severity="info")
    heard = []
    for alert in (first, grown, critical, calmer, again, resolved, first, grown):
        desk.offer(alert)
        heard += desk.after(11)
    assert heard + desk.after(HOUR) == [first, critical, resolved]


def test_info_is_told_only_once_it_becomes_a_warning(desk):
    note = make_alert(severity="info")
    desk.offer(note)
    assert desk.after(60) == []
    desk.offer(warning := revise(note, severity="warning"))
    assert desk.after(11) == [warning]


@pytest.mark.parametrize("new_ids", [False, True])
def test_a_flapping_problem_is_told_again_only_if_it_stays(desk, new_ids):
    alert, heard = make_alert(), []
    for turn in range(20):
        resolved = revise(alert, status="resolved")
        for record in (alert, resolved):
            desk.offer(record)
            heard += desk.after(120)
        name = str(turn) if new_ids else alert.id
        alert = revise(resolved, status="firing", id=name, time=to_datetime(desk.now))
    assert [each.status for each in heard] == ["firing", "resolved"]
    desk.offer(alert)
    assert desk.after(601) == [alert]


def test_a_problem_that_comes_back_worse_is_told_at_once(desk):
    first = make_alert()
    for record in (first, revise(first, status="resolved")):
        desk.offer(record)
        desk.after(11)
    desk.offer(worse := make_alert(id="new", severity="critical"))
    assert desk.after(11) == [worse]


@pytest.mark.parametrize("receiver", ["webhook", "alertmanager"])
def test_a_backfill_pages_nobody(tmp_path, receiver):
    desk = Desk(tmp_path, **{receiver: URL})
    old, mended = make_alert("old", age=2 * HOUR), make_alert("mended", age=HOUR / 2)
    desk.offer(old, mended)
    assert desk.after(45) == []
    desk.offer(revise(mended, status="resolved"), revise(old, status="resolved"))
    assert desk.after(HOUR) == []


def test_our_own_downtime_makes_nothing_old(desk):
    alert, published = make_alert(), desk.now
    desk.now += 72 * HOUR
    desk.restart()
    desk.offer(alert, published=published)
    assert desk.after(11) == [alert]


@pytest.mark.parametrize(("hours_late", "told"), [(5, True), (72, True), (200, False)])
def test_a_late_record_is_told_after_an_outage_but_not_from_long_ago(desk, hours_late, told):
    desk.now += hours_late * HOUR
    desk.offer(make_alert())
    assert bool(desk.after(601)) == told


def test_what_ended_during_a_long_outage_pages_nobody(desk):
    desk.now += 72 * HOUR
    desk.offer(alert := make_alert())
    assert desk.after(300) == []
    desk.offer(revise(alert, status="resolved"))
    assert desk.after(HOUR) == []


@pytest.mark.parametrize("published_before", [2400 * HOUR, 60, -60])
def test_a_new_receiver_is_told_what_is_open_however_old(desk, published_before):
    desk.offer(alert := make_alert(age=2400 * HOUR), published=desk.now - published_before)
    assert desk.after(11 if published_before > 0 else 601) == [alert]


@pytest.mark.parametrize("restart", [False, True])
def test_a_repeat_is_never_told_again_and_its_end_still_is(tmp_path, restart):
    desk = Desk(tmp_path, webhook=URL, max_age=1e9)
    desk.offer(alert := make_alert())
    assert desk.after(11) == [alert]
    for _ in range(3):
        desk.now += 40 * 24 * HOUR
        if restart:
            desk.restart()
        with desk.outbox.ledger.transaction():
            desk.outbox.ledger.prune(desk.now)
        desk.offer(alert)
        assert desk.after(HOUR) == []
    desk.offer(resolved := revise(alert, status="resolved"))
    assert desk.after(11) == [resolved]


def test_what_came_and_went_while_the_receiver_was_down_is_told_as_resolved(desk):
    desk.offer(alert := make_alert())
    desk.after(11, down=True)
    desk.offer(resolved := revise(alert, status="resolved"))
    desk.restart()
    assert desk.after(48 * HOUR) == [resolved]


def test_a_resolution_during_the_delivery_is_not_lost(desk):
    desk.offer(alert := make_alert())
    under_way = desk.outbox.take("", desk.now + 11)
    desk.offer(resolved := revise(alert, status="resolved"))
    desk.outbox.delivered(under_way, desk.now)
    assert desk.after(11) == [resolved]


def test_reminders_are_only_for_alerts_that_this_process_follows(tmp_path):
    desk = Desk(tmp_path, alertmanager=URL)
    desk.offer(kept := make_alert("kept"), make_alert("of another run of watch"))
    assert len(desk.after(11)) == len(desk.after(60)) == 2
    desk.restart()
    desk.offer(kept)
    assert desk.after(60) == [kept]


def test_the_state_forgets_what_is_over(desk):
    over, going = make_alert("over"), make_alert("going")
    desk.offer(over, going, revise(over, status="resolved"))
    desk.after(11)
    with desk.outbox.ledger.transaction():
        desk.outbox.ledger.prune(desk.now + 100 * 24 * HOUR)
        assert desk.outbox.ledger.ids() == {going.id}


def test_mail_that_an_earlier_release_queued_for_nobody_is_dropped(tmp_path):
    desk = Desk(tmp_path, to="mailto://127.0.0.1:1?from=a@example.org&to={owner}@example.org")
    ledger = desk.outbox.ledger
    with ledger.transaction():
        ledger.put(Notice("nobody", make_alert(owner="nobody"), due=desk.now, tried=True))
    assert desk.outbox.take("nobody", desk.now) == []
    with ledger.transaction():
        assert ledger.queues(desk.now + HOUR) == []


def test_a_damaged_state_file_is_named(tmp_path):
    (tmp_path / "notify.sqlite").write_text("not a database " * 100)
    with pytest.raises(InputError, match=r"notify\.sqlite"):
        Desk(tmp_path)
