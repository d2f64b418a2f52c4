"""Reads what a PRE or POST script printed, from the file that SCRIPT DEBUG names."""

import re

from condorwatch.producers.diagnosis.error_line import read_tail
from condorwatch.producers.submit.job_files import JobFiles

MAX_BYTES = 1 << 20  # read from the file's end; the scripts of many nodes may share it

# DAGMan appends this line, and then the output, each time that a script ends.
_HEADING = re.compile(r"^\*\*\* Node=(\S+) Type=(\w+) (\S+) Completion=(\d{1,11})\b.*\n", re.M)


def script_output(files: JobFiles, node: str, when: str, time: float) -> tuple[str, str]:
    """The output of the node's failed script that ended nearest to `time`, and its file."""
    for path in files.error:
        _, *parts = _HEADING.split(read_tail(path, files.readers, MAX_BYTES) or "")
        runs = [parts[start : start + 5] for start in range(0, len(parts), 5)]
        failed = [
            (abs(int(ended) - time), text)
            for name, kind, status, ended, text in runs
            if (name, kind) == (node, when) and status != "ExitCode=0"
        ]
        if failed:
            return min(failed)[1], path
    return "", ""
