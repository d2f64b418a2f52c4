"""The wording of usage and advice, which alerts, commands and the dashboard share."""

from typing import Final

from condorwatch.schema.totals import Totals
from condorwatch.schema.usage import Advice, TypeUsage, Use
from condorwatch.text import duration

# A request is worth lowering if the advice is at most this share of it, and this many MB less.
LOWER_MEMORY: Final = (0.75, 256)
LOWER_DISK: Final = (0.5, 1024)
RETRY_VERSION: Final = "25.2"  # the first release with retry_request_memory


def number(value: float) -> str:
    """Such as "0.25", "3.5" or "1,200"."""
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def submit_lines(usage: TypeUsage, advice: Advice | None) -> list[str]:
    """The lines to paste into the submit file, for the requests that are worth changing."""
    if advice is None:
        return []
    lines = []
    if advice.memory_mb and _is_worth_changing(usage.memory_mb, advice.memory_mb, *LOWER_MEMORY):
        lines += _memory_lines(advice.memory_mb, advice)
    if advice.disk_mb and _is_worth_changing(usage.disk_mb, advice.disk_mb, *LOWER_DISK):
        lines.append(f"request_disk = {exact_size(advice.disk_mb)}")
    if advice.cpus and advice.cpus != (usage.cpus.requested or 1):
        lines.append(f"request_cpus = {advice.cpus}")
    return lines


def describe_saving(usage: TypeUsage, advice: Advice | None) -> str | None:
    """What `submit_lines` would have saved, such as "120 GB-hours of memory and 8 CPU-hours"."""
    if advice is None:
        return None
    changed = {line.partition(" ")[0] for line in submit_lines(usage, advice)}
    parts = [
        f"{number(saved)} {unit}"
        for command, saved, unit in (
            ("request_memory", advice.saves_memory_gb_hours, "GB-hours of memory"),
            ("request_disk", advice.saves_disk_gb_hours, "GB-hours of disk"),
            ("request_cpus", advice.saves_cpu_hours, "CPU-hours"),
        )
        if command in changed and saved > 1
    ]
    return " and ".join(parts) or None


def describe_lost(totals: Totals) -> str | None:
    """Such as "3 h to evictions, 20 min to failed attempts"."""
    parts = [
        f"{duration(lost * 3600)} to {what}"
        for lost, what in (
            (totals.lost_to_evictions, "evictions"),
            (totals.lost_to_holds, "holds"),
            (totals.lost_to_failures, "failed attempts"),
        )
        if lost * 3600 >= 1
    ]
    return ", ".join(parts) or None


def exact_size(megabytes: int) -> str:
    """A size for a submit file. Without a unit, request_disk would be read as KB."""
    return f"{megabytes} MB" if megabytes % 1024 else f"{megabytes // 1024} GB"


def _is_worth_changing(use: Use, advised: int, share: float, least_mb: int) -> bool:
    if not use.requested:
        return advised >= least_mb
    if advised <= min(share * use.requested, use.requested - least_mb):
        return True
    return advised != use.requested and (use.killed > 0 or (use.largest or 0) > use.requested)


def _memory_lines(first: int, advice: Advice) -> list[str]:
    retries = advice.retry_memory_mb
    if retries and advice.has_retry_command is False:
        sizes = ", ".join(map(str, (first, *retries)))
        return [
            f"request_memory = {{{sizes}}}[min({{NumHolds ?: 0, {len(retries)}}})]",
            f'periodic_release = NumHolds <= {len(retries)} && regexp("memory", HoldReason, "i")',
        ]
    lines = [f"request_memory = {exact_size(first)}"]
    if retries and advice.has_retry_command is None:
        lines.append(f"# HTCondor before {RETRY_VERSION} may ignore the next line.")
    if retries:
        lines.append(f"retry_request_memory = {', '.join(map(exact_size, retries))}")
    return lines
