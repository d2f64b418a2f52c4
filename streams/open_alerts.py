"""Keeps open alerts on the alerts topic, by writing their newest records again."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Final

import msgspec

from condorwatch.schema.alerts import Alert, decode_alert, encode_alert
from condorwatch.streams.checkpoints import Parts, Stored, pack
from condorwatch.streams.processor import Edition

FOLDER: Final = "open.1"  # the number is the format of its parts
EDITION_PART: Final = "edition"
# The start of an id names its part, so that one change does not store all the records again.
PART_DIGITS: Final = 2
# A reader may not have got the last resolutions before the topic was deleted.
RECENTLY_RESOLVED: Final = 1000


class OpenAlerts:
    """The records are kept as they were sent, because the engine's state moves on between them."""

    def __init__(self, edition: Edition | None) -> None:
        self._edition = edition  # of the topic, when it last had all of these records
        self._parts: defaultdict[str, dict[str, bytes]] = defaultdict(dict)
        self._resolved: dict[str, bytes] = {}
        self._unsaved: set[str] = set()

    def note(self, alert: Alert) -> bytes:
        """Takes an alert's newest state, and returns its record."""
        record, part = encode_alert(alert), alert.id[:PART_DIGITS]
        self._unsaved.add(part)
        self._resolved.pop(alert.id, None)
        if alert.status == "firing":
            self._parts[part][alert.id] = record
        else:
            self._parts[part].pop(alert.id, None)
            self._resolved[alert.id] = record
            if len(self._resolved) > RECENTLY_RESOLVED:
                del self._resolved[next(iter(self._resolved))]
        return record

    def due(self, edition: Edition) -> list[bytes]:
        """The records that this edition of the topic may lack. Each is given once."""
        before, self._edition = self._edition, edition
        if before == edition:
            return []
        remade = before is not None and before.topic_id != edition.topic_id
        records = list(self._resolved.values()) if remade else []
        return records + [each for part in self._parts.values() for each in part.values()]

    def restore(self, parts: Stored) -> None:
        self._edition = None
        for name, part in parts.folders().get(FOLDER, {}).items():
            if name == EDITION_PART:
                self._edition = msgspec.json.decode(part, type=Edition | None)
            else:
                self._parts[name] = {decode_alert(each).id: each for each in part.splitlines()}

    def align(self, firing: Iterable[Alert]) -> None:
        """Follows the restored state, which a release that kept no records may have written."""
        kept, self._parts = self._parts, defaultdict(dict)
        for alert in firing:
            part = alert.id[:PART_DIGITS]
            record = kept[part].get(alert.id)
            if record is None or decode_alert(record).revision != alert.revision:
                record = encode_alert(alert)
            self._parts[part][alert.id] = record
        self._unsaved.update(name for name, part in kept.items() if part != self._parts[name])

    def dump_changes(self) -> Parts:
        parts: Parts = {f"{FOLDER}/{EDITION_PART}": pack(msgspec.json.encode(self._edition))}
        for name in sorted(self._unsaved):
            records = self._parts[name].values()
            parts[f"{FOLDER}/{name}"] = pack(b"\n".join(records)) if records else None
        self._unsaved.clear()
        return parts
