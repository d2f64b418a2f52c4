"""Expands the macros of a submit description. Nothing is ever run, and no environment is read."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Final

from condorwatch.producers.submit.expressions import number

MAX_DEPTH = 32  # of macros within macros; it stops one that refers to itself
MAX_STEPS = 2000  # brackets in one expansion; it stops one that grows exponentially
MAX_LENGTH = 1 << 16  # characters; a longer value counts as unknown

UNKNOWN: Final = "\0"  # stands for what only HTCondor could know; no path can contain it
OUTER: Final = "^"  # before a name: the variable of that name, though the file defines it too
APPENDED: Final = "!"  # before a variable's name: it overrules the file

_ALIASES = {
    "clusterid": "cluster",
    "procid": "process",
    "node_name": "job",
    "dag_node_name": "job",
    "itemindex": "row",
}
# HTCondor or DAGMan always defines these, so they are not simply empty.
_BUILT_IN = frozenset(
    {"cluster", "process", "job", "retry", "dagmanjobid", "node", "submit_time", "submit_file"}
    | {"year", "month", "day", "item", "row", "step", "taskid", "spool", "dag_status"}
    | {"arch", "opsys", "opsysandver", "opsysmajorver", "opsysver", "islinux", "iswindows"}
    | {"failed_count", "dag_parent_names"}
)
_DERIVED = {"jobid": "$(cluster).$(process)", "joblistid": "$(cluster)", "dollar": "$"}
_MARK = re.compile(r"\$\$?[A-Za-z_]{0,16}\(|[()]")
_BOUNDS = re.compile(r"\s*+(-?\d{1,9})\s*+(?:,\s*+(-?\d{1,9})\s*+)?")
_INT_FORMAT = re.compile(r"%0?\d?d")


@lru_cache(1024)
def canonical(name: str) -> str:
    """Names ignore case, and `MY.x` is `+x`."""
    name = name.strip().lower()
    return "+" + name[3:] if name.startswith("my.") else name


class Macros:
    """One job's macros: the file's `table`, over the `variables` of its node or queue item."""

    def __init__(
        self, table: Mapping[str, str], variables: Mapping[str, str], consulted: Iterable[str] = ()
    ) -> None:
        self.table = table
        self.variables = variables
        self.consulted = set(consulted)  # the variables on which the results so far depend
        self._steps = 0

    def raw(self, name: str) -> str | None:
        name = _ALIASES.get(name, name)
        bare = name.removeprefix(OUTER)
        self.consulted.add(bare)
        if name in self.table and APPENDED + name not in self.variables:
            return self.table[name]
        return self.variables.get(bare)

    def note_consulted(self, names: set[str]) -> None:
        self.consulted |= names

    def get(self, *names: str) -> str:
        """The expanded value of the first of these commands that has one, or ""."""
        for name in names:
            if name not in self.table and name not in self.variables:
                self.consulted.add(name)
            elif text := self.raw(name):
                return (self.expand(text) if "$" in text else text).strip()
        return ""

    def expand(self, text: str) -> str:
        self._steps = 0
        return self._expand(text, 0)

    def _expand(self, text: str, depth: int) -> str:
        if "$" not in text:
            return text
        if depth > MAX_DEPTH or len(text) > MAX_LENGTH:
            return UNKNOWN
        pieces: list[str] = []
        opened: list[int] = []  # where in `pieces` each unclosed bracket is
        length = position = 0
        for mark in _MARK.finditer(text):
            self._steps += 1
            if self._steps > MAX_STEPS or length > MAX_LENGTH:
                return UNKNOWN
            pieces += (text[position : mark.start()], mark[0])
            position = mark.end()
            if mark[0] != ")":
                opened.append(len(pieces) - 1)
            elif opened and pieces[start := opened.pop()] != "(":
                value = self._call(pieces[start][1:-1], "".join(pieces[start + 1 : -1]), depth + 1)
                pieces[start:] = [value]
                length += len(value)
        return UNKNOWN if length > MAX_LENGTH else "".join(pieces) + text[position:]

    def _call(self, function: str, body: str, depth: int) -> str:
        if not function:
            name, colon, default = body.partition(":")
            return self._value(name, default if colon else None, depth)
        name, _, option = body.partition(",")
        if function.upper() == "INT" and _INT_FORMAT.fullmatch(option := option.strip() or "%d"):
            value = number(self._value(name, name, depth))
            return UNKNOWN if value is None else option % value
        if function.upper() == "BASENAME":
            base = os.path.basename(self._value(name, None, depth))
            return base.removesuffix(option.strip())
        if function.upper() == "SUBSTR" and (bounds := _BOUNDS.fullmatch(option)):
            return _substring(self._value(name, None, depth), int(bounds[1]), bounds[2])
        function = "Fp" if function.upper() == "DIRNAME" else function
        if function[0] in "Ff" and set(function[1:]) <= set("pdnxbu"):
            return _path_parts(self._value(name, None, depth), function[1:])
        return UNKNOWN

    def _value(self, name: str, default: str | None, depth: int) -> str:
        name = canonical(name)
        if (text := self.raw(name)) is not None:
            return self._expand(text, depth)
        if name in _DERIVED:
            return self._expand(_DERIVED[name], depth)
        if default is not None:
            return default
        return UNKNOWN if _ALIASES.get(name, name) in _BUILT_IN or UNKNOWN in name else ""


def _substring(text: str, start: int, length: str | None) -> str:
    return UNKNOWN if UNKNOWN in text else text[start:][: int(length) if length else None]


def _path_parts(path: str, wanted: str) -> str:
    if UNKNOWN in path:
        return UNKNOWN
    name = os.path.basename(path)
    folder, (stem, extension) = path.removesuffix(name), os.path.splitext(name)
    letters = set(wanted) & set("pdnx") or set("pnx")
    if "d" in letters:
        folder = "/".join(folder.split("/")[-1 - wanted.count("d") :])
    if "b" in wanted and "n" not in letters:
        folder, extension = folder.removesuffix("/"), extension.removeprefix(".")
    parts = (folder, {"p", "d"}), (stem, {"n"}), (extension, {"x"})
    return "".join(part for part, names in parts if names & letters)
