"""Rules out guessed paths by their directory's listing, which is quicker than to try each one."""

import os
from collections.abc import Iterator
from functools import lru_cache
from typing import Final

from condorwatch import clock
from condorwatch.producers.access.open import list_as
from condorwatch.producers.submit.run_folder import Readers

_KEPT_LISTINGS: Final = 8  # the jobs that end together are in few directories
_SETTLED_S: Final = 60  # a directory that changed since then may change again without showing it


def without_absent(paths: tuple[str, ...], readers: Readers) -> Iterator[str]:
    """The paths, less those that are known not to exist."""
    last, names = None, None
    for path in paths:
        folder, _, name = path.rpartition("/")
        if folder != last:
            last, names = folder, _names_in(folder or "/", readers)
        if names is None or name in names:
            yield path


def _names_in(folder: str, readers: Readers) -> frozenset[str] | None:
    try:
        status = os.stat(folder)
    except FileNotFoundError:
        return frozenset()
    except (OSError, ValueError):
        return None
    if clock.now() - status.st_mtime < _SETTLED_S:
        return None
    return _listing(folder, readers, status.st_ctime_ns)


@lru_cache(_KEPT_LISTINGS)
def _listing(folder: str, readers: Readers, changed: int) -> frozenset[str] | None:
    try:
        return frozenset(list_as(folder, *readers))
    except OSError:
        return None
