"""The limit that a job was stopped at, and the value to raise it to."""

import re
from math import ceil
from typing import Final, NamedTuple

from condorwatch.schema.transitions import JobFacts, Resources, Transition, Usage

DURATION_FACTOR: Final = 2  # the job was stopped at its limit, so nothing shows how long it needs
LARGEST_MB: Final = 2**30  # a number beyond this is no real amount

_SIZE = re.compile(
    r"(?<![\w.,])(\d{1,12}(?:\.\d{1,9})?) ?([KMGT])(?:i?B\b|(?:ilo|ega|iga|era)bytes)", re.I
)
_DURATION = re.compile(r"duration of (?:(\d{1,5})\+)?(\d{1,5}):(\d\d):(\d\d)")
_OWN_DISK = re.compile(r"request_?disk|allocated disk|disk usage", re.I)  # not a full file system


class JobLimit(NamedTuple):
    """A job attribute. condor_qedit takes neither the submit command's name nor a unit."""

    attribute: str
    unit: str
    submit_command: str = ""  # of a request
    per_mb: int = 1


MEMORY: Final = JobLimit("RequestMemory", "MiB", "request_memory")
DISK: Final = JobLimit("RequestDisk", "KiB", "request_disk", 1024)
_BY_HOLD_CODE: Final = {
    46: JobLimit("AllowedJobDuration", "seconds"),
    47: JobLimit("AllowedExecuteDuration", "seconds"),
}


class Kill(NamedTuple):
    """An attempt that was stopped for its use of memory or disk."""

    limit: JobLimit
    requested_mb: float
    limit_mb: float  # its request, or its slot if that was larger
    used_mb: float  # 0 if unknown; a last sample may be well below the limit


def passed_limit(cause: str | None, code: int | None, words: str) -> JobLimit | None:
    """`words` are the hold's reason and the advice for it."""
    if cause == "out_of_memory":
        return MEMORY
    if cause == "out_of_space" and _OWN_DISK.search(words) and code not in (12, 13):  # transfers
        return DISK
    return _BY_HOLD_CODE.get(code or 0)


def limit_of(end: Transition) -> JobLimit | None:
    found = end.diagnosis
    return passed_limit(found.cause, end.code, f"{found.line} {found.advice}") if found else None


def request_of(resources: Resources | Usage | None, limit: JobLimit) -> int:
    """The memory or the disk in MB, or 0 if it is unknown."""
    if resources is None:
        return 0
    return (resources.memory_mb if limit == MEMORY else resources.disk_mb) or 0


def kill_of(end: Transition, facts: JobFacts) -> Kill | None:
    """The amounts, unless the attempt ended for another reason or nothing shows its request."""
    limit = limit_of(end)
    if limit is None or not limit.submit_command:
        return None
    usage = end.usage or Usage()
    named = sorted(
        float(number) * 1024.0 ** ("KMGT".index(prefix.upper()) - 1)
        for number, prefix in _SIZE.findall(end.reason or "")
    )
    # The submit file comes last, because condor_qedit may have changed the request since.
    requested = request_of(usage.requested, limit) or min(named, default=0)
    requested = requested or request_of(facts.requests, limit)
    used = max([request_of(usage, limit), *named[1:]])
    slot = request_of(usage.allocated, limit)
    limit_mb = max(requested, min(named, default=0), slot if slot <= used else 0)
    if not requested or max(limit_mb, used) >= LARGEST_MB:
        return None
    return Kill(limit, requested, limit_mb, used)


def longer_duration(hold: Transition, run_limit: float | None) -> int | None:
    """Seconds that should be enough, or None if nothing shows the present limit."""
    if found := _DURATION.search(hold.reason or ""):
        days, hours, minutes, seconds = (int(part or 0) for part in found.groups())
        run_limit = ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    return ceil(DURATION_FACTOR * run_limit) if run_limit else None
