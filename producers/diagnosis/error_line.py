"""Finds the line of a program's output that says why it failed."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile

from condorwatch.producers.access.open import OpenFile
from condorwatch.producers.diagnosis.rules.files import SUBJECTS
from condorwatch.producers.diagnosis.rules.output import OUTPUT_RULES
from condorwatch.producers.diagnosis.rules.table import Rule, RuleMatch, RuleTable, Weight
from condorwatch.producers.diagnosis.snakemake_report import without_snakemake_report
from condorwatch.producers.submit.run_folder import Readers

MAX_TAIL = 32 << 10  # bytes read from the end of a file, where the fatal error is
MAX_LINES = 200  # lines searched, from the end, besides those that repeat a complaint
_LEVEL_WIDTH = 80  # characters at the start of a line, where loggers put the level
MAX_HEADING = 3  # lines of one indented message that are quoted together
MAX_EPILOGUE = 4096  # characters at the end, where a batch system appends its accounting
# A job that printed this many ordinary lines after an error had recovered from it.
LINES_TO_RECOVER = {Weight.LIKELY: 8, Weight.SURE: 40}

UNKNOWN = Rule("exit_code", None, "")
_ERROR = UNKNOWN._replace(weight=Weight.VAGUE)

_COLOUR = re.compile(r"\x1b\[[0-9;]{0,20}[mK]")
_RATE = r"[\d?] ?(?:[kKMG]?i?B/s|it/s|s/it)"
# A progress bar has no line end, so the next message follows it on the same line.
_PROGRESS = re.compile(rf"^.*{_RATE}[^\]\n]{{0,200}}\] *", re.MULTILINE)
ANIMATION = (rf"\x1b|{_RATE}",)  # `without_animation` leaves other text as it is
_WARNING = re.compile(
    r"\b(?:WARN(?:ING)?|DEBUG)\b|[wW]arning(?::| in <| messages?:)|\[(?:[wW]arn|W[: ])"
    r"|level=(?:warn|debug)|^W\d{4} |\d: W "
)
_FRAME = '  File "'  # Python prints a line of source after each
_CHAINED = ("During handling of the above", "The above exception was the direct cause")
_BREAKS_OFF = (":", "=>")
_MESSAGE_FOLLOWS = "Exception Message:"  # in the report of a CMSSW exception
_WRAPPED = "Caused by: "  # Java prints the exception that wraps this one before it
# Python words a missing program as a missing file.
_STARTING_PROGRAM = re.compile(r"raise child_exception|in _execvpe$|\bexec_func\(")
_WITH_SUBJECT = ("missing_input", "permission", "transfer", "out_of_space")
_SPAN = r"(\d{1,5}:\d\d:\d\d)"
_LIMIT = re.compile(
    rf"(?:^(?:Limits|Resources? (?:List|Requested)) *+:.{{0,400}}\bwalltime="
    rf"|Walltime requested: *+){_SPAN}",
    re.MULTILINE,
)
_USED = re.compile(
    rf"(?:^Resources(?: Used)? *+:.{{0,400}}\bwalltime=|Walltime Used: *+){_SPAN}", re.MULTILINE
)
_OVERRUN = Rule(
    "time_limit",
    True,
    "",
    Weight.SURE,
    "The batch system ended the job at its wall time: ask it for more, or split the work.",
)


def read_tail(path: str, readers: Readers, limit: int = MAX_TAIL) -> str | None:
    """The end of a file, from the start of a line; None if it cannot be read."""
    try:
        with OpenFile(path, *readers) as file:
            start = max(file.status.st_size - limit, 0)
            data = file.read(limit, start)
    except OSError:
        return None
    # A line that lost its start could hold a secret that masking would no longer recognise.
    return (data.partition(b"\n")[2] if start else data).decode("utf-8-sig", "backslashreplace")


def without_animation(text: str) -> str:
    """The text without its colours and progress bars."""
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    return _PROGRESS.sub("", text) if "B/s" in text or "it/s" in text or "s/it" in text else text


class OutputRules:
    """Matches the end of a job's output against the site's rules and the built-in ones."""

    def __init__(self, site_rules: Sequence[Rule]) -> None:
        self._table = RuleTable(site_rules, OUTPUT_RULES)

    def find_cause(
        self, text: str, is_usual: Callable[[str], bool] = lambda line: False
    ) -> RuleMatch | None:
        """The last real error; or, failing that, the last line worth quoting."""
        lines = without_snakemake_report(without_animation(text)).split("\n")
        if overrun := _wall_time_overrun(text):
            return overrun
        best: tuple[Rule, int] | None = None
        for rule, number in self._errors(lines, is_usual):
            if rule.weight in (Weight.SURE, Weight.LIKELY) and rule is not UNKNOWN:
                best = rule, number
                break
            if best is None or rule.weight is Weight.SYMPTOM or _rank(rule) > _rank(best[0]):
                best = rule, number
        if best is None:
            return None
        rule, number = best
        patterns = (rule.pattern, *(SUBJECTS if rule.cause in _WITH_SUBJECT else ()))
        subjects = (self._table.subject(pattern, lines[number].rstrip()) for pattern in patterns)
        if rule.cause == "missing_input" and _STARTING_PROGRAM.search(lines[number - 1]):
            rule = rule._replace(cause="missing_executable")
        line = lines[number] if rule is UNKNOWN else self._with_heading(lines, number)
        line = " ".join([line, *self.continuation(lines, number)])
        return RuleMatch(rule, line, next(filter(None, subjects), None))

    def weight_of(self, line: str) -> Weight | None:
        """None for an ordinary line."""
        rule = self._table.first(line.rstrip())
        return Weight.NOISE if _WARNING.search(line, 0, _LEVEL_WIDTH) else rule and rule.weight

    def continuation(self, lines: list[str], number: int) -> list[str]:
        """The indented lines that complete a message which breaks off, as at a colon."""
        if not lines[number].rstrip().endswith(_BREAKS_OFF):
            return []

        def goes_on(line: str) -> bool:
            indented = line[:1].isspace() and not line.isspace() and not line.startswith(_FRAME)
            return indented and self.weight_of(line) is not Weight.NOISE

        return list(takewhile(goes_on, lines[number + 1 : number + MAX_HEADING]))

    def _with_heading(self, lines: list[str], number: int) -> str:
        """An indented line may end a message that began a line or two earlier."""
        for start in range(number, max(number - MAX_HEADING, -1), -1):
            rule = self._table.first(lines[start].rstrip())
            if rule and rule.weight is Weight.NOISE:
                break
            if not lines[start][:1].isspace():
                return " ".join(lines[start : number + 1])
        return lines[number]

    def _errors(
        self, lines: list[str], is_usual: Callable[[str], bool]
    ) -> Iterator[tuple[Rule, int]]:
        """From the end backwards, the lines that nothing after them has overruled."""
        ordinary = searched = 0
        seen: set[str] = set()
        overruled = final = in_key = False
        for number in reversed(range(len(lines))):
            line = lines[number].rstrip()
            if in_key or "-----END " in line:
                in_key = "-----BEGIN " not in line
                continue
            rule = self._table.first(line) or UNKNOWN
            if number and lines[number - 1].startswith(_MESSAGE_FOLLOWS) and _rank(rule) <= 1:
                rule = _ERROR
            weight, indented = rule.weight, line[:1].isspace()
            searched += rule is UNKNOWN or line not in seen
            seen.add(line)
            if searched > MAX_LINES:
                return
            if _WARNING.search(line, 0, _LEVEL_WIDTH):
                weight = Weight.LIKELY if weight is Weight.SURE else Weight.NOISE
            if line.startswith(_CHAINED):
                final = False
            elif weight is Weight.NOISE or (indented and (final or _FRAME in lines[number - 1])):
                continue
            elif is_usual(line):
                ordinary += rule is UNKNOWN and not indented
            elif final and weight is not Weight.SURE:
                return
            elif rule is UNKNOWN:
                ordinary += not indented
                if ordinary > LINES_TO_RECOVER[Weight.SURE]:
                    return
                yield rule, number
            elif weight is Weight.SURE or (
                not overruled and ordinary <= LINES_TO_RECOVER[Weight.LIKELY]
            ):
                yield rule, number
                final = weight is Weight.FINAL and not line.startswith(_WRAPPED)
                overruled |= weight is Weight.VAGUE


def _rank(rule: Rule) -> int:
    """Among lines that are not decisive: a cause, then an error, a symptom and an echo."""
    if rule is UNKNOWN:
        return 0
    if rule.weight is Weight.SYMPTOM:
        return 2
    if rule.cause != UNKNOWN.cause:
        return 4
    return 1 if rule.weight is Weight.ECHO else 3


def _wall_time_overrun(text: str) -> RuleMatch | None:
    """A PBS epilogue does not say that it killed the job: only its two times show that."""
    tail = text[-MAX_EPILOGUE:]
    limit = _LIMIT.search(tail) if "alltime" in tail else None
    used = limit and _USED.search(tail)
    if limit and used and 0 < _seconds(limit[1]) <= _seconds(used[1]):
        return RuleMatch(_OVERRUN, f"walltime used {used[1]}, limit {limit[1]}", limit[1])
    return None


def _seconds(span: str) -> int:
    hours, minutes, seconds = map(int, span.split(":"))
    return (hours * 60 + minutes) * 60 + seconds
