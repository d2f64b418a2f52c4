"""Where a run's files are now, and on whose behalf they are read."""

import errno
import io
import os
import re

from condorwatch.caches import drop_older_half, lazy
from condorwatch.producers.access.open import OpenFile, is_folder

BRAINDUMPS = ("braindump.yml", "braindump.txt")
MAX_BRAINDUMP = 1 << 20  # bytes; Pegasus's braindump file has a few dozen lines
MAX_RELOCATIONS = 4096  # cached directories; others are searched for again

Readers = tuple[int | None, ...]

_COMMENT = re.compile(r"^[ \t]*#.*\n", re.MULTILINE)
_CONTINUATION = re.compile(r"\\[ \t]*\n[ \t]*")
_SUBMIT_DIR = re.compile(r"""^submit_dir:?[ \t]+["']?([^"'\n]+)""", re.MULTILINE)


def read_lines(path: str, readers: Readers, limit: int) -> tuple[list[str], Readers]:
    """A description's lines, with continuations joined, and the readers with its author added.

    Whoever wrote a file chose the paths in it, so they must be able to read those too.
    """
    with OpenFile(path, *readers) as file:
        status = file.status
        if status.st_size > limit:
            raise OSError(errno.EFBIG, f"It is larger than the limit of {limit:,} bytes", path)
        data = file.read(status.st_size)
    if b"\0" in data:
        raise OSError(errno.EILSEQ, "It is not UTF-8 text", path)
    text = io.StringIO(data.decode("utf-8-sig", "surrogateescape"), newline=None).read()
    if "\\" in text:
        text = _CONTINUATION.sub("", _COMMENT.sub("", text))
    return text.split("\n"), readers if status.st_uid in readers else (*readers, status.st_uid)


def exists(path: str, readers: Readers) -> bool:
    """Whether there is a file that the readers can read."""
    try:
        with OpenFile(path, *readers):
            return True
    except OSError:
        return False


class RunFolder:
    """A run's directory, which may be a copy of the one that its files name."""

    def __init__(self, folder: str, uid: int | None) -> None:
        self.folder = os.path.abspath(folder)
        self.uid = uid
        self._prefix = self.folder.removesuffix("/") + "/"
        self._relocated: dict[str, str] = {}

    def find(self, *parts: str) -> str:
        """Where a file is now, given the parts of the path that it had when the run was made."""
        if len(parts) == 1 and "/" not in parts[0] and parts[0].strip("."):
            return self._prefix + parts[0]
        path = os.path.normpath(os.path.join(self.folder, *parts))
        if path.startswith(self._prefix) or path == os.devnull:
            return path
        folder, name = os.path.split(path)
        if folder not in self._relocated:
            drop_older_half(self._relocated, MAX_RELOCATIONS)
            self._relocated[folder] = self._relocate(folder)
        return os.path.join(self._relocated[folder], name)

    def _relocate(self, folder: str) -> str:
        if self._planned_in and f"{folder}/".startswith(f"{self._planned_in}/"):
            return self.folder + folder.removeprefix(self._planned_in)
        if is_folder(folder, self.uid):
            return folder
        names = folder.split("/")[1:][-8:]
        for start in range(len(names)):
            for root in (self.folder, os.path.dirname(self.folder)):
                if root != "/" and is_folder(copy := os.path.join(root, *names[start:]), self.uid):
                    return copy
        return self.folder

    @lazy
    def _planned_in(self) -> str | None:
        """The submit directory that Pegasus's braindump records."""
        for name in BRAINDUMPS:
            try:
                lines, _ = read_lines(f"{self.folder}/{name}", (self.uid,), MAX_BRAINDUMP)
            except OSError:
                continue
            if found := _SUBMIT_DIR.search("\n".join(lines)):
                return os.path.normpath(found[1].strip())
        return None
