"""Picks the standard output and error that belong to one attempt of a job."""

import os
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

from condorwatch.caches import lazy
from condorwatch.producers.diagnosis import kickstart
from condorwatch.producers.diagnosis.error_line import MAX_TAIL, read_tail
from condorwatch.producers.diagnosis.listings import Listings
from condorwatch.producers.diagnosis.pegasus_wrappers import cluster_succeeded
from condorwatch.producers.submit.job_files import JobFiles
from condorwatch.producers.submit.run_folder import Readers, exists

MAX_ATTEMPTS = 1000  # Pegasus numbers the files of attempts with three digits
MAX_SEARCHED = 20  # the newest attempts whose records are searched for the job's id
_FEW_PATHS = 3  # so many are tried sooner than their directories are looked at


class _AttemptOutput(NamedTuple):
    suffix: str
    path: str
    output: str | None
    records: list[kickstart.KickstartRecord]

    @property
    def job(self) -> str | None:
        return self.records[0].job if self.records else None


def tail_if_any(
    guesses: tuple[str, ...], readers: Readers, listings: Listings | None
) -> tuple[str | None, str]:
    """The end of the first of these files, and its path. An empty file costs one stat."""
    paths: Iterable[str] = guesses
    if listings and len(guesses) > _FEW_PATHS:
        paths = listings.without_absent(guesses, readers)
    for path in paths:
        try:
            if not os.stat(path).st_size:
                break
        except (FileNotFoundError, ValueError):
            continue
        except OSError:
            pass  # its owner may see what we cannot
        if (text := read_tail(path, readers)) is not None:
            return text, path
    return None, ""


class JobOutput:
    """The output of attempt number `retry`, from 0. Each file is read once, when first needed.

    A file for which `is_overwritten` holds counts as empty, and is named in `overwritten`.
    """

    def __init__(
        self,
        files: JobFiles,
        job: str | None,
        retry: int,
        live: bool,
        is_overwritten: Callable[[str], bool] = lambda path: False,
        usual_lines: Callable[[], frozenset[str]] = frozenset,
    ) -> None:
        self.files = files
        self._job = job
        self._retry = retry
        self._live = live
        self._is_overwritten = is_overwritten
        self._usual_lines = usual_lines
        self.error_path = ""
        self.overwritten = ""

    @lazy
    def usual_lines(self) -> frozenset[str]:
        """What successful jobs of its type print too, without its numbers."""
        return self._usual_lines()

    def _own(self, text: str, path: str) -> str:
        if not self._is_overwritten(path):
            return text
        self.overwritten = self.overwritten or path
        return ""

    @lazy
    def error(self) -> str | None:
        suffix = self._attempt.suffix if self.files.under_kickstart else ""
        # Pegasus may have renamed one of the two files and not yet the other.
        suffixes = dict.fromkeys((suffix, "")) if self._live else (suffix,)
        for path in (name + each for name in self.files.error for each in suffixes):
            if (text := read_tail(path, self.files.readers)) is not None:
                self.error_path = path
                return self._own(text, path)
        return None

    @property
    def error_state(self) -> str | None:
        """Why its standard error is not worth reading, as `Diagnosis.standard_error` has it."""
        if self.files.under_kickstart and self.records:
            return None  # the record holds the program's own
        if self.files.discards_error:
            return "unnamed"
        if self.error is None:
            return "absent"
        return None if self.error.strip() or self.overwritten == self.error_path else "empty"

    @property
    def output(self) -> str | None:
        return self._attempt.output

    @property
    def records(self) -> list[kickstart.KickstartRecord]:
        return self._attempt.records

    @property
    def output_path(self) -> str:
        return self._attempt.path

    @property
    def failed_record(self) -> kickstart.KickstartRecord | None:
        """The first one, unless pegasus-cluster counted its exit code as a success."""
        failed = next((record for record in self.records if record.failed), None)
        return None if failed and cluster_succeeded(self.output or "") else failed

    @lazy
    def _attempt(self) -> _AttemptOutput:
        limit = kickstart.MAX_BYTES if self.files.under_kickstart else MAX_TAIL
        likeliest: _AttemptOutput | None = None
        for name in self.files.output:
            for suffix in self._suffixes(name):
                if (text := read_tail(name + suffix, self.files.readers, limit)) is None:
                    continue
                text = self._own(text, name + suffix)
                found = _AttemptOutput(suffix, name + suffix, text, list(kickstart.records(text)))
                if found.job and found.job == self._job:
                    return found
                # A record that names another job may still be ours, as on a remote batch system,
                # but not if a later attempt left one that names none.
                later = likeliest and likeliest.job and (not suffix or suffix > likeliest.suffix)
                if not likeliest or (later and not found.job):
                    likeliest = found
        return likeliest or _AttemptOutput("", "", None, [])

    def _suffixes(self, name: str) -> Iterator[str]:
        """The likeliest first. A rescue run goes on counting where the last run stopped."""
        if not self.files.under_kickstart:
            yield ""
            return
        if not self._live:
            yield f".{self._retry:03d}"
        yield ""
        numbered = (f".{number:03d}" for number in range(MAX_ATTEMPTS))
        kept = list(takewhile(lambda suffix: exists(name + suffix, self.files.readers), numbered))
        yield from reversed(kept[-MAX_SEARCHED:])
