"""Reads a log the same way whether or not it is compressed."""

from contextlib import suppress
from io import BufferedIOBase
from typing import BinaryIO, Final, cast

_PIECE_SIZE: Final = 2**13  # small, because the piece in which an archive breaks off is lost
_MAGIC_NUMBERS: Final = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ\0", b"\x28\xb5\x2f\xfd")


def is_archive(start: bytes) -> bool:
    """Whether a file that starts so needs `unpacked`, which costs more than reading a small log."""
    return start.startswith(_MAGIC_NUMBERS)


def unpacked(stored: BinaryIO) -> BinaryIO:
    """The file's content. This is `stored` itself unless it is compressed."""
    from xopen import xopen

    return xopen(stored, "rb", threads=0)


def read_up_to(file: BinaryIO, size: int) -> bytes:
    """Of an archive that is cut short, this gives all that it holds before it raises `OSError`."""
    read = cast(BufferedIOBase, file).read1
    try:
        data = bytearray(read(min(size, _PIECE_SIZE)))
        with suppress(EOFError):
            while len(data) < size and (more := read(min(size - len(data), _PIECE_SIZE))):
                data += more
    except OSError:
        raise
    except Exception as error:  # each format's library has error classes of its own
        raise OSError(str(error)) from None
    return bytes(data)
