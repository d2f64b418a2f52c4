"""The lines that reports are made of: a label, and then text that is wrapped on a terminal."""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterable

import click

from condorwatch.text import printable

COLOURS = {
    "critical": "red",
    "warning": "yellow",
    "info": "blue",
    "resolved": "green",
    "advice": "cyan",
}
STATE_COLOURS = {"running": "blue", "succeeded": "green", "failed": "red"}
LABEL_WIDTH = 10
_WIDEST = 110  # longer lines are hard to read
_NARROWEST = 40


def screen_width() -> int:
    """The terminal's, or 80 columns in a pipe."""
    return max(_NARROWEST, min(_WIDEST, shutil.get_terminal_size().columns))


def headline(level: str, text: str) -> str:
    label = click.style(level.upper().ljust(LABEL_WIDTH), fg=COLOURS[level], bold=True)
    return label + click.style(wrapped(text), bold=level != "resolved")


def labelled(label: str, text: str, wrap: bool = True) -> str:
    start = click.style(f"  {label}".ljust(LABEL_WIDTH), dim=True)
    return start + (wrapped(text) if wrap else printable(text))


def to_copy(text: str) -> str:
    """A command, or a line for a submit file, which is never wrapped."""
    return " " * LABEL_WIDTH + click.style(printable(text), fg="cyan")


def wrapped(text: str, indent: int = LABEL_WIDTH) -> str:
    """In a pipe each fact stays on one line, for grep, unless COLUMNS is set."""
    if not (sys.stdout.isatty() or os.environ.get("COLUMNS")):
        return printable(text)
    width = screen_width() - indent
    lines = textwrap.wrap(printable(text), width, break_long_words=False, break_on_hyphens=False)
    return ("\n" + " " * indent).join(lines)


def print_lines(lines: Iterable[str]) -> None:
    click.echo("\n".join(lines), color=False if os.environ.get("NO_COLOR") else None)
