"""Recognises an editor's or a backup's copy of a log, whose events must not count again."""

import os
import re
from functools import lru_cache
from typing import Final

from condorwatch.producers.submit import log_names
from condorwatch.producers.tail.log_file import LogFile

_MOST_COMPARED: Final = 20  # originals with one first event; more would take quadratic time
_COPY: Final = re.compile(
    r"(?<![a-z])(?:checkpoints?|backups?|ba?k|bkp|copy|old|orig|saved?|autosave|snapshots?|trash"
    r"|archived?|prev(?:ious)?|history|stversions)(?![a-z])|[~#]|\(\d+\)",
    re.IGNORECASE,
)


class Copies:
    """A copy begins with the same event as its original, and lies near it or is named as a copy.

    Equal logs in unrelated directories are read as two runs, since neither is the original.
    """

    def __init__(self) -> None:
        self._open: dict[bytes, list[LogFile]] = {}  # by fingerprint

    def originals(self, files: list[LogFile]) -> list[LogFile]:
        """Those that are not a copy of another, or of a log that is being read."""
        alike: dict[bytes, list[LogFile]] = {}
        for file in files:
            alike.setdefault(file.fingerprint, []).append(file)
        originals = []
        for fingerprint, group in alike.items():
            kept = list(self._open.get(fingerprint, ()))
            for file in sorted(group, key=_likeliest_original) if len(group) > 1 else group:
                if not any(_is_copy(file, other) for other in kept[:_MOST_COMPARED]):
                    kept.append(file)
                    originals.append(file)
        return originals

    def note_opened(self, file: LogFile) -> None:
        self._open.setdefault(file.fingerprint, []).append(file)

    def note_closed(self, file: LogFile) -> None:
        self._open[file.fingerprint].remove(file)
        if not self._open[file.fingerprint]:
            del self._open[file.fingerprint]


@lru_cache(256)
def _signs_of_copy(path: str) -> int:
    """Counted for its directory apart, which many logs share."""
    directory, _, name = path.rpartition("/")
    return len(_COPY.findall(name)) + (_signs_of_copy(directory) if directory else 0)


def _likeliest_original(file: LogFile) -> tuple[int, bool, int, int, str]:
    return _signs_of_copy(file.path), file.compressed, -file.size, len(file.path), file.path


def _is_copy(file: LogFile, original: LogFile) -> bool:
    if not file.whole or file.uid != original.uid or file.base_path == original.base_path:
        return False
    if os.path.basename(original.path).partition(".")[0] not in os.path.basename(file.path):
        return False
    if _signs_of_copy(file.path) > _signs_of_copy(original.path):
        return file.kind.is_event_log == original.kind.is_event_log
    if file.dag or file.kind is not original.kind or file.size > original.size:
        return False
    ours, theirs = (
        log_names.submit_directory(os.path.dirname(each.path)) + "/" for each in (file, original)
    )
    return file.kind.is_event_log and (ours.startswith(theirs) or theirs.startswith(ours))
