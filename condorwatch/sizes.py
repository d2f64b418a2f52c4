"""The wording of amounts of memory and disk."""


def size(megabytes: float) -> str:
    """Such as "700 MB" or "1.5 GB"."""
    if megabytes < 1024:
        return f"{megabytes:,.0f} MB"
    return f"{round(megabytes / 1024, 1):,g} GB"
