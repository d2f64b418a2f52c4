"""Parses a DAG file, with all that it includes and splices."""

import errno
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Final, NamedTuple, TypeVar

from condorwatch.producers.submit.run_folder import Readers, RunFolder, exists, read_lines

MAX_BYTES = 256 << 20  # over all of a DAG's files
MAX_FILES = 20_000  # these limits stop a runaway INCLUDE or SPLICE, far above any real DAG
MAX_NESTING = 32
MAX_NODES = 5_000_000
MAX_PROBLEMS = 10  # reported for one DAG
ALL_NODES: Final = "ALL_NODES"
EACH_DAG_DIRECTORY: Final = ""

T = TypeVar("T")

_NODE_COMMANDS = frozenset({"JOB", "NODE", "FINAL", "SERVICE", "PROVISIONER", "SUBDAG"})
_WORD = re.compile(r'"([^"]*)"|(\S+)')
_SCRIPT_OPTIONS = ("DEFER", "DEBUG")  # each takes two values
_NO_RECORD = frozenset({"--no-invocations", "-I"})
_ABORT = re.compile(r"(-?\d{1,9})(?:\s++RETURN\s++(\d{1,9}))?", re.IGNORECASE)
_RETRY = re.compile(r"(\d{1,9})(?:\s++UNLESS[-_]EXIT\s++(-?\d{1,9}))?", re.IGNORECASE)
_TOLERANCE = re.compile(r"(\d{1,9})\s*+(%?)")


class Node(NamedTuple):
    """How a node is defined. Nodes that are defined alike share one."""

    command: str
    file: str  # a submit file, a sub-DAG's file, or the name of an inline description
    folder: str
    done: bool
    noop: bool = False

    @property
    def is_service(self) -> bool:
        """Such a node runs until DAGMan removes it."""
        return self.command in ("SERVICE", "PROVISIONER")

    @property
    def has_work(self) -> bool:
        """Whether the DAG will have to wait for a job of this node."""
        return not (self.done or self.noop or self.is_service)


class Retry(NamedTuple):
    """How often a node is tried again, and the exit code after which it is not."""

    times: int = 0
    unless_exit: int | None = None


class Tolerance(NamedTuple):
    """How many of a node's jobs may fail."""

    failures: int = 0
    is_percentage: bool = False


class Script(NamedTuple):
    """A PRE or POST script, and the file in which SCRIPT DEBUG keeps what it prints."""

    program: str
    debug_file: str = ""
    wants_record: bool = True  # false if pegasus-exitcode is told that there is no Kickstart record


class _Nesting(NamedTuple):
    prefix: str  # of the names in a splice
    folder: str
    parents: tuple[str, ...]  # the files that led here


class DagFile:
    """A parsed DAG. Tables are by node name, and `prefix + ALL_NODES` holds a default.

    `paths` are the files that were submitted together. `start` is the directory where DAGMan ran,
    relative to the run's: None if that is unknown, and `EACH_DAG_DIRECTORY` under -UseDagDir.
    Of two commands for one node, the later counts.
    """

    def __init__(self, paths: Sequence[str], run_folder: RunFolder, start: str | None) -> None:
        self.nodes: dict[str, Node] = {}
        self.inline: dict[str, list[str]] = {}
        self.vars: dict[str, str] = {}
        self.retries: dict[str, Retry] = {}
        self.tolerances: dict[str, Tolerance] = {}
        self.success_aborts: dict[str, int | None] = {}  # exit codes that end the DAG well
        self.categories: dict[str, str] = {}
        self.throttles: dict[str, int] = {}  # MAXJOBS, by category
        self.has_splices = False
        self.scripts: dict[str, dict[str, Script]] = {"PRE": {}, "POST": {}}
        self.edges: list[tuple[str, str]] = []  # a prefix, and a PARENT line to parse if needed
        self.problems: list[str] = []
        self.readers: Readers = (run_folder.uid,)
        self.complete = True
        self._has_defaults = False  # whether ALL_NODES is used
        self._numbered = len(paths) > 1
        self._entries_left = MAX_NODES  # bounds the work of many ALL_NODES commands
        self._run_folder = run_folder
        self._start = start
        self._bytes_left = MAX_BYTES
        self._files = 0
        self._more_vars: dict[str, list[str]] = {}
        for number, path in enumerate(paths):
            # DAGMan numbers the nodes of several files.
            prefix = f"{number}." if self._numbered else ""
            folder = os.path.dirname(path) if number and start == EACH_DAG_DIRECTORY else ""
            self._read(path, _Nesting(prefix, folder, ()))
        for name, texts in self._more_vars.items():
            self.vars[name] = " ".join([self.vars[name], *texts])
        self._more_vars.clear()

    def start(self, example: str) -> str:
        """The directory where DAGMan ran, found by looking for `example`, a file in the DAG."""
        if self._start is None and not os.path.isabs(example):
            starts = ("", "..", "../..")
            found = (
                up for up in starts if exists(self._run_folder.find(up, example), self.readers)
            )
            self._start = next(found, "")
        return self._start or ""

    def refused(self, error: OSError) -> None:
        """Reports a file that is too large or not text. A missing one may just not be copied."""
        if error.errno in (errno.EFBIG, errno.EILSEQ):
            self._note(f"{error.filename} was not read. {error.strerror}")

    def _problem(self, text: str) -> None:
        self.complete = False
        self._note(text)

    def _note(self, text: str) -> None:
        if len(self.problems) < MAX_PROBLEMS and text not in self.problems:
            self.problems.append(text)

    def _read(self, path: str, nesting: _Nesting) -> None:
        self._files += 1
        if path in nesting.parents:
            return self._problem(f"{path} includes itself")
        if len(nesting.parents) > MAX_NESTING:
            return self._problem(f"{path} is nested deeper than the limit of {MAX_NESTING}")
        if self._files > MAX_FILES or len(self.nodes) > MAX_NODES:
            return self._problem(
                f"{path} is past the limit of {MAX_FILES:,} files or {MAX_NODES:,} nodes"
            )
        try:
            lines, self.readers = read_lines(path, self.readers, max(self._bytes_left, 0))
        except OSError as error:
            self.complete = False
            return self.refused(error)
        self._bytes_left -= sum(map(len, lines)) + len(lines)
        return self._parse(iter(lines), nesting._replace(parents=(*nesting.parents, path)))

    def _parse(self, lines: Iterator[str], nesting: _Nesting) -> None:
        nodes, prefix = self.nodes, nesting.prefix
        defined: dict[tuple[str, str], Node] = {}
        for line in lines:
            words = line.split(None, 2)
            if len(words) < 3:
                if len(words) == 2:
                    self._command(words[0].upper(), line, lines, nesting)
                continue
            command, name, rest = words
            if node := defined.get((command, rest)):
                nodes[prefix + name] = node
            elif (keyword := command.upper()) == "PARENT":
                self.edges.append((prefix, line))
            elif keyword == "VARS":
                self._add_vars(prefix, name, rest)
            elif keyword == "RETRY":
                self._set(self.retries, prefix, name, _retry(rest))
            elif keyword not in _NODE_COMMANDS:
                self._command(keyword, line, lines, nesting)
            elif keyword == "SUBDAG":
                if len(words := _words(rest)) > 1:
                    nodes[prefix + words[0]] = _node(keyword, words[1:], nesting)
            elif rest.startswith(("{", "@=")):
                file = f"{prefix}{name}"
                self.inline[file], options = _block(rest, lines)
                nodes[prefix + name] = _node(keyword, [file, *options], nesting)
            else:
                nodes[prefix + name] = defined[command, rest] = _node(
                    keyword, _words(rest), nesting
                )

    def _command(self, keyword: str, line: str, lines: Iterator[str], nesting: _Nesting) -> None:
        match keyword, _words(line)[1:]:
            case "CATEGORY", [name, category, *_]:
                self._set(self.categories, nesting.prefix, name, category.lstrip("+"))
            case "MAXJOBS", [category, most, *_] if most.isdecimal():
                self.throttles[category.lstrip("+")] = int(most[:9])
            case "TOLERANCE", [name, *words] if found := _TOLERANCE.match(" ".join(words)):
                tolerance = Tolerance(int(found[1]), bool(found[2]))
                self._set(self.tolerances, nesting.prefix, name, tolerance)
            case "ABORT-DAG-ON" | "ABORT_DAG_ON", [name, *words]:
                self._set(self.success_aborts, nesting.prefix, name, _success_abort(words))
            case "WEAK", [_, *_]:
                self.edges.append((nesting.prefix, line.split(None, 1)[1]))
            case "SCRIPT", words:
                self._add_script(nesting.prefix, words)
            case "SUBMIT-DESCRIPTION" | "SUBMIT_DESCRIPTION", [name, opening, *_]:
                self.inline[name], _ = _block(opening, lines)
            case "DONE", [name] if node := self.nodes.get(nesting.prefix + name):
                self.nodes[nesting.prefix + name] = node._replace(done=True)
            case "INCLUDE", [file, *_]:
                self._read(self._find(nesting.folder, file), nesting)
            case "SPLICE", [name, *words] if words:
                self.has_splices = True
                splice = _node(keyword, words, nesting)
                inner = nesting._replace(
                    prefix=f"{nesting.prefix}{name[:256]}+", folder=splice.folder
                )
                self._read(self._find(splice.folder, splice.file), inner)

    def _add_script(self, prefix: str, words: list[str]) -> None:
        options = {}
        while len(words) > 2 and words[0].upper() in _SCRIPT_OPTIONS:
            options[words[0].upper()], words = words[1], words[3:]
        if len(words) > 2 and (scripts := self.scripts.get(words[0].upper())) is not None:
            script = Script(words[2], options.get("DEBUG", ""), _NO_RECORD.isdisjoint(words[3:]))
            self._set(scripts, prefix, words[1], script)

    def _add_vars(self, prefix: str, name: str, text: str) -> None:
        keys = [prefix + name]
        if name.upper() == ALL_NODES:
            keys = [prefix + ALL_NODES, *self._overruled(self.vars, prefix)]
        for key in keys:
            if key in self.vars:
                self._more_vars.setdefault(key, []).append(text)
            else:
                self.vars[key] = text

    def _set(self, table: dict[str, T], prefix: str, name: str, value: T) -> None:
        if name.upper() == ALL_NODES:
            name = ALL_NODES
            for key in self._overruled(table, prefix):
                del table[key]
        table[prefix + name] = value

    def _overruled(self, table: Mapping[str, object], prefix: str) -> list[str]:
        """The nodes with an entry of their own, which a later ALL_NODES command overrules."""
        self._has_defaults = True
        self._entries_left -= len(table)
        if self._entries_left < 0:
            return []
        return [name for name in table if self.default_key(name) == prefix + ALL_NODES]

    def default_key(self, name: str) -> str | None:
        """The ALL_NODES entry that applies to a node. It never applies to a FINAL node."""
        if not self._has_defaults or name.endswith(ALL_NODES):
            return None
        if (node := self.nodes.get(name)) and node.command == "FINAL":
            return None
        prefix = name[: name.rfind("+") + 1]
        if not prefix and self._numbered:
            prefix = name[: name.find(".") + 1]
        return prefix + ALL_NODES

    def setting(self, table: Mapping[str, T], name: str) -> T | None:
        """A node's entry in one of the tables, or else the default."""
        if not table:
            return None
        return table[name] if name in table else table.get(self.default_key(name) or "")

    def _find(self, folder: str, file: str) -> str:
        path = os.path.join(folder, file)
        return self._run_folder.find(self.start(path), path)


@lru_cache(256)
def _retry(text: str) -> Retry:
    found = _RETRY.match(text)
    return Retry(int(found[1]), int(found[2]) if found[2] else None) if found else Retry()


def _success_abort(words: list[str]) -> int | None:
    """The value of ABORT-DAG-ON, if the DAG then returns 0."""
    found = _ABORT.match(" ".join(words))
    return int(found[1]) if found and int(found[2] or found[1]) == 0 else None


def _words(text: str) -> list[str]:
    return [quoted or bare for quoted, bare in _WORD.findall(text)] if '"' in text else text.split()


def _node(command: str, words: list[str], nesting: _Nesting) -> Node:
    file, *rest = words
    folder, done, noop = nesting.folder, False, False
    options = iter(rest)
    for option in map(str.upper, options):
        if option == "DIR":
            folder = os.path.join(nesting.folder, next(options, ""))
        done |= option == "DONE"
        noop |= option == "NOOP"
    return Node(command, file, folder, done, noop)


def _block(opening: str, lines: Iterator[str]) -> tuple[list[str], list[str]]:
    """An inline submit description, and the words after its end."""
    end = "}" if opening.startswith("{") else "@" + opening.split()[0][2:]
    block: list[str] = []
    for line in lines:
        if line.lstrip().startswith(end):
            return block, _words(line.lstrip()[len(end) :])
        block.append(line)
    return block, []
