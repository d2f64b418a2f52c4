"""How one partition's state is laid out in a Faust table. There is no I/O here.

State is a set of named parts, each a compressed JSON document. A checkpoint stores the parts that
changed as a segment, cut into pieces below Kafka's record limit, and then a manifest that lists the
segments in force. A new segment absorbs those of about its own size, so they stay few.

Each time a worker takes a partition, it writes under new keys and begins with a full copy. So a
worker that has lost the partition without knowing it cannot harm its successor's checkpoint.
"""

import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Final

import msgspec
import zstandard
from msgspec import Struct

from condorwatch.broker.snapshots import PIECE_BYTES, CompressedParts
from condorwatch.errors import InputError

SCHEMA: Final = 1

Parts = dict[str, bytes | None]  # each went through `pack`; None: the part was deleted
Segment = dict[str, bytes]  # its pieces, by key and in order

pack: Final = zstandard.ZstdCompressor(level=1, write_checksum=True).compress  # for one thread


class TopicIdentity(Struct, frozen=True):
    """An input topic's id and partition count. A checkpoint is valid only while both hold."""

    id: str
    partitions: int


class Manifest(Struct):
    """Lists the pieces of one checkpoint. It is written after them."""

    schema: int
    topic: TopicIdentity
    offset: int  # of the first input record that the state does not include
    segments: list[list[str]]  # the keys of their pieces, oldest segment first


class _ManifestSchema(Struct):
    schema: int


class StoredParts(CompressedParts):
    """The parts of a checkpoint, whose names are paths."""

    def by_prefix(self) -> dict[str, "StoredParts"]:
        """Groups the parts by what comes before the first slash of their names."""
        groups: dict[str, dict[str, bytes]] = {}
        for name, part in self._compressed.items():
            prefix, _, rest = name.partition("/")
            groups.setdefault(prefix, {})[rest] = part
        return {prefix: StoredParts(parts) for prefix, parts in groups.items()}


@dataclass
class Checkpoint:
    """A manifest with all the pieces that it lists."""

    manifest: Manifest
    segments: list[Segment]

    def parts(self) -> StoredParts:
        return StoredParts({name: part for name, part in _merge(self.segments, {}).items() if part})


@dataclass
class CheckpointWrites:
    """A checkpoint's records. Kafka must have all of each field before the next is sent."""

    pieces: Parts
    manifest: Parts
    deletions: Parts


def entries_of(partition: int, table: Mapping[str, bytes]) -> dict[str, bytes]:
    return {key: value for key, value in table.items() if key.startswith(f"{partition}/")}


def newest_checkpoint(entries: Mapping[str, bytes]) -> Checkpoint | None:
    """The complete checkpoint with the highest offset."""
    manifests = [_read_manifest(entries[key]) for key in entries if key.endswith("/manifest")]
    for manifest in sorted(manifests, key=lambda each: -each.offset):
        if all(key in entries for segment in manifest.segments for key in segment):
            segments = [{key: entries[key] for key in segment} for segment in manifest.segments]
            return Checkpoint(manifest, segments)
    return None


class CheckpointWriter:
    """Turns the changed parts of one partition into the records of its next checkpoint."""

    def __init__(self, partition: int, topic: TopicIdentity, segments: list[Segment]) -> None:
        self._partition = partition
        self._topic = topic
        self._segments = segments
        self._stored: set[str] = set()
        self._serial = count()
        self.begin_ownership([key for segment in segments for key in segment])

    def begin_ownership(self, stored: Iterable[str]) -> None:
        """`stored` are earlier owners' keys, which are deleted after the next checkpoint."""
        self._ownership_id = f"{self._partition}/{uuid.uuid4().hex[:12]}"
        self._stored.update(stored)
        self._inherited = True

    def plan(self, offset: int, parts: Parts) -> CheckpointWrites:
        size = sum(len(name) + len(part or b"") for name, part in parts.items())
        absorbed: list[Segment] = []
        while self._segments and (self._inherited or _size(self._segments[-1]) <= 2 * size):
            absorbed.insert(0, self._segments.pop())
            size += _size(absorbed[0])
        self._inherited = False
        parts = _merge(absorbed, parts)
        if not self._segments:
            parts = {name: part for name, part in parts.items() if part is not None}

        data = msgspec.msgpack.encode(parts)
        name = f"{self._ownership_id}/{offset}-{next(self._serial)}"
        pieces = {
            f"{name}/{index}": data[start : start + PIECE_BYTES]
            for index, start in enumerate(range(0, len(data), PIECE_BYTES))
        }
        self._segments.append(pieces)
        manifest = Manifest(SCHEMA, self._topic, offset, [*map(list, self._segments)])
        manifest_key = f"{self._ownership_id}/manifest"
        needed = {manifest_key}.union(*self._segments)
        obsolete, self._stored = self._stored - needed, needed
        return CheckpointWrites(
            dict(pieces), {manifest_key: msgspec.json.encode(manifest)}, dict.fromkeys(obsolete)
        )


def _size(segment: Segment) -> int:
    return sum(map(len, segment.values()))


def _merge(segments: list[Segment], newest: Parts) -> Parts:
    parts: Parts = {}
    for segment in segments:
        parts |= msgspec.msgpack.decode(b"".join(segment.values()), type=Parts)
    return parts | newest


def _read_manifest(value: bytes) -> Manifest:
    schema = msgspec.json.decode(value, type=_ManifestSchema).schema
    if schema > SCHEMA:
        raise InputError(
            f"A later release wrote the checkpoints (schema {schema}, and this one reads up to "
            f"{SCHEMA}); upgrade this worker."
        )
    return msgspec.json.decode(value, type=Manifest)
