"""Rules out guessed paths by their directory's listing, which is quicker than to try each one."""

import os
import time
from collections.abc import Iterator
from typing import Final

from condorwatch import clock
from condorwatch.caches import drop_older_half
from condorwatch.producers.access.open import list_as
from condorwatch.producers.submit.run_folder import Readers

_KEPT_LISTINGS: Final = 16  # the jobs that end together are in few directories
_KEPT_S: Final = 5  # a listing is asked about jobs that had ended long before it was taken
_SETTLED_S: Final = 60  # a directory that changed since then is in use, and is not listed


class Listings:
    """The names in the directories of jobs that ended some time ago."""

    def __init__(self) -> None:
        self._names: dict[tuple[str, Readers, float], frozenset[str] | None] = {}

    def without_absent(self, paths: tuple[str, ...], readers: Readers) -> Iterator[str]:
        """The paths, less those that are known not to exist."""
        last, names = None, None
        for path in paths:
            folder, _, name = path.rpartition("/")
            if folder != last:
                last, names = folder, self._names_in(folder or "/", readers)
            if names is None or name in names:
                yield path

    def _names_in(self, folder: str, readers: Readers) -> frozenset[str] | None:
        key = folder, readers, time.monotonic() // _KEPT_S
        if key not in self._names:
            drop_older_half(self._names, _KEPT_LISTINGS)
            self._names[key] = _settled_names(folder, readers)
        return self._names.get(key)


def _settled_names(folder: str, readers: Readers) -> frozenset[str] | None:
    try:
        is_settled = clock.now() - os.stat(folder).st_mtime > _SETTLED_S
        return frozenset(list_as(folder, *readers)) if is_settled else None
    except FileNotFoundError:
        return frozenset()
    except (OSError, ValueError):
        return None
