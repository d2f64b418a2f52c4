"""Reads the resources that a submit description requests, where they are plain amounts."""

import re
from typing import Final

from condorwatch.producers.formats.usage import amount, megabytes
from condorwatch.producers.submit.expressions import number
from condorwatch.producers.submit.macros import Macros
from condorwatch.schema.transitions import Resources

MAX_RETRIES: Final = 16  # steps kept of a ladder; real ones have two or three
# The first version whose condor_submit and schedd know retry_request_memory.
MEMORY_RETRIES_SINCE: Final = (25, 2)
_WITH_UNIT: Final = re.compile(r"(\d{1,12}+(?:\.\d{0,9}+)?+)\s*+([KMGT])B?", re.I | re.ASCII)
_VERSION: Final = re.compile(r"\$CondorVersion: (\d{1,3})\.(\d{1,3})\.")


def requests_of(macros: Macros) -> Resources | None:
    memory, disk, cpus, gpus = (
        macros.get(f"+request{name}", f"request_{name}", f"request{name}")
        for name in ("memory", "disk", "cpus", "gpus")
    )
    found = Resources(
        _size(memory, "M"), _size(disk, "K"), amount(number(cpus)), amount(number(gpus)) or None
    )
    return None if found == Resources() else found


def memory_retries(macros: Macros) -> tuple[int, ...]:
    """The steps of `retry_request_memory` that are plain amounts. An ad has them as a list."""
    ladder = macros.get("retry_request_memory", "retry_request_memory_max", "+retryrequestmemory")
    steps = ladder.strip("[]{}").split(",", MAX_RETRIES)[:MAX_RETRIES]
    return tuple(filter(None, (_size(step.strip(), "M") for step in steps)))


def has_memory_retries(condor_version: str) -> bool | None:
    """Whether the HTCondor with this `$CondorVersion` has `retry_request_memory`."""
    found = _VERSION.search(condor_version)
    return (int(found[1]), int(found[2])) >= MEMORY_RETRIES_SINCE if found else None


def _size(text: str, default_unit: str) -> int | None:
    if found := _WITH_UNIT.fullmatch(text):
        return megabytes(found[1], found[2])
    value = number(text)
    return megabytes(str(value), default_unit) if value else None
