"""Reads the accounts that a batch system appends to a job's output."""

import re

from condorwatch.producers.diagnosis.rules.table import Rule, RuleMatch, Weight

MAX_EPILOGUE = 4096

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


def wall_time_overrun(text: str) -> RuleMatch | None:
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
