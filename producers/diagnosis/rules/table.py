"""A table of rules, matched all at once and in linear time."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

MAX_LINE = 8192  # characters; a longer line is matched without its middle
MAX_REGEX_MEMORY = 64 << 20  # bytes; RE2's default of 8 MB is small for so many patterns

_LINE_START = b"_\n"
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


class Weight(Enum):
    """How a line of output counts against the lines before and after it."""

    SURE = auto()  # rarely harmless, so it stands even if other errors follow
    LIKELY = auto()  # jobs also print it and carry on, so a later error overrules it
    SYMPTOM = auto()  # a command found no file to copy, which any earlier error explains
    FINAL = auto()  # the program's last word, such as an exception: nothing earlier counts
    VAGUE = auto()  # an error of no known kind
    ECHO = auto()  # only repeats that something failed: the cause is earlier
    NOISE = auto()  # says nothing, and is never quoted


class Rule(NamedTuple):
    """A cause and its RE2 pattern, which ignores case. A group `subject` captures a name."""

    cause: str
    permanent: bool | None
    pattern: str
    weight: Weight = Weight.LIKELY
    advice: str | None = None


class RuleMatch(NamedTuple):
    """A rule, the line that it matched, and the file or name that the line is about."""

    rule: Rule
    line: str
    subject: str | None = None


class RuleTable:
    """The first rule that matches wins, and a site's rules come first.

    A built-in pattern is matched on bytes, and from `^` or the edge of a word: one that may begin
    inside a word starts with `\\w*`, and a capital just after that must be a capital.
    """

    def __init__(self, site_rules: Sequence[Rule], built_in: Sequence[Rule]) -> None:
        self._site_rules = site_rules
        self._built_in = built_in
        self._compiled: dict[str, tuple[Any, int]] = {}
        self._known = lru_cache(4096)(self._first)

    @cached_property
    def _site_set(self) -> Any:
        return _compile_set([rule.pattern for rule in self._site_rules], bytewise=False)

    @cached_property
    def _built_in_set(self) -> Any:
        return _compile_set([_from_edge(rule.pattern) for rule in self._built_in], bytewise=True)

    def first(self, line: str) -> Rule | None:
        return self._known(line if len(line) <= MAX_LINE else _shortened(line))

    def _first(self, line: str) -> Rule | None:
        return self.first_of_site(line) or self.first_built_in(line)

    def first_of_site(self, line: str) -> Rule | None:
        matched = self._site_set.Match(_encoded(line)) if self._site_rules else None
        return self._site_rules[min(matched)] if matched else None

    def first_built_in(self, line: str) -> Rule | None:
        matched = self._built_in_set.Match(_LINE_START + _plain(line))
        return self._built_in[min(matched)] if matched else None

    def subject(self, pattern: str, line: str) -> str | None:
        """The group `subject` of a pattern that has one."""
        if "<subject>" not in pattern:
            return None
        if pattern not in self._compiled:
            import re2

            regex = re2.compile(pattern.encode(), _options(bytewise=False))
            self._compiled[pattern] = regex, regex.groupindex[b"subject"]
        regex, group = self._compiled[pattern]
        found = regex.search(_plain(line))
        if not found and not line.isascii():  # a site's pattern may have the curled quotes
            found = regex.search(_encoded(line))
        text: bytes | None = found and found[group]
        return text.decode(errors="replace") if text else None


def _from_edge(pattern: str) -> str:
    """The matcher builds its states as it meets new text, and this form needs the fewest.

    Every pattern begins with the same `\\b`, which RE2 then tests once for all. `_LINE_START`
    puts such an edge before each line.
    """
    pattern = re.sub(r"(?<![\[\\])\^", r"\\n", pattern)
    pattern = re.sub(r"(?<=\\w\*)[A-Z]", r"(?-i:\g<0>)", pattern)
    return rf"\b(?:{pattern})"


def _options(bytewise: bool) -> Any:
    import re2

    options = re2.Options()
    options.case_sensitive = False
    options.max_mem = MAX_REGEX_MEMORY
    if bytewise:
        options.encoding = re2.Options.Encoding.LATIN1
    return options


def _compile_set(patterns: list[str], bytewise: bool) -> Any:
    import re2

    together = re2.Set.SearchSet(_options(bytewise))
    for pattern in patterns:
        together.Add(pattern.encode())
    together.Compile()
    return together


def _plain(line: str) -> bytes:
    """Tools curl their quotes in some locales."""
    if len(line) <= MAX_LINE and line.isascii():
        return line.encode()
    return _encoded(_shortened(line).translate(_STRAIGHT_QUOTES))


def _encoded(line: str) -> bytes:
    return _shortened(line).encode(errors="replace")


def _shortened(line: str) -> str:
    """Tools put what failed at the start of a line, and why at its end."""
    if len(line) <= MAX_LINE:
        return line
    return f"{line[: MAX_LINE // 2 - 1]} {line[-MAX_LINE // 2 :]}"
