"""Text helpers for every layer: file names, quoting, durations and plurals."""

import re
from shlex import quote

# Control characters, and the marks that reorder text on a screen.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_BYTE = re.compile("[\udc80-\udcff]")  # how Python holds a byte that is not UTF-8
_ESCAPED = re.compile(r"\\x([89a-f][0-9a-f]|5c)")


def as_text(name: str) -> str:
    r"""A file's name, which may hold any bytes, as text that JSON can carry: `caf\xe9`."""
    return escape_bytes(_ESCAPED.sub(r"\\x5cx\1", name) if "\\" in name else name)


def escape_bytes(text: str, escape: str = "\\x") -> str:
    """Writes each byte that is not UTF-8 in hexadecimal."""
    if text.isascii():
        return text
    return _BYTE.sub(lambda found: f"{escape}{ord(found[0]) & 0xFF:02x}", text)


def escaped_source(data: bytes | bytearray) -> str:
    """JSON source as text, whose strings parse to what `as_text` gives."""
    return escape_bytes(data.decode(errors="surrogateescape").removeprefix("\ufeff"), "\\\\x")


def as_path(text: str) -> str:
    """Undoes `as_text`, and decoding with `errors="backslashreplace"`."""
    if "\\" not in text:
        return text
    return _ESCAPED.sub(lambda byte: bytes.fromhex(byte[1]).decode(errors="surrogateescape"), text)


def shell_path(text: str) -> str:
    """A path from `as_text` as one printable word, which any POSIX shell reads as that path."""
    path = as_path(text)
    if not _UNPRINTABLE.search(path):
        return quote(path)
    pattern = _UNPRINTABLE.sub(_in_octal, path.replace("\\", "\\\\").replace("%", "%%"))
    return f'"$(printf {quote(pattern)})"'


def _in_octal(found: re.Match[str]) -> str:
    return "".join(f"\\{byte:03o}" for byte in found[0].encode(errors="surrogateescape"))


def printable(text: str) -> str:
    """A user's text on one line, with control characters escaped for a terminal."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    if seconds < 2 * 3600:
        return f"{seconds / 60:.0f} min"
    if seconds < 2 * 86400:
        return f"{round(seconds / 3600, 1):g} h"
    return f"{round(seconds / 86400, 1):g} days"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
