"""Finds a crash in the standard error or output of a job whose wrapper carried on after it."""

import re
from functools import cache
from itertools import takewhile
from typing import Any

from condorwatch.producers.diagnosis.error_line import (
    ANIMATION,
    UNKNOWN,
    OutputRules,
    without_animation,
)
from condorwatch.producers.diagnosis.rules.crashes import DEATHS, FATAL_ERRORS
from condorwatch.producers.diagnosis.rules.table import Rule, RuleMatch, Weight

MAX_REPORTS = 5  # judged in one file, from its end; a job with more has been getting over them
WRAPPER_LINES = 3  # ordinary lines that a wrapper may print once its program has died

_CRASH = Rule("exit_code", None, "", Weight.SURE)
_RECOVERY = re.compile(
    r"\bretr(?:y|ie)|\b(?:try|trying) again|\battempt \W?[2-9]|fall(?:ing)? ?back|\brestarting"
    r"|\b(?:skipping|continuing|ignor(?:ed|ing)|recovered|instead|as expected)\b"
    r"|^During handling of the above|^The above exception",
    re.IGNORECASE,
)
# A wrapper that retries the copy of a result has not retried its program.
_COPYING = re.compile(r"copy(?:ing|\S* fail)|cp\b|stage[ -]?out|upload", re.IGNORECASE)
_LOG_LEVEL = re.compile(r"^.{0,60}\b(?:DEBUG|INFO|WARN(?:ING)?|ERROR)\b(?!: {3})")
# Python prints these before a traceback that does not end the program.
_NOT_FATAL = re.compile(
    r"^Exception (?:ignored|in thread)|^--- Logging error|^Error (?:in atexit|processing line)"
    r"|^.{0,60}\b(?:DEBUG|INFO|WARN(?:ING)?)\b.*(?:fail|error|exception|could not|cannot|:$)"
)
# An exception that nothing caught has passed through the script's top level.
_TOP_LEVEL = re.compile(r"in (?:<module>|_run_module_as_main)\s*$")
# Wrappers kill such helpers on purpose, and a closed pipe only means that its reader had enough.
_HARMLESS = re.compile(
    r"Killed .*(?:\b(?:sleep|tail|watch|top|Xvfb|nvidia-smi|vmstat)\b|monitor|heartbeat|watchdog)"
    r"|^BrokenPipeError"
)
# Standard output also holds results, such as a count of words or a table of states.
_ORDINARY_WORDS = re.compile(
    r" *(?:\d+ )?(?:Killed|Aborted)(?!.*\(core dumped\))|panic: (?!runtime error)"
)


def find_crash(rules: OutputRules, text: str, *, in_output: bool = False) -> RuleMatch | None:
    """The error of the last program that died. Text with no such report costs one search."""
    if not _compiled(DEATHS + FATAL_ERRORS + ANIMATION).search(text.encode(errors="replace")):
        return None
    text = without_animation(text)
    data = text.encode(errors="replace")
    lines = text.split("\n")
    reports = list(_compiled(DEATHS + FATAL_ERRORS).finditer(data))[-MAX_REPORTS:]
    for report in reversed(reports):
        start = data.count(b"\n", 0, report.start())
        if in_output and _ORDINARY_WORDS.match(lines[start]):
            continue
        end = _end_of_report(lines, start)
        if end is not None and _was_fatal(rules, lines, start, end):
            found = rules.find_cause("\n".join(lines[:end] + rules.continuation(lines, end - 1)))
            if found and found.rule is not UNKNOWN:
                return found
            return RuleMatch(_CRASH, lines[end - 1 if lines[start].endswith(":") else start])
    return None


@cache
def _compiled(patterns: tuple[str, ...]) -> Any:
    import re2

    return re2.compile(f"(?m){'|'.join(patterns)}".encode())


def _end_of_report(lines: list[str], start: int) -> int | None:
    """A report goes on through its indented lines, and to its message if it ends with a colon."""
    following = (_unranked(line) for line in lines[start + 1 :])
    body = takewhile(lambda line: line.startswith((" ", "\t", "Caused by: ")), following)
    end = start + 1 + len(list(body))
    if not lines[start].rstrip().endswith(":"):
        return end
    return end + 1 if end < len(lines) and lines[end].strip() else None


def _unranked(line: str) -> str:
    """PyTorch puts the process's rank before each line of a traceback."""
    return line.partition("]: ")[2] if line.startswith("[rank") else line


def _was_fatal(rules: OutputRules, lines: list[str], start: int, end: int) -> bool:
    after = [line for line in lines[end:] if line.strip() and not line.startswith("+")]
    recoveries = filter(_RECOVERY.search, after[:WRAPPER_LINES])
    if _HARMLESS.search(lines[end - 1]) or not all(map(_COPYING.search, recoveries)):
        return False
    if _compiled(DEATHS).search(lines[start].encode(errors="replace")):
        return True
    weights = [rules.weight_of(line) for line in after]
    if Weight.SYMPTOM in weights[:WRAPPER_LINES]:
        return True  # the wrapper found no output to copy
    ordinary = [line for line, weight in zip(after, weights, strict=True) if weight is None]
    if len(ordinary) > WRAPPER_LINES or any(map(_LOG_LEVEL.match, after)):
        return False
    if "Traceback" not in lines[start]:
        return True
    before = lines[start - 1].rstrip() if start else ""
    logged = _LOG_LEVEL.match(before) and "ERROR" in before and ordinary
    first_frame = lines[start + 1] if start + 1 < len(lines) else ""
    return bool(_TOP_LEVEL.search(first_frame) and not logged and not _NOT_FATAL.match(before))
