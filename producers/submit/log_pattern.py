"""Matches a log against a `log` command whose macros were given elsewhere, or have changed."""

import os
import re
from typing import Final, Self

from condorwatch.producers.submit import log_names
from condorwatch.producers.submit.description import Variables
from condorwatch.producers.submit.job_files import find_paths
from condorwatch.producers.submit.macros import Macros, canonical
from condorwatch.producers.submit.placeholders import FIRST_MARK, MARK, MOST_MARKS, marks_for
from condorwatch.producers.submit.submit_file import REFERENCE, SubmitFile

_NUMBERS: Final = ("cluster", "process")
PATH_COMMANDS: Final = ("log", "initialdir", "initial_dir", "iwd")


class LogPattern:
    """The path of a submit file's log, with a wildcard for each macro."""

    def __init__(
        self, path: str, names: list[str], constants: set[str], items: tuple[str, ...]
    ) -> None:
        self._path = path
        start, *rest = MARK.split(path)
        self._names = [names[ord(mark) - FIRST_MARK] for mark in rest[::2]]
        self._bindable = not constants.union(items).intersection(self._names)
        # Then a log stays with its work when the list of items is edited.
        self.is_named_by_item = bool(items) and items[0] in self._names
        parts = [
            (r"(\d+?)" if name in _NUMBERS else "([^/]+?)") + re.escape(text)
            for name, text in zip(self._names, rest[1::2], strict=True)
        ]
        # Atomic groups keep the time linear, whatever the user wrote.
        middle = "".join(f"(?>{part})" for part in parts[:-1])
        self._regex = re.compile(re.escape(start) + middle + parts[-1])

    @classmethod
    def of(cls, submit: SubmitFile) -> Self | None:
        """None if all of its jobs have one log, or if the path cannot be worked out."""
        batch, _ = submit.item({})
        in_name = REFERENCE.findall(os.path.basename(batch.table.get("log", "")))
        # People edit a constant in the file's name between submissions.
        constants = {n for n in map(canonical, in_name) if "$" not in batch.table.get(n, "$")}
        table = {name: text for name, text in batch.table.items() if name not in constants}
        probe = Macros(table, {})
        for command in PATH_COMMANDS:
            probe.get(command)
        names = sorted(probe.consulted.difference(table, PATH_COMMANDS))[:MOST_MARKS]
        macros = Macros(table, marks_for(names))
        paths = find_paths(submit, macros, macros.get("log"))
        marks = MARK.findall(paths[0]) if paths else []
        if not marks or ord(max(marks)) - FIRST_MARK >= len(names):
            return None
        return cls(paths[0], names, constants, batch.names)

    @property
    def varies_by_directory(self) -> bool:
        """Whether its jobs have directories of their own, with more than a number in their name."""
        directory = os.path.dirname(self._path)
        marked = [name for name in directory.split("/") if MARK.search(name)]
        is_number = all(name in _NUMBERS for name in self._names)
        return any(not (is_number and log_names.is_numbered(MARK.sub("1", n))) for n in marked)

    def fixes(self, word: str) -> bool:
        """Whether all of its logs have this first word."""
        names = iter(self._names[len(MARK.findall(os.path.dirname(self._path))) :])
        other = MARK.sub(
            lambda _: "1" if next(names) in _NUMBERS else "x", os.path.basename(self._path)
        )
        return log_names.first_word(log_names.without_extension(other)) == word

    def matches(self, log: str) -> bool:
        return bool(self._regex.fullmatch(log))

    def variables(self, log: str) -> Variables | None:
        """The macros from the command line; None if the file itself gives them other values."""
        found = self._regex.fullmatch(log)
        if not (found and self._bindable):
            return None
        pairs = zip(self._names, found.groups(), strict=True)
        return {name: value for name, value in pairs if name not in _NUMBERS}
