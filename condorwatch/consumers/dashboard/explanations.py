"""Fetches alerts' stories in the background: on a large topic one can take many seconds."""

import logging
import queue
import threading
import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field

from condorwatch.consumers.explain.timeline import Explanation
from condorwatch.errors import CondorwatchError
from condorwatch.schema.alerts import Alert

_KEPT = 200
_FRESH_S = 30

log = logging.getLogger(__name__)


@dataclass
class CachedExplanation:
    """The newest story of one alert, if there is one yet."""

    story: Explanation | None = None
    note: str = "Reading the jobs' timelines…"
    revision: int = 0
    stale_at: float = 0
    done: threading.Event = field(default_factory=threading.Event)


class Explanations:
    """One thread does the reading, so that many visitors cannot load the brokers."""

    def __init__(self, find: Callable[[str], Explanation]) -> None:
        self._find = find
        self._tellings: OrderedDict[str, CachedExplanation] = OrderedDict()
        # The page that was opened last is the likeliest to be open still.
        self._wanted: queue.LifoQueue[str] = queue.LifoQueue()
        threading.Thread(target=self._work, daemon=True).start()

    def ask(self, alert: Alert) -> CachedExplanation:
        """Returns at once. `done` is set when the telling is up to date."""
        known = self._tellings.get(alert.id)
        telling = self._tellings[alert.id] = known or CachedExplanation()
        self._tellings.move_to_end(alert.id)
        if len(self._tellings) > _KEPT:
            self._tellings.popitem(last=False)
        stale = telling.revision != alert.revision or time.monotonic() > telling.stale_at
        if not known or (stale and telling.done.is_set()):
            telling.revision = alert.revision
            telling.done.clear()
            self._wanted.put(alert.id)
        return telling

    def _work(self) -> None:
        while True:
            alert_id = self._wanted.get()
            if not (telling := self._tellings.get(alert_id)):
                continue
            began = time.monotonic()
            try:
                telling.story = self._find(alert_id)
            except CondorwatchError as error:
                telling.note = str(error)
            except Exception:
                log.exception("Cannot tell the story of alert %s.", alert_id)
                telling.note = "The timelines could not be read; the dashboard's log says why."
            # A page that is left open must not keep the brokers busy.
            took = time.monotonic() - began
            telling.stale_at = time.monotonic() + max(_FRESH_S, 10 * took)
            telling.done.set()
