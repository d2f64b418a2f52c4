"""Reads what a job's latest attempt used, and where it ran, from the job's ad."""

from typing import Final

from msgspec.structs import replace

from condorwatch.producers.formats.eventlog.codes import site_name
from condorwatch.producers.formats.job_ads import Ad, integer, seconds_in, text
from condorwatch.producers.formats.usage import KB_PER_MB, amount, usage_of, with_reason
from condorwatch.schema.transitions import LAST_TIMESTAMP, Usage

_SITES: Final = (
    *("MachineAttrGLIDEIN_ResourceName0", "MATCH_EXP_JOBGLIDEIN_ResourceName"),
    *("MachineAttrGLIDEIN_Site0", "MATCH_EXP_JOB_GLIDEIN_Site", "MATCH_GLIDEIN_Site"),
)
_ROWS: Final = {
    "memory": ("ResidentSetSize", "RequestMemory", "MemoryProvisioned"),
    "disk": ("DiskUsage", "RequestDisk", "DiskProvisioned"),
    "cpus": ("CpusUsage", "RequestCpus", "CpusProvisioned"),
    "gpus": ("GPUsAverageUsage", "RequestGPUs", "GPUsProvisioned"),
}
_TRANSFERS: Final = (
    ("TransferInQueued", "TransferInStarted", "TransferInFinished"),
    ("TransferOutQueued", "TransferOutStarted", "TransferOutFinished"),
)
USAGE_ATTRIBUTES: Final = (
    *_SITES,
    *(name for names in (*_ROWS.values(), *_TRANSFERS) for name in names),
    *("ResidentSetSize_RAW", "DiskUsage_RAW", "GPUsMemoryUsage"),
    *("BytesSent", "BytesRecvd", "NumShadowStarts"),
)


def site_in(ad: Ad) -> str | None:
    return next(filter(None, (site_name(text(ad, name)) for name in _SITES)), None)


def usage_in(ad: Ad, reason: str | None = None) -> Usage | None:
    """None for a job that has never run, whose ad has only condor_submit's estimates."""
    if not (started := seconds_in(ad, "JobCurrentStartDate")):
        return None
    # The schedd rounds sizes up by as much as a quarter, and keeps the exact figure as `_RAW`.
    values = {name.lower(): value for name, value in ad.items()}
    rows = {
        row: (values.get(f"{used}_raw", values.get(used)), values.get(asked), values.get(given))
        for row, names in _ROWS.items()
        for used, asked, given in [map(str.lower, names)]
    }
    rows["memory"] = amount(rows["memory"][0], KB_PER_MB), *rows["memory"][1:]
    rows["gpusmemory"] = values.get("gpusmemoryusage"), None, None
    # The byte counts are sums over all attempts.
    counts = ad if (integer(ad, "NumShadowStarts") or 1) == 1 else {}
    usage = usage_of(rows, counts.get("BytesSent"), counts.get("BytesRecvd"))
    if transfers := [times for names in _TRANSFERS if (times := _transfer(ad, names, started))]:
        waited, took = (min(sum(each), LAST_TIMESTAMP) for each in zip(*transfers, strict=True))
        usage = replace(usage or Usage(), transfer_queue_seconds=waited, transfer_seconds=took)
    return with_reason(usage, reason) if reason else usage


def _transfer(ad: Ad, names: tuple[str, ...], started: float) -> tuple[float, float] | None:
    """The seconds in the queue and in transfer. Times before `started` are an earlier attempt's."""
    queued, began, finished = (seconds_in(ad, name) for name in names)
    if not started <= began <= finished:
        return None
    return began - queued if started <= queued <= began else 0, finished - began
