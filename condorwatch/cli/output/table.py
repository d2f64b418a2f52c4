"""A plain table that fits the screen. Rich's own tables take too long to import."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import click
from rich.cells import cell_len, set_cell_size

from condorwatch.cli.output.lines import screen_width
from condorwatch.text import printable

_GAP = "  "
_LEAST_FIRST_WIDTH = 12  # a shorter name says too little, so the row overflows instead


class Cell(NamedTuple):
    """A cell's text, and its colour on a terminal."""

    text: str
    colour: str | None = None


def count_cell(count: int, colour: str | None = None) -> Cell:
    return Cell(f"{count:,}", colour) if count else Cell("")


def table(titles: Sequence[str], rows: Sequence[Sequence[Cell]]) -> Iterator[str]:
    """A title that begins with `>` aligns right. Empty columns go, and the first gives way."""
    texts = [[printable(cell.text) for cell in row] for row in rows]
    widths = {
        index: max(len(title.removeprefix(">")), *(cell_len(row[index]) for row in texts))
        for index, title in enumerate(titles)
        if index == 0 or any(row[index] for row in texts)
    }
    excess = sum(widths.values()) + len(_GAP) * (len(widths) - 1) - screen_width()
    widths[0] = min(widths[0], max(_LEAST_FIRST_WIDTH, widths[0] - excess))

    def fitted(text: str, index: int) -> str:
        text = _shortened(text, widths[index])
        padding = " " * (widths[index] - cell_len(text))
        if titles[index].startswith(">"):
            return padding + text
        return text if index == max(widths) else text + padding

    header = _GAP.join(fitted(titles[index].removeprefix(">"), index) for index in widths)
    yield click.style(header, dim=True)
    for row, cells in zip(texts, rows, strict=True):
        fits = ((fitted(row[index], index), cells[index].colour) for index in widths)
        yield _GAP.join(click.style(t, fg=colour) if colour else t for t, colour in fits).rstrip()


def _shortened(text: str, width: int) -> str:
    """Cuts out the middle, since names that are alike differ at either end."""
    if cell_len(text) <= width:
        return text
    end = width // 2
    return f"{set_cell_size(text, width - end - 1)}…{set_cell_size(text[::-1], end)[::-1]}"
