"""The job attribute to raise, and its new value, when a job was held for passing a limit."""

import re
from math import ceil
from typing import Final, NamedTuple

from condorwatch.schema.transitions import Detail, Transition

LIMIT_FACTOR: Final = 2  # the job was stopped at its limit, so nothing shows how much it needs
USAGE_FACTOR: Final = 1.25  # room above what it was seen to use
STEP_MIB: Final = 128  # HTCondor rounds memory up to this by default
LARGEST: Final = 2**40  # a number beyond this is no real amount

_SIZE = re.compile(
    r"(?<![\w.,])(\d{1,12}(?:\.\d{1,9})?) ?([KMGT])(?:i?B\b|(?:ilo|ega|iga|era)bytes)", re.I
)
_DURATION = re.compile(r"duration of (?:(\d{1,5})\+)?(\d{1,5}):(\d\d):(\d\d)")
_OWN_DISK = re.compile(r"request_?disk|allocated disk|disk usage", re.I)  # not a full file system


class Limit(NamedTuple):
    """A job attribute. condor_qedit takes neither the submit command's name nor a unit."""

    attribute: str
    unit: str


MEMORY: Final = Limit("RequestMemory", "MiB")
DISK: Final = Limit("RequestDisk", "KiB")
_BY_HOLD_CODE: Final = {
    46: Limit("AllowedJobDuration", "seconds"),
    47: Limit("AllowedExecuteDuration", "seconds"),
}


def passed_limit(cause: str | None, code: int | None, words: str) -> Limit | None:
    """`words` are the hold's reason and the advice for it."""
    if cause == "out_of_memory":
        return MEMORY
    if cause == "out_of_space" and _OWN_DISK.search(words) and code not in (12, 13):  # transfers
        return DISK
    return _BY_HOLD_CODE.get(code or 0)


def raised_value(
    limit: Limit, hold: Transition, usage: Detail, run_limit: float | None
) -> int | None:
    """A value that should be enough, or None if nothing shows the present one."""
    reason = hold.reason or ""
    if limit not in (MEMORY, DISK):
        if found := _DURATION.search(reason):
            days, hours, minutes, seconds = (int(part or 0) for part in found.groups())
            run_limit = ((days * 24 + hours) * 60 + minutes) * 60 + seconds
        return ceil(LIMIT_FACTOR * run_limit) if run_limit else None
    keys, per_mib = ("requested_mb", "used_mb"), 1
    if limit == DISK:
        keys, per_mib = ("requested_disk_kb", "used_disk_kb"), 1024
    requested, used = (_amount(usage.get(key)) / per_mib for key in keys)
    named = [
        float(number) * 1024.0 ** ("KMGT".index(prefix.upper()) - 1)
        for number, prefix in _SIZE.findall(reason)
    ]
    # Usage alone is not enough: a stale sample could be below the present request.
    if not (present := max(requested, min(named, default=0))):
        return None
    needed = max(LIMIT_FACTOR * present, USAGE_FACTOR * max([used, *named]))
    return ceil(needed / STEP_MIB) * STEP_MIB * per_mib if needed < LARGEST else None


def _amount(value: object) -> float:
    return value if isinstance(value, int | float) and 0 < value < LARGEST else 0
