"""Tells whether a job repeats the work of an earlier one."""

from collections.abc import Mapping
from typing import Final

from condorwatch.producers.submit.macros import UNKNOWN, Macros
from condorwatch.schema.ids import stable_id

# What a job runs and what it runs on. Its requests are left out, since a fix often changes them.
_COMMANDS: Final = (
    *("executable", "shell", "arguments", "args", "input", "stdin", "initialdir", "initial_dir"),
    *("transfer_input_files", "environment"),
)


class WorkDigests:
    """For the jobs of one queue statement, of which `variables` are one job's."""

    def __init__(self, table: Mapping[str, str], variables: Mapping[str, str]) -> None:
        macros = Macros(table, {**variables, "cluster": "0"})
        commands = [command for command in _COMMANDS if command in table]
        is_lost = not commands or any(UNKNOWN in macros.get(command) for command in commands)
        read = sorted(macros.consulted - {"cluster", "dollar"})
        self._names = [name for name in read if name not in table]
        self._texts = stable_id(*(table[name] for name in read if name in table))
        self._is_lost = is_lost or not all(name in variables for name in self._names)

    def of(self, variables: Mapping[str, str]) -> str | None:
        """None if it depends on a macro whose value is lost, such as one from the command line."""
        if self._is_lost or not self._names:
            return None if self._is_lost else self._texts
        values = [variables.get(name, UNKNOWN) for name in self._names]
        return None if UNKNOWN in values else stable_id(self._texts, *values)
