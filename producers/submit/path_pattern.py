"""Works out a path of a submit description once, and then only fills in each job's values."""

import re
from collections.abc import Callable
from typing import Final, NamedTuple

from condorwatch.producers.submit.macros import Macros
from condorwatch.producers.submit.placeholders import MARK, MOST_MARKS, marks_for
from condorwatch.producers.submit.submit_file import SubmitFile

_USES_WITHOUT_PATTERN: Final = 4  # a description of one job is not asked more often
# Such a value cannot change the directory, or be expanded further.
_IS_PLAIN: Final = re.compile(r"[\w+-][\w.+-]*").fullmatch
_FUNCTION: Final = re.compile(r"\$\w")  # such as $INT(Process), which needs the real value

Paths = tuple[str, ...]


class _Pattern(NamedTuple):
    formats: Paths  # for `str.format`
    names: tuple[str, ...]  # the variables that fill them


class PathPattern:
    """Gives what `find` gives for a job's macros, without expanding them where it can."""

    __slots__ = ("_find", "_learned", "_pattern", "_submit", "_uses")

    def __init__(self, submit: SubmitFile, find: Callable[[SubmitFile, Macros], Paths]) -> None:
        self._submit = submit
        self._find = find
        self._uses = 0  # since `_pattern` was made
        self._learned: tuple[str, ...] | None = None  # the names for which `_pattern` holds
        self._pattern: _Pattern | None = None

    def of(self, variables: dict[str, str]) -> Paths:
        given = tuple(variables)
        if given == self._learned and (pattern := self._pattern):
            values = [variables[name] for name in pattern.names]
            if all(map(_IS_PLAIN, values)):
                return tuple([each.format(*values) for each in pattern.formats])
        paths = self._find(self._submit, self._submit.macros(variables))
        self._uses += 1
        if self._uses >= _USES_WITHOUT_PATTERN and given != self._learned:
            self._pattern, self._learned, self._uses = self._learn(variables, paths), given, 0
        return paths

    def _learn(self, variables: dict[str, str], paths: Paths) -> _Pattern | None:
        """None if the variables do more than stand in the paths."""
        batch, item = self._submit.item(variables)
        if not self._submit.has_one_table or len(variables) > MOST_MARKS:
            return None
        marks = marks_for(variables)
        macros = Macros(batch.table, marks)
        marked = self._find(self._submit, macros)
        read = macros.consulted
        if (
            macros.raw("transfer_output_remaps")
            or "process" in item
            or any(item[name] != variables.get(name) for name in read.intersection(item))
            or any(MARK.search(n) or _FUNCTION.search(batch.table.get(n, "")) for n in read)
        ):
            return None
        names = tuple(name for name in variables if name in read)
        fields = {ord(marks[name]): f"{{{n}}}" for n, name in enumerate(names)}
        fields |= {ord("{"): "{{", ord("}"): "}}"}
        formats = tuple(path.translate(fields) for path in marked)
        values = [variables[name] for name in names]
        fits = tuple(each.format(*values) for each in formats) == paths
        return _Pattern(formats, names) if fits else None
