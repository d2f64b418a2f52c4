"""Opens the paths that users choose, giving out only what those users could read themselves.

A path is walked on descriptors, one link at a time, so no race can change what was checked.
"""

import ctypes
import errno
import os
import stat
import struct
import sys
from collections.abc import Iterator
from io import DEFAULT_BUFFER_SIZE
from pathlib import Path
from typing import BinaryIO

from condorwatch.producers.access.users import acting_as, mode_allows

MAX_LINKS = 40  # Linux's own limit for one path
MAX_PATH = 4096  # Linux's PATH_MAX

_SEARCH = getattr(os, "O_PATH", getattr(os, "O_SEARCH", 0)) | os.O_DIRECTORY | os.O_NOFOLLOW
_READ = os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY | os.O_NOFOLLOW
# Their files look regular, but describe the reader, and some never end.
_KERNEL_FOLDERS = frozenset({"proc", "sys"})
_KERNEL_DEVICES = {os.stat(f"/{n}").st_dev for n in _KERNEL_FOLDERS if os.path.ismount(f"/{n}")}
_trusted: set[tuple[str, ...]] = set()

_OPENAT2 = 437  # on every architecture that HTCondor runs on
_AT_FDCWD = -100
_RESOLVE_NO_SYMLINKS = 4
_FLAGS = getattr(os, "O_PATH", 0) | os.O_DIRECTORY | os.O_CLOEXEC
_HOW = struct.pack("QQQ", _FLAGS, 0, _RESOLVE_NO_SYMLINKS)
_HOW_SIZE = ctypes.c_size_t(len(_HOW))
_libc = ctypes.CDLL(None)  # it lets other threads run, as a mount may hang


def open_as(path: str | Path, uid: int | None, *others: int | None) -> BinaryIO:
    """Opens a regular file without blocking, or raises `OSError`.

    `uid` (None is ourselves), the `others` and whoever made a link on the way must all be able
    to read it.
    """
    descriptor = _open_for_all(os.fspath(path), stat.S_IFREG, (uid, *others))
    return open(descriptor, "rb", DEFAULT_BUFFER_SIZE)  # or Python asks if it is a terminal


def list_as(folder: str | Path, uid: int | None, *others: int | None) -> list[str]:
    """The names in a directory, with the same checks as `open_as`."""
    descriptor = _open_for_all(os.path.join(folder, "."), stat.S_IFDIR, (uid, *others))
    try:
        return os.listdir(descriptor)
    finally:
        os.close(descriptor)


def is_folder(path: str | Path, uid: int | None, *others: int | None) -> bool:
    """Whether `list_as` would succeed."""
    try:
        os.close(_open_for_all(os.path.join(path, "."), stat.S_IFDIR, (uid, *others)))
    except OSError:
        return False
    return True


def owner_of(path: str | Path) -> int:
    """The uid of a file's owner. A link belongs to the user who made it, unless that is root."""
    return os.lstat(path).st_uid or os.stat(path).st_uid


def trust_directory(folder: str | Path) -> None:
    """Marks a directory that the operator named. Its files' owners need no access to it.

    This lets us read a run that was copied, with its uids, into a private directory.
    """
    _trusted.add(tuple(_names(os.fspath(folder))))


def upwards(folder: str) -> Iterator[str]:
    """The directory, then each one above it."""
    while True:
        yield folder
        folder, below = os.path.dirname(folder), folder
        if folder == below:
            return


def _names(path: str) -> list[str]:
    absolute = path if path.startswith("/") else f"{os.getcwd()}/{path}"
    return [name for name in absolute.split("/") if name]


def _open_for_all(path: str, kind: int, uids: tuple[int | None, ...]) -> int:
    if "\0" in path or len(path) > MAX_PATH:
        raise OSError(errno.EINVAL, "Not a valid path", path[:MAX_PATH])
    ourselves = os.geteuid()
    readers = {uid for uid in uids if uid and uid != ourselves}
    first = min(readers, default=None)
    try:
        descriptor, link_owners = _open(path, kind, first)
        if not readers and ourselves:
            return descriptor  # we are not root, and read only for ourselves
        try:
            for reader in (readers | link_owners) - {first, ourselves, 0}:
                again, _ = _open(path, kind, reader)
                same = os.path.sameopenfile(descriptor, again)
                os.close(again)
                if not same:
                    raise OSError(errno.EAGAIN, "It changed while it was being opened")
        except OSError:
            os.close(descriptor)
            raise
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
    except UnicodeEncodeError:
        raise OSError(errno.EINVAL, "Not a valid path", path) from None
    return descriptor


def _open(path: str, kind: int, uid: int | None) -> tuple[int, set[int]]:
    names = _names(path) or ["."]
    if uid is None:
        return _PathWalk(names).open(kind)
    depth = next((n for n in range(len(names) - 1, 0, -1) if tuple(names[:n]) in _trusted), None)
    below = None if depth is None else len(names) - depth
    with acting_as(uid) as kernel_checks:
        walk = _PathWalk(names, None if kernel_checks else uid, below)
        try:
            return walk.open(kind)
        except PermissionError:
            if not (kernel_checks and walk.trusted):
                raise
    return _PathWalk(names, uid, below).open(kind)


class _PathWalk:
    """Follows a path. With a `uid`, it checks that user's access itself, by the mode bits."""

    def __init__(self, names: list[str], uid: int | None = None, below: int | None = None) -> None:
        self._ahead = names[::-1]
        self._uid = uid
        self._below = below or 0  # how many names follow the trusted directory
        self._links = 0
        self._link_owners: set[int] = set()
        self.trusted = below is not None  # whether it is still on the way to that directory

    def open(self, kind: int) -> tuple[int, set[int]]:
        """The descriptor, and the users who could have made the links that led to it."""
        folder = self._enter("/", None)
        try:
            while True:
                self.trusted &= len(self._ahead) >= self._below and not self._link_owners
                self._require(folder, os.X_OK)
                name = self._ahead.pop()
                status = os.stat(name, dir_fd=folder, follow_symlinks=False)
                if status.st_dev in _KERNEL_DEVICES:
                    raise OSError(errno.EINVAL, "Not a regular file")
                if stat.S_ISLNK(status.st_mode):
                    entered = self._enter(self._follow(name, status, folder), folder)
                elif self._ahead:
                    entered = os.open(name, _SEARCH, dir_fd=folder)
                else:
                    return self._finish(name, status, folder, kind), self._link_owners
                folder, left = entered, folder
                os.close(left)
        finally:
            os.close(folder)

    def _enter(self, start: str, folder: int | None) -> int:
        """Opens `start`, or goes straight to the last directory if no step needs checking."""
        between = self._ahead[:0:-1]
        if between and not self._uid and _KERNEL_FOLDERS.isdisjoint(between):
            last = _open_without_links("/".join([start, *between]), folder)
            if last is not None:
                del self._ahead[1:]
                return last
        return os.open(start, _SEARCH, dir_fd=folder)

    def _follow(self, name: str, link: os.stat_result, folder: int) -> str:
        """Puts the link's target ahead, and says where it starts."""
        self._links += 1
        if self._links > MAX_LINKS:
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
        self.trusted &= len(self._ahead) >= self._below
        target = os.readlink(name, dir_fd=folder)
        after = os.stat(name, dir_fd=folder, follow_symlinks=False)
        if (after.st_ino, after.st_ctime_ns) != (link.st_ino, link.st_ctime_ns):
            raise OSError(errno.EAGAIN, "It changed while it was being opened")
        holder = os.fstat(folder)
        if holder.st_uid or holder.st_mode & 0o022 or not self._ahead:
            # A link to a directory that only root could have placed is part of the site's layout.
            self._link_owners |= {link.st_uid} - {0}
        self._ahead += [part for part in target.split("/")[::-1] if part] or ["."]
        return "/" if target.startswith("/") else "."

    def _finish(self, name: str, status: os.stat_result, folder: int, kind: int) -> int:
        self.trusted &= name == "."
        _require_kind(status, kind)  # merely opening a device can have an effect
        descriptor = os.open(name, _READ, dir_fd=folder)
        try:
            status = os.fstat(descriptor)
            _require_kind(status, kind)
            self._require(descriptor, os.R_OK)
        except OSError:
            os.close(descriptor)
            raise
        if kind == stat.S_IFREG and status.st_nlink > 1:
            self._link_owners.add(os.fstat(folder).st_uid)  # a hard link has no owner of its own
        return descriptor

    def _require(self, descriptor: int, access: int) -> None:
        if self._uid and not self.trusted and not mode_allows(self._uid, descriptor, access):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))


def _require_kind(status: os.stat_result, kind: int) -> None:
    if stat.S_IFMT(status.st_mode) != kind:
        raise OSError(errno.EINVAL, "Not a regular file")


def _open_without_links(path: str, within: int | None) -> int | None:
    """Opens a directory with Linux's `openat2`. None if it meets a link, or before Linux 5.6."""
    if sys.platform != "linux":
        return None
    start = _AT_FDCWD if within is None else within
    descriptor: int = _libc.syscall(_OPENAT2, start, os.fsencode(path), _HOW, _HOW_SIZE)
    return descriptor if descriptor >= 0 else None
