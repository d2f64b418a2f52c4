"""Reads logs that hold one message a line, of which few matter."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import ClassVar, Final

from condorwatch.producers.formats.timestamps import TimestampParser
from condorwatch.schema.transitions import Transition

# A row must not look further into a line than this. The rest of a longer line is passed over.
LINE_LIMIT: Final = 16384
TEXT: Final = r"[^\r\n]{0,2000}+"
WORD: Final = r"\S{1,1000}+"

EPOCH: Final = r"\d{10}(?:\.\d{1,6})?"
TIMESTAMP: Final = rf"[\d/-]{{3,10}}+[ T]\d\d:\d\d:\d\d(?:[.+:Z\d-]{{0,14}}+)|{EPOCH}"
# Such as "(pid:22) (D_ALWAYS:2) " or the grid manager's "[587] ".
_TAGS: Final = r"(?:\((?:D_|[a-z]{2,3}:)[^)\n]{1,80}+\) |\[\d{1,9}+\] ){0,8}+"
# Only the first line of a message has a timestamp, and the last may leave a tab behind.
DEBUG_HEADER: Final = rf"\t?+(?:({TIMESTAMP}) {_TAGS})?+[ \t]{{0,40}}+"
# It starts with a plain character, which `re` finds many times faster than a line's start.
_TIMESTAMPED: Final = re.compile(rf"\n({TIMESTAMP}) ".encode())

Row = tuple[str, Callable[..., None]]


def has_timestamps(data: bytes) -> bool:
    """Whether any line starts with a timestamp."""
    return _TIMESTAMPED.search(b"\n" + data) is not None


def line_timestamps(data: bytes) -> list[bytes]:
    """The timestamps that its lines start with."""
    return _TIMESTAMPED.findall(b"\n" + data)


class LineTable:
    """Patterns for the starts of messages, each with its handler. The first that matches wins.

    They are joined into one expression, so that all other lines are skipped without any Python.
    `header` has one group, the timestamp. A handler gets the reader and its pattern's groups.
    """

    def __init__(self, header: str, rows: Sequence[Row]) -> None:
        self._header = header
        self._rows = rows

    @cached_property
    def expression(self) -> re.Pattern[bytes]:
        # Empty groups tell where the message starts, and which row it was.
        choices = "|".join(f"(?:{pattern})()" for pattern, _ in self._rows)
        return re.compile(rf"\n{self._header}()(?:{choices})".encode())

    @cached_property
    def handlers(self) -> dict[int | None, tuple[Callable[..., None], range]]:
        handlers: dict[int | None, tuple[Callable[..., None], range]] = {}
        first = 3
        for pattern, handler in self._rows:
            last = first + re.compile(pattern).groups
            handlers[last] = handler, range(first, last)
            first = last + 1
        return handlers


class LineReader:
    """The base of readers that match lines. A subclass gives a `LineTable` and its handlers."""

    role: ClassVar[str]
    table: ClassVar[LineTable]
    _match: re.Match[bytes]

    def __init__(self, log: str, parser: TimestampParser) -> None:
        self.damaged = 0
        self._log = log
        self._parser = parser
        self._timestamp = b""
        self._time = 0.0
        self._line = 0  # where the current line starts in the file
        self._found: list[Transition] = []
        self._in_long_line = False

    def read(self, data: bytes, offset: int, final: bool) -> tuple[list[Transition], int]:
        start = 0
        if self._in_long_line:
            start = data.find(b"\n") + 1
            if not start:
                return [], len(data)
        end = data.rfind(b"\n") + 1
        self._in_long_line = len(data) - end > LINE_LIMIT
        if final or self._in_long_line:
            end = len(data)
        self._scan(b"\n" + data[start:end], offset + start)
        if final:
            self._finish()
        found, self._found = self._found, []
        return found, end

    def _scan(self, lines: bytes, offset: int) -> None:
        handlers = self.table.handlers
        for match in self.table.expression.finditer(lines):
            timestamp = match[1]
            if timestamp and timestamp != self._timestamp:
                try:
                    self._time = self._parser.parse(timestamp)
                except ValueError:
                    self.damaged += 1
                    continue
                self._timestamp = timestamp
            if self._timestamp:
                self._match = match
                self._line = offset + match.start()
                handler, groups = handlers[match.lastindex]
                texts = []
                for group in groups:
                    texts.append((match[group] or b"").decode("utf-8", "backslashreplace"))
                handler(self, *texts)

    def _message(self) -> str:
        """The current line, without its header."""
        start = self._match.end(2)
        line = self._match.string[start : start + LINE_LIMIT // 2].partition(b"\n")[0]
        return line.decode(errors="backslashreplace")

    def _transition(
        self, event: str, job: str | None = None, node: str | None = None
    ) -> Transition:
        """A transition for the current line. Each gets its own offset within the line."""
        self._line += 1
        return Transition(self._time, event, self._log, self._line, self.role, job, "", node)

    def _emit(self, event: str, job: str | None = None, node: str | None = None) -> Transition:
        transition = self._transition(event, job, node)
        self._found.append(transition)
        return transition

    def _finish(self) -> None:
        """Called when no more will be written."""


def ignore(reader: LineReader) -> None:
    """The handler of a harmless line that a later row would match."""
