"""How a DAG was submitted, from DAGMan's own arguments, and the command that resumes it."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from condorwatch.producers.access.open import OpenFile
from condorwatch.producers.submit.dag_file import EACH_DAG_DIRECTORY
from condorwatch.producers.submit.run_folder import BRAINDUMPS, RunFolder, exists, read_lines
from condorwatch.producers.submit.submit_file import MAX_SUBMIT_FILE, SubmitFile
from condorwatch.text import as_path, as_text

MAX_HEAD = 1 << 16  # bytes of dagman.out; DAGMan prints its arguments after its settings
MAX_ARGUMENTS = 200  # far more than DAGMan has options
MAX_ARGUMENT_LENGTH = 4096  # the longest path

# The options that condor_submit_dag hands on to DAGMan, and that a resumed run must keep. Those
# that chose where the last run began (-force, -DoRescueFrom, -load_save) are left out on purpose.
_WITH_VALUE = frozenset(
    {"-maxidle", "-maxjobs", "-maxpre", "-maxpost", "-maxhold", "-priority", "-debug"}
    | {"-notification", "-outfile_dir", "-include_env", "-submitmethod"}
)
_FLAGS = frozenset(
    {"-usedagdir", "-alwaysrunpost", "-dontalwaysrunpost", "-allowversionmismatch"}
    | {"-import_env", "-do_recurse"}
)
_DEFAULTS = {("-maxidle", "1000")}  # some versions write this one out
_WORD = re.compile(r"(?:'(?:[^']|'')*+'|[^\s'])++")
_QUOTED = re.compile(r"'((?:[^']|'')*+)'")
_ARGV = re.compile(r'argv\[(\d{1,4})\] == "(.*)"')
_CONFIG = "_CONDOR_DAGMAN_CONFIG_FILE="


class DagSubmission(NamedTuple):
    """How a DAG was submitted."""

    dag_files: tuple[str, ...]
    start: str | None  # where its nodes' paths start, relative to the first file; None if unknown
    words: tuple[str, ...]  # of the command that resumes it
    directory: str  # where that command must run

    @property
    def max_jobs(self) -> int:
        """How many nodes -maxjobs lets DAGMan have in the queue, or 0."""
        given = [
            value for option, value in _pairs(list(self.words)) if option.lower() == "-maxjobs"
        ]
        return int(given[-1][:9]) if given and given[-1].isdecimal() else 0


class _DagmanJob(NamedTuple):
    arguments: list[str]
    options: tuple[str, ...] = ()  # those that condor_submit_dag keeps out of the arguments
    pegasus: bool = False
    edited: bool = False  # it has lines that no option which we can repeat would write


def read_submission(
    dag_file: str, run_folder: RunFolder, start: str | None = None
) -> DagSubmission:
    """`start` is where DAGMan seems to have run, for when its arguments do not show that."""
    job = _from_submit_file(dag_file, run_folder) or _from_output(dag_file, run_folder)
    folder, name = os.path.split(dag_file)
    options = [*_kept_options(job.arguments), *job.options]
    named = [value for option, value in _pairs(job.arguments) if option.lower() == "-dag"]
    if named and os.path.basename(named[0]) != name:
        named = []  # the file has been renamed
    if named and (directory := _submit_directory(folder, named[0])):
        start = os.path.relpath(directory, folder)
    else:
        directory = os.path.normpath(os.path.join(folder, start or ""))
        named[:1] = [os.path.relpath(dag_file, directory)]
    files = (dag_file, *(run_folder.find(directory, other) for other in named[1:]))
    if "-usedagdir" in map(str.lower, options):
        start = EACH_DAG_DIRECTORY
    if job.pegasus:
        words, directory = ["pegasus-run", folder], folder
    elif job.edited or "-insert_env" in job.arguments:  # whose values may be secrets
        words = ["condor_submit", _as_operand(named[0]) + ".condor.sub"]
    else:
        words = ["condor_submit_dag", *options, *map(_as_operand, named)]
    return DagSubmission(files, start, tuple(map(as_text, words)), as_text(directory))


def _from_submit_file(dag_file: str, run_folder: RunFolder) -> _DagmanJob | None:
    try:
        lines, readers = read_lines(f"{dag_file}.condor.sub", (run_folder.uid,), MAX_SUBMIT_FILE)
    except OSError:
        return None
    macros = SubmitFile(lines, run_folder, "", readers).macros({})
    options = []
    for setting in _split(macros.get("environment")):
        if setting.startswith(_CONFIG):
            options += ["-config", setting.removeprefix(_CONFIG)]
    if batch := macros.get("+jobbatchname", "batch_name").strip('"'):
        options += ["-batch-name", batch]
    commands = [line.partition("=")[0].strip().lower() for line in lines if "=" in line]
    # condor_submit_dag writes the lines of -append and -insert_sub_file after the environment.
    added = commands[commands.index("environment") + 1 :] if "environment" in commands else []
    return _DagmanJob(
        _split(macros.get("arguments")),
        tuple(options),
        pegasus=os.path.basename(macros.get("executable")) == "pegasus-dagman",
        edited=any(command != "notification" for command in added),
    )


def _from_output(dag_file: str, run_folder: RunFolder) -> _DagmanJob:
    head = b""
    with suppress(OSError), OpenFile(f"{dag_file}.dagman.out", run_folder.uid) as file:
        head = file.read(MAX_HEAD)
    arguments: list[str] = []
    for index, argument in _ARGV.findall(head.decode(errors="backslashreplace")):
        arguments[int(index) :] = [as_path(argument)]  # a later run's replace an earlier run's
    return _DagmanJob(arguments[:MAX_ARGUMENTS], pegasus=_has_braindump(run_folder))


def _has_braindump(run_folder: RunFolder) -> bool:
    return any(exists(run_folder.find(name), (run_folder.uid,)) for name in BRAINDUMPS)


def _split(text: str) -> list[str]:
    """Splits arguments or an environment. In double quotes, single quotes keep spaces."""
    if not text.startswith('"'):
        return re.split(r"[\s;]+", text)[:MAX_ARGUMENTS]
    words = _WORD.findall(text[1:-1].replace('""', '"'))[:MAX_ARGUMENTS]
    return [_QUOTED.sub(lambda quoted: quoted[1].replace("''", "'"), word) for word in words]


def _pairs(arguments: list[str]) -> Iterator[tuple[str, str]]:
    """Each argument, with the one after it."""
    for option, value in zip(arguments, [*arguments[1:], ""], strict=False):
        if len(value) <= MAX_ARGUMENT_LENGTH and "\0" not in value:
            yield option, value


def _kept_options(arguments: list[str]) -> Iterator[str]:
    for option, value in _pairs(arguments):
        if option.lower() in _FLAGS:
            yield option
        elif option.lower() in _WITH_VALUE and (option.lower(), value) not in _DEFAULTS:
            yield from (option, value)


def _submit_directory(folder: str, named: str) -> str | None:
    """The directory from which `named` leads to the DAG in `folder`, if there is only one."""
    way = os.path.dirname(os.path.normpath(named))
    if not way:
        return folder
    if os.path.isabs(way) or not folder.endswith(f"/{way}"):
        return None
    return folder.removesuffix(f"/{way}") or "/"


def _as_operand(path: str) -> str:
    return f"./{path}" if path.startswith("-") else path
