"""Delivers messages. Each receiver has its own thread, so that it delays no other."""

import fcntl
import logging
import math
import threading
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from prometheus_client import Counter, Gauge

from condorwatch.consumers.notify.ended_runs import EndedRunPolicy
from condorwatch.consumers.notify.policy import NotificationPolicy
from condorwatch.consumers.notify.receivers.base import DeliveryError
from condorwatch.errors import InputError
from condorwatch.settings.notify import NotifySettings
from condorwatch.text import plural

_MESSAGES_A_WINDOW = 5  # past this, alerts wait and go as one digest
_SENT_SINGLY = 3  # more alerts than this at once go as one digest
_ROUND_S = 0.2  # how often to look for what is due
_LONGEST_RETRY_S = 60  # a receiver that is back gets its alerts within a minute
_PRUNE_S = 3600  # rows are kept for days, so hourly is enough

_BY = ["receiver"]
SENT = Counter("condorwatch_notify_sent", "Messages delivered.", _BY)
FAILURES = Counter("condorwatch_notify_failures", "Deliveries that failed.", _BY)
WAITING = Gauge("condorwatch_notify_waiting", "Alerts that are due and not delivered.", _BY)
OLDEST = Gauge("condorwatch_notify_oldest_waiting_seconds", "How overdue the oldest is.", _BY)
UNSAVED = Gauge("condorwatch_notify_state_failing", "1 while the state cannot be saved.", _BY)

log = logging.getLogger(__name__)


@dataclass
class _SendRate:
    """The recent messages and failures of one address."""

    sent: deque[float] = field(default_factory=lambda: deque(maxlen=_MESSAGES_A_WINDOW))
    failures: int = 0
    retry_at: float = 0

    def allowance(self, since: float) -> int:
        """How many more messages may go in the window that began at `since`."""
        return _MESSAGES_A_WINDOW - sum(when > since for when in self.sent)

    def failed(self, now: float) -> None:
        self.retry_at = now + min(2 ** min(self.failures, 10), _LONGEST_RETRY_S)
        self.failures += 1

    def succeeded(self, now: float) -> None:
        self.sent.append(now)
        self.recovered()

    def recovered(self) -> None:
        self.failures = 0


class Sender(threading.Thread):
    """The thread that sends one receiver what is due, with rate limits and retries."""

    def __init__(
        self,
        policy: NotificationPolicy,
        settings: NotifySettings,
        directory: Path,
        now: Callable[[], float],
    ) -> None:
        super().__init__(name=policy.destination.name, daemon=True)
        self.policy = policy
        self.runs: EndedRunPolicy | None = None
        if policy.destination.wants_runs:
            self.runs = EndedRunPolicy(policy.destination, policy.deliveries, settings)
        self._settings = settings
        self._now = now
        self._receiver = policy.destination.receiver
        self._turn = directory / f"notify-{policy.destination.key}.lock"
        self._rates: dict[str, _SendRate] = defaultdict(_SendRate)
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
                # Several processes may share the state directory, and only one may send at a time.
                # A full disk may have no room for the lock, and that must not stop the alerts.
                with suppress(OSError):
                    fcntl.flock(turn.enter_context(self._turn.open("a")), fcntl.LOCK_EX)
                self._round(self._now(), flush)
                if self.runs:
                    self._tell_of_runs(self.runs, self._now(), flush)
        except InputError as error:
            log.error("Nothing can be sent to %s: %s", self.name, error)
            self._stopping.wait(_LONGEST_RETRY_S)

    def _round(self, now: float, flush: bool) -> None:
        mirrors, deliveries = self._receiver.mirrors_state, self.policy.deliveries
        wait = 0 if mirrors else self._settings.wait
        with deliveries.transaction():
            if now - self._pruned > _PRUNE_S:
                deliveries.prune(now)
                # A run is remembered for as long as a repeat of it would be accepted.
                deliveries.prune_runs(now - self._settings.max_age)
                self._pruned = now
            overdue = deliveries.queues(now)
            queues = deliveries.queues(math.inf if flush else now + wait)
        UNSAVED.labels(self.name).set(deliveries.in_memory)
        WAITING.labels(self.name).set(sum(count for _, count, _, _ in overdue))
        OLDEST.labels(self.name).set(max((now - first for _, _, first, _ in overdue), default=0))
        for address, _, first, last in queues:
            rate = self._rates[address]
            # A receiver that mirrors the state takes everything in one message, at any time.
            allowance = 1 if mirrors else rate.allowance(now - self._settings.digest_window)
            # While more is about to fall due, a short wait puts all of it in one message.
            gathered = last <= now or first <= now - wait
            urgent = self.policy.has_urgent and first <= now
            if flush:
                self._deliver(address, math.inf, allowance)
            elif self._stopping.is_set():
                return
            elif (urgent or (gathered and allowance)) and now >= rate.retry_at:
                self._deliver(address, now, allowance)

    def _deliver(self, address: str, until: float, allowance: int) -> None:
        rate = self._rates[address]
        changes = self.policy.take(address, until)
        few = len(changes) <= min(max(1, allowance), _SENT_SINGLY)
        singly = few and not any(map(self.policy.predates_receiver, changes))
        for message in [[change] for change in changes] if singly else [changes]:
            if not self._try(address, partial(self._receiver.send, address, message)):
                return
            self.policy.delivered(message, self._now())
            if rate.failures or any(change.alert != change.told for change in message):
                log.info("Delivered %s to %s.", plural(len(message), "alert"), self._whom(address))
            rate.succeeded(self._now())

    def _tell_of_runs(self, policy: EndedRunPolicy, now: float, flush: bool) -> None:
        """These messages have their own limit, and use up none of the alerts' allowance."""
        for address in policy.due(math.inf if flush else now):
            rate = self._rates[address]
            if not flush and (self._stopping.is_set() or now < rate.retry_at):
                continue
            runs = policy.take(address)
            if self._try(address, partial(self._receiver.send_runs, address, runs)):
                policy.delivered(address, runs, self._now())
                log.info("Delivered %s to %s.", plural(len(runs), "ended run"), self._whom(address))
                rate.recovered()

    def _try(self, address: str, send: Callable[[], None]) -> bool:
        """Whether the message was delivered."""
        rate = self._rates[address]
        try:
            send()
        except Exception as error:  # a library's own errors may quote the URL
            why = error if isinstance(error, DeliveryError) else type(error).__name__
            if rate.failures % 10 == 0:
                text = "Cannot deliver to %s, and will try again: %s."
                log.warning(text, self._whom(address), why)
            rate.failed(self._now())
            FAILURES.labels(self.name).inc()
            return False
        SENT.labels(self.name).inc()
        return True

    def _whom(self, address: str) -> str:
        return f"{self.name} ({address})" if address else self.name
