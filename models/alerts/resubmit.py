"""The command that submits a DAG again, as it was submitted the first time."""

import shlex
from posixpath import join, normpath
from typing import Final

from condorwatch.models.state.structs import Workflow
from condorwatch.text import shell_path

SUBMIT_DAG: Final = "condor_submit_dag"


def resubmit_command(workflow: Workflow, force: bool = False) -> str | None:
    """With `force`, every node runs again. None if no command of this workflow's own does that."""
    facts = workflow.facts
    if not facts.dag or facts.parent:
        return None
    # A 0.1.0 shipper does not send the command.
    program, *arguments = facts.resubmit or (SUBMIT_DAG, join(".", facts.name))
    if program == SUBMIT_DAG:
        # With neither option it refuses, unless the run got far enough to write a rescue file.
        arguments.insert(0, "-force" if force else "-update_submit")
    elif force:
        return None
    directory = shell_path(facts.resubmit_in or facts.path or ".")
    return f"cd {directory} && {shlex.quote(program)} {' '.join(map(shell_path, arguments))}"


def rescue_prefix(workflow: Workflow) -> str:
    """The absolute path of the DAG's rescue files, up to ".rescue001"."""
    facts = workflow.facts
    first_file = normpath(join(facts.path, facts.name))
    # The DAG files come last in the command, so any word after the first is another DAG file.
    last_word = facts.resubmit[-1] if facts.resubmit[:1] == (SUBMIT_DAG,) else facts.name
    several = last_word.rpartition("/")[2] != first_file.rpartition("/")[2]
    return first_file + ("_multi" if several else "")
