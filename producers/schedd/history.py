"""Follows the schedd's history file through its rotations."""

import re
from collections.abc import Iterator
from functools import reduce
from operator import or_
from pathlib import Path
from typing import BinaryIO, Final

import classad2
import orjson

from condorwatch.producers.formats.job_ads import Ad, is_job, seconds_in
from condorwatch.text import escaped_source

_BANNER: Final = b"*** "  # the line that closes an ad
_NEWLINE: Final = ord("\n")
_ROTATED: Final = re.compile(r"\.\d{8}T\d{6}")
_LINE_LIMIT: Final = 65536  # bytes; an attribute on a longer line is skipped


def plain(ad: classad2.ClassAd) -> Ad:
    try:
        listing = ad.printJson()
    except UnicodeDecodeError as error:
        listing = escaped_source(error.object)
    converted: Ad = orjson.loads(listing)
    return converted


class HistoryReader:
    """Reads the ads of jobs that left the queue after `since`, each of them once."""

    def __init__(self, path: Path, attributes: list[str], since: float) -> None:
        self._path = path
        self._wanted = {name.lower().encode() for name in attributes}
        self._since = since
        self._positions: dict[int, int] = {}

    def read(self) -> Iterator[Ad]:
        """The ads that are new since the last call, oldest first. Raises `OSError`."""
        rotated = [
            path
            for path in self._path.parent.iterdir()
            if _ROTATED.fullmatch(path.name.removeprefix(self._path.name))
        ]
        for path in [*sorted(rotated), self._path]:
            try:
                if path == self._path or path.stat().st_mtime >= self._since - 1:
                    with path.open("rb") as file:
                        yield from self._read(file)
            except FileNotFoundError:
                continue  # it is being rotated, or no job has ended yet

    def _read(self, file: BinaryIO) -> Iterator[Ad]:
        first = next(self._records(file), None)
        if first is None:
            return
        log = hash(tuple(first))  # renaming does not change it
        # What is added to a file that we follow is new, even if the clock has been set back.
        since = 0 if log in self._positions else self._since
        file.seek(self._positions.get(log, 0))
        for lines in self._records(file):
            ad = _parse(lines)
            left = max(seconds_in(ad, "EnteredHistoryTime"), seconds_in(ad, "EnteredCurrentStatus"))
            if is_job(ad) and left >= since:
                yield ad
            self._positions[log] = file.tell()

    def _records(self, file: BinaryIO) -> Iterator[list[bytes]]:
        """The wanted lines of each whole ad."""
        lines: list[bytes] = []
        wanted, at_start = self._wanted, True
        while line := file.readline(_LINE_LIMIT):
            if line[-1] != _NEWLINE or not at_start:
                at_start = line[-1] == _NEWLINE
            elif line.partition(b" = ")[0].lower() in wanted:
                lines.append(line)
            elif line.startswith(_BANNER):
                yield lines
                lines = []


def _parse(lines: list[bytes]) -> Ad:
    try:
        text = b"".join(lines).decode(errors="backslashreplace")
        # `parseOne` would copy each attribute in Python, which takes longer than the parsing.
        parts = classad2.parseAds(text, classad2.ParserType.Old)  # a damaged line ends a part
        return reduce(or_, map(plain, parts), {})
    except (ValueError, classad2.ClassAdException):
        return {}  # torn by a full disk
