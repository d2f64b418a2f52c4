"""Reads the byte counts and the table of resources with which a text event ends an attempt."""

import re
from functools import lru_cache
from typing import Final

from condorwatch.producers.formats.usage import KB_PER_MB, Figures, resources, usage_of
from condorwatch.schema.transitions import Resources, Usage

_COUNT: Final = rb"(\d{1,15}+)"
_GIVEN: Final = rb" ++" + _COUNT + rb" ++" + _COUNT + rb" *+"  # requested and allocated
# A site's own resources, and GPUs if there are none.
_OTHER_ROWS: Final = (
    rb"(?:\n\t   (?:(?!Cpus |Disk |Memory |G[Pp][Uu]s ).*+|G[Pp][Uu]s ++:[ 0]*+$))*+"
)
# Nearly every event has this layout, so one match reads it. `_any_layout` takes six times as long.
_USUAL: Final = re.compile(
    rb"\t%(count)s  -  Run Bytes Sent By Job\n\t%(count)s  -  Run Bytes Received By Job"
    rb"(?:\n(?![ \t]*+Partitionable).*+)*+"
    rb"(?:\Z|\n\tPartitionable Resources : ++Usage ++Request Allocated.*+%(others)s"
    rb"\n\t   Cpus ++:(?: ++(\d{1,9}+(?:\.\d\d)?+))?%(given)s%(others)s"
    rb"\n\t   Disk \(KB\) ++: ++%(count)s%(given)s%(others)s"
    rb"\n\t   Memory \(MB\) ++:(?: ++%(count)s)?%(given)s$)"
    % {b"count": _COUNT, b"given": _GIVEN, b"others": _OTHER_ROWS},
    re.MULTILINE,
)
_SENT: Final = b"  -  Run Bytes Sent"
_BYTES: Final = re.compile(
    rb"\s%s  -  Run Bytes Sent.*+\s++%s  -  Run Bytes Received" % (_COUNT, _COUNT)
)
_HEADER: Final = re.compile(rb"Partitionable Resources *+(:) *+(Usage) ++(Request) *+(Allocated)?")
_ROW: Final = re.compile(rb"\n[ \t]++(\w++)[ \w()]*+:(.*+)")
_NUMBER: Final = re.compile(rb"(?<![^ ])\d{1,15}+(?:\.\d{1,9}+)?+(?!\S)")
_COLUMNS: Final = 3


def read_usage(body: bytes) -> Usage | None:
    usual = _USUAL.match(body, body.rfind(b"\t", 0, body.find(_SENT)))
    if usual is None:
        return _any_layout(body)
    sent, received, cpus, cpus_1, cpus_2, disk, disk_1, disk_2, memory, memory_1, memory_2 = (
        usual.groups()
    )
    if disk is None:
        return Usage(None, None, None, int(sent), int(received))
    return Usage(
        int(memory or 0) or None,
        -(-int(disk) // KB_PER_MB),
        float(cpus or 0) or None,
        int(sent),
        int(received),
        _requested(memory_1, disk_1, cpus_1),
        Resources(int(memory_2), -(-int(disk_2) // KB_PER_MB), int(cpus_2)),
    )


@lru_cache(maxsize=2**12)
def _requested(memory_mb: bytes, disk_kb: bytes, cpus: bytes) -> Resources | None:
    """Many jobs request the same, while each slot is given its own amount of disk."""
    return resources(int(memory_mb), int(disk_kb), int(cpus), None)


def _any_layout(body: bytes) -> Usage | None:
    rows = {}
    if header := _HEADER.search(body):
        edges = [header.end(column) - header.end(1) for column in (2, 3, 4) if header[column]]
        for name, cells in _ROW.findall(body, header.end()):
            rows[name.decode().lower()] = _figures(cells, edges)
    counts = _BYTES.search(body)
    sent, received = map(int, counts.groups()) if counts else (None, None)
    return usage_of(rows, sent, received)


def _figures(cells: bytes, edges: list[int]) -> Figures:
    """Any cell may be blank. A number is then in the column whose right edge is nearest to it."""
    numbers = list(_NUMBER.finditer(cells))[: len(edges)]
    found: list[float | None] = [None] * _COLUMNS
    for column, number in enumerate(numbers):
        if len(numbers) < len(edges):
            gaps = [abs(edge - number.end()) for edge in edges]
            column = gaps.index(min(gaps))
        found[column] = float(number[0])
    return found[0], found[1], found[2]
