"""The files that a submit description names."""

import glob
import os
import re
from contextlib import suppress
from typing import NamedTuple

from condorwatch.producers.submit.macros import UNKNOWN, Macros
from condorwatch.producers.submit.matching import matching_paths
from condorwatch.producers.submit.run_folder import Readers
from condorwatch.producers.submit.submit_file import SubmitFile

MAX_OUTPUTS = 100  # checked for one job, as each costs a system call

_KICKSTART_WRAPPERS = ("pegasus-kickstart", "kickstart", "pegasus-cluster", "pegasus-lite-local.sh")
_PEGASUS_COMPUTE = "1"


class JobFiles(NamedTuple):
    """Where a job's files should be. Of several paths for one, the first that exists counts."""

    readers: Readers
    error: tuple[str, ...]
    output: tuple[str, ...]
    executable: str = ""
    declared: dict[str, tuple[str, ...]] = {}  # noqa: RUF012  (outputs that HTCondor may not check)
    pegasus: bool = False  # each attempt's output files are renamed to .000, .001 and so on
    wrapped: bool = False  # it runs under Kickstart
    computes: bool = False  # a Pegasus task of the user's, and not one that Pegasus added
    discards_error: bool = False  # it names no file for its standard error

    @property
    def under_kickstart(self) -> bool:
        return self.pegasus or self.wrapped


def find_paths(submit: SubmitFile, macros: Macros, *names: str) -> tuple[str, ...]:
    start = macros.get("initialdir", "initial_dir", "iwd")
    folder = os.path.join(submit.folder, start) if start else submit.folder
    paths = [os.path.join(folder, n.strip('"')) if folder else n.strip('"') for n in names if n]
    return tuple([submit.run_folder.find(path) for path in paths if UNKNOWN not in path])


def job_files(
    submit: SubmitFile, macros: Macros, error: tuple[str, ...], output: tuple[str, ...]
) -> JobFiles:
    declared = {}
    if _declares_unchecked(macros):
        names = macros.get("transfer_output_files").strip('"').split(",")[:MAX_OUTPUTS]
        for name in map(str.strip, names):
            base = os.path.basename(name)
            moved = _moved(macros, name)
            # On a shared file system it stays where it was made; a transfer may move it.
            if base and not any(mark in name + moved for mark in (UNKNOWN, "://", "*")):
                declared[name] = find_paths(submit, macros, name, base, moved)
    return JobFiles(
        submit.readers,
        error,
        output,
        macros.get("executable").replace(UNKNOWN, "*"),
        {name: paths for name, paths in declared.items() if paths},
        _is_pegasus(macros),
        _is_wrapped(macros),
        macros.get("+pegasus_job_class") == _PEGASUS_COMPUTE,
        macros.get("error", "stderr").strip('"') in ("", os.devnull),
    )


def error_paths(submit: SubmitFile, macros: Macros) -> tuple[str, ...]:
    return _stream_paths(submit, macros, macros.get("error", "stderr"))


def output_paths(submit: SubmitFile, macros: Macros) -> tuple[str, ...]:
    return _stream_paths(submit, macros, macros.get("output", "stdout"))


def log_paths(submit: SubmitFile, macros: Macros) -> tuple[str, ...]:
    return find_paths(submit, macros, macros.get("log"))


def search_error(submit: SubmitFile, macros: Macros) -> tuple[str, ...]:
    """The only file that fits a name with a part that we cannot know, such as $(SUBMIT_TIME)."""
    name = macros.get("error", "stderr").strip('"')
    # The job's own cluster and item must be in the name, or the file may be another job's.
    is_own = re.search(rf"(?<!\d)0*{macros.variables.get('cluster')}(?!\d)", name)
    if UNKNOWN not in name or not is_own or any(UNKNOWN in v for v in macros.variables.values()):
        return ()
    found = []
    path = os.path.join(macros.get("initialdir", "initial_dir", "iwd"), name)
    root = os.path.join(submit.run_folder.folder, submit.folder)
    with suppress(OSError):
        pattern = glob.escape(path).replace(UNKNOWN, "*")
        found = matching_paths(root, [pattern], "files", submit.readers)
    return (submit.run_folder.find(root, found[0]),) if len(found) == 1 else ()


def _stream_paths(submit: SubmitFile, macros: Macros, name: str) -> tuple[str, ...]:
    """Standard output or error stays under its own name where no transfer moves it."""
    moved = _moved(macros, name) if name and name != os.devnull else ""
    return find_paths(submit, macros, "" if "://" in moved else moved, name)


def _moved(macros: Macros, name: str) -> str:
    """Where a transfer puts an output file, if a remap or `output_directory` moves it."""
    rules = macros.get("transfer_output_remaps").strip('"')
    folder = macros.get("output_directory", "+outputdirectory").strip('"')
    if (destination := macros.get("output_destination").strip('"')).startswith("file://"):
        folder = destination.removeprefix("file://")
    if not rules and not folder:
        return ""
    base = os.path.basename(name)
    pairs = (rule.partition("=") for rule in rules.split(";"))
    remaps = {old.strip(): new.strip() for old, _, new in pairs}
    remapped = remaps.get(name) or remaps.get(base, "")
    return os.path.join(folder, remapped or base) if folder and "://" not in remapped else remapped


def needs_checking(macros: Macros) -> bool:
    """Whether the job's files could show that it failed although it exited with 0."""
    return _is_pegasus(macros) or _is_wrapped(macros) or _declares_unchecked(macros)


def _is_pegasus(macros: Macros) -> bool:
    return bool(macros.raw("+pegasus_wf_xformation"))


def _is_wrapped(macros: Macros) -> bool:
    name = os.path.basename(macros.get("executable"))
    # PegasusLite writes a script for each node, which starts Kickstart.
    lite = _is_pegasus(macros) and "pegasus-lite-common.sh" in macros.get("transfer_input_files")
    return lite or name in _KICKSTART_WRAPPERS


def _declares_unchecked(macros: Macros) -> bool:
    """With file transfer HTCondor holds a job that lacks an output; without, it never looks."""
    return (
        bool(macros.raw("transfer_output_files"))
        and macros.get("should_transfer_files").lower() not in ("yes", "true")
        and macros.get("universe").lower() not in ("grid", "docker", "container")
        and not macros.raw("output_destination")
    )
