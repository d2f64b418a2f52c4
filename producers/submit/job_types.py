"""Names a job's type, so that jobs which do the same work are compared with each other."""

import re
from functools import lru_cache
from itertools import islice
from typing import Final

from condorwatch.producers.submit.macros import UNKNOWN, Macros

MAX_TYPE = 80  # characters, so that a type fits in an alert
STEM: Final = "node stem"  # a variable that no user can define, because of the space

LABELS = (
    "+pegasus_wf_xformation",
    "+jobtype",
    "+job_type",
    "+tasktype",
    "+task_type",
    "+bps_job_label",
    "+joblabel",
)
_INTERPRETER = re.compile(
    r"(?:python|pypy|perl|ruby|julia|lua|php|tclsh)[\d.]*|(?:ba|da|z|k|t?c)?sh|r|rscript|node|java"
    r"|env|time|nice|timeout|stdbuf|root|octave|matlab|mpirun|mpiexec|srun|torchrun|uv|pixi|conda"
    r"|mamba|singularity|apptainer|docker|cmd|powershell|run|exec"
    r"|condor_dagman"
)
# Names that say nothing of the work.
_EMPTY = re.compile(
    r"(?:(?:run|runner|job|jobs|work|worker|task|wrap|wrapper|launch|launcher|exec|execute"
    r"|executable|script|main|start|submit|condor|htcondor|node|generic|template|my|dag)[_-]?){0,4}"
)
_COUNTERS = {"run", "job", "node", "task", "n", "sample", "chunk", "batch", "part", "chr", "seed"}
_EXTENSION = re.compile(r"\.(?:sh|bash|csh|py|pl|r|jl|js|rb|m|c|jar|exe|bat)$", re.IGNORECASE)
_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|ID(?=\d)")
_WORD = re.compile(r"[^\W_]+")
_ARGUMENT = re.compile(r"[^\s\"']+")
_LONG_NUMBER = re.compile(r"\d{5}|[_.-]\d{3}")  # a date, an id or a padded counter
_FILE_WORDS = ("log", "logs", "out", "output", "err", "error", "stdout", "stderr", "userlog")
_NUMBERS = {"cluster", "process"}
_DIGITS = "0123456789"


def stem(name: str) -> str:
    """A name without the numbers and ids that tell its siblings apart; "" if nothing is left."""
    bare = name.rstrip(_DIGITS)
    return _stem(name if bare == name else bare + "00")


@lru_cache(4096)
def _stem(name: str) -> str:
    words = _WORD.findall(_ID.sub("", name.rpartition("+")[2][:256]))
    kept = [word.rstrip(_DIGITS) for word in words]
    numbered = sum(not word.isalpha() for word in words)
    if numbered > 1 and kept[0] not in _COUNTERS and kept[0] == words[0][:-1] != "":
        first = words[0]  # stage1_007 and stage2_007 are different work
    else:
        first = kept[0] if kept and sum(map(str.isdigit, kept[0])) < 2 else ""
    return "_".join(filter(None, [first, *filter(str.isalpha, kept[1:])]))[:MAX_TYPE]


def label(macros: Macros) -> str:
    """The type that Pegasus or the user gave."""
    text = macros.get(*LABELS).strip('"')
    return "" if UNKNOWN in text else text


def program(macros: Macros) -> str:
    """The name of the executable, or of the script that an interpreter runs, without any id."""
    name = _program(macros)
    return (stem(name) or name) if _LONG_NUMBER.search(name) else name


def data_set_program(macros: Macros) -> str:
    """The whole name of a program that `program` shortens, if the description spells it out.

    Ask only where many jobs use one description: the number is then no job's id, but a data set's.
    """
    name = _program(Macros(macros.table, {}))
    is_numbered = _LONG_NUMBER.search(name) and says_something(stem(name))
    return name if is_numbered and name == _program(macros) else ""


@lru_cache(256)
def of_log_word(word: str) -> str:
    """The type of a job of which only the first word of its log's name is known."""
    is_telling = len(word) > 1 and says_something(word) and word.lower() not in _FILE_WORDS
    return word if is_telling else "job"


def _program(macros: Macros) -> str:
    name = _file_name(macros.get("executable"))
    if name and not _INTERPRETER.fullmatch(name.lower()):
        return name
    arguments = Macros(macros.table, macros.variables)
    script = _script(arguments, name)
    # Whatever its number, a job whose arguments name no script has the executable's name.
    macros.note_consulted(arguments.consulted if script else arguments.consulted - _NUMBERS)
    return script or name


def _script(macros: Macros, name: str) -> str:
    """The script among the arguments of the interpreter `name`, or ""."""
    # Word by word, so that the result does not depend on the variables in later arguments.
    shell = "" if name else macros.raw("shell") or ""
    arguments = shell or macros.raw("arguments") or macros.raw("args") or ""
    for place, raw in enumerate(islice(_ARGUMENT.finditer(arguments), 8)):
        for word in _ARGUMENT.findall(macros.expand(raw[0]))[:8]:
            if word in ("-c", "-e"):
                return ""
            script = _file_name(word)
            is_option = word[0] in "-0123456789" or "=" in word or word.endswith(".sif")
            if script and not is_option and not _INTERPRETER.fullmatch(script.lower()):
                # Any other argument could be a secret.
                return script if _EXTENSION.search(word) or (shell and not place) else ""
    return ""


@lru_cache(1024)
def says_something(name: str) -> bool:
    bare = name.lower().rstrip(_DIGITS + "_-")
    return not _EMPTY.fullmatch(bare) and not _INTERPRETER.fullmatch(bare)


def _file_name(path: str) -> str:
    path = path.partition("?")[0]  # a URL's query may be its signature
    name = path.strip('"').replace("\\", "/").rpartition("/")[2]
    return "" if UNKNOWN in name else _EXTENSION.sub("", name[:256])
