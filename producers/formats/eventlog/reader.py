"""Splits a job event log into events. Formats may alternate, and damaged events are skipped."""

import re
from functools import lru_cache
from typing import Final

from condorwatch.producers.faults import fault
from condorwatch.producers.formats.eventlog.ads import decode_ad, to_transition
from condorwatch.producers.formats.eventlog.codes import FACTORY_EVENTS, first_job, job_id
from condorwatch.producers.formats.eventlog.parallel import NODE_STARTED, ParallelStarts
from condorwatch.producers.formats.eventlog.running import STOPS, RunningAttempts
from condorwatch.producers.formats.eventlog.text import BY_NUMBER, BY_TITLE, SAMPLE, TITLE_SIZE
from condorwatch.producers.formats.timestamps import ZONE_STEP_S, TimestampParser
from condorwatch.schema.transitions import Event, Transition, Usage
from condorwatch.text import plural

MAX_EVENT: Final = 2**20  # bytes; real events are far smaller, so a longer one counts as damaged

# After a full disk, a header can start in the middle of a line. The pattern starts at the bracket,
# which `re` finds quickly, so the event's number stays in the piece before.
HEADER: Final = re.compile(
    rb"\((?<=(\d\d\d) \()([-0-9]{1,11}+\.[-0-9]{1,11}+\.[-0-9]{1,11}+)\) "
    rb"([-/0-9]{5,10}+[ T][-+:.0-9Z]{8,24}+) "
)
_NUMBER_SIZE: Final = len(b"005 ")
_PUNCTUATION_SIZE: Final = len(b"()  ")
_END: Final = b"\n..."
_BETWEEN: Final = len(_END + b"\n") + _NUMBER_SIZE
_AD_END: Final = re.compile(rb"\n(?:\}|</c>|\.\.\.|(\{[^\n]*\})\r?(?=\n))")
_IN_AD: Final = b'EventTypeNumber"'  # every XML or JSON event has it, and no text event
# A nested ad is indented further.
_AD_STARTS: Final = (b'{\n  "', b"<c>\n    <a", b'{\r\n  "', b"<c>\r\n    <a")
_XML_PROLOGUE: Final = re.compile(rb"<\?xml[^<>]*>|<!DOCTYPE[^<>]*>|</?classads>|\xef\xbb\xbf")
_SUBMIT_HOST: Final = re.compile(
    rb'(?:submitted from host|SubmitHost")(?:[^\n]{0,2000}?[?&;]alias=([\w.-]{1,253}+))?'
)
_OF_FACTORY: Final = frozenset(b"%03d" % number for number in FACTORY_EVENTS)
_OF_POST_SCRIPT: Final = (Event.POST_FAILED, Event.POST_SUCCEEDED)


class EventLogReader:
    """The `Reader` of a job event log, a DAG's node log or the global event log."""

    __slots__ = (
        "_found",
        "_in_junk",
        "_log",
        "_names_schedd",
        "_parallel",
        "_parser",
        "_path",
        "_role",
        "_running",
        "_time",
        "damaged",
    )

    def __init__(self, log: str, role: str, parser: TimestampParser, path: str = "") -> None:
        self.damaged = 0
        self._log = log
        self._role = role
        self._path = path
        self._parser = parser
        self._found: list[Transition] = []
        self._time: float | None = None
        self._in_junk = False
        self._names_schedd = True  # until the first submission
        self._parallel: ParallelStarts | None = None
        self._running = RunningAttempts()

    def read(self, data: bytes, offset: int, final: bool) -> tuple[list[Transition], int]:
        used = len(data) if final else _whole_events(data)
        pieces = HEADER.split(data[:used])
        pieces[-1] = pieces[-1].removesuffix(b"\n") + b"\n000 "  # as if another event came
        if before := pieces[0][:-_NUMBER_SIZE]:
            self._read_between(before, offset)
        self._read_text(pieces, offset + len(pieces[0]), suspect=_is_mixed(data))
        found, self._found = self._found, []
        if self._names_schedd:
            self._name_schedd(found, data, offset)
        if self._parallel is None and b"014" in pieces[1::4]:
            self._parallel = ParallelStarts()
        return self._parallel.merge(found) if self._parallel else found, used

    def _name_schedd(self, found: list[Transition], data: bytes, offset: int) -> None:
        """Only a log's first submission gets the schedd's name, since the others repeat it."""
        if first := next((each for each in found if each.event == Event.SUBMITTED), None):
            self._names_schedd = False
            start = max(first.offset - offset, 0)
            end = _AD_END.search(data, start)  # which also finds the end of a text event
            host = _SUBMIT_HOST.search(data, start, end.start() if end else len(data))
            if host and host[1]:
                first.detail = {"schedd": host[1].decode()}

    def _read_text(self, pieces: list[bytes], offset: int, suspect: bool) -> None:
        """`pieces` has each event's number, id, timestamp and body, up to the next header."""
        log, role, parse, running = self._log, self._role, self._parser.parse, self._running
        append, last_timestamp, time = self._found.append, b"", 0.0
        piece = iter(pieces)
        next(piece)
        for number, raw_id, timestamp, body in zip(piece, piece, piece, piece, strict=True):
            start, size = offset, len(body)
            offset += len(raw_id) + len(timestamp) + size + _PUNCTUATION_SIZE
            end = body.find(_END)
            usual = size - end == _BETWEEN and 0 < end < MAX_EVENT and not suspect
            whole = usual or (0 <= end < MAX_EVENT and not _is_mixed(body[:end]))
            meaning = BY_TITLE.get(body[:TITLE_SIZE]) if number == b"040" else BY_NUMBER.get(number)
            if meaning and whole and (number != b"021" or body.startswith(b"Error")):
                event, read_body = meaning
                try:
                    job = _job_id(raw_id)
                    if not job and number in _OF_FACTORY:
                        job = first_job(int(raw_id.partition(b".")[0]))
                    if number == b"016":
                        time, last_timestamp = self._post_time(timestamp), b""
                    elif timestamp != last_timestamp:
                        time = self._time = parse(timestamp)
                        last_timestamp = timestamp
                except ValueError:
                    whole = usual = False
                else:
                    if number == b"006":  # most are dropped, so no transition is made for them
                        sample = SAMPLE.match(body, 0, end)
                        if sample and running.sample(job, time, memory := int(sample[1])):
                            append(
                                Transition(time, event, log, start, role, job, usage=Usage(memory))
                            )
                    elif job or number == b"016":
                        transition = Transition(time, event, log, start, role, job or None)
                        if read_body:
                            read_body(transition, body[:end])
                            if number == b"001":
                                running.start(job, time)
                            elif event in STOPS:
                                running.stop(transition)
                        append(transition)
            if not usual:
                self._read_rest(body, end if whole else None, start, offset - size)
                last_timestamp = b""
        if len(pieces) > 1 and usual:
            self._in_junk = False

    def _read_rest(self, body: bytes, end: int | None, start: int, body_start: int) -> None:
        """Deals with an event that is torn, or has something after it."""
        self._in_junk = False
        if end is None:
            self._skip(start - _NUMBER_SIZE)
        rest = 0 if end is None else end + len(_END)
        self._read_between(body[rest:-_NUMBER_SIZE], body_start + rest)

    def _read_between(self, data: bytes, offset: int) -> None:
        """Reads what lies between text events: XML events, JSON events and junk."""
        data, offset, done = b"\n" + data + b"\n", offset - 1, 0
        openings = [each for each in _AD_STARTS if each[:1] in data and each in data]
        for end in _AD_END.finditer(data):
            start, stop = end.start(1), end.end()
            for opening in openings:
                if (found := data.rfind(opening, done, stop)) > start:
                    start = found
            if (before := data[done : start if start >= 0 else stop]) != b"\n":
                self._pass_over(before, offset + done)
            if start >= 0:
                self._read_ad(data[start:stop], offset + start + 1)
            done = stop
        self._pass_over(data[done:], offset + done)

    def _pass_over(self, data: bytes, offset: int) -> None:
        if not self._in_junk and data.strip() and _XML_PROLOGUE.sub(b"", data).strip():
            self._skip(offset + len(data) - len(data.lstrip()))

    def _read_ad(self, record: bytes, offset: int) -> None:
        self._in_junk = False
        try:
            if len(record) > MAX_EVENT or b"\0" in record:
                raise ValueError("not an event")
            ad = decode_ad(record)
            if transition := to_transition(ad):
                timestamp = ad.EventTime.encode()
                if transition.event in _OF_POST_SCRIPT:
                    transition.time = self._post_time(timestamp)
                else:
                    transition.time = self._time = self._parser.parse(timestamp)
                transition.log, transition.offset, transition.role = self._log, offset, self._role
                self._keep(transition)
        except ValueError:
            self._skip(offset)

    def _keep(self, transition: Transition) -> None:
        event, job, time = transition.event, transition.job, transition.time
        if event == Event.SAMPLED:
            memory = transition.usage.memory_mb if transition.usage else None
            if not self._running.sample(job, time, memory or 0):
                return
        elif event == Event.STARTED:
            self._running.start(job, time)
        elif event in STOPS:
            self._running.stop(transition)
        elif event == NODE_STARTED and self._parallel is None:
            self._parallel = ParallelStarts()
        self._found.append(transition)

    def _post_time(self, timestamp: bytes) -> float:
        """DAGMan writes POST script events, sometimes in another time zone than the others."""
        if (before := self._time) is None:
            return self._parser.parse(timestamp)
        gap = self._parser.peek(timestamp) - before
        if abs(gap) >= 2 * ZONE_STEP_S:
            gap = (gap + 1) % ZONE_STEP_S - 1  # its timestamp may lack the fraction
        return before + max(gap, 0)

    def _skip(self, offset: int) -> None:
        self.damaged += 1
        self._in_junk = True
        reason = f"{plural(self.damaged, 'damaged event')} skipped, the last at byte {offset}"
        time = self._parser.latest if self._time is None else self._time
        report = fault(time, "damaged", self._path, reason, count=self.damaged)
        report.log, report.offset, report.role = self._log, offset, self._role
        self._found.append(report)


@lru_cache(maxsize=2**16)
def _job_id(written: bytes) -> str:
    cluster, proc, _ = written.split(b".")
    return job_id(int(cluster), int(proc))


def _is_mixed(data: bytes) -> bool:
    """Whether it has a null byte or part of an ad, which an intact text event never has."""
    return b"\0" in data or _IN_AD in data


def _whole_events(data: bytes) -> int:
    used = end + len(_END) if (end := data.rfind(_END)) >= 0 else 0
    ad = len(data)
    for _ in range(2):  # the last ad may be half written
        if (ad := data.rfind(_IN_AD, used, ad)) < 0:
            break
        found = _AD_END.search(data, max(data.rfind(b"\n", 0, ad), 0))
        if found and not HEADER.search(data, ad, found.end()):
            used = found.end()
            break
    # An event that has not ended within the limit is damaged, so we stop waiting for its end.
    return len(data) - MAX_EVENT if len(data) - used > 2 * MAX_EVENT else used
