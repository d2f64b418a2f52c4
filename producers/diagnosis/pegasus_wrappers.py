"""What PegasusLite, pegasus-cluster and Kickstart say outside the invocation records."""

import os
import re
from typing import NamedTuple

_SUMMARY = re.compile(r'^\[(?:cluster|seqexec)-summary stat="(\w+)"', re.MULTILINE)
_FAILED_TASK = re.compile(
    r"^\[(?:cluster|seqexec)-task id=(\d{1,9}),[^\n]{0,200}? status=([1-9]\d{0,4}),", re.MULTILINE
)
# PegasusLite exits 71 after any unexpected end.
_REAL_STATUS = re.compile(r"^PegasusLite: exitcode \d+, .* with exitcode (\d{1,3})$", re.MULTILINE)
_TIMED_OUT = "Job timed out, sending SIGTERM"


class FailedTask(NamedTuple):
    """A task of a clustered job, with the status that pegasus-cluster saw."""

    number: int
    exit_code: int | None
    signal: int | None


def cluster_succeeded(output: str) -> bool | None:
    """The verdict of pegasus-cluster, which may count other exit codes than 0 as a success."""
    verdicts = _SUMMARY.findall(output) if "-summary " in output else []
    return verdicts[-1] == "ok" if verdicts else None


def failed_task(output: str) -> FailedTask | None:
    """The first one. A task that was killed together with its Kickstart leaves only this line."""
    if "-task id=" not in output or (task := _FAILED_TASK.search(output)) is None:
        return None
    number, status = int(task[1]), int(task[2])
    if os.WIFSIGNALED(status):
        return FailedTask(number, None, os.WTERMSIG(status))
    return FailedTask(number, os.WEXITSTATUS(status), None)


def real_status(error: str) -> int | None:
    found = _REAL_STATUS.search(error) if "PegasusLite: " in error else None
    return int(found[1]) if found else None


def timeout_line(error: str) -> str | None:
    """Kickstart says this on its own standard error when its option -k ends the program."""
    return _TIMED_OUT if _TIMED_OUT in error else None
