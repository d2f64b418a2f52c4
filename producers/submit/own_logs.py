"""Finds a node's job's own event log when no description says where it is."""

import os
import re
import time
from contextlib import suppress
from math import inf

from condorwatch.producers.access.open import list_as, open_as
from condorwatch.producers.formats.file_names import DAG_SUFFIXES
from condorwatch.producers.submit.run_folder import RunFolder

# These limits bound the time that the search takes in a large directory.
MAX_LOGS = 2000
MAX_TAIL = 1 << 16  # bytes at a log's end; only the latest jobs' output can still be beside it
INDEX_KEPT_S = 30

_FOLDERS = ("", "log", "logs")
_SUBMISSION = re.compile(rb"^000 \((\d{1,10})\.(\d{1,10})\.", re.MULTILINE)


class OwnLogs:
    """The event logs in a DAG's directory, by the last job that was submitted to each."""

    def __init__(self, run_folder: RunFolder) -> None:
        self._run_folder = run_folder
        self._by_job: dict[str, str] = {}
        self._expires = -inf

    def beside(self, job: str, extension: str) -> tuple[str, ...]:
        """The file that is named like the job's log, apart from its extension."""
        if job not in self._by_job and self._expires < time.monotonic():
            self._by_job = {last: log for log in self._logs() if (last := self._last_job(log))}
            self._expires = time.monotonic() + INDEX_KEPT_S
        log = self._by_job.get(job)
        return (f"{log.removesuffix('.log')}.{extension}",) if log else ()

    def _logs(self) -> list[str]:
        logs: list[str] = []
        for folder in (os.path.join(self._run_folder.folder, each) for each in _FOLDERS):
            with suppress(OSError):
                logs += (
                    os.path.join(folder, name)
                    for name in sorted(list_as(folder, self._run_folder.uid))
                    if name.endswith(".log") and not name.endswith(DAG_SUFFIXES)
                )
        return logs[:MAX_LOGS]

    def _last_job(self, log: str) -> str | None:
        with suppress(OSError), open_as(log, self._run_folder.uid) as file:
            file.seek(max(os.fstat(file.fileno()).st_size - MAX_TAIL, 0))
            jobs = [(int(c), int(p)) for c, p in _SUBMISSION.findall(file.read(MAX_TAIL))]
            # A log that a whole cluster shares says nothing of one job's files.
            if jobs and not (len(jobs) > 1 and jobs[-2][0] == jobs[-1][0]):
                return "{}.{}".format(*jobs[-1])
        return None
