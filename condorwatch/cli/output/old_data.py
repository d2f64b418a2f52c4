"""Says on standard error why what a command printed may be out of date."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping
from threading import Thread

from condorwatch.broker.errors import RefusedError
from condorwatch.broker.topics import Topics
from condorwatch.broker.workers import Workers, WorkerWatch
from condorwatch.cli.main import warn
from condorwatch.consumers.alerts.filters import Filter
from condorwatch.consumers.freshness import Health, health_of_sources, why_stale
from condorwatch.consumers.statuses import read_sources, workers_are
from condorwatch.schema.alerts import Alert
from condorwatch.settings.kafka import KafkaSettings
from condorwatch.text import plural


def read_health(
    kafka: KafkaSettings, firing: Iterable[Alert], workers: Workers
) -> dict[str, Health]:
    try:
        sources, written = read_sources(kafka)
    except RefusedError:
        warn(
            f"This login may not read {Topics(kafka.prefix).sources}, so stale alerts may not be "
            "marked; grant the ACLs in docs/security.md."
        )
        sources, written = [], {}
    return health_of_sources(sources, written, firing, workers_are(workers), time.time())


def warn_of_sources(health: Mapping[str, Health], shown: Iterable[Alert], wanted: Filter) -> None:
    stale = Counter(alert.source for alert in shown if why_stale(alert, health))
    for source, state in sorted(health.items()):
        if count := stale[source]:
            verb = "is" if count == 1 else "are"
            warn(f"{source} is {state}, so {plural(count, 'open alert')} of it {verb} stale.")
        elif state in ("parked", "silent", "behind") and source in (wanted.sources or [source]):
            warn(f"{source} is {state}, so its newest problems are not known.")


def warn_of_workers(kafka: KafkaSettings, state: Workers, follow: bool) -> None:
    """With `follow`, a thread goes on to report each later change."""

    def report_changes(reported: Workers) -> None:
        watch = WorkerWatch(kafka)
        while True:
            time.sleep(1)
            now = watch.state
            if now is not Workers.UNKNOWN and now.notice(kafka) != reported.notice(kafka):
                warn(now.notice(kafka) or "A worker is running.")
                reported = now

    if notice := state.notice(kafka):
        warn(notice)
    if follow:
        Thread(target=report_changes, args=(state,), daemon=True).start()
