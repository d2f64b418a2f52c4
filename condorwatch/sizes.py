"""The wording of amounts of memory and disk."""

from typing import Final

MB_PER_GB: Final = 1024


def size(megabytes: float) -> str:
    """Such as "700 MB" or "1.5 GB"."""
    if megabytes < MB_PER_GB:
        return f"{megabytes:,.0f} MB"
    return f"{round(megabytes / MB_PER_GB, 1):,g} GB"
