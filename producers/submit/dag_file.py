"""Parses a DAG file, with all that it includes and splices."""

import errno
import os
import re
from collections.abc import Iterator
from typing import Final, NamedTuple

from condorwatch.producers.submit.run_folder import Readers, RunFolder, exists, read_lines

MAX_BYTES = 256 << 20  # over all of a DAG's files
MAX_FILES = 20_000  # these limits stop a runaway INCLUDE or SPLICE, far above any real DAG
MAX_NESTING = 32
MAX_NODES = 5_000_000
MAX_PROBLEMS = 10  # reported for one DAG
ALL_NODES: Final = "ALL_NODES"

_NODE_COMMANDS = frozenset({"JOB", "NODE", "FINAL", "SERVICE", "PROVISIONER", "SUBDAG"})
_WORD = re.compile(r'"([^"]*)"|(\S+)')
_SCRIPT_OPTIONS = ("DEFER", "DEBUG")  # each takes two values


class Node(NamedTuple):
    """How a node is defined. Nodes that are defined alike share one."""

    command: str
    file: str  # a submit file, a sub-DAG's file, or the name of an inline description
    folder: str
    done: bool


class _Nesting(NamedTuple):
    prefix: str  # of the names in a splice
    folder: str
    parents: tuple[str, ...]  # the files that led here


class DagFile:
    """A parsed DAG. Tables are by node name, and `prefix + ALL_NODES` holds a default."""

    def __init__(self, path: str, run_folder: RunFolder) -> None:
        self.nodes: dict[str, Node] = {}
        self.inline: dict[str, list[str]] = {}
        self.vars: dict[str, str] = {}
        self.retries: dict[str, int] = {}
        self.categories: dict[str, str] = {}
        self.scripts: dict[str, dict[str, str]] = {"PRE": {}, "POST": {}}
        self.edges: list[tuple[str, str]] = []  # a prefix, and a PARENT line to parse if needed
        self.problems: list[str] = []
        self.readers: Readers = (run_folder.uid,)
        self.complete = True
        self.has_defaults = False  # whether ALL_NODES is used
        self._run_folder = run_folder
        self._start: str | None = None
        self._bytes_left = MAX_BYTES
        self._files = 0
        self._more_vars: dict[str, list[str]] = {}
        self._read(path, _Nesting("", "", ()))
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
                if self.vars.setdefault(key := self._key(prefix, name), rest) is not rest:
                    self._more_vars.setdefault(key, []).append(rest)
            elif keyword == "RETRY":
                if (count := rest.split()[0][:9]).isdecimal():
                    self.retries[self._key(prefix, name)] = int(count)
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
                self.categories[self._key(nesting.prefix, name)] = category.lstrip("+")
            case "SCRIPT", words:
                for _ in _SCRIPT_OPTIONS:
                    words = words[3:] if words and words[0].upper() in _SCRIPT_OPTIONS else words
                if len(words) > 2 and (scripts := self.scripts.get(words[0].upper())) is not None:
                    scripts[self._key(nesting.prefix, words[1])] = words[2]
            case "SUBMIT-DESCRIPTION" | "SUBMIT_DESCRIPTION", [name, opening, *_]:
                self.inline[name], _ = _block(opening, lines)
            case "DONE", [name] if node := self.nodes.get(nesting.prefix + name):
                self.nodes[nesting.prefix + name] = node._replace(done=True)
            case "INCLUDE", [file, *_]:
                self._read(self._find(nesting.folder, file), nesting)
            case "SPLICE", [name, *words] if words:
                splice = _node(keyword, words, nesting)
                inner = nesting._replace(
                    prefix=f"{nesting.prefix}{name[:256]}+", folder=splice.folder
                )
                self._read(self._find(splice.folder, splice.file), inner)

    def _key(self, prefix: str, name: str) -> str:
        if name.upper() != ALL_NODES:
            return prefix + name
        self.has_defaults = True
        return prefix + ALL_NODES

    def _find(self, folder: str, file: str) -> str:
        path = os.path.join(folder, file)
        return self._run_folder.find(self.start(path), path)


def _words(text: str) -> list[str]:
    return [quoted or bare for quoted, bare in _WORD.findall(text)] if '"' in text else text.split()


def _node(command: str, words: list[str], nesting: _Nesting) -> Node:
    file, *rest = words
    folder, done = nesting.folder, False
    options = iter(rest)
    for option in map(str.upper, options):
        if option == "DIR":
            folder = os.path.join(nesting.folder, next(options, ""))
        done |= option == "DONE"
    return Node(command, file, folder, done)


def _block(opening: str, lines: Iterator[str]) -> tuple[list[str], list[str]]:
    """An inline submit description, and the words after its end."""
    end = "}" if opening.startswith("{") else "@" + opening.split()[0][2:]
    block: list[str] = []
    for line in lines:
        if line.lstrip().startswith(end):
            return block, _words(line.lstrip()[len(end) :])
        block.append(line)
    return block, []
