"""Gives logs without years the year of the run that they belong to."""

from contextlib import suppress
from datetime import tzinfo
from functools import cache
from typing import Final

from condorwatch.producers.access.open import directory_of, upwards
from condorwatch.producers.formats.timestamps import DAY_S, TimestampParser, has_year
from condorwatch.producers.tail.log_file import LogFile

_TRUSTED_MTIME_S: Final = 2 * DAY_S  # a log that ends further from its mtime was copied
_EARLIEST_MTIME: Final = 1e9  # some archives set it to zero


def date_logs(
    files: list[LogFile], zone: tzinfo | None, at: float | None, now: float
) -> list[tuple[TimestampParser, float]]:
    """For each log, a parser that is ready for its first timestamp, and its end (0 if unknown)."""
    now = max(now, at or 0)
    references = [each.mtime if _EARLIEST_MTIME < each.mtime <= now else now for each in files]
    parsers = [TimestampParser(zone, reference, now) for reference in references]
    ends = [0.0] * len(files)
    dated: dict[str | None, float] = {}  # by DAG, and by directory
    guessed: dict[str, float] = {}
    for index, file in enumerate(files):
        with suppress(ValueError):
            ends[index] = end = parsers[index].end_of_file(file.last_timestamp)
            directory = directory_of(file.path)
            if not has_year(file.last_timestamp):
                guessed[directory] = min(end, guessed.get(directory, end))
            elif end < now + DAY_S:
                for key in {file.dag or directory, directory}:
                    dated[key] = max(end, dated.get(key, 0))

    @cache
    def end_of_run(directory: str) -> float | None:
        above = (dated[each] for each in upwards(directory) if each in dated)
        return next(above, guessed.get(directory))

    for index, file in enumerate(files):
        with suppress(ValueError):
            if not has_year(file.last_timestamp):
                near = dated.get(file.dag)
                if near is None and abs(ends[index] - references[index]) > _TRUSTED_MTIME_S:
                    near = end_of_run(directory_of(file.path))
                ends[index] = parsers[index].end_of_file(file.last_timestamp, near)
            parsers[index].start_of_file(file.first_timestamp, ends[index])
    return [(each, end if end <= now else 0) for each, end in zip(parsers, ends, strict=True)]
