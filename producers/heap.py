"""Returns freed memory to the system."""

import ctypes


def trim_heap() -> None:
    """The GNU C library otherwise keeps what a peak took. Other libraries have no such call."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
