"""The ways in which a type's use is far from its request, and their wording."""

from collections.abc import Callable, Iterator
from typing import Final, NamedTuple

from condorwatch.models.detectors.resource_mismatch.totals import (
    ResourceTotals,
    TypeTotals,
)
from condorwatch.models.learners.memory_use import ENOUGH_JOBS
from condorwatch.sizes import MB_PER_GB, size
from condorwatch.usage_text import number

USUAL_MB_PER_CPU: Final = 2048  # machines have this much for each CPU, so it keeps nobody waiting
UNREACHED: Final = float("inf")


class MismatchRule(NamedTuple):
    """When one resource is worth a word. Its hours are in `unit`."""

    share: float  # it is wasted if less than this share of the request was used
    told_hours: float  # of waste, from which it is `info`
    warning_hours: float
    least_overrun: float  # by one job, in MB or CPUs
    unit: str
    per_unit: int
    worded: Callable[[float], str]


def _cpus(count: float) -> str:
    return "1 CPU" if number(count) == "1" else f"{number(count)} CPUs"


# Memory and CPUs warn at about the same cost: a CPU, or the 4 GB beside it, for 1,000 hours.
# Disk seldom limits a pool. A GPU is scarce, and one that is not used at all is a mistake.
RULES: Final = {
    "gpus": MismatchRule(0.02, 1, 1, UNREACHED, "GPU-hours", 1, number),
    "memory": MismatchRule(0.25, 25, 4000, 256, "GB-hours", MB_PER_GB, size),
    "cpus": MismatchRule(0.5, 10, 1000, 1, "CPU-hours", 1, _cpus),
    "disk": MismatchRule(0.1, 1000, UNREACHED, 1024, "GB-hours", MB_PER_GB, size),
}
LEAST_REQUEST: Final = {"gpus": 1, "memory": 512, "cpus": 2, "disk": 1024}  # that can be lowered


class ResourceFinding(NamedTuple):
    """One mismatch. Amounts are in MB, CPUs or GPUs."""

    resource: str
    finding: str  # waste, overrun or shift
    jobs: int
    used: float  # the mean, the worst overrun, or the median after a shift
    against: float  # the mean request, that job's slot, or the median before the shift
    hours: float = 0.0  # unused, or used beyond the request
    warns: bool = False


def find(totals: TypeTotals) -> list[ResourceFinding]:
    """The findings, with the most pressing first."""
    found = [each for resource in RULES for each in _of_resource(resource, totals)]
    if totals.shift:
        before, after = totals.shift
        found.append(ResourceFinding("memory", "shift", totals.memory.jobs, after, before))
    return sorted(found, key=lambda each: (not each.warns, each.finding != "overrun"))


def _of_resource(resource: str, totals: TypeTotals) -> Iterator[ResourceFinding]:
    rule = RULES[resource]
    own: ResourceTotals = getattr(totals, resource)
    if not own.requests:
        return
    # Either finding ends once later jobs ask for the right amount.
    if own.worst_used - max(own.worst_limit, own.latest_request) >= rule.least_overrun:
        hours = round(own.overrun_hours / rule.per_unit, 2)
        used = round(own.worst_used, 2)
        yield ResourceFinding(resource, "overrun", own.overruns, used, own.worst_limit, hours)
    used, requested = own.used / own.jobs, own.requested / own.requests
    unused = (own.requested_hours - own.used_hours) / rule.per_unit
    if (
        unused >= rule.told_hours
        and own.used_hours < rule.share * own.requested_hours
        and used < rule.share * own.latest_request
        and own.latest_request >= LEAST_REQUEST[resource]
        and not own.killed
    ):
        warns = unused >= rule.warning_hours and (resource == "gpus" or own.jobs >= ENOUGH_JOBS)
        if resource == "memory":
            warns &= requested > USUAL_MB_PER_CPU * (totals.cpus.latest_request or 1)
        used, requested, unused = (round(each, 2) for each in (used, requested, unused))
        yield ResourceFinding(resource, "waste", own.jobs, used, requested, unused, warns)


def describe_finding(found: ResourceFinding) -> str:
    """Continues a sentence whose subject is the finding's jobs."""
    rule = RULES[found.resource]
    used, against = rule.worded(found.used), rule.worded(found.against)
    hours = f"{number(found.hours)} {rule.unit}"
    of = f" of {found.resource}" if rule.worded is size else ""
    if found.finding == "shift":
        return f"went from using about {against} of memory to about {used}"
    if found.finding == "overrun":
        most = "up to " if found.jobs > 1 else ""
        return f"used {most}{used}{of} in a slot with {against} ({hours} too many)"
    if found.resource == "gpus":
        return f"hardly used the GPUs requested ({hours} idle)"
    mean = " on average" if found.jobs > 1 else ""
    return f"used {used}{of}{mean} but requested {against} ({hours} unused)"
