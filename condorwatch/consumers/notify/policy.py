"""Decides what one receiver should hear of each alert, and when."""

import logging
from collections.abc import Iterable, Sequence
from math import inf

from msgspec.structs import replace

from condorwatch import clock
from condorwatch.consumers.alerts.acknowledgements import KnownProblems
from condorwatch.consumers.alerts.filters import worst_first
from condorwatch.consumers.notify.delivery_log import DeliveryLog, Notice
from condorwatch.consumers.notify.receivers.base import NO_WORKER, Change
from condorwatch.consumers.notify.routing import Destination
from condorwatch.schema.acknowledgements import Acknowledgement
from condorwatch.schema.alerts import SEVERITY_RANK, Alert
from condorwatch.settings.notify import NotifySettings

_FLAP_MEMORY_S = 3600  # a problem that returns this soon is flapping
# A record this late comes from a backlog, and its resolution may be just behind it.
_LATE_S = 300
_LATE_WAITS = 6  # so it waits this many times as long
_VERY_LATE_S = 6 * 3600  # a record this late waits as long as a flapping problem does
_NEW_S = 3600  # time enough for the rest of a new site to start, and to read its logs
_BEFORE_START_S = 3600  # a problem this much older than its receiver comes in a digest

log = logging.getLogger(__name__)


class NotificationPolicy:
    """Compares each alert's newest record with the last one delivered, so a repeat is harmless."""

    def __init__(
        self, destination: Destination, deliveries: DeliveryLog, settings: NotifySettings
    ) -> None:
        self.destination = destination
        self.deliveries = deliveries
        self._settings = settings
        self._mirrors_state = destination.receiver.mirrors_state
        self._urgent: set[str] = set()  # ids of `no_worker` alerts with a change to send
        self._known = KnownProblems()

    @property
    def has_urgent(self) -> bool:
        """Whether something must go now, however many messages went lately."""
        return bool(self._urgent)

    def offer_all(self, records: Iterable[tuple[Alert, float]], now: float) -> None:
        """Each comes with the time when it was raised. None is sent before all are known."""
        with self.deliveries.transaction():
            for alert, published in records:
                self._note(alert, published, now)

    def acknowledge(self, acknowledgements: Sequence[Acknowledgement], now: float) -> None:
        """Each is the newest of its alert, and may come before that alert does."""
        with self.deliveries.transaction():
            self._known.add(acknowledgements)
            for each in acknowledgements:
                notice = self.deliveries.get(each.alert)
                if notice and notice.acknowledgement != each:
                    notice.acknowledgement = each
                    self._schedule(notice, now, self._settings.wait)

    def _note(self, alert: Alert, published: float, now: float) -> None:
        notice = self.deliveries.get(alert.id)
        if notice is None:
            if (notice := self._admit(alert, published)) is None:
                return
            self._mute_if_flapping(notice, now)
        elif alert.revision > notice.alert.revision or alert.time > notice.alert.time:
            if notice.ended and alert.status == "firing":
                self._mute_if_flapping(notice, now)
            address = self.destination.receiver.address(alert)
            if address not in (None, notice.address):  # its true owner has heard nothing yet
                notice = Notice(address or "", alert)
            notice.alert = alert
            notice.ended = now if alert.status == "resolved" else None
        notice.seen = now
        notice.acknowledgement = notice.acknowledgement or self._known.of(alert, now)
        settled = notice.told or published < self.deliveries.since
        late = 0 if settled else published - alert.time.timestamp()
        self._schedule(notice, now, self._wait(late))

    def predates_receiver(self, change: Change) -> bool:
        """Whether it belongs in the digest of what was already open."""
        before = self.deliveries.since - _BEFORE_START_S
        return change.told is None and change.alert.time.timestamp() < before

    def _wait(self, late: float) -> float:
        """A late record waits longer, since its resolution may be further on in the backlog."""
        if late > _VERY_LATE_S:
            return self._settings.flap_wait
        return self._settings.wait * (_LATE_WAITS if late > _LATE_S else 1)

    def _admit(self, alert: Alert, published: float) -> Notice | None:
        # Age is taken when the record was published, so our own downtime makes nothing old. A new
        # receiver is told of every open alert, whatever its age.
        age = published - alert.time.timestamp()
        backfill = age > self._settings.max_age and published >= self.deliveries.since + _NEW_S
        if alert.status == "resolved" or backfill or not self.destination.wants(alert):
            return None
        if (address := self.destination.receiver.address(alert)) is None:
            if alert.owner:
                text = "%s cannot tell %.80a of %s: it is not a person's plain user name."
                log.warning(text, self.destination.name, alert.owner, alert.id)
            return None
        return Notice(address, alert)

    def _mute_if_flapping(self, notice: Notice, now: float) -> None:
        since = now - _FLAP_MEMORY_S
        earlier = [] if self._mirrors_state else self.deliveries.lately_ended(notice.alert, since)
        notice.muted = max((max(each.peak, each.muted) for each in earlier), default=-1)

    def _schedule(self, notice: Notice, now: float, wait: float) -> None:
        alert = notice.alert
        self._urgent.discard(alert.id)
        if notice.acknowledgement and notice.is_acknowledged(now):
            notice.set_aside = True
            must_end = self._mirrors_state and notice.told and notice.told.status == "firing"
            notice.due = now if must_end else notice.acknowledgement.until.timestamp()
        elif self._has_news(notice, now):
            if alert.kind == NO_WORKER:
                self._urgent.add(alert.id)
                wait = 0
            elif alert.status == "firing" and SEVERITY_RANK[alert.severity] <= notice.muted:
                wait = max(wait, self._settings.flap_wait)
            notice.due = min(notice.due or now + wait, now + wait)
        elif self._mirrors_state and notice.told and alert.status == "firing":
            # At common times, so that all reminders share a request.
            reminder = now - now % self._settings.resend + self._settings.resend
            notice.due = min(notice.due or reminder, reminder)
        else:
            notice.due = None
        self.deliveries.put(notice)

    def _has_news(self, notice: Notice, now: float) -> bool:
        alert, told = notice.alert, notice.told
        if told is None or told.status == "resolved":
            # What came and went while the receiver was down is still reported, as resolved.
            return notice.tried or (alert.status == "firing" and self.destination.wants(alert))
        if self._mirrors_state:
            return alert != told
        if alert.status == "resolved":
            return self._settings.send_resolved
        return SEVERITY_RANK[alert.severity] > notice.peak or notice.has_come_back(now)

    def take(self, address: str, until: float) -> list[Change]:
        """What is due by then, worst first. It stays due until it is `delivered`."""
        now = clock.now() if until == inf else until
        with self.deliveries.transaction():
            notices = []
            for notice in self.deliveries.due(address, until):
                if self.destination.receiver.address(notice.alert) is None:
                    notice.due = None  # it was queued for an owner who is no person
                    self.deliveries.put(notice)
                    continue
                if notice.is_acknowledged(now) and (notice.due or 0) > now:
                    continue
                if not notice.tried:
                    notice.tried = True
                    self.deliveries.put(notice)
                notices.append(notice)
        notices.sort(key=lambda notice: worst_first(notice.alert))
        return [Change(self._as_sent(notice, now), notice.told) for notice in notices]

    def _as_sent(self, notice: Notice, now: float) -> Alert:
        """Alertmanager repeats whatever is firing, so an acknowledged alert must end there."""
        ends = self._mirrors_state and notice.is_acknowledged(now)
        return replace(notice.alert, status="resolved") if ends else notice.alert

    def delivered(self, changes: Sequence[Change], now: float) -> None:
        with self.deliveries.transaction():
            for alert, told in changes:
                notice = self.deliveries.get(alert.id)
                if notice is None or not notice.tried:  # it has gone to another owner meanwhile
                    continue
                if alert.status == "firing":
                    peak = notice.peak if told and told.status == "firing" else -1
                    notice.peak, notice.muted = max(peak, SEVERITY_RANK[alert.severity]), -1
                notice.told, notice.tried, notice.due = alert, False, None
                notice.set_aside = False
                self._schedule(notice, now, self._settings.wait)  # it may have changed meanwhile
