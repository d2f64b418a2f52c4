"""The file that `--html` writes."""

import os
from pathlib import Path

from condorwatch.errors import InputError

_PAGE_START = b"<!doctype html"


def check_page_file(target: Path) -> None:
    """Fails early if the file cannot be written, or is a log, as in `scan --html run/*.log`."""
    try:
        if target.is_dir() or target.is_file():
            with target.open("rb") as file:
                if file.read(len(_PAGE_START)).lower() not in (_PAGE_START, b""):
                    raise InputError(f"--html would overwrite {target}, which is not a web page.")
        elif not target.exists() and not os.access(target.parent, os.W_OK):
            raise InputError(f"Cannot write {target}: its directory is missing or read-only.")
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}.") from None


def write_page_file(target: Path, document: str) -> None:
    try:
        target.write_text(document, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}.") from None
