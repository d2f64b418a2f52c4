"""Fetches explanations in the background, since on a large topic one can take many seconds."""

import logging
import queue
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field

from condorwatch.caches import drop_oldest
from condorwatch.consumers.explain.timeline import Explanation
from condorwatch.errors import CondorwatchError
from condorwatch.schema.alerts import Alert

_KEPT = 200  # explanations; more than the pages that are open at one time
# A page that is left open must not keep the brokers busy: at most a quarter of the time.
_FRESH_S, _FRESH_FOR_READS = 1, 3

log = logging.getLogger(__name__)


@dataclass
class CachedExplanation:
    """The newest explanation of one alert, or a note that says why there is none."""

    explanation: Explanation | None = None
    note: str = "Reading the jobs' timelines…"
    done: threading.Event = field(default_factory=threading.Event)
    _revision: int | None = None
    _stale_at: float = 0

    def begin_refresh(self, revision: int) -> bool:
        """Returns False if it is current, or is already being fetched."""
        stale = self._revision != revision or time.monotonic() > self._stale_at
        if needed := self._revision is None or (stale and self.done.is_set()):
            self._revision = revision
            self.done.clear()
        return needed

    def refresh(self, explain: Callable[[str], Explanation], alert_id: str) -> None:
        began = time.monotonic()
        try:
            self.explanation = explain(alert_id)
        except CondorwatchError as error:
            self.note = str(error)
        except Exception:
            log.exception("Cannot explain alert %s.", alert_id)
            self.note = "The timelines could not be read; the dashboard's log says why."
        now = time.monotonic()
        self._stale_at = now + max(_FRESH_S, _FRESH_FOR_READS * (now - began))
        self.done.set()


class Explanations:
    """A cache that one thread fills, so that many visitors cannot overload the brokers."""

    def __init__(self, explain: Callable[[str], Explanation]) -> None:
        self._cache: OrderedDict[str, CachedExplanation] = OrderedDict()
        # The page that was opened last is the likeliest to be open still.
        self._wanted: queue.LifoQueue[tuple[str, CachedExplanation]] = queue.LifoQueue()
        threading.Thread(target=self._work, args=(explain,), daemon=True).start()

    def ask(self, alert: Alert) -> CachedExplanation:
        """Returns at once. `done` is set when the explanation is up to date."""
        cached = self._cache[alert.id] = self._cache.get(alert.id) or CachedExplanation()
        self._cache.move_to_end(alert.id)
        drop_oldest(self._cache, _KEPT)
        if cached.begin_refresh(alert.revision):
            self._wanted.put((alert.id, cached))
        return cached

    def _work(self, explain: Callable[[str], Explanation]) -> None:
        while True:
            alert_id, cached = self._wanted.get()
            if alert_id in self._cache:
                cached.refresh(explain, alert_id)
