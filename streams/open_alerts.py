"""Keeps open alerts on the alerts topic, by writing their newest records again."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Final

import msgspec

from condorwatch.caches import drop_oldest
from condorwatch.schema.alerts import Alert, decode_alert, encode_alert
from condorwatch.streams.checkpoints import Parts, StoredParts, pack
from condorwatch.streams.figures import AlertCounts
from condorwatch.streams.processor import AlertsTopicVersion

RECORDS_PREFIX: Final = "open.1"  # the number is the format of its parts
VERSION_PART: Final = "edition"
# The start of an id names its part, so that one change does not store all the records again.
PART_DIGITS: Final = 2
# A reader may not have got the last resolutions before the topic was deleted.
RECENTLY_RESOLVED: Final = 1000


class OpenAlertRecords:
    """The newest record of each open alert, as it was sent, so that a repeat is identical."""

    def __init__(self, version: AlertsTopicVersion | None) -> None:
        self._version = version  # of the topic, when it last had all of these records
        self._parts: defaultdict[str, dict[str, bytes]] = defaultdict(dict)
        self._resolved: dict[str, bytes] = {}
        self._unsaved: set[str] = set()
        self._labels: dict[str, tuple[str, str, str]] = {}  # of the open ones, for the metrics

    def counts(self) -> AlertCounts:
        """Safe to call from another thread."""
        return Counter(self._labels.copy().values())

    def note(self, alert: Alert) -> bytes:
        """Takes an alert's newest state, and returns its record."""
        record, part = encode_alert(alert), alert.id[:PART_DIGITS]
        self._unsaved.add(part)
        self._resolved.pop(alert.id, None)
        if alert.status == "firing":
            self._keep(alert, record)
        else:
            self._labels.pop(alert.id, None)
            self._parts[part].pop(alert.id, None)
            self._resolved[alert.id] = record
            drop_oldest(self._resolved, RECENTLY_RESOLVED)
        return record

    def _keep(self, alert: Alert, record: bytes) -> None:
        self._parts[alert.id[:PART_DIGITS]][alert.id] = record
        self._labels[alert.id] = alert.source, alert.kind, alert.severity

    def due(self, version: AlertsTopicVersion) -> list[bytes]:
        """The records that this version of the topic may lack. Each is returned once."""
        before, self._version = self._version, version
        if before == version:
            return []
        remade = before is not None and before.topic_id != version.topic_id
        records = list(self._resolved.values()) if remade else []
        return records + [each for part in self._parts.values() for each in part.values()]

    def restore(self, parts: StoredParts) -> None:
        self._version = None
        for name, part in parts.by_prefix().get(RECORDS_PREFIX, {}).items():
            if name == VERSION_PART:
                self._version = msgspec.json.decode(part, type=AlertsTopicVersion | None)
            else:
                for record in part.splitlines():
                    self._keep(decode_alert(record), record)

    def align(self, firing: Iterable[Alert]) -> None:
        """Makes the records match the restored alerts. A checkpoint of 0.1.0 has no records."""
        kept, self._parts = self._parts, defaultdict(dict)
        self._labels = {}
        for alert in firing:
            record = kept[alert.id[:PART_DIGITS]].get(alert.id)
            if record is None or decode_alert(record).revision != alert.revision:
                record = encode_alert(alert)
            self._keep(alert, record)
        self._unsaved.update(name for name, part in kept.items() if part != self._parts[name])

    def dump_changes(self) -> Parts:
        parts: Parts = {
            f"{RECORDS_PREFIX}/{VERSION_PART}": pack(msgspec.json.encode(self._version))
        }
        for name in sorted(self._unsaved):
            records = self._parts[name].values()
            parts[f"{RECORDS_PREFIX}/{name}"] = pack(b"\n".join(records)) if records else None
        self._unsaved.clear()
        return parts
