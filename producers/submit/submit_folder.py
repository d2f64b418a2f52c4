"""The submit files and logs in one directory."""

import os
import re
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Final, NamedTuple

from condorwatch.caches import LruCache, drop_older_half, lazy
from condorwatch.producers.access.open import list_as
from condorwatch.producers.submit import job_types, log_names
from condorwatch.producers.submit.description import Template, job_variables
from condorwatch.producers.submit.log_pattern import PATH_COMMANDS, LogPattern
from condorwatch.producers.submit.macros import Macros
from condorwatch.producers.submit.run_folder import RunFolder, read_lines
from condorwatch.producers.submit.submit_file import MAX_SUBMIT_FILE, SubmitFile

MAX_CANDIDATES: Final = 50  # submit files tried for one log, in each directory
_KEPT_FILES: Final = 512  # parsed; among thousands, each is needed for one job only
_MANY_ALIKE: Final = 4  # so many files with one first word were made by a script, not by hand
_MANY_LOGS: Final = 8  # so many differently named logs in a log directory are named by sample
_ANY_SUFFIX: Final = "$"

_SUBMIT_SUFFIXES = (
    ".sub",
    "submit",
    ".condor",
    ".jdl",
    ".job",
    ".cmd",
    ".sdf",
    ".htc",
    ".jdf",
    ".jds",
)
_BATCH_NAME: Final = ("batch_name", "jobbatchname", "+jobbatchname")
_OWN_FILES: Final = ("log", "error", "output")
_OF_ONE_JOB: Final = (*_OWN_FILES, "arguments", "submit_file")
_NUMBER: Final = re.compile(r"\d+")


class NamedFiles(NamedTuple):
    """What submit files say of the names of their jobs' files."""

    log_suffixes: set[str]
    output_series: set[str]  # as `series_of` gives them

    def may_be_log(self, name: str) -> bool:
        return log_names.extension(name) in self.log_suffixes or _ANY_SUFFIX in self.log_suffixes


class PlainSubmitFile:
    """A submit file, with what it says of all of its jobs."""

    def __init__(self, folder: "SubmitFolder", name: str, submit: SubmitFile) -> None:
        self.folder = folder
        self.name = name
        self.original_name = submit.original_name
        self.stem = log_names.without_extension(self.original_name)
        self.template = Template(submit, job_types.stem(self.stem))
        self._table = submit.first_table

    @lazy
    def edited(self) -> float:
        version = version_of(f"{self.folder.path}/{self.name}")
        return version[0] / 1e9 if version else 0

    @property
    def log_suffix(self) -> str:
        """The extension of its logs, or `_ANY_SUFFIX` if that depends on a macro."""
        suffix = log_names.extension(self._table.get("log", ".log").strip('"'))
        has_macro = "$" in (suffix or self._table.get("log", "")) or ")" in suffix
        return _ANY_SUFFIX if has_macro else suffix

    @property
    def first_outputs(self) -> tuple[str, ...]:
        """Standard error and output of a cluster's first job, if their names have macros."""
        if "$" not in self._table.get("error", "") + self._table.get("output", ""):
            return ()
        variables = job_variables("1.0")
        return self.template.errors.of(variables) + self.template.outputs.of(variables)

    @lazy
    def pattern(self) -> LogPattern | None:
        has_macros = any("$" in self._table.get(command, "") for command in PATH_COMMANDS)
        return LogPattern.of(self.template.submit) if has_macros else None

    @property
    def twin(self) -> Template | None:
        """Among very many files, one whose jobs have the same facts, which saves time."""
        table = self._table
        if not self.folder.is_large or self.template.submit.itemised:
            return None
        if "$" in "".join([text for name, text in table.items() if name not in _OWN_FILES]):
            return None
        rest = [(name, "" if name in _OF_ONE_JOB else text) for name, text in table.items()]
        return self.folder.first_with((self.template.name, self.program, *rest), self.template)

    @lazy
    def program(self) -> str:
        return job_types.program(self._macros())

    @lazy
    def numbered_program(self) -> str:
        """What its jobs' programs have in common, if each job has one with its own number."""
        submit = self.template.submit
        if not submit.itemised:
            is_numbered = "$" in self._table.get("executable", "").rpartition("/")[2]
            macros = Macros(self._table, job_variables("1.0")) if is_numbered else None
            return job_types.stem(job_types.program(macros)) if macros else ""
        jobs = (job_variables(f"1.{proc}") for proc in range(_MANY_ALIKE))
        programs = {job_types.program(submit.macros(variables)) for variables in jobs}
        stems = {job_types.stem(program) or "job" for program in programs}
        return stems.pop() if len(programs) == _MANY_ALIKE and len(stems) == 1 else ""

    @lazy
    def data_set_program(self) -> str:
        """Its program with its number, if several jobs run that very program."""
        submit = self.template.submit
        if submit.count({}) == 1 or not submit.has_one_table:
            return ""
        return job_types.data_set_program(submit.macros(job_variables("1.0")))

    @lazy
    def label(self) -> str:
        return job_types.label(self._macros())

    @lazy
    def batch(self) -> str:
        """Its batch name, if that is the same for every job and submission."""
        if self._table.keys().isdisjoint(_BATCH_NAME):
            return ""
        macros = self._macros()
        name = macros.get(*_BATCH_NAME).strip('"')
        unknown = macros.consulted.difference(macros.table, _BATCH_NAME)
        return "" if unknown else name

    def _macros(self) -> Macros:
        return Macros(self._table, {})


class SubmitFolder:
    """One listing of a directory. Its submit files are read when they are first needed."""

    def __init__(self, path: str, uid: int | None) -> None:
        self.path = path
        self.names: list[str] = []
        self.uid = uid
        self.version = version_of(path)
        self._run_folder = RunFolder(path, uid)
        self.lost = Template(SubmitFile([], self._run_folder, "", (uid,)), "", lost=True)
        self._files: dict[str, PlainSubmitFile | None] = {}
        self._twins: LruCache[Template] = LruCache(MAX_CANDIDATES)
        with suppress(OSError):
            self.names = sorted(list_as(path, uid))
        self._by_stem = {
            os.path.splitext(name)[0]: name
            for name in self.names
            if name.lower().endswith(_SUBMIT_SUFFIXES) and not name.endswith(".condor.sub")
        }
        self.has_submit_files = bool(self._by_stem)
        self.is_large = len(self._by_stem) > MAX_CANDIDATES

    def first_with(self, key: Hashable, template: Template) -> Template:
        return self._twins.get(key, lambda: template)

    def candidates(self, stem: str) -> Iterator[PlainSubmitFile]:
        """Among very many submit files, only one that is named or numbered like the log."""
        if not self.is_large:
            return self.samples()
        name = self._by_stem.get(stem) or self._by_number.get(_first_number(stem))
        # The listing may be older than the file.
        name = name or stem + os.path.splitext(next(iter(self._by_stem.values())))[1]
        return filter(None, [self._file(name)])

    def samples(self) -> Iterator[PlainSubmitFile]:
        return filter(None, map(self._file, islice(self._by_stem.values(), MAX_CANDIDATES)))

    def naming_a_log_like(self, log: str, home: "SubmitFolder") -> list[PlainSubmitFile]:
        """The files that could have named this log before they were edited or deleted."""
        if found := [file for file, pattern in self._patterns if pattern.matches(log)]:
            return found
        family = home.family_of(log)
        named = self._by_log_directory.get(home.path, ())
        return [file for other, file in named if home.family_of(other) == family]

    def family_of(self, log: str) -> str:
        """The word that a log in this directory shares with the other logs of its work."""
        return "" if self._is_by_sample else log_names.first_word_of_log(log)

    def has_log_for_each_job(self, log: str) -> bool:
        word = log_names.first_word_of_log(log)
        return self._is_by_sample or self._log_words[word] >= _MANY_ALIKE

    def has_many_like(self, name: str, *, scripts: bool = False) -> bool:
        """Whether many submit files, or `scripts`, begin with the same word as this one."""
        counts = self._script_words if scripts else self._submit_words
        return counts[log_names.first_word_of_log(name)] >= _MANY_ALIKE

    @lazy
    def named_files(self) -> NamedFiles:
        """Among very many submit files, a few speak for all."""
        files = list(islice(self.samples(), _MANY_ALIKE if self.is_large else None))
        outputs = {log_names.series_of(path) for each in files for path in each.first_outputs}
        return NamedFiles({each.log_suffix for each in files}, outputs)

    @lazy
    def by_last_number(self) -> dict[str, str]:
        """The names, without extension, by what follows their last underscore."""
        stems = map(log_names.without_extension, self.names)
        return {stem.rpartition("_")[2]: stem for stem in stems}

    @lazy
    def _is_by_sample(self) -> bool:
        return log_names.is_log_directory(self.path) and self.has_many_unlike_logs

    @lazy
    def has_many_unlike_logs(self) -> bool:
        families = len(self._log_words)
        return families >= _MANY_LOGS and 2 * families > self._log_words.total()

    @lazy
    def _log_words(self) -> Counter[str]:
        return Counter(log_names.first_word(n[:-4]) for n in self.names if n.endswith(".log"))

    @lazy
    def _submit_words(self) -> Counter[str]:
        return Counter(map(log_names.first_word, self._by_stem))

    @lazy
    def _script_words(self) -> Counter[str]:
        """Of the sampled files' programs, those that are numbered or named after their file."""
        own = {
            each.program
            for each in self.samples()
            if each.program[-1:].isdigit() or _is_named_after(each.program, each.stem)
        }
        return Counter(map(log_names.first_word, own))

    @lazy
    def _by_number(self) -> dict[str, str]:
        return {n: name for stem, name in self._by_stem.items() if (n := _first_number(stem))}

    @lazy
    def _patterns(self) -> list[tuple[PlainSubmitFile, LogPattern]]:
        return [(each, each.pattern) for each in self.samples() if each.pattern]

    @lazy
    def _by_log_directory(self) -> dict[str, list[tuple[str, PlainSubmitFile]]]:
        found: dict[str, list[tuple[str, PlainSubmitFile]]] = {}
        for file in self.samples():
            if not file.pattern and (log := file.template.log(job_variables("1.0"))):
                found.setdefault(os.path.dirname(log), []).append((log, file))
        return found

    def _file(self, name: str) -> PlainSubmitFile | None:
        if name not in self._files:
            drop_older_half(self._files, _KEPT_FILES)
            self._files[name] = self._read(name)
        return self._files.get(name)

    def _read(self, name: str) -> PlainSubmitFile | None:
        try:
            lines, readers = read_lines(self._run_folder.find(name), (self.uid,), MAX_SUBMIT_FILE)
        except OSError:
            return None
        submit = SubmitFile(lines, self._run_folder, "", readers, name)
        return PlainSubmitFile(self, name, submit) if submit.queues else None


def version_of(path: str | Path) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_size


def _first_number(name: str) -> str:
    found = _NUMBER.search(name)
    return found[0] if found else ""


def _is_named_after(program: str, stem: str) -> bool:
    return bool(program) and log_names.words(program)[-1:] == log_names.words(stem)[-1:]
