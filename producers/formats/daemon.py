"""Reads a daemon's log: its faults, the negotiator's matches and the path of a CE's jobs."""

import re
from pathlib import PurePath
from typing import Final

from condorwatch.caches import drop_older_half
from condorwatch.producers.formats.daemon_rules import RULES, DaemonRule
from condorwatch.producers.formats.dagman_out import DagmanOutReader
from condorwatch.producers.formats.lines import (
    DEBUG_HEADER,
    WORD,
    LineReader,
    LineTable,
    Row,
    has_timestamps,
)
from condorwatch.producers.formats.timestamps import TimestampParser
from condorwatch.producers.masking import excerpt, name_excerpt
from condorwatch.schema.transitions import Detail, Diagnosis, Event, Role

_JOB: Final = r"(\d{1,10}\.\d{1,10})"
_DAEMON_OF_FILE: Final = {
    "Master": "MASTER",
    "Sched": "SCHEDD",
    "JobRouter": "JOB_ROUTER",
    "Gridmanager": "GRIDMANAGER",
    "SharedPort": "SHARED_PORT",
    "Negotiator": "NEGOTIATOR",
    "Match": "NEGOTIATOR",
    "Collector": "COLLECTOR",
    "Start": "STARTD",
    "Starter": "STARTER",
    "Shadow": "SHADOW",
}
_REMEMBERED_JOBS: Final = 20_000  # bounds memory; a forgotten job is at worst reported twice
# A MatchLog does not mark negotiation cycles, so we infer them from pauses. Within one cycle, every
# match for an autocluster names its first job. The next cycle is NEGOTIATOR_CYCLE_DELAY later.
_PAUSE_AFTER_ONE_S: Final = 3
_PAUSE_AFTER_MANY_S: Final = 20

_GROUP_NAME: Final = re.compile(r"\(\?P<(\w+)>")
_DAEMON_SAYS: Final = re.compile(
    rb"^\d\d?/\d\d?/\d\d \d\d:\d\d:\d\d|\(CONDOR_[A-Z_]{1,40}\)|\(pid:\d|\(D_[A-Z]|DaemonCore"
    rb"|JobRouter |DC_AUTHENTICATE|Negotiation Cycle|Matched \d|gm state change|SharedPort",
    re.MULTILINE,
)


def _row(rule: DaemonRule) -> Row:
    names = _GROUP_NAME.findall(rule.pattern)

    def handle(reader: "DaemonLogReader", *values: str) -> None:
        reader.apply(rule, {name: each for name, each in zip(names, values, strict=True) if each})

    return _GROUP_NAME.sub("(", rule.pattern), handle


class DaemonLogReader(LineReader):
    """The `Reader` of any daemon's log. The file's name or first lines say which daemon."""

    role = Role.DAEMON

    def __init__(self, log: str, parser: TimestampParser, name: str = "") -> None:
        super().__init__(log, parser)
        self._file = name
        kind, _, suffix = PurePath(name).name.partition("Log")
        self._daemon = _DAEMON_OF_FILE.get(kind, "")
        self._slot = suffix.strip(".").partition(".")[0] if self._daemon == "STARTER" else ""
        self._host: str | None = None
        self._faults: set[tuple[str, str]] = set()  # causes and daemons that have not recovered
        self._job: str | None = None  # the one that the starter or the grid manager is working on
        self._linked: dict[str, None] = {}
        self._in_cycles = False
        self._matches: dict[tuple[str, str], float] = {}  # when each job's cycle is surely over

    @staticmethod
    def recognises(head: bytes) -> bool:
        return bool(
            has_timestamps(head)
            and _DAEMON_SAYS.search(head)
            and not DagmanOutReader.recognises(head)
        )

    def apply(self, rule: DaemonRule, found: dict[str, str]) -> None:
        daemon = found.pop("daemon", "").upper() or rule.daemon or self._daemon or "HTCONDOR"
        if rule.recovery:
            self._link(found)
            self._recover(rule.cause, daemon)
        elif self._daemon == "STARTER":
            self._starter_failed()
        elif daemon not in ("SHADOW", "STARTER"):  # a job's own log reports their errors
            self._faults.add((rule.cause, daemon))
            detail: Detail = {name: excerpt(value) for name, value in found.items()}
            detail |= {"daemon": daemon, "problem": rule.problem}
            detail["rank"] = 0 if rule.stray else rule.rank
            self._fault(rule.cause, rule.advice, detail)

    def _fault(self, cause: str, advice: str, detail: Detail) -> None:
        fault = self._emit(Event.DAEMON_FAULT)
        line = excerpt(self._message())
        fault.diagnosis = Diagnosis(cause, line=line, file=self._file or None, advice=advice)
        fault.detail = detail

    def _starter_failed(self) -> None:
        advice = "See the lines before this one in the slot's StarterLog."
        detail: Detail = {"daemon": "STARTER", "problem": "could not run a job", "rank": 0}
        self._fault("other", advice, detail)
        fault = self._found[-1]
        fault.job, fault.host, fault.slot = self._job, self._host, self._slot or None

    def _recover(self, cause: str, daemon: str) -> None:
        if (cause, daemon) in self._faults:
            self._faults.remove((cause, daemon))
            recovery = self._emit(Event.DAEMON_RECOVERED)
            recovery.diagnosis, recovery.detail = Diagnosis(cause), {"daemon": daemon}

    def _link(self, found: dict[str, str]) -> None:
        job = found.get("routed_job")
        if job and job not in self._linked:
            drop_older_half(self._linked, _REMEMBERED_JOBS)
            self._linked[job] = None
            self._emit(Event.ROUTED).detail = {
                name: name_excerpt(each) for name, each in found.items()
            }

    def _starting(self, daemon: str) -> None:
        self._daemon, self._job = daemon, None
        self._recover("daemon_exit", daemon)

    def _listening(self, host: str) -> None:
        self._host = host

    def _working_on(self, job: str) -> None:
        self._job = job

    def _polling(self, batch_id: str) -> None:
        if self._job:
            self._link({"routed_job": self._job, "batch_id": batch_id})
        self._job = None

    def _cycle_starts(self) -> None:
        self._in_cycles = True
        self._matches.clear()

    def _matched(self, job: str, user: str, slot: str) -> None:
        over = self._matches.get((job, user))
        repeat = over is not None and (self._in_cycles or self._time < over)
        pause = _PAUSE_AFTER_MANY_S if repeat else _PAUSE_AFTER_ONE_S
        drop_older_half(self._matches, _REMEMBERED_JOBS)
        self._matches[job, user] = self._time + pause
        if not repeat:
            match = self._emit(Event.MATCHED, job)
            match.slot, match.host = slot, slot.rpartition("@")[2]
            match.detail = {"user": user}

    table = LineTable(
        DEBUG_HEADER,
        [
            (rf"Matched {_JOB} ({WORD}) [^\n]{{0,4000}}> ([^\s<>]{{1,300}}+)", _matched),
            ("-{10} Started Negotiation Cycle", _cycle_starts),
            (r"\*\* \S{1,200}+ \(CONDOR_(\w{1,40})\) STARTING UP", _starting),
            (r"DaemonCore: command socket at <[^\n]{0,1000}?alias=([\w.-]{1,200}+)", _listening),
            (rf"Starting a \w{{1,20}} universe job with ID: {_JOB}", _working_on),
            (rf"Job {_JOB} set to execute", _working_on),
            (rf"\({_JOB}\) gm state change: \w{{1,40}} -> GM_POLL_ACTIVE", _working_on),
            (r"GAHP\[\d{1,10}\] <- 'BLAH_JOB_STATUS \d{1,10} ([^\s']{1,200}+)", _polling),
            *map(_row, RULES),
        ],
    )
