"""Parses a DAG file, with all that it includes and splices."""

import errno
import os
import re
from collections.abc import Iterator
from typing import Final, NamedTuple

from condorwatch.producers.submit.run_folder import Readers, RunFolder, exists, read_lines

MAX_BYTES = 256 << 20  # over all of a DAG's files
MAX_FILES = 20_000
MAX_NESTING = 32
MAX_NODES = 5_000_000
MAX_PROBLEMS = 10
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


class _Scope(NamedTuple):
    prefix: str  # of the names in a splice
    folder: str
    parents: tuple[str, ...]  # the files that led here


class DagFile:
    """The tables are by node name; `prefix + ALL_NODES` holds the default of a splice or DAG."""

    def __init__(self, path: str, place: RunFolder) -> None:
        self.nodes: dict[str, Node] = {}
        self.inline: dict[str, list[str]] = {}
        self.vars: dict[str, str] = {}
        self.retries: dict[str, int] = {}
        self.categories: dict[str, str] = {}
        self.scripts: dict[str, dict[str, str]] = {"PRE": {}, "POST": {}}
        self.edges: list[tuple[str, str]] = []  # a prefix, and a PARENT line to parse if needed
        self.problems: list[str] = []
        self.readers: Readers = (place.uid,)
        self.complete = True
        self.has_defaults = False  # whether ALL_NODES is used
        self._place = place
        self._start: str | None = None
        self._bytes_left = MAX_BYTES
        self._files = 0
        self._more_vars: dict[str, list[str]] = {}
        self._read(path, _Scope("", "", ()))
        for name, texts in self._more_vars.items():
            self.vars[name] = " ".join([self.vars[name], *texts])
        self._more_vars.clear()

    def start(self, example: str) -> str:
        """Where DAGMan ran, as shown by a file that the DAG names: `condor_submit_dag a/b.dag`."""
        if self._start is None and not os.path.isabs(example):
            starts = ("", "..", "../..")
            found = (up for up in starts if exists(self._place.find(up, example), self.readers))
            self._start = next(found, "")
        return self._start or ""

    def refused(self, error: OSError) -> None:
        """Notes a file that we would not parse. One that was not copied is no fault of the run."""
        if error.errno in (errno.EFBIG, errno.EILSEQ):
            self._note(f"{error.filename} was not read. {error.strerror}")

    def _problem(self, text: str) -> None:
        self.complete = False
        self._note(text)

    def _note(self, text: str) -> None:
        if len(self.problems) < MAX_PROBLEMS and text not in self.problems:
            self.problems.append(text)

    def _read(self, path: str, scope: _Scope) -> None:
        self._files += 1
        if path in scope.parents:
            return self._problem(f"{path} includes itself")
        if len(scope.parents) > MAX_NESTING:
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
        return self._parse(iter(lines), scope._replace(parents=(*scope.parents, path)))

    def _parse(self, lines: Iterator[str], scope: _Scope) -> None:
        nodes, prefix = self.nodes, scope.prefix
        defined: dict[tuple[str, str], Node] = {}
        for line in lines:
            words = line.split(None, 2)
            if len(words) < 3:
                if len(words) == 2:
                    self._command(words[0].upper(), line, lines, scope)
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
                self._command(keyword, line, lines, scope)
            elif keyword == "SUBDAG":
                if len(words := _words(rest)) > 1:
                    nodes[prefix + words[0]] = _node(keyword, words[1:], scope)
            elif rest.startswith(("{", "@=")):
                file = f"{prefix}{name}"
                self.inline[file], options = _block(rest, lines)
                nodes[prefix + name] = _node(keyword, [file, *options], scope)
            else:
                nodes[prefix + name] = defined[command, rest] = _node(keyword, _words(rest), scope)

    def _command(self, keyword: str, line: str, lines: Iterator[str], scope: _Scope) -> None:
        match keyword, _words(line)[1:]:
            case "CATEGORY", [name, category, *_]:
                self.categories[self._key(scope.prefix, name)] = category.lstrip("+")
            case "SCRIPT", words:
                for _ in _SCRIPT_OPTIONS:
                    words = words[3:] if words and words[0].upper() in _SCRIPT_OPTIONS else words
                if len(words) > 2 and (scripts := self.scripts.get(words[0].upper())) is not None:
                    scripts[self._key(scope.prefix, words[1])] = words[2]
            case "SUBMIT-DESCRIPTION" | "SUBMIT_DESCRIPTION", [name, opening, *_]:
                self.inline[name], _ = _block(opening, lines)
            case "DONE", [name] if node := self.nodes.get(scope.prefix + name):
                self.nodes[scope.prefix + name] = node._replace(done=True)
            case "INCLUDE", [file, *_]:
                self._read(self._find(scope.folder, file), scope)
            case "SPLICE", [name, *words] if words:
                splice = _node(keyword, words, scope)
                inner = scope._replace(prefix=f"{scope.prefix}{name[:256]}+", folder=splice.folder)
                self._read(self._find(splice.folder, splice.file), inner)

    def _key(self, prefix: str, name: str) -> str:
        if name.upper() != ALL_NODES:
            return prefix + name
        self.has_defaults = True
        return prefix + ALL_NODES

    def _find(self, folder: str, file: str) -> str:
        path = os.path.join(folder, file)
        return self._place.find(self.start(path), path)


def _words(text: str) -> list[str]:
    return [quoted or bare for quoted, bare in _WORD.findall(text)] if '"' in text else text.split()


def _node(command: str, words: list[str], scope: _Scope) -> Node:
    file, *rest = words
    folder, done = scope.folder, False
    options = iter(rest)
    for option in map(str.upper, options):
        if option == "DIR":
            folder = os.path.join(scope.folder, next(options, ""))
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
