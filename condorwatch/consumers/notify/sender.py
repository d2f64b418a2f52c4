"""Sends what one receiver is owed, in a thread of its own, so that it holds up no other."""

import fcntl
import logging
import math
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from prometheus_client import Counter, Gauge

from condorwatch.consumers.notify.policy import NotificationPolicy
from condorwatch.consumers.notify.receivers.base import DeliveryError
from condorwatch.errors import InputError
from condorwatch.settings.notify import NotifySettings
from condorwatch.text import plural

_MESSAGES_A_WINDOW = 5
_SENT_SINGLY = 3
_ROUND_S = 0.2
_LONGEST_RETRY_S = 60
_PRUNE_S = 3600

_BY = ["receiver"]
SENT = Counter("condorwatch_notify_sent", "Messages delivered.", _BY)
FAILURES = Counter("condorwatch_notify_failures", "Deliveries that failed.", _BY)
WAITING = Gauge("condorwatch_notify_waiting", "Alerts that are due and not delivered.", _BY)
OLDEST = Gauge("condorwatch_notify_oldest_waiting_seconds", "How overdue the oldest is.", _BY)
UNSAVED = Gauge("condorwatch_notify_state_failing", "1 while the state cannot be saved.", _BY)

log = logging.getLogger(__name__)


@dataclass
class _Pace:
    """Of one address."""

    sent: list[float] = field(default_factory=list)
    failures: int = 0
    retry_at: float = 0


class Sender(threading.Thread):
    def __init__(
        self,
        outbox: NotificationPolicy,
        settings: NotifySettings,
        folder: Path,
        now: Callable[[], float],
    ) -> None:
        super().__init__(name=outbox.destination.name, daemon=True)
        self.outbox = outbox
        self._settings = settings
        self._now = now
        self._receiver = outbox.destination.receiver
        self._turn = folder / f"notify-{outbox.destination.key}.lock"
        self._paces: dict[str, _Pace] = defaultdict(_Pace)
        self._stopping = threading.Event()
        self._flush = False
        self._pruned = 0.0
        for counter in (SENT, FAILURES):
            counter.labels(self.name)

    def stop(self, flush: bool) -> None:
        self._flush = flush
        self._stopping.set()

    def run(self) -> None:
        while not self._stopping.wait(_ROUND_S):
            self._take_turn(flush=False)
        if self._flush:
            self._take_turn(flush=True)

    def _take_turn(self, flush: bool) -> None:
        try:
            with ExitStack() as turn:
                # Several processes may share the state folder, and only one may send at a time.
                # A full disk may have no room for the lock, and that must not stop the alerts.
                with suppress(OSError):
                    fcntl.flock(turn.enter_context(self._turn.open("a")), fcntl.LOCK_EX)
                self._round(self._now(), flush)
        except InputError as error:
            log.error("Nothing can be sent to %s: %s", self.name, error)
            self._stopping.wait(_LONGEST_RETRY_S)

    def _round(self, now: float, flush: bool) -> None:
        wait = 0 if self._receiver.mirror else self._settings.wait
        with self.outbox.ledger.transaction():
            if now - self._pruned > _PRUNE_S:
                self.outbox.ledger.prune(now)
                self._pruned = now
            overdue = self.outbox.ledger.queues(now)
            queues = self.outbox.ledger.queues(math.inf if flush else now + wait)
        UNSAVED.labels(self.name).set(self.outbox.ledger.in_memory)
        WAITING.labels(self.name).set(sum(count for _, count, _, _ in overdue))
        OLDEST.labels(self.name).set(max((now - first for _, _, first, _ in overdue), default=0))
        for address, _, first, last in queues:
            allowance = self._allowance(address, now)
            # While more is about to fall due, a little patience makes one message of it all.
            gathered = last <= now or first <= now - wait
            urgent = self.outbox.has_urgent and first <= now
            if flush:
                self._deliver(address, math.inf, allowance)
            elif self._stopping.is_set():
                return
            elif (urgent or (gathered and allowance)) and now >= self._paces[address].retry_at:
                self._deliver(address, now, allowance)

    def _allowance(self, address: str, now: float) -> int:
        """How many messages may go now. A mirror takes everything in one, at any time."""
        pace = self._paces[address]
        window = 0 if self._receiver.mirror else self._settings.digest_window
        pace.sent = [when for when in pace.sent if when > now - window]
        return 1 if self._receiver.mirror else max(0, _MESSAGES_A_WINDOW - len(pace.sent))

    def _deliver(self, address: str, until: float, allowance: int) -> None:
        pace = self._paces[address]
        changes = self.outbox.take(address, until)
        few = len(changes) <= min(max(1, allowance), _SENT_SINGLY)
        singly = few and not any(map(self.outbox.predates_receiver, changes))
        whom = f"{self.name} ({address})" if address else self.name
        for message in [[change] for change in changes] if singly else [changes]:
            try:
                self._receiver.send(address, message)
            except Exception as error:  # a library's own errors may quote the URL
                why = error if isinstance(error, DeliveryError) else type(error).__name__
                if pace.failures % 10 == 0:
                    log.warning("Cannot deliver to %s, and will try again: %s.", whom, why)
                pace.retry_at = self._now() + min(2 ** min(pace.failures, 10), _LONGEST_RETRY_S)
                pace.failures += 1
                FAILURES.labels(self.name).inc()
                return
            pace.sent.append(self._now())
            self.outbox.delivered(message, self._now())
            SENT.labels(self.name).inc()
            if pace.failures or any(change.alert != change.told for change in message):
                log.info("Delivered %s to %s.", plural(len(message), "alert"), whom)
            pace.failures = 0
