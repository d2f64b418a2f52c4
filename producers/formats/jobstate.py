"""Reads Pegasus's `jobstate.log`, which pegasus-monitord distils from `dagman.out`."""

import re
from typing import Final

from condorwatch.producers.formats.lines import EPOCH, WORD, LineReader, LineTable
from condorwatch.producers.formats.timestamps import TimestampParser
from condorwatch.schema.transitions import Diagnosis, Event, Role

JOB_EVENTS: Final = {  # by DAGMan's names, which pegasus-monitord copies
    "SUBMIT": Event.SUBMITTED,
    "EXECUTE": Event.STARTED,
    "JOB_EVICTED": Event.EVICTED,
    "SHADOW_EXCEPTION": Event.EVICTED,
    "JOB_HELD": Event.HELD,
    "JOB_RELEASED": Event.RELEASED,
    "JOB_ABORTED": Event.REMOVED,
    "JOB_SUSPENDED": Event.SUSPENDED,
    "JOB_UNSUSPENDED": Event.RESUMED,
}
# These lines have a status where the others have the job's id.
_OUTCOMES: Final = {
    "JOB_SUCCESS": Event.SUCCEEDED,
    "JOB_FAILURE": Event.FAILED,
    "POST_SCRIPT_SUCCESS": Event.POST_SUCCEEDED,
    "POST_SCRIPT_FAILURE": Event.POST_FAILED,
    "PRE_SCRIPT_FAILURE": Event.PRE_FAILED,
}
_REMOVED_STATUS: Final = 2  # DAGMan's exit status after condor_rm
_LINE: Final = re.compile(
    rb"\n\d{10} (?:INTERNAL \*\*\* [A-Z]|\S{1,1000}+ (?:SUBMIT|EXECUTE|JOB_SUCCESS) [\d-])"
)


class JobstateReader(LineReader):
    """Reports a Pegasus run's start and end, and the events of its jobs and scripts."""

    role = Role.DAGMAN

    def __init__(self, log: str, parser: TimestampParser) -> None:
        super().__init__(log, parser)
        self._dagman: str | None = None
        self._jobs: dict[str, str] = {}  # by node, until the node is done

    @staticmethod
    def recognises(head: bytes) -> bool:
        return bool(_LINE.search(b"\n" + head))

    def _started(self, job: str) -> None:
        restarted = job == self._dagman
        self._dagman = job
        self._emit(Event.WORKFLOW_INTERRUPTED if restarted else Event.WORKFLOW_STARTED, job)

    def _finished(self, status_text: str) -> None:
        status = int(status_text)
        if status > _REMOVED_STATUS:
            return  # it will be restarted
        end = self._emit(Event.WORKFLOW_ENDED, self._dagman)
        end.exit_code = status
        if status == _REMOVED_STATUS:
            end.reason, end.diagnosis = "DAGMan was removed from the queue", Diagnosis("user")
        self._dagman = None
        self._jobs.clear()

    def _event(self, node: str, state: str, job: str) -> None:
        self._jobs[node] = job
        if state in JOB_EVENTS:
            self._emit(JOB_EVENTS[state], job, node)

    def _outcome(self, node: str, state: str, status_text: str) -> None:
        event = _OUTCOMES[state]
        job = None if event == Event.PRE_FAILED else self._jobs.get(node)
        if job is None and event in (Event.SUCCEEDED, Event.FAILED):
            return
        outcome = self._emit(event, job, node)
        if status_text.startswith("-") and status_text != "-":
            outcome.signal = -int(status_text)
        elif status_text != "-":
            outcome.exit_code = int(status_text)
        if event == Event.POST_SUCCEEDED:
            self._jobs.pop(node, None)

    def _submit_failed(self, node: str) -> None:
        self._emit(Event.SUBMIT_FAILED, None, node)

    table = LineTable(
        f"({EPOCH}) ",
        [
            (r"INTERNAL \*\*\* DAGMAN_STARTED (\d{1,10}\.\d{1,10})", _started),
            (r"INTERNAL \*\*\* DAGMAN_FINISHED (-?\d{1,10})", _finished),
            (rf"({WORD}) ({'|'.join(_OUTCOMES)}) (-?\d{{1,10}}|-) ", _outcome),
            (rf"({WORD}) SUBMIT_FAILED ", _submit_failed),
            (rf"({WORD}) ([A-Z_]{{1,40}}+) ([1-9]\d{{0,9}}\.\d{{1,10}})", _event),
        ],
    )
