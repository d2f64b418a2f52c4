"""Builds the usage of an attempt from the figures of an event or a job ad."""

import math
import re
from collections.abc import Mapping
from typing import Final

from msgspec.structs import replace

from condorwatch.schema.transitions import LARGEST_AMOUNT, Resources, Usage

KB_PER_MB: Final = 1024
Figures = tuple[object, object, object]  # used, requested and allocated
NO_FIGURES: Final[Figures] = (None, None, None)
_NUMBERS: Final = (int, float)
_NO_RESOURCES: Final = Resources()
_NO_USAGE: Final = Usage()

_SIZE: Final = r"(\d{1,12}+(?:\.\d{1,9}+)?+) ?([KMGT])(?:i?B\b|(?:ilo|ega|iga|era)bytes)"
_USED: Final = re.compile(rf"\b(?:usage|used)(?: of| was|:)? {_SIZE}", re.IGNORECASE)
_LIMIT: Final = re.compile(rf"\b(?:limit(?: of|:)?|requested:?) {_SIZE}", re.IGNORECASE)
_RESOURCE: Final = re.compile(r"(gpu.?)?(memory|disk)", re.IGNORECASE)
_HOST: Final = re.compile(r"Error from \S++")  # whose name may have those words


def amount(value: object, per_unit: int = 1) -> int | None:
    """Rounds up to whole units. None for an expression, and a number that a worker would refuse."""
    if isinstance(value, _NUMBERS) and 0 <= value <= LARGEST_AMOUNT:
        return math.ceil(value / per_unit)
    return None


def resources(memory_mb: object, disk_kb: object, cpus: object, gpus: object) -> Resources | None:
    found = Resources(
        amount(memory_mb), amount(disk_kb, KB_PER_MB), amount(cpus), amount(gpus) or None
    )
    return None if found == _NO_RESOURCES else found


def usage_of(rows: Mapping[str, Figures], sent: object, received: object) -> Usage | None:
    """`rows` has the figures of each resource, under HTCondor's name for it in lower case."""
    memory, disk = rows.get("memory", NO_FIGURES), rows.get("disk", NO_FIGURES)
    cpus, gpus = rows.get("cpus", NO_FIGURES), rows.get("gpus", NO_FIGURES)
    usage = Usage(
        amount(memory[0]) or None,  # 0 means that the job ended before it was first measured
        amount(disk[0], KB_PER_MB),
        _average(cpus[0]) or None,  # HTCondor also writes 0 for jobs that used much CPU time
        amount(sent),
        amount(received),
        resources(memory[1], disk[1], cpus[1], gpus[1]),
        resources(memory[2], disk[2], cpus[2], gpus[2]),
    )
    if amount(gpus[1]) or amount(gpus[2]):
        gpu_memory = amount(rows.get("gpusmemory", NO_FIGURES)[0])
        usage = replace(usage, gpus=_average(gpus[0]), gpu_memory_mb=gpu_memory)
    return None if usage == _NO_USAGE else usage


def with_peak(usage: Usage | None, memory_mb: int) -> Usage:
    """Adds another measurement of the attempt's memory. The larger one counts."""
    usage = usage or _NO_USAGE
    return usage if memory_mb <= (usage.memory_mb or 0) else replace(usage, memory_mb=memory_mb)


def megabytes(number: str, unit: str) -> int | None:
    """`unit` is K, M, G or T, which HTCondor takes for powers of 1024."""
    return amount(float(number) * 1024.0 ** ("KMGT".index(unit.upper()) - 1))


def with_reason(usage: Usage | None, reason: str) -> Usage | None:
    """Adds the use and the limit that a reason names, which can be newer than the last sample."""
    reason = _HOST.sub("", reason)
    if not (resource := _RESOURCE.search(reason)) or resource[1]:
        return usage
    used, limit = _USED.search(reason), _LIMIT.search(reason)
    if not (used or limit):
        return usage
    usage, field = usage or _NO_USAGE, f"{resource[2].lower()}_mb"
    if used and (size := megabytes(used[1], used[2])):
        usage = replace(usage, **{field: max(size, getattr(usage, field) or 0)})
    if limit and not usage.requested and (size := megabytes(limit[1], limit[2])):
        usage = replace(usage, allocated=Resources(**{field: size}))
    return usage


def _average(value: object) -> float | None:
    """To two decimal places, as in a text log."""
    if isinstance(value, _NUMBERS) and amount(value) is not None:
        return round(float(value), 2)
    return None
