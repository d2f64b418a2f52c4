"""Each alert in its newest state."""

from collections.abc import Mapping

from msgspec.structs import replace

from condorwatch.broker.reader import read_topic
from condorwatch.broker.topics import Topics
from condorwatch.consumers.alerts.filters import AlertDecoder, Filter, Period, Selection
from condorwatch.consumers.freshness import Health, why_stale
from condorwatch.schema.alerts import Alert
from condorwatch.settings.kafka import KafkaSettings


def read_newest(
    kafka: KafkaSettings, wanted: Filter, period: Period
) -> tuple[list[Alert], list[Alert]]:
    """The alerts that had a wanted record in the period, and all the firing ones that were read.

    It reads on past the period, so that what has been resolved since is not shown as open.
    """
    selection, topic = Selection(wanted, period), Topics(kafka.prefix).alerts
    chosen: dict[str, Alert] = {}
    firing: dict[str, Alert] = {}
    records = read_topic(kafka, topic, since=period.first_sent)
    for alert in filter(None, map(AlertDecoder().decode, records)):
        if alert.id in chosen or selection.fits(alert):
            chosen[alert.id] = alert
        if alert.status == "firing":
            firing[alert.id] = alert
        else:
            firing.pop(alert.id, None)
    return list(chosen.values()), list(firing.values())


def marked_if_stale(alert: Alert, health: Mapping[str, Health]) -> Alert:
    stale = why_stale(alert, health)
    return replace(alert, summary=f"{alert.summary} (stale: {stale})") if stale else alert
