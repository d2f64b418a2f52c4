"""The alerts that are firing now."""

from collections.abc import Iterator
from datetime import datetime

from condorwatch.broker.reader import TopicReader
from condorwatch.broker.topics import Topics
from condorwatch.consumers.alerts.filters import (
    AlertDecoder,
    Filter,
    Period,
    Selection,
    worst_first,
)
from condorwatch.schema.alerts import Alert
from condorwatch.settings.kafka import KafkaSettings


class OpenAlertsReader:
    """Reads the alerts topic when it is created. Each alert comes with its record's bytes."""

    def __init__(
        self, kafka: KafkaSettings, wanted: Filter, since: datetime | None, wait: bool
    ) -> None:
        period = Period.between(since)
        self._decoder, self._selection = AlertDecoder(), Selection(wanted, period)
        topic = Topics(kafka.prefix).alerts
        self._reader = TopicReader(kafka, topic, since=period.first_sent, wait=wait)
        self._firing: dict[str, tuple[Alert, bytes]] = {}
        for record in self._reader.backlog():
            if alert := self._decoder.decode(record):
                self._firing.pop(alert.id, None)
                if alert.status == "firing":
                    self._firing[alert.id] = alert, record.value or b""

    def unfiltered(self) -> list[Alert]:
        return [alert for alert, _ in self._firing.values()]

    def wanted(self) -> list[tuple[Alert, bytes]]:
        """The newest record of each, worst first."""
        ranked = sorted(self._firing.values(), key=lambda each: worst_first(each[0]))
        return [each for each in ranked if self._selection.admits(each[0])]

    def changes(self) -> Iterator[tuple[Alert, bytes]]:
        """Each later record, without end."""
        while True:
            for record in self._reader.poll():
                if (alert := self._decoder.decode(record)) and self._selection.admits(alert):
                    yield alert, record.value or b""

    def close(self) -> None:
        self._reader.close()
