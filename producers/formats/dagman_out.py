"""Reads a `dagman.out`, from version 7 onwards."""

import re
from typing import Final, NamedTuple

from condorwatch.producers.formats.dagman_start import logged_start
from condorwatch.producers.formats.jobstate import JOB_EVENTS
from condorwatch.producers.formats.lines import (
    DEBUG_HEADER,
    TEXT,
    WORD,
    LineReader,
    LineTable,
    has_timestamps,
    ignore,
    line_timestamps,
)
from condorwatch.producers.formats.timestamps import TimestampParser
from condorwatch.producers.masking import excerpt, name_excerpt
from condorwatch.schema.transitions import Diagnosis, Event, Role, Transition
from condorwatch.text import plural

_NUMBER: Final = r"(-?\d{1,10})"
_JOB: Final = r"\((-?\d{1,10}\.-?\d{1,10})(?:\.-?\d{1,10})?\)"
_OUTCOME: Final = (
    rf"(?:completed successfully|failed with status {_NUMBER}"
    rf"|(?:died on|failed with) signal {_NUMBER})"
)
_COLUMNS: Final = ("done", "pre", "queued", "post", "ready", "unready", "failed")
_EVENTS: Final = JOB_EVENTS | {"JOB_RECONNECT_FAILED": Event.EVICTED}
_LAST_FINAL_STATUS: Final = 2  # after a higher one the schedd starts DAGMan again
_KEPT_ERRORS: Final = 3  # the first errors give the cause, and later ones repeat it

_DAGMAN_SAYS: Final = re.compile(
    rb"(?i:\(condor_dagman\))|DAGMAN_\w{1,60} setting|Condor Node |DAG status: |Aborting DAG"
    rb"|Of \d{1,9} nodes total|DAGMan Runtime Statistics|Dag contains \d|attribute DAGNodeName"
)
_STARTING: Final = re.compile(rb"\*\* condor_scheduniv_exec\.(\d{1,10})\.0 \(\w++\) STARTING")
# Half of all lines start like this. Ruling them out first saves trying every row on them.
_NOT_ROUTINE: Final = (
    r"(?!Number of idle|Currently monitoring|DAGMan Runtime|Done {3}|=== {3}|Reassigning the"
    r"|assigned HTCondor|\d++ job proc|Just submitted)"
)
_LOCATION: Final = re.compile(r"\(line \d|\S:\d")  # as the older and the newer parser name a line
# These come with every failed submission, and do not say why.
_VAGUE: Final = re.compile(
    "submit attempt failed|failed to create job classad|Failed to run condor_submit"
)


class _EarlierDagman(NamedTuple):
    """What is restored when the lock file shows that this DAGMan still runs."""

    job: str
    events: int
    halted: bool
    failed: int


class DagmanOutReader(LineReader):
    """Reports a DAG's start, progress and end, its scripts, and DAGMan's view of its jobs."""

    role = Role.DAGMAN

    def __init__(self, log: str, parser: TimestampParser, path: str = "") -> None:
        super().__init__(log, parser)
        self._path = path
        self._aligned_with = b""  # the cluster whose start gave the file's time zone
        self._dagman: str | None = None  # its job id, from its start until its end
        self._earlier: _EarlierDagman | None = None  # had not ended when this one started
        self._refused = False  # the next exit is that of a DAGMan which never ran the DAG
        self._last_ended = ""  # the node whose job or script ended last
        self._aborted_by: str | None = None
        self._interrupted = False
        self._removed = False
        self._halted = False
        self._script_error: str | None = None
        self._recovering = False
        self._events = 0  # read from the node log by this process
        self._known_events = 0  # read from it by any process of this run
        self._repeating = False
        self._job: str | None = None  # of the newest event
        self._pending: Transition | None = None  # the next line may explain it, or undo it
        self._submitting: str | None = None
        self._errors: list[str] = []  # since the last thing that went well
        self._warning = ""
        self._total = 0
        self._counts: tuple[str, ...] = ()
        self._failed = 0

    @staticmethod
    def recognises(head: bytes) -> bool:
        return bool(has_timestamps(head) and _DAGMAN_SAYS.search(head))

    def _scan(self, lines: bytes, offset: int) -> None:
        """Each DAGMan may write in another time zone, which must be known before its first line."""
        done = 0
        for start in _STARTING.finditer(lines):
            if start[1] == self._aligned_with:
                continue  # the schedd has started the same job again
            self._aligned_with = start[1]
            line = lines.rfind(b"\n", 0, start.start())
            own = line_timestamps(lines[line : start.start()])
            if own and (usual := logged_start(self._path, int(start[1]))):
                super()._scan(lines[done : line + 1], offset + done)
                self._parser.align(own[0], usual)
                done = line
        super()._scan(lines[done:], offset + done)

    def _emit(self, event: str, job: str | None = None, node: str | None = None) -> Transition:
        self._finish()
        return super()._emit(event, job, node)

    def _finish(self) -> None:
        if self._pending:
            self._found.append(self._pending)
            self._pending = None

    def _starting(self, job: str) -> None:
        self._earlier = self._aborted_by = None
        self._refused = False
        if self._dagman and job != self._dagman:
            self._earlier = _EarlierDagman(self._dagman, self._events, self._halted, self._failed)
        if job and job == self._dagman:
            self._interrupt("DAGMan stopped without a word, and was started again")
        else:
            self._finish()
            self._pending = self._transition(Event.WORKFLOW_STARTED, job or None)
            self._counts, self._failed = (), 0
        self._dagman = job or None
        self._interrupted = self._removed = self._halted = False
        self._recovering = self._repeating = False
        self._events = 0
        self._forget_errors()

    def _version(self, version: str) -> None:
        if self._pending and self._pending.event == Event.WORKFLOW_STARTED:
            self._pending.detail = {"version": version}
            self._finish()

    def _locked_out(self, message: str) -> None:
        if self._earlier is None:
            self._error(message)
            return
        self._emit(Event.WORKFLOW_REFUSED, self._dagman)
        self._dagman, events, self._halted, self._failed = self._earlier
        self._known_events = self._events = self._events + events  # both write to this file
        self._earlier, self._refused = None, True

    def _aborted(self) -> None:
        self._aborted_by = self._last_ended

    def _explain_abort(self, stop: Transition) -> None:
        if self._aborted_by is not None:
            node = name_excerpt(self._aborted_by)
            stop.reason = "ABORT-DAG-ON stopped the DAG" + (node and f" because of node {node}")
            stop.detail = {"aborted_by": node}

    def _interrupt(self, reason: str, status: int | None = None) -> None:
        if not self._interrupted:
            self._interrupted = True
            interruption = self._emit(Event.WORKFLOW_INTERRUPTED, self._dagman)
            interruption.reason, interruption.exit_code = excerpt(reason), status
            self._explain_abort(interruption)

    def _crashed(self, message: str) -> None:
        self._interrupt(message.partition('" at line ')[0])

    def _exiting(self, job: str, status_text: str) -> None:
        if self._refused and job != self._dagman:
            self._refused = False
            return
        status = int(status_text)
        self._dagman = job or self._dagman
        if status > _LAST_FINAL_STATUS:
            self._interrupt("DAGMan was told to stop, and will carry on when it restarts", status)
            return
        end = self._emit(Event.WORKFLOW_ENDED, self._dagman)
        end.exit_code = status
        if status and self._removed:
            end.reason, end.diagnosis = "DAGMan was removed from the queue", Diagnosis("user")
        elif self._aborted_by is not None:
            self._explain_abort(end)
        elif status and self._halted and not self._failed:
            end.reason, end.diagnosis = "The DAG was halted", Diagnosis("user")
            end.detail = {"halted": True}
        elif status and self._errors:
            end.reason = excerpt(self._errors[0])
        elif status and self._failed:
            end.reason = f"{plural(self._failed, 'node')} failed"
        self._dagman = None
        self._known_events = 0

    def _signalled(self) -> None:
        self._removed = True

    def _halt(self) -> None:
        self._halted = True

    def _resume(self) -> None:
        self._halted = False

    def _recovery(self, begins: str) -> None:
        self._recovering = bool(begins)
        self._repeating = False

    def _event(self, kind: str, node: str, job: str) -> None:
        # Recovery reads the node log again from its start. What lies beyond the events that the
        # earlier process reached happened while DAGMan was down, and is reported.
        self._events += 1
        self._repeating = self._recovering and self._events <= self._known_events
        if self._repeating:
            return
        self._known_events = self._events
        self._forget_errors()
        self._job = job if _is_job(job) else None
        if self._job and kind == "JOB_HELD":
            self._finish()
            self._pending = self._transition(Event.HELD, job, node)
        elif self._job and kind in _EVENTS:
            self._emit(_EVENTS[kind], job, node)

    def _held_because(self, reason: str) -> None:
        if self._pending and self._pending.event == Event.HELD:
            self._pending.reason = reason
            self._finish()

    def _job_ended(self, node: str, job: str, status: str, signal: str) -> None:
        self._last_ended = node
        if _is_job(job) and not self._repeating:
            event = Event.FAILED if status or signal else Event.SUCCEEDED
            _set_outcome(self._emit(event, job, node), status, signal)

    def _pre_ended(self, node: str, status: str, signal: str) -> None:
        self._last_ended = node
        if status or signal:
            self._finish()
            self._pending = failure = self._transition(Event.PRE_FAILED, None, node)
            _set_outcome(failure, status, signal)
            failure.reason, self._script_error = self._script_error, None

    def _pre_skipped(self) -> None:
        if self._pending and self._pending.event == Event.PRE_FAILED:
            self._pending = None

    def _cannot_run(self, message: str) -> None:
        self._script_error = message

    def _post_ended(self, node: str, status: str, signal: str) -> None:
        self._last_ended = node
        if not self._repeating:
            event = Event.POST_FAILED if status or signal else Event.POST_SUCCEEDED
            outcome = self._emit(event, self._job, node)
            _set_outcome(outcome, status, signal)
            if event == Event.POST_FAILED:
                outcome.reason, self._script_error = self._script_error, None

    def _submit(self, node: str) -> None:
        self._submitting, self._halted = node, False
        self._forget_errors()

    def _submit_refused(self, reason: str) -> None:
        if all(map(_VAGUE.search, self._errors)):
            self._error(reason)

    def _submit_failed(self, attempt: str, attempts: str) -> None:
        if self._submitting:
            failure = self._emit(Event.SUBMIT_FAILED, None, self._submitting)
            specific = [each for each in self._errors if not _VAGUE.search(each)]
            failure.reason = " ".join(specific or self._errors) or None
            failure.detail = {"try": int(attempt), "tries": int(attempts)}
        self._forget_errors()

    def _submit_abandoned(self, attempts: str) -> None:
        self._submit_failed(attempts, attempts)

    def _error(self, message: str) -> None:
        message = message.strip()
        if len(self._errors) < _KEPT_ERRORS and message not in self._errors:
            self._errors.append(message)

    def _not_parsed(self, message: str) -> None:
        self._errors.sort(key=lambda each: not _LOCATION.search(each))
        self._error(message)

    def _error_is_at(self, location: str) -> None:
        self._errors[:1] = [f"{location.strip()}: {''.join(self._errors[:1])}".removesuffix(": ")]

    def _bad_expression(self, text: str) -> None:
        if self._errors and self._errors[-1].endswith("expression:"):
            self._errors[-1] += f" {text}"

    def _warn(self, message: str) -> None:
        self._warning = message

    def _aborting(self) -> None:
        # DAGMAN_USE_STRICT turns a warning into the end of the run.
        if self._warning and not self._errors and not self._failed:
            self._error(self._warning)

    def _forget_errors(self) -> None:
        self._errors.clear()
        self._warning = ""

    def _table_opens(self, total: str) -> None:
        self._total = int(total)

    def _table_row(self, *counts: str) -> None:
        if self._total and counts != self._counts:
            self._counts, self._failed = counts, int(counts[-1])
            progress = self._emit(Event.PROGRESS, self._dagman)
            progress.detail = dict(zip(_COLUMNS, map(int, counts), strict=True))
            progress.detail["total"] = self._total
        self._total = 0

    _OWN_JOB = r"(?:condor_scheduniv_exec\.(\d{1,10}\.\d{1,10})|\S{1,200}+)"
    table = LineTable(
        DEBUG_HEADER + _NOT_ROUTINE,
        [
            (rf"Event: ULOG_SUBMIT_FAILURE [^}}\n]{{0,2000}}+}} ({TEXT})", _submit_refused),
            (rf"Event: ULOG_(\w{{1,40}}) for (?:HT)?Condor (?:Node|Job) ({WORD}) {_JOB}", _event),
            (rf"Node ({WORD}) job proc {_JOB} {_OUTCOME}", _job_ended),
            (rf"Hold reason: ({TEXT})", _held_because),
            (rf"PRE Script of (?i:node|job) ({WORD}) {_OUTCOME}", _pre_ended),
            (rf"POST Script of (?i:node|job) ({WORD}) {_OUTCOME}", _post_ended),
            (rf"Submitting (?:(?:HT)?Condor (?:Node|Job)|node) ({WORD})", _submit),
            (rf"Of {_NUMBER} nodes total", _table_opens),
            (" {1,20}".join([r"(\d{1,10}+)"] * len(_COLUMNS)), _table_row),
            (rf"(?:Job|Node) submit try {_NUMBER}/{_NUMBER} failed", _submit_failed),
            (rf"(?:Job|Node) submit failed after {_NUMBER} tr", _submit_abandoned),
            (rf"\*\* {_OWN_JOB} \(CONDOR_DAGMAN\) STARTING UP", _starting),
            (r"\*\* (\$CondorVersion: [\d.]{1,20})", _version),
            (rf"\*{{4}} {_OWN_JOB} \(\w{{1,40}}\) (?:pid \d{{1,10}} )?"
             rf"EXITING WITH STATUS {_NUMBER}", _exiting),
            (r"Received SIGUSR1", _signalled),
            (r"(Aborting because it looks like another instance[^;\n]{0,200}+)", _locked_out),
            (r"Aborting DAG because we got the ABORT exit value", _aborted),
            (rf"Processing error at ({TEXT})", _error_is_at),
            (rf"(Failed to parse {TEXT})", _not_parsed),
            (r"(Exiting because of REJECT [^\n]{0,2000}?)(?:\. This most|\r?\n)", _error),
            (r"DAG is halted because|Halting DAGMan|Exiting because DAG is halted", _halt),
            (r"DAG going from halted to ", _resume),
            (r"PRE_SKIP return value", _pre_skipped),
            (r"DAG status: |Retrying node ", _finish),
            (rf"Create_Process: (Cannot access{TEXT})", _cannot_run),
            (r"(?:(Running in)|\.\.\.done with) RECOVERY mode", _recovery),
            (rf'ERROR "({TEXT})', _crashed),
            (r"ERROR: (?:the following \w{3,4}\(s\) failed|DAG finished but)", ignore),
            (rf"\.\.\. (ERROR{TEXT})", _error),
            (r"ERROR: Warning is fatal|Aborting DAG\.\.\.", _aborting),
            (rf"From submit: [^\nE]{{0,200}}+(ERROR{TEXT})", _error),
            (rf"Read so far: [^\nE]{{0,200}}+(ERROR{TEXT})", _error),
            (rf"(?i:submit error): (?:Submit:-?\d{{1,9}}:)?({TEXT})", _error),
            (rf"((?:ERROR|could not open submit|Unrecognized arg|Aborting DAG because){TEXT})",
             _error),
            (rf"(?<=\n\t)([\w.+]{{1,80}}+ = {TEXT})", _bad_expression),
            (r"Warning: (?:failed to get attribute|mysin|ProcessId)", ignore),
            (rf"(Warning{TEXT})", _warn),
            (rf"({WORD} \(line \d{{1,10}}\){TEXT})", _error),
        ],
    )  # fmt: skip


def _is_job(job: str) -> bool:
    """A NOOP node has cluster 0, and a node that was never submitted -1."""
    return "-" not in job and not job.startswith("0.")


def _set_outcome(transition: Transition, status: str, signal: str) -> None:
    if signal:
        transition.signal = int(signal)
    else:
        transition.exit_code = int(status or 0)
