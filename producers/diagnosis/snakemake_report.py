"""Shortens the report with which Snakemake ends the standard error of a failed job."""

import re

_START = re.compile(r"^(?:RuleException:|Error in (?:rule|group) [^\s:]+:)\r?$", re.MULTILINE)
_RULE = re.compile(r"^Error in (?:rule|group) [^\s:]+:", re.MULTILINE)
_EXCEPTION = re.compile(r"RuleException:\s++(\w++) in (?:file|line) .*+\n(.*)")
_STATUS = re.compile(r"returned non-zero exit status \d+|died with <Signals\.\w+: \d+>")


def without_snakemake_report(text: str) -> str:
    """The report becomes one line. It repeats the rule's command, which could say anything."""
    start = _START.search(text) if "Error in " in text else None
    rule = start and _RULE.search(text, start.start())
    if not start or not rule:
        return text
    exception = _EXCEPTION.match(text, start.start())
    if exception and exception[1] != "CalledProcessError":
        return f"{text[: start.start()]}{exception[1]}: {exception[2]}"
    status = _STATUS.search(text, start.start())
    return f"{text[: start.start()]}{rule[0]} {status[0] if status else ''}"
