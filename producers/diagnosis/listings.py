"""Rules out guessed paths by their directory's listing, which is quicker than to try each one."""

import os
import time
from math import inf
from typing import Final

from condorwatch import clock
from condorwatch.caches import drop_older_half
from condorwatch.producers.access.open import list_as
from condorwatch.producers.submit.run_folder import Readers

_KEPT_LISTINGS: Final = 64  # the jobs that end together are in few directories
_KEPT_S: Final = 5  # a listing is asked about jobs that had ended long before it was taken
_SETTLED_S: Final = 60  # a directory that changed since then is in use, and is not listed


class Listings:
    """The names in the directories of jobs that ended some time ago."""

    def __init__(self) -> None:
        self._names: dict[tuple[str, Readers], frozenset[str] | None] = {}
        self._expires = -inf

    def without_absent(self, paths: tuple[str, ...], readers: Readers) -> list[str]:
        """The paths, less those that are known not to exist."""
        if (now := time.monotonic()) > self._expires:
            self._names, self._expires = {}, now + _KEPT_S
        kept, last, names = [], None, None
        for path in paths:
            folder, _, name = path.rpartition("/")
            if folder != last:
                last, names = folder, self._names_in(folder or "/", readers)
            if names is None or name in names:
                kept.append(path)
        return kept

    def _names_in(self, folder: str, readers: Readers) -> frozenset[str] | None:
        try:
            return self._names[folder, readers]
        except KeyError:
            drop_older_half(self._names, _KEPT_LISTINGS)
        names = self._names[folder, readers] = _settled_names(folder, readers)
        return names


def _settled_names(folder: str, readers: Readers) -> frozenset[str] | None:
    try:
        is_settled = clock.now() - os.stat(folder).st_mtime > _SETTLED_S
        return frozenset(list_as(folder, *readers)) if is_settled else None
    except FileNotFoundError:
        return frozenset()
    except (OSError, ValueError):
        return None
