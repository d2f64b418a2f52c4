"""Reads the few things that we need from ClassAd expressions, without HTCondor's bindings."""

import ast
import operator
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

MAX_EXPRESSION = 4096  # characters; a longer expression counts as unknown
MAX_ARITHMETIC = 200  # characters given to Python's parser
MAX_ALTERNATIVES = 64  # multiplying out && and || could otherwise grow exponentially
MAX_NESTING = 16  # levels of brackets; anything deeper stays one term
MAX_NUMBER = 2**32  # a larger number is not a real limit or count

Lookup = Callable[[str], str]

_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Mod: operator.mod,
}
# A number that runs into a word is not arithmetic, and Python's parser would print a warning.
_ARITHMETIC = re.compile(r"(?!.*\b\d[\d._]*+(?!e[-+]?\d)[a-z])[\w.+*/%() -]+", re.ASCII)
_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"?')
_TOKEN = re.compile(r"[()]|&&|\|\||(?<!=)\?")
_NAME = re.compile(r"\b[a-z_]\w*+(?!\s*+[(.])", re.ASCII)
_KEYWORDS = frozenset({"true", "false", "undefined", "error", "is", "isnt"})
_STATUS = re.compile(r"jobstatus(?:==|=\?=|is)(\w+)")
_STATUSES = {"1": "idle", "2": "running", "5": "held"}
_NOW = r"(?:time\(\)|currenttime|servertime)"
_ELAPSED = re.compile(rf"\(*+(?:{_NOW}-(\w+)|(remotewallclocktime|cumulativeslottime))\)*+>=?(.+)")
_RUN_CLOCKS = {
    "jobcurrentstartdate",
    "jobcurrentstartexecutingdate",
    "jobstartdate",
    "shadowbday",
    "remotewallclocktime",
    "cumulativeslottime",
}
_UNEQUAL = re.compile(r"(\d+)==(\d+)")


def number(text: str, lookup: Lookup | None = None) -> float | None:
    """The value of arithmetic on constants, and on attributes that `lookup` knows."""
    text = text.strip().strip('"').strip()
    if not text or len(text) > MAX_ARITHMETIC or not _ARITHMETIC.fullmatch(text):
        return None
    try:
        value = float(text if text.isdigit() else _value(ast.parse(text, mode="eval").body, lookup))
    except (SyntaxError, ValueError, TypeError, ArithmeticError):
        return None
    return value if abs(value) < MAX_NUMBER else None


def _value(node: ast.expr, lookup: Lookup | None) -> Any:
    match node:
        case ast.Constant(int() | float() as value):
            return value
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_value(left, lookup), _value(right, lookup))
        case ast.Name(name) if lookup:
            return number(lookup(name))
    raise ValueError


@lru_cache(64)  # the submit files that a planner writes repeat the same policies
def alternatives(expression: str) -> list[list[str]]:
    """The ways for an expression to be true: each is a list of normalised terms."""
    if len(expression) > MAX_EXPRESSION:
        return [["unknown"]]
    text = "".join(_STRING.sub('""', expression).lower().split())
    return _alternatives(text.replace("my.", ""), MAX_NESTING)


def _alternatives(text: str, depth: int) -> list[list[str]]:
    if depth and len(parts := _split(text, "||")) > 1:
        return [way for part in parts for way in _alternatives(part, depth - 1)]
    if depth and len(parts := _split(text, "&&")) > 1:
        ways: list[list[str]] = [[]]
        for part in parts:
            options = _alternatives(part, depth - 1)
            if len(ways) * len(options) > MAX_ALTERNATIVES:
                options = [[part]]
            ways = [way + option for way in ways for option in options]
        return ways
    if depth and text.startswith("(") and _split(text, ")")[1:] == [""]:
        return _alternatives(text[1:-1], depth - 1)
    return [[text]]


def _split(text: str, separator: str) -> list[str]:
    """Splits at the separators that are inside no bracket."""
    parts = []
    depth = start = 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] == "(") - (token[0] == ")")
        if token[0] == separator and not depth:
            parts.append(text[start : token.start()])
            start = token.end()
    return [*parts, text[start:]]


def names_in(expression: str) -> list[str]:
    """The attributes that it refers to, in lower case and without `MY.` or `TARGET.`."""
    names = _NAME.findall(_STRING.sub('""', expression).lower())
    return [name for name in dict.fromkeys(names) if name not in _KEYWORDS]


def clauses(expression: str, depth: int = MAX_NESTING) -> list[str]:
    """The parts that `&&` joins, as they were written. All must hold for it to be true."""
    text = expression.strip()
    blanked = _STRING.sub(lambda string: "_" * len(string[0]), text)
    if not depth or len(_split(blanked, "||")) > 1 or len(_split(blanked, "?")) > 1:
        return [text]
    if len(parts := _split(blanked, "&&")) > 1:
        found, start = [], 0
        for part in parts:
            found += clauses(text[start : start + len(part)], depth - 1)
            start += len(part) + len("&&")
        return found
    if text.startswith("(") and _split(blanked, ")")[1:] == [""]:
        return clauses(text[1:-1], depth - 1)
    return [text]


def is_never_true(expression: str) -> bool:
    return bool(expression) and all(any(map(_is_false, way)) for way in alternatives(expression))


def _is_false(term: str) -> bool:
    sides = _UNEQUAL.fullmatch(term[:40])
    return term in ("false", "0", "!true") or bool(sides and int(sides[1]) != int(sides[2]))


def status_of(terms: list[str]) -> str | None:
    """The state that the terms are about: `idle`, `running`, `held`, or None for any."""
    for term in terms:
        if found := _STATUS.fullmatch(term):
            return _STATUSES.get(found[1], found[1])
    return None


def timed_states(terms: list[str]) -> Iterator[tuple[str | None, str]]:
    """For each term that limits a time: the state that it times, and the limit's text."""
    for term in terms:
        if found := _ELAPSED.fullmatch(term):
            clock = found[1] or found[2]
            yield status_of(terms) or ("running" if clock in _RUN_CLOCKS else None), found[3]


def time_limits(expression: str, state: str, lookup: Lookup) -> Iterator[float]:
    """The seconds in `state` after which the expression is true, whatever else holds."""
    for terms in alternatives(expression):
        if sum(not _STATUS.fullmatch(term) and "undefined" not in term for term in terms) == 1:
            for timed, limit in timed_states(terms):
                if timed == state and (seconds := number(limit, lookup)):
                    yield seconds
