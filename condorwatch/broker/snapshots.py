"""The snapshots topic: copies of each source's state, from which a replay can start.

A snapshot is the engine's parts, each compressed, cut into pieces below Kafka's record limit. Its
header is written after the pieces, to a partition of its own.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, Final

import msgspec
import zstandard
from kafka import KafkaProducer
from msgspec import Struct
from msgspec.structs import replace

from condorwatch.broker.reader import TopicReader
from condorwatch.broker.topics import SNAPSHOT_HEADERS, SNAPSHOT_PIECES, Topics
from condorwatch.errors import InputError
from condorwatch.settings.kafka import KafkaSettings

SCHEMA: Final = 1
PIECE_BYTES: Final = 900_000  # under Kafka's default limit of 1 MB for a record


class SnapshotHeader(Struct, frozen=True, kw_only=True):
    """Describes a source's state just before one of its records."""

    schema: int = SCHEMA
    source: str
    topic_id: str = ""  # of the transitions topic, whose offsets are void once it is made anew
    offset: int  # of that record
    sent_at: float  # that record's timestamp
    clock: float  # no alert record before this snapshot has a later time
    seen: float | None  # when the record before it was sent; None if there was none
    engine: str  # the release and the settings, as in an alert
    previous: int | None  # the offset of the snapshot before this one
    oldest_event: float | None  # the earliest time of the transitions since that one
    pieces: tuple[int, ...] = ()  # their offsets


class CompressedParts(Mapping[str, bytes]):
    """Parts that are decompressed only while they are used, because all together are large."""

    def __init__(self, compressed: dict[str, bytes]) -> None:
        self._compressed = compressed

    def __getitem__(self, name: str) -> bytes:
        return zstandard.decompress(self._compressed[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._compressed)

    def __len__(self) -> int:
        return len(self._compressed)


def write_snapshot(
    kafka: KafkaSettings, header: SnapshotHeader, parts: dict[str, bytes], producer: KafkaProducer
) -> list[Any]:
    """Returns the future of the header, which is sent once Kafka has the pieces."""
    topic, key = Topics(kafka.prefix).snapshots, header.source.encode()
    data = msgspec.msgpack.encode(parts)
    pieces = [
        producer.send(topic, data[start : start + PIECE_BYTES], key, partition=SNAPSHOT_PIECES)
        for start in range(0, len(data), PIECE_BYTES)
    ]
    header = replace(header, pieces=tuple(each.get(kafka.timeout).offset for each in pieces))
    return [producer.send(topic, msgspec.json.encode(header), key, partition=SNAPSHOT_HEADERS)]


def read_headers(kafka: KafkaSettings) -> list[SnapshotHeader]:
    """Those of the snapshots that are still whole, and that this release can read."""
    headers = []
    with TopicReader(kafka, Topics(kafka.prefix).snapshots) as reader:
        first_piece = reader.first_offsets.get(SNAPSHOT_PIECES, 0)
        reader.narrow(SNAPSHOT_HEADERS, 0)
        for record in reader.backlog():
            with suppress(ValueError):
                headers.append(msgspec.json.decode(record.value or b"", type=SnapshotHeader))
    return [
        each
        for each in headers
        if each.schema == SCHEMA and each.pieces and each.pieces[0] >= first_piece
    ]


def read_parts(kafka: KafkaSettings, header: SnapshotHeader) -> CompressedParts:
    topic = Topics(kafka.prefix).snapshots
    with TopicReader(kafka, topic) as reader:
        reader.narrow(SNAPSHOT_PIECES, header.pieces[0], header.pieces[-1] + 1)
        pieces = [each.value or b"" for each in reader.backlog() if each.offset in header.pieces]
    try:
        return CompressedParts(msgspec.msgpack.decode(b"".join(pieces), type=dict[str, bytes]))
    except ValueError:
        raise InputError(
            f"A snapshot of {header.source} in {topic} is incomplete; Kafka may have just deleted "
            "it, so try again."
        ) from None
