"""Feeds a reader of lines in pieces, as a file that grows would."""

import random
from datetime import UTC

from condorwatch.producers.formats.timestamps import TimestampParser

NOON = 1_772_452_800  # 2026-03-02 12:00:00, UTC


def timestamped(text, header="{} "):
    """Lines that start with seconds after noon, as a daemon would write them."""
    lines = []
    for line in text.strip("\n").splitlines():
        seconds, _, message = line.lstrip().partition(" ")
        minutes, second = divmod(int(seconds), 60)
        timestamp = f"03/02/26 {12 + minutes // 60}:{minutes % 60:02}:{second:02}"
        lines.append(header.format(timestamp) + message + "\n")
    return "".join(lines).encode()


def read(kind, data, cuts=(), **options):
    reader = kind(str(options.get("name", "log")), TimestampParser(UTC, 2e9), **options)
    found, start = [], 0
    for end in [*sorted(cuts), None]:
        transitions, used = reader.read(data[start:end], start, end is None)
        found += transitions
        start += used
    assert start == len(data)
    offsets = [each.offset for each in found]
    assert offsets == sorted(set(offsets))
    return found


def assert_any_cut_reads_alike(kind, data, **options):
    whole = read(kind, data, **options)
    assert whole
    chance = random.Random(7)
    for pieces in (1, 2, 5, 20, 100, 1000):
        for _ in range(5):
            cuts = [chance.randrange(len(data)) for _ in range(pieces)]
            assert read(kind, data, cuts, **options) == whole
