"""Whether any worker is running, which Kafka knows from the members of their consumer group."""

import threading
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from enum import Enum
from math import nan

from kafka import KafkaAdminClient, errors
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from condorwatch.broker import clients
from condorwatch.errors import CondorwatchError
from condorwatch.settings.kafka import KafkaSettings

# A restart leaves the group empty for a few seconds. Kafka needs 10 s more to miss a killed
# worker, and together they must stay under the 30 s within which people are told.
RESTART_S = 14
# A command that asks once keeps a person waiting, so it allows only for a prompt restart.
PROMPT_RESTART_S = 5
_ASK_EVERY_S = 1


class Workers(Enum):
    """What Kafka says about the workers' consumer group."""

    RUNNING = "running"
    STOPPED = "stopped"
    NEVER_SEEN = "never seen"  # none has joined yet, or so long ago that Kafka has forgotten
    FORBIDDEN = "forbidden"  # this login may not ask
    UNKNOWN = "unknown"  # Kafka does not answer, or it is too early to say

    @property
    def absent(self) -> bool:
        return self in (Workers.STOPPED, Workers.NEVER_SEEN)

    def notice(self, kafka: KafkaSettings) -> str:
        """What to tell people, as "what is wrong; what to do". It is empty if workers run."""
        if self.absent:
            return (
                "No worker is running, so no alert is raised or resolved; "
                "start `condorwatch worker`."
            )
        if self is Workers.FORBIDDEN:
            return (
                "This login may not ask whether a worker is running; grant it Describe on the "
                f"group {worker_group(kafka)}, as in docs/security.md."
            )
        return "" if self is Workers.RUNNING else "It is not known whether a worker is running."


def worker_group(kafka: KafkaSettings) -> str:
    return f"{kafka.prefix}.workers"


def find_workers(kafka: KafkaSettings) -> Workers:
    """Asks once. If the group is empty, it waits a moment for a worker that is restarting."""
    deadline = time.monotonic() + PROMPT_RESTART_S
    with closing(_answers(kafka)) as answers:
        while (answer := next(answers)) in (Workers.STOPPED, Workers.UNKNOWN):
            if time.monotonic() >= deadline:
                break
            time.sleep(_ASK_EVERY_S)
    return answer


class WorkerWatch(Collector):
    """Keeps asking in a thread whether workers run. It is also a Prometheus collector."""

    def __init__(self, kafka: KafkaSettings) -> None:
        self._latest = Workers.UNKNOWN, time.monotonic()
        threading.Thread(target=self._watch, args=(kafka,), name="workers", daemon=True).start()

    @property
    def state(self) -> Workers:
        """Never blocks. A rebalance, a restart or one lost answer does not change it."""
        state, confirmed = self._latest
        return state if time.monotonic() - confirmed < 2 * RESTART_S else Workers.UNKNOWN

    def collect(self) -> Iterator[Metric]:
        state = self.state
        yield GaugeMetricFamily(
            "condorwatch_worker_running",
            "1 if any worker is running, 0 if none is, and NaN if Kafka does not say.",
            value=1 if state is Workers.RUNNING else 0 if state.absent else nan,
        )

    def _watch(self, kafka: KafkaSettings) -> None:
        empty_since: float | None = None
        for answer in _answers(kafka):
            now = time.monotonic()
            if answer.absent:
                empty_since = empty_since or now
                if now - empty_since >= RESTART_S or self.state.absent:
                    self._latest = answer, now
            else:
                empty_since = None  # after an outage of Kafka, too, workers need time to rejoin
                if answer is not Workers.UNKNOWN:
                    self._latest = answer, now
            time.sleep(_ASK_EVERY_S)


def _answers(kafka: KafkaSettings) -> Generator[Workers, None, None]:
    """Asks Kafka again for each item.

    Every ten minutes, Kafka forgets the empty groups that have no offsets, as on a new site.
    Workers that we have seen have then still stopped, and may be restarting.
    """
    seen = False
    while True:
        try:
            with clients.admin(kafka) as admin:
                while True:
                    answer = _ask(admin, worker_group(kafka))
                    seen |= answer in (Workers.RUNNING, Workers.STOPPED)
                    yield Workers.STOPPED if seen and answer is Workers.NEVER_SEEN else answer
        except (errors.KafkaError, CondorwatchError):
            yield Workers.UNKNOWN  # the next client looks for the group's coordinator again


def _ask(admin: KafkaAdminClient, name: str) -> Workers:
    try:
        group = admin.describe_groups([name])[name]
    except errors.GroupAuthorizationFailedError:
        return Workers.FORBIDDEN
    error = group["error"] or ""  # kafka-python keeps only its text
    if errors.GroupAuthorizationFailedError.__name__ in error:
        return Workers.FORBIDDEN
    if errors.GroupIdNotFoundError.__name__ in error or group["group_state"] == "Dead":
        return Workers.NEVER_SEEN
    if error:
        raise errors.KafkaError(error)
    return Workers.RUNNING if group["members"] else Workers.STOPPED
