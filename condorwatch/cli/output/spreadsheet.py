"""Prints rows as CSV that is safe to open in a spreadsheet."""

import csv
import sys
from collections.abc import Iterable, Sequence
from typing import Final

from condorwatch.text import printable

_FORMULA_STARTS: Final = ("=", "+", "-", "@")


def print_csv(header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """None is an empty cell. Text is quoted, so that a `;` in it cannot begin another cell."""
    writer = csv.writer(sys.stdout, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(header)
    writer.writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    """An apostrophe keeps a spreadsheet from taking a user's text for a formula."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return "'" + text if text.lstrip().startswith(_FORMULA_STARTS) else text
