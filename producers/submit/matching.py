"""Lists the items of `queue … matching`, as HTCondor's globbing does."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import filter as glob_filter
from functools import lru_cache
from glob import has_magic

from condorwatch.producers.access.open import is_folder, list_as
from condorwatch.producers.submit.run_folder import Readers

# These limits bound the time that one user's file can take.
MAX_PATTERNS = 16
MAX_PATTERN_LENGTH = 256
MAX_LISTINGS = 2000  # directories for one part of a pattern
KEPT_LISTINGS = 4


def matching_paths(root: str, patterns: Sequence[str], kind: str, readers: Readers) -> list[str]:
    """`kind` is "files" or "dirs" to keep only those. Raises `OSError` if the list is unknown."""
    paths = [path for pattern in patterns[:MAX_PATTERNS] for path in _glob(root, pattern, readers)]
    if kind in ("files", "dirs"):
        wanted = kind == "dirs"
        paths = [path for path in paths if is_folder(os.path.join(root, path), *readers) == wanted]
    return list(dict.fromkeys(paths))


def _glob(root: str, pattern: str, readers: Readers) -> list[str]:
    folder, name = os.path.split(pattern[:MAX_PATTERN_LENGTH].rstrip("/"))
    if has_magic(folder):
        folders = _glob(root, folder, readers)
        if len(folders) > MAX_LISTINGS:
            raise OSError(f"{pattern} matches too many directories")
        paths: list[str] = []
        for each in folders:
            with suppress(OSError):  # it is a file
                paths += _names(root, each, name, readers)
    else:
        paths = _names(root, folder, name, readers)
    if pattern.endswith("/"):
        paths = [path for path in paths if is_folder(os.path.join(root, path), *readers)]
    return sorted(paths)


def _names(root: str, folder: str, pattern: str, readers: Readers) -> list[str]:
    path = os.path.join(root, folder)
    if not is_folder(path, *readers):
        raise NotADirectoryError(path)
    # Thousands of failed jobs may each search one large directory, so this must be quick.
    literal = "" if "[" in pattern else max(re.split(r"[*?]", pattern), key=len)
    listing = _listing(path, readers, os.stat(path).st_mtime_ns)
    names = glob_filter([name for name in listing if literal in name], pattern)
    return [os.path.join(folder, name) for name in names if name[0] != "." or pattern[0] == "."]


@lru_cache(KEPT_LISTINGS)
def _listing(folder: str, readers: Readers, changed: int) -> list[str]:
    return list_as(folder, *readers)
