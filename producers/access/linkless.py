"""Linux's `openat2`, which Python lacks: it opens a whole path and refuses any link in it."""

import ctypes
import os
import struct
import sys
from typing import Final

_OPENAT2: Final = 437  # on every architecture that HTCondor runs on
_HERE: Final = -100  # AT_FDCWD
_RESOLVE_NO_SYMLINKS: Final = 4
_FLAGS: Final = getattr(os, "O_PATH", 0) | os.O_DIRECTORY | os.O_CLOEXEC
_HOW: Final = struct.pack("QQQ", _FLAGS, 0, _RESOLVE_NO_SYMLINKS)
_HOW_SIZE: Final = ctypes.c_size_t(len(_HOW))
_libc: Final = ctypes.CDLL(None)  # it lets other threads run, as a mount may hang


def open_linkless_folder(path: str, within: int | None) -> int | None:
    """A descriptor to search it by. None for any failure, as on a kernel before 5.6."""
    if sys.platform != "linux":
        return None
    start = _HERE if within is None else within
    descriptor: int = _libc.syscall(_OPENAT2, start, os.fsencode(path), _HOW, _HOW_SIZE)
    return descriptor if descriptor >= 0 else None
