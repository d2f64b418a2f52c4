"""Parses submit descriptions, and finds the macros of each job that one queues."""

import os
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from operator import attrgetter
from typing import Final, NamedTuple

from condorwatch.caches import lazy
from condorwatch.producers.submit.expressions import number
from condorwatch.producers.submit.macros import OUTER, UNKNOWN, Macros, canonical
from condorwatch.producers.submit.matching import matching_paths
from condorwatch.producers.submit.run_folder import Readers, RunFolder, read_lines

# These limits bound the time and memory that one user's file can take. Real files are far smaller.
MAX_SUBMIT_FILE = 4 << 20
MAX_ITEM_BYTES = 32 << 20
MAX_INCLUDES = 16
MAX_CONDITIONS = 256
MAX_ITEM_LISTS = 256
MAX_TABLE_ENTRIES = 1_000_000  # over all of a file's queue statements
MAX_ACCUMULATED = 8192  # characters of a macro that is added to again and again
MAX_PLANS = 64  # cached evaluations of the conditions and queue statements

RERUN_OF: Final = "+RerunOf"  # in a file from `condorwatch rerun`: the name of the original
_QUEUED_AS: Final = "^queued"  # a job's true process number, where its item sets $(Process)

_KEYWORD = re.compile(r"(queue|if|elif|else|endif|include)\b(?![.=]|\s*+=)\s*+(.*)", re.IGNORECASE)
_FOREACH = re.compile(r"(?:^|\s)(in|from|matching)(?=[\s(\[]|$)", re.IGNORECASE)
_SLICE = re.compile(r"\[(-?\d{0,9}):(-?\d{0,9})(?::([1-9]\d{0,8})?)?\]")
_MATCHED_KIND = re.compile(r"(files|dirs|any)(?=[\s(\[])\s*+", re.IGNORECASE)
_SEPARATOR = re.compile(r"[\s,]+")
REFERENCE = re.compile(r"\$\(([\w.+]++)\)")
_NAME = re.compile(r"[A-Za-z_][\w.]*")
_FIRST_PROC = attrgetter("first")


class Statement(NamedTuple):
    """One assignment, condition or queue statement."""

    keyword: str  # "=" for an assignment
    name: str  # of a queue statement, its number
    text: str


class QueuedItems(NamedTuple):
    """The jobs of one queue statement."""

    first: int  # its first proc
    table: dict[str, str]
    copies: int = 1
    names: tuple[str, ...] = ()
    items: list[str] | None = None  # None if they cannot be listed any more
    rows: range | None = None  # each item's place in its list, if a slice chose the items
    statement: int = 0  # how many queue statements come before it, whether they are taken or not
    item_file: str = ""


class SubmitFile:
    """A submit description. Relative paths in it start at `folder`, within `run_folder`."""

    def __init__(
        self,
        lines: Iterable[str],
        run_folder: RunFolder,
        folder: str,
        readers: Readers,
        name: str = "",
    ) -> None:
        self.name = name
        self._built_in = {"submit_file": name} if name else {}
        self.run_folder = run_folder
        self.folder = folder
        self.readers = readers
        self._includes = self._queues = 0
        self._statements = list(self._parse(iter(lines)))
        self._control: set[str] = set()  # the variables that conditions and queue lines read
        self._plans: dict[tuple[tuple[str, str], ...], list[QueuedItems]] = {}

    @property
    def queues(self) -> bool:
        return self._queues > 0

    @property
    def first_table(self) -> dict[str, str]:
        """The commands of its first job."""
        return self._plan({})[0].table

    @property
    def original_name(self) -> str:
        """Its own name, or that of the file whose failed jobs it runs again."""
        return self.first_table.get(RERUN_OF.lower(), "").strip('"') or self.name

    @lazy
    def itemised(self) -> bool:
        """Whether its jobs differ by more than their number."""
        first, *others = self._plan({})
        return bool(others or first.names)

    @property
    def has_one_table(self) -> bool:
        """Whether all jobs have the same commands: no conditions, and one queue statement."""
        return self._queues <= 1 and all(s.keyword in ("=", "queue") for s in self._statements)

    def count(self, variables: Mapping[str, str]) -> int | None:
        """How many jobs it queues, or None if its items cannot be listed."""
        last = self._plan(variables)[-1]
        return None if last.items is None else last.first + last.copies * len(last.items)

    def macros(self, variables: Mapping[str, str]) -> Macros:
        batch, item = self.item(variables)
        return Macros(batch.table, {**variables, **item}, self._control)

    def item(self, variables: Mapping[str, str]) -> tuple[QueuedItems, dict[str, str]]:
        """The queue statement of the job `variables["process"]`, and the variables that it sets."""
        batches = self._plan(variables)
        proc = int(variables.get(_QUEUED_AS) or variables.get("process", "0"))
        batch = batches[bisect_right(batches, proc, key=_FIRST_PROC) - 1]
        row, step = divmod(proc - batch.first, batch.copies)
        item = dict.fromkeys(batch.names, UNKNOWN)
        if batch.names and batch.items and row < len(batch.items):
            rest = batch.items[row]
            for name in batch.names[:-1]:
                item[name], rest, *_ = (*_SEPARATOR.split(rest, maxsplit=1), "")
            item[batch.names[-1]] = rest
        if "process" in item:
            item[_QUEUED_AS] = str(proc)
        if batch.rows and row < len(batch.rows):
            row = batch.rows[row]
        numbered = batch.first or batch.names
        return batch, {"row": str(row), "step": str(step) if numbered else "$(process)", **item}

    def _parse(self, lines: Iterator[str]) -> Iterator[Statement]:
        for line in map(str.strip, lines):
            if not line or line[0] == "#":
                continue
            if found := _KEYWORD.match(line):
                keyword, text = found[1].lower(), found[2]
                if keyword == "include":
                    yield from self._include(text)
                elif keyword == "queue":
                    yield Statement(keyword, str(self._queues), _with_items(text, lines))
                    self._queues += 1
                else:
                    yield Statement(keyword, "", text)
                continue
            name, equals, text = line.partition("=")
            if name.endswith("@"):
                name, text = name[:-1], "\n".join(_until(lines, "@" + text.strip()))
            if equals:
                yield Statement("=", canonical(name), text.strip())

    def _include(self, text: str) -> Iterator[Statement]:
        options, _, name = (part.strip() for part in text.partition(":"))
        self._includes += 1
        if "command" in options.lower() or name.endswith("|") or self._includes > MAX_INCLUDES:
            return
        try:
            path = self.run_folder.find(self.folder, name)
            lines, self.readers = read_lines(path, self.readers, MAX_SUBMIT_FILE)
        except OSError:
            return
        yield from self._parse(iter(lines))

    def _plan(self, variables: Mapping[str, str]) -> list[QueuedItems]:
        key = self._plan_key(variables) if self._control else ()
        if (batches := self._plans.get(key)) is None:
            table = dict(self._built_in)
            macros = Macros(table, variables)
            batches = list(self._run(table, macros)) or [QueuedItems(0, table)]
            if len(self._plans) >= MAX_PLANS or not macros.consulted <= self._control:
                self._plans.clear()
                self._control |= macros.consulted
                key = self._plan_key(variables)
            self._plans[key] = batches
        return batches

    def _plan_key(self, variables: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
        return tuple([pair for pair in variables.items() if pair[0] in self._control])

    def _run(self, table: dict[str, str], macros: Macros) -> Iterator[QueuedItems]:
        first = entries = item_bytes = lists = 0
        for keyword, name, text in _taken(self._statements, macros):
            if keyword == "=":
                table[name] = _with_earlier_value(name, text, table) if "$(" in text else text
                continue
            batch = self._queue(text, QueuedItems(first, dict(table), statement=int(name)), macros)
            entries += len(table) + 1
            item_bytes += sum(map(len, batch.items or ())) + len(batch.items or ())
            lists += not text.isdigit() and bool(text)
            yield batch
            full = entries > MAX_TABLE_ENTRIES or item_bytes > MAX_ITEM_BYTES
            if batch.items is None or full or lists > MAX_ITEM_LISTS:
                return
            first += batch.copies * len(batch.items)

    def _queue(self, text: str, batch: QueuedItems, macros: Macros) -> QueuedItems:
        if text in ("", "1"):  # as in most of the files that a script writes for each job
            return QueuedItems(batch.first, batch.table, items=[""], statement=batch.statement)
        head, *foreach = _FOREACH.split(text, maxsplit=1)
        words = _SEPARATOR.split(macros.expand(head).strip())
        names = [word.lower() for word in words if foreach and _NAME.fullmatch(word)]
        count = " ".join(words[: len(words) - len(names)]) or "1"
        batch = batch._replace(copies=max(int(number(count) or 1), 1))
        if not foreach:
            return batch._replace(items=[""] if number(count) else None)
        source, chosen = foreach[1].strip(), slice(None)
        form = foreach[0].lower()
        if form == "matching" and (found := _MATCHED_KIND.match(source)):
            form, source = found[1].lower(), source[found.end() :]
        if found := _SLICE.match(source):
            chosen = slice(
                *(int(bound) if (bound or "").strip("-") else None for bound in found.groups())
            )
            source = source[found.end() :].strip()
        batch = batch._replace(names=tuple(names[:MAX_CONDITIONS]) or ("item",))
        try:
            if form == "from" and not source.startswith("("):  # a command, ending in |, is not run
                path = self.run_folder.find(self.folder, macros.expand(source))
                batch = batch._replace(item_file=path)
            items = self._items(form, source, macros, batch.item_file)
        except OSError:
            return batch
        return batch._replace(
            items=items[chosen], rows=range(len(items))[chosen] if found else None
        )

    def _items(self, form: str, source: str, macros: Macros, item_file: str) -> list[str]:
        listed = source.startswith("(")
        source = source[1:].removesuffix(")") if listed else macros.expand(source)
        if item_file:
            lines, self.readers = read_lines(item_file, self.readers, MAX_ITEM_BYTES)
        else:
            lines = [row for row in source.split("\n") if not row.lstrip().startswith("#")] or [""]
        if form == "from":
            # HTCondor queues a job for a blank line too.
            first = int(listed and not lines[0].strip())
            return [line.strip() for line in lines[first : -1 if not lines[-1].strip() else None]]
        words = list(filter(None, _SEPARATOR.split(" ".join(lines))))
        if form == "in":
            return words
        root = os.path.join(self.run_folder.folder, self.folder)
        return matching_paths(root, words, form, self.readers)


def replace_queues(lines: Iterable[str], replacements: Mapping[int, list[str]]) -> Iterator[str]:
    """The lines, with each queue statement replaced by those given for its number, if any."""
    remaining, passed = iter(lines), 0
    for line in remaining:
        found = _KEYWORD.match(line.strip())
        if found and found[1].lower() == "queue":
            _with_items(found[2], remaining)
            yield from replacements.get(passed, ())
            passed += 1
        else:
            yield line


def _with_items(text: str, lines: Iterator[str]) -> str:
    """The arguments of a queue statement, with the list that follows an open bracket."""
    is_open = text.count("(") > text.count(")")
    return "\n".join([text, *_until(lines, ")"), ")"]) if is_open else text


def _until(lines: Iterator[str], end: str) -> Iterator[str]:
    for line in lines:
        if line.strip().startswith(end):
            return
        yield line


def _with_earlier_value(name: str, text: str, table: Mapping[str, str]) -> str:
    """A macro that names itself means its value so far."""
    earlier = table.get(name, f"$({OUTER}{name})")
    if name in table and len(earlier) * text.count("$(") > MAX_ACCUMULATED:
        earlier = UNKNOWN
    return REFERENCE.sub(lambda found: earlier if canonical(found[1]) == name else found[0], text)


def _taken(statements: list[Statement], macros: Macros) -> Iterator[Statement]:
    """The statements that the conditions let through."""
    blocks: list[str] = []  # for each open `if`: "taking", "waiting" or "over"
    conditions = 0
    for statement in statements:
        keyword = statement.keyword
        taking = not blocks or blocks[-1] == "taking"
        if keyword in ("=", "queue"):
            if taking:
                yield statement
            continue
        if keyword == "if":
            blocks.append("waiting" if taking else "over")
        if not blocks or (conditions := conditions + 1) > MAX_CONDITIONS:
            return
        if keyword == "endif":
            blocks.pop()
        elif blocks[-1] != "waiting":
            blocks[-1] = "over"
        elif keyword == "else" or _holds(statement.text, macros):
            blocks[-1] = "taking"


def _holds(condition: str, macros: Macros) -> bool:
    text = macros.expand(condition).strip().lower()
    negated, text = text.startswith("!"), text.lstrip("! \t")
    if text.startswith("defined"):
        return bool(macros.raw(canonical(text.removeprefix("defined")))) != negated
    if text.startswith("version"):
        return (">" in text) != negated
    if "==" in text or "!=" in text:
        left, _, right = text.replace("!=", "==").partition("==")
        return ((left.strip() == right.strip()) == ("==" in text)) != negated
    return (text in ("true", "yes") or bool(number(text))) != negated
