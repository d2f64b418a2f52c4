"""Guesses where a job's standard error and output are, when no submit file says."""

import re
from functools import lru_cache
from typing import Final

from condorwatch.producers.access.open import directory_of
from condorwatch.producers.submit.log_names import is_log_directory, without_extension

_LONG_NAMES: Final = {"err": "error", "out": "output"}
_NAMED_LOG: Final = re.compile(r"(.*[^a-z])(log)((?![a-z])[^/]*)", re.IGNORECASE)
_LAST_NUMBER: Final = re.compile(r"(?<!\d)\d++$")


def likely_streams(log: str, job: str, stream: str) -> tuple[str, ...]:
    """The likeliest first. `stream` is "err" or "out"."""
    folders, base, last_number, of_any_job = _named_like(log, stream)
    folder, joined = folders[0], job.replace(".", "_")
    of_this_job = [
        f"{folder}/{base}.{job}.{stream}",
        f"{folder}/{base}_{joined}.{stream}",
        f"{folder}/{job}.{stream}",
        f"{folder}/{joined}.{stream}",
    ]
    cluster, _, process = job.partition(".")
    if last_number == cluster:
        of_this_job += [f"{each}/{base}{by}{process}.{stream}" for each in folders for by in "._"]
    return (*of_this_job, *of_any_job)


@lru_cache(16)
def _named_like(log: str, stream: str) -> tuple[list[str], str, str | None, list[str]]:
    """The directories to try, the log's name and its last number, and the paths named like it."""
    folder, base, long_name = directory_of(log), without_extension(log), _LONG_NAMES[stream]
    beside = (stream, long_name, f"{long_name}s") if is_log_directory(folder) else (stream,)
    folders = [folder, *[f"{directory_of(folder)}/{name}" for name in beside]]
    words = (stream, f"std{stream}", long_name)
    paths = [f"{folder}/{base}.{word}" for word in words]
    paths += [f"{other}/{base}.{stream}" for other in folders[1:]]
    if not log.endswith(".log") and (found := _NAMED_LOG.fullmatch(log)):  # as log.7 or FIT.LOG
        before, word, after = found.groups()
        case = str.upper if word.isupper() else str.capitalize if word.istitle() else str.lower
        paths += [f"{before}{case(each)}{after}" for each in words]
    number = _LAST_NUMBER.search(base)
    return folders, base, number[0] if number else None, paths
