"""Users, and what they may do with a file."""

import ctypes
import os
import pwd
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

GROUPS_KEPT_S = 300  # a lookup can be slow, and accounts rarely change
NO_GROUP = 2**31 - 2  # a gid that no file has, for a uid without an account
# The C library's setgroups changes every thread, so the system call is made directly.
_SETGROUPS = {"x86_64": 116, "aarch64": 159, "riscv64": 159, "ppc64le": 81, "s390x": 206}
_SETGROUPS_HERE = _SETGROUPS.get(os.uname().machine) if sys.platform == "linux" else None
_libc = ctypes.PyDLL(None)


@lru_cache(4096)
def user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except (KeyError, OverflowError):
        return str(uid)


def user_id(name: str) -> int | None:
    return _user_id(name, _period())


@lru_cache(4096)
def _user_id(name: str, period: int) -> int | None:
    try:
        return pwd.getpwnam(name).pw_uid
    except (KeyError, ValueError):
        return None


def _period() -> int:
    """Part of a cache key, so that changes to accounts are noticed."""
    return int(time.monotonic() // GROUPS_KEPT_S)


@lru_cache(4096)
def _groups(uid: int, period: int) -> tuple[int, ...]:
    """The primary group comes first."""
    try:
        user = pwd.getpwuid(uid)
    except KeyError:
        return (NO_GROUP,)
    return (user.pw_gid, *os.getgrouplist(user.pw_name, user.pw_gid))


def mode_allows(uid: int, descriptor: int, access: int) -> bool:
    """Checks the mode bits. Where an access control list could overrule them, it refuses."""
    status = os.fstat(descriptor)
    if status.st_uid == uid:
        return bool(status.st_mode >> 6 & access)
    shift = 3 if status.st_gid in _groups(uid, _period()) else 0
    return bool(status.st_mode >> shift & access) and not _has_acl(descriptor)


def _has_acl(descriptor: int) -> bool:
    if sys.platform != "linux":
        return False
    try:
        return bool(os.getxattr(f"/proc/self/fd/{descriptor}", "system.posix_acl_access"))
    except OSError:
        return False


@contextmanager
def acting_as(uid: int) -> Iterator[bool]:
    """Has the kernel check this thread's file access as `uid`. Yields whether that was possible."""
    if _SETGROUPS_HERE is None or os.geteuid() != 0:
        yield False
        return
    groups, ours = _groups(uid, _period()), tuple(os.getgroups())
    try:
        yield _become(uid, groups[0], groups)
    finally:
        _become(0, os.getegid(), ours)


def _become(uid: int, gid: int, groups: tuple[int, ...]) -> bool:
    grouped = _libc.syscall(_SETGROUPS_HERE, len(groups), _group_array(groups)) == 0
    _libc.setfsgid(gid)
    _libc.setfsuid(uid)
    # These calls report no errors, only the value before the call.
    return bool(grouped and _libc.setfsgid(gid) == gid and _libc.setfsuid(uid) % 2**32 == uid)


@lru_cache(4096)
def _group_array(groups: tuple[int, ...]) -> bytes:
    return b"".join(group.to_bytes(4, sys.byteorder) for group in groups)
