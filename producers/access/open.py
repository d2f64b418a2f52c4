"""Opens the paths that users choose, giving out only what those users could read themselves.

A path is walked on descriptors, one link at a time, so no race can change what was checked.
Where it has no links, as most have none, the kernel opens it in one step.
"""

import ctypes
import errno
import os
import stat
import struct
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from io import DEFAULT_BUFFER_SIZE
from pathlib import Path
from typing import BinaryIO, Self

from condorwatch.producers.access.users import acting_as, mode_allows

MAX_LINKS = 40  # Linux's own limit for one path
MAX_PATH = 4096  # Linux's PATH_MAX

_SEARCH = getattr(os, "O_PATH", getattr(os, "O_SEARCH", 0)) | os.O_DIRECTORY | os.O_NOFOLLOW
_READ = os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY | os.O_NOFOLLOW
# Their files look regular, but describe the reader, and some never end.
_KERNEL_DEVICES = {os.stat(each).st_dev for each in ("/proc", "/sys") if os.path.ismount(each)}
_trusted: set[tuple[str, ...]] = set()

_OPENAT2 = 437  # on every architecture that HTCondor runs on
_AT_FDCWD = -100
_RESOLVE_NO_SYMLINKS = 4
_HOW = struct.pack("QQQ", _READ | os.O_CLOEXEC, 0, _RESOLVE_NO_SYMLINKS)
_HOW_SIZE = ctypes.c_size_t(len(_HOW))
_libc = ctypes.CDLL(None)  # it lets other threads run, as a mount may hang

_Opened = tuple[int, os.stat_result]  # a descriptor, and what it leads to


class OpenFile:
    """A regular file that was opened without blocking, or else an `OSError`.

    `uid` (None is ourselves), the `others` and whoever made a link on the way must all be able
    to read it. It has no buffer, which would cost more than to open and read a small file.
    """

    __slots__ = ("descriptor", "status")

    def __init__(self, path: str, uid: int | None, *others: int | None) -> None:
        self.descriptor, self.status = _open_for_all(path, stat.S_IFREG, (uid, *others))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        os.close(self.descriptor)

    def read(self, size: int, offset: int = 0) -> bytes:
        """It reads no further than where the file ended when it was opened."""
        size = min(size, self.status.st_size - offset)
        return os.pread(self.descriptor, size, offset) if size > 0 else b""


def open_as(path: str | Path, uid: int | None, *others: int | None) -> BinaryIO:
    """An `OpenFile` as a stream."""
    descriptor = OpenFile(os.fspath(path), uid, *others).descriptor
    return open(descriptor, "rb", DEFAULT_BUFFER_SIZE)  # or Python asks if it is a terminal


def list_as(folder: str | Path, uid: int | None, *others: int | None) -> list[str]:
    """The names in a directory, with the same checks as `OpenFile`."""
    descriptor = _open_folder(folder, (uid, *others))
    try:
        return os.listdir(descriptor)
    finally:
        os.close(descriptor)


def is_folder(path: str | Path, uid: int | None, *others: int | None) -> bool:
    """Whether `list_as` would succeed."""
    try:
        os.close(_open_folder(path, (uid, *others)))
    except OSError:
        return False
    return True


def beginnings(folder: str, uid: int, names: Iterable[str], size: int) -> list[bytes | None]:
    """The first bytes of files in a directory of `uid`; None for each that it cannot read.

    They serve only to rule files out, and must not be given out: hard links are not checked.
    """
    descriptor = _open_folder(folder, (uid,))
    try:
        with nullcontext(True) if uid in (0, os.geteuid()) else acting_as(uid) as kernel_checks:
            may_read = kernel_checks or os.geteuid() != 0
            return [_beginning(name, descriptor, size) if may_read else None for name in names]
    finally:
        os.close(descriptor)


def _beginning(name: str, folder: int, size: int) -> bytes | None:
    try:
        status = os.stat(name, dir_fd=folder, follow_symlinks=False)
        if not (status.st_size and stat.S_ISREG(status.st_mode)):
            return b""
        descriptor = os.open(name, _READ, dir_fd=folder)
        try:
            return os.pread(descriptor, size, 0)
        finally:
            os.close(descriptor)
    except OSError:
        return None


def owner_of(path: str | Path) -> int:
    """The uid of a file's owner. A link belongs to the user who made it, unless that is root."""
    return os.lstat(path).st_uid or os.stat(path).st_uid


def trust_directory(folder: str | Path) -> None:
    """Marks a directory that the operator named. Its files' owners need no access to it.

    This lets us read a run that was copied, with its uids, into a private directory.
    """
    _trusted.add(tuple(_names(os.fspath(folder))))


def directory_of(path: str) -> str:
    """`os.path.dirname` for a normal absolute path, in a fifth of the time."""
    return path.rpartition("/")[0] or "/"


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


def _open_folder(path: str | Path, uids: tuple[int | None, ...]) -> int:
    return _open_for_all(os.path.join(path, "."), stat.S_IFDIR, uids)[0]


def _open_for_all(path: str, kind: int, uids: tuple[int | None, ...]) -> _Opened:
    if "\0" in path or len(path) > MAX_PATH:
        raise OSError(errno.EINVAL, "Not a valid path", path[:MAX_PATH])
    ourselves = os.geteuid()
    readers = set(filter(None, uids)) - {ourselves}
    first = min(readers) if readers else None
    try:
        opened, link_owners = _open(path, kind, first)
        if not readers and (ourselves or not link_owners):
            return opened  # we read only for ourselves, and no user has led root here
        try:
            for reader in (readers | link_owners) - {first, ourselves, 0}:
                (again, status), _ = _open(path, kind, reader)
                os.close(again)
                if not os.path.samestat(opened[1], status):
                    raise OSError(errno.EAGAIN, "It changed while it was being opened")
        except OSError:
            os.close(opened[0])
            raise
    except OSError as error:
        error.filename = path
        raise
    except UnicodeEncodeError:
        raise OSError(errno.EINVAL, "Not a valid path", path) from None
    return opened


def _open(path: str, kind: int, uid: int | None) -> tuple[_Opened, set[int]]:
    if uid is None:
        opened = _open_without_links(path, kind)
        return (opened, set()) if opened else _PathWalk(_names(path)).open(kind)
    with acting_as(uid) as kernel_checks:
        if kernel_checks and (opened := _open_without_links(path, kind)):
            return opened, set()
        names = _names(path)
        below = next((n for n in range(1, len(names)) if tuple(names[:-n]) in _trusted), None)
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
        self._ahead = names[::-1] or ["."]
        self._uid = uid
        self._below = below or 0  # how many names follow the trusted directory
        self._links = 0
        self._link_owners: set[int] = set()
        self.trusted = below is not None  # whether it is still on the way to that directory

    def open(self, kind: int) -> tuple[_Opened, set[int]]:
        """The file, and the users who could have made the links that led to it."""
        folder = os.open("/", _SEARCH)
        try:
            while True:
                self.trusted &= len(self._ahead) >= self._below and not self._link_owners
                self._require(folder, os.X_OK)
                name = self._ahead.pop()
                status = os.stat(name, dir_fd=folder, follow_symlinks=False)
                if status.st_dev in _KERNEL_DEVICES:
                    raise OSError(errno.EINVAL, "Not a regular file")
                if stat.S_ISLNK(status.st_mode):
                    start = self._follow(name, status, folder)
                    rest = os.path.join(start, *self._ahead[::-1])
                    if not self._uid and (opened := _open_without_links(rest, kind, folder)):
                        return opened, self._link_owners
                    entered = os.open(start, _SEARCH, dir_fd=folder)
                elif self._ahead:
                    entered = os.open(name, _SEARCH, dir_fd=folder)
                else:
                    return self._finish(name, status, folder, kind), self._link_owners
                folder, left = entered, folder
                os.close(left)
        finally:
            os.close(folder)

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

    def _finish(self, name: str, status: os.stat_result, folder: int, kind: int) -> _Opened:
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
        return descriptor, status

    def _require(self, descriptor: int, access: int) -> None:
        if self._uid and not self.trusted and not mode_allows(self._uid, descriptor, access):
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))


def _require_kind(status: os.stat_result, kind: int) -> None:
    if stat.S_IFMT(status.st_mode) != kind:
        raise OSError(errno.EINVAL, "Not a regular file")


def _open_without_links(path: str, kind: int, within: int | None = None) -> _Opened | None:
    """Opens it with Linux's `openat2`. None if it must be walked, as before Linux 5.6."""
    is_anchored = within is not None or path.startswith("/")
    # Through "..", a link that is swapped for a directory could lead the two calls apart.
    if not is_anchored or "/.." in path or "/proc/" in path or "/sys/" in path:
        return None
    try:
        status = os.stat(path, dir_fd=within, follow_symlinks=False)
    except FileNotFoundError:
        raise
    except OSError:
        return None
    if sys.platform != "linux" or not _is_ordinary(status, kind):
        return None
    start = _AT_FDCWD if within is None else within
    descriptor: int = _libc.syscall(_OPENAT2, start, os.fsencode(path), _HOW, _HOW_SIZE)
    if descriptor < 0:
        return None
    with suppress(OSError):
        if _is_ordinary(status := os.fstat(descriptor), kind):
            return descriptor, status
    os.close(descriptor)
    return None


def _is_ordinary(status: os.stat_result, kind: int) -> bool:
    """Whether it is of this kind, and neither the kernel's nor a hard link."""
    has_one_name = status.st_nlink <= 1 or kind == stat.S_IFDIR
    return (
        stat.S_IFMT(status.st_mode) == kind
        and has_one_name
        and status.st_dev not in _KERNEL_DEVICES
    )
