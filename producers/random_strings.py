"""Finds the long random strings that keys and tokens are, whatever words surround them."""

import re
from itertools import pairwise
from typing import Final

MIN_LENGTH: Final = 20  # shorter names and keys cannot be told apart
# About 15% of the neighbouring characters in a key are a usual pair, and over half in a name.
MAX_USUAL_SHARE: Final = 0.4

_USUAL_PAIRS: Final = frozenset(
    """ab ac ad ag ai al am an ap ar as at ba be bl bo ca ce ch ck cl co cr ct cu da de di do ea ec
    ed ee el em en ep er es et ex fa fi fo ge gl gr ha he hi ho ia ic id ie ig il im in io ir is it
    iv ke la le li ll lo lt lu ma me mi mm mo mp mu na nc nd ne ng ni no ns nt od of ol om on oo op
    or os ot ou ow pa pe pl po pr pt pu ra re ri rn ro rr rs rt ru ry sa sc se sh si so sp ss st su
    ta te th ti to tr ts tu ty ue ul um un up ur us ut va ve vi we wi""".split()  # noqa: SIM905
)
# A run of the characters that a path or a key has. The look-behind keeps the search linear.
_WORD: Final = re.compile(rf"(?<![\w+/.~%-])[\w+/.~%-]{{{MIN_LENGTH},}}+={{0,2}}", re.ASCII)
_PART: Final = re.compile(r"[^/.]+")
_UNBROKEN: Final = re.compile(rf"[A-Za-z0-9]{{{MIN_LENGTH},}}")
_EXTENSION: Final = re.compile(r"\.[a-z][a-z0-9]{0,7}\.*$")
_DIRECTORY: Final = re.compile(r"(?:^|/)(?:[a-z]{3,}|\.\.?|~)/|_")
_UUID: Final = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_HEX_KEY: Final = re.compile(r"(?:[A-Za-z]{1,8}[_-]?(?:v\d_)?)?(?=\d*[a-fA-F])[0-9a-fA-F]{32,}")
_WEB_KEY: Final = re.compile(rf"(?<=/)(?:{_UUID.pattern}|[0-9a-f]{{32,}})(?![^/])")
_HEX: Final = re.compile(r"[0-9a-fA-F]{12,}")
_SYMBOL: Final = re.compile(r"_+Z[A-Z\d]")  # as a C++ compiler spells it
_WEB_ADDRESS: Final = re.compile(r"(?:https?:|url: |\b(?:GET|POST|PUT) )\S*$")
# In a line with these words, a hexadecimal string is a digest.
_OF_DIGESTS: Final = re.compile(
    r"(?i)\b(?:sha-?\d*(?:sum)?|md5(?:sum)?|checksums?|digest|hash(?:es)?|commit|revision|ref|tree"
    r"|container|image|layer|blob|request ?id)\b"
)
_NO_FILE: Final = "No such file or directory"
_LOOK_BACK: Final = 100  # characters, to the start of a web address that has a port


def hide_random_strings(line: str, mask: str) -> str:
    """Replaces keys and tokens with `mask`. File names and the hashes in paths are kept."""

    def hide_part(part: re.Match[str]) -> str:
        if _is_random(part[0]):
            return mask
        # Words that are joined to a key must not make it pass for a name.
        return _UNBROKEN.sub(lambda run: mask if _is_random(run[0]) else run[0], part[0])

    def hide(found: re.Match[str]) -> str:
        word, start = found[0], found.start()
        if "/" in word and _WEB_ADDRESS.search(line, max(start - _LOOK_BACK, 0), start):
            folder, slash, name = word.rpartition("/")
            if _EXTENSION.search(name):
                return _PART.sub(hide_part, folder) + slash + name
            # The address of a service, not of a file, where a hash or a UUID is often the key.
            return _PART.sub(hide_part, word if of_digests else _WEB_KEY.sub(mask, word))
        if _EXTENSION.search(word) or _is_missing_file(found) or _SYMBOL.match(word):
            return word
        if "/" in word:  # Base64 has slashes too
            key = word.rstrip(".")
            is_key = "." not in key and not _DIRECTORY.search(key) and _is_random(key)
            return mask if is_key else word
        if _HEX_KEY.fullmatch(word.rstrip(".")):
            return word if of_digests else mask
        return _PART.sub(hide_part, word)

    if not _WORD.search(line):
        return line
    of_digests = _OF_DIGESTS.search(line) is not None
    return _WORD.sub(hide, line)


def _is_missing_file(found: re.Match[str]) -> bool:
    before = found.string[max(found.start() - _LOOK_BACK, 0) : found.start()]
    after = found.string[found.end() : found.end() + _LOOK_BACK]
    return before.endswith(f"{_NO_FILE}: '") or after.lstrip("'").startswith(f": {_NO_FILE}")


def _is_random(text: str) -> bool:
    """Hashes and UUIDs do not count: they are far more often names than secrets."""
    text = _HEX.sub("", _UUID.sub("", text))
    if len(text) < MIN_LENGTH:
        return False
    return sum(map(_is_usual, pairwise(text))) < MAX_USUAL_SHARE * (len(text) - 1)


def _is_usual(pair: tuple[str, str]) -> bool:
    first, second = pair
    if first == second or first in "_-" or second in "_-" or (first + second).isdigit():
        return True
    return (first + second).lower() in _USUAL_PAIRS and not (first.islower() and second.isupper())
