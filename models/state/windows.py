"""Event-time counts of a workflow's jobs entering each state."""

from bisect import bisect_left
from typing import Final

from msgspec import Struct

from condorwatch.schema.status import RATE_EVENTS, RATE_WINDOWS, Series

# Columns of a row, after its start time.
SUBMITS, STARTS, SUCCESSES, FAILURES, HOLDS = range(1, 6)

STEP_S: Final = 10  # the width of a recent row
LONGEST_WINDOW_S: Final = max(RATE_WINDOWS.values())
MOST_FINE_ROWS: Final = 2 * LONGEST_WINDOW_S // STEP_S
MOST_SERIES_ROWS: Final = 120  # enough points for a chart
SPARE_S: Final = 600  # old seconds are kept this much longer, and dropped many at a time
ROW_WIDTH: Final = len(RATE_EVENTS) + 1


class Windows(Struct):
    """Ten-second rows for at least the last hour, and ever coarser ones for the time before."""

    rows: list[list[int]] = []
    row_end: float = 0.0
    older: list[list[int]] = []
    older_step: int = STEP_S
    # The same events by the second, for the row that a window begins in. A key is the second
    # times `ROW_WIDTH`, plus the column.
    seconds: dict[int, int] = {}

    def add(self, column: int, time: float) -> None:
        second = int(time)
        if time >= self.row_end:
            self._open_row(second - second % STEP_S)
        row = self.rows[-1]
        if second < row[0]:
            row = self._earlier_row(second - second % STEP_S)
        row[column] += 1
        key = second * ROW_WIDTH + column
        self.seconds[key] = self.seconds.get(key, 0) + 1

    def count(self, start: float, end: float) -> list[int]:
        """The rows that begin in [start, end), summed by column."""
        found = [[0] * ROW_WIDTH]
        if self.row_end <= start:
            return found[0]
        for row in reversed(self.rows):
            if row[0] < start:
                break
            if row[0] < end:
                found.append(row)
        return [sum(column) for column in zip(*found, strict=True)]

    def rates(self, now: float) -> dict[str, dict[str, float]]:
        """Jobs a minute, by event and window. A window is the whole seconds up to `now`'s."""
        rates: dict[str, dict[str, float]] = {event: {} for event in RATE_EVENTS}
        for name, length in RATE_WINDOWS.items():
            first = int(now) - length + 1
            row_start = first - first % STEP_S
            counts = self.count(row_start, now + STEP_S)
            if any(counts):
                for key in range(row_start * ROW_WIDTH, first * ROW_WIDTH):
                    counts[key % ROW_WIDTH] -= self.seconds.get(key, 0)
            for event, count in zip(RATE_EVENTS, counts[1:], strict=True):
                rates[event][name] = round(60 * count / length, 3)
        return rates

    def series(self) -> Series:
        return _coarsen(self.older + self.rows, self.older_step)

    def move(self, seconds: float) -> None:
        """Follows a step of the clock, to the nearest whole row."""
        by = round(seconds / STEP_S) * STEP_S
        for row in self.older + self.rows:
            row[0] += by
        self.row_end = float(self.rows[-1][0] + STEP_S) if self.rows else 0.0
        self.seconds = {key + by * ROW_WIDTH: count for key, count in self.seconds.items()}

    def _earlier_row(self, start: int) -> list[int]:
        """Returns the row for an event from a log that was found late."""
        rows = self.older if self.older and start < self.rows[0][0] else self.rows
        index = bisect_left(rows, [start])
        if index == len(rows) or rows[index][0] != start:
            rows.insert(index, [start, 0, 0, 0, 0, 0])
        return rows[index]

    def _open_row(self, start: int) -> None:
        oldest = (start - LONGEST_WINDOW_S) * ROW_WIDTH
        if next(iter(self.seconds), oldest) < oldest - SPARE_S * ROW_WIDTH:
            self.seconds = {key: count for key, count in self.seconds.items() if key >= oldest}
        if len(self.rows) >= MOST_FINE_ROWS:
            half = MOST_FINE_ROWS // 2
            older = _coarsen(self.older + self.rows[:half], self.older_step)
            self.older, self.older_step = older.rows, older.step
            del self.rows[:half]
        self.rows.append([start, 0, 0, 0, 0, 0])
        self.row_end = float(start + STEP_S)


def _coarsen(rows: list[list[int]], step: int) -> Series:
    while rows and rows[-1][0] - rows[0][0] > step * MOST_SERIES_ROWS:
        step *= 2
    groups: dict[int, list[list[int]]] = {}
    for row in rows:
        groups.setdefault(row[0] // step * step, []).append(row)
    return Series(step, [[start, *_summed(group)] for start, group in groups.items()])


def _summed(rows: list[list[int]]) -> list[int]:
    return (rows[0] if len(rows) == 1 else list(map(sum, zip(*rows, strict=True))))[1:]
