"""Tells whether a job repeats the work of an earlier one."""

from typing import Final

from condorwatch.producers.submit.description import Variables
from condorwatch.producers.submit.macros import UNKNOWN, Macros
from condorwatch.producers.submit.submit_file import SubmitFile
from condorwatch.schema.ids import stable_id

# What a job runs and what it runs on. Its requests are left out, since a fix often changes them.
_COMMANDS: Final = (
    *("executable", "shell", "arguments", "args", "input", "stdin", "initialdir", "initial_dir"),
    *("transfer_input_files", "environment"),
)


def work_of(submit: SubmitFile, variables: Variables) -> str | None:
    """None if it depends on a macro whose value is lost, such as one from the command line."""
    batch, item = submit.item(variables)
    macros = Macros(batch.table, {**variables, **item, "cluster": "0"})
    parts = [macros.get(command) for command in _COMMANDS if command in batch.table]
    is_lost = macros.consulted.difference(batch.table, macros.variables, ("dollar",))
    if is_lost or not parts or any(UNKNOWN in part for part in parts):
        return None
    return stable_id(*parts)
