"""Tells what a file is from its first bytes, and which DAG it belongs to."""

import os
import re
from enum import Enum
from typing import Final

from condorwatch.producers.formats import job_ads
from condorwatch.producers.formats.base import Reader
from condorwatch.producers.formats.daemon import DaemonLogReader
from condorwatch.producers.formats.dagman_out import DagmanOutReader
from condorwatch.producers.formats.eventlog.reader import HEADER, EventLogReader
from condorwatch.producers.formats.jobstate import JobstateReader
from condorwatch.producers.formats.lines import line_stamps
from condorwatch.producers.formats.timestamps import TimestampParser
from condorwatch.producers.tail.archives import ARCHIVE_SUFFIXES
from condorwatch.schema.transitions import Role

MARK_SIZE: Final = 4096


class Kind(Enum):
    """At equal times, logs come in this order."""

    NODES = 0
    JOB = 1
    GLOBAL = 2
    SNAPSHOT = 3
    DAGMAN_OUT = 4
    JOBSTATE = 5
    MANAGER = 6  # the event log of DAGMan's own job, which does not say why it exited
    DAEMON = 7


EVENT_ROLES: Final = {
    Kind.NODES: Role.NODES,
    Kind.JOB: Role.JOB,
    Kind.MANAGER: Role.JOB,
    Kind.GLOBAL: Role.GLOBAL,
}
DAG_SUFFIXES: Final = (".nodes.log", ".dagman.log", ".dagman.out")

_ROTATED: Final = re.compile(
    r"(?:\.old|\.\d{1,3}|[.-]\d{8}(?:T\d{6})?)?"
    rf"(?:{'|'.join(map(re.escape, ARCHIVE_SUFFIXES))})?$"
)
_STREAM: Final = re.compile(r"(?:[./_-]|std)(?:err|out|error|output)(?:[._-]\d+)*(?:\.txt)?$")
# To ask whether a submit file names one of these as its log would cost more than to read the logs.
_SCRIPTS_AND_DATA: Final = (
    ".sub", ".submit", ".dag", ".metrics", ".lock", ".meta", ".in", ".sh", ".py", ".R", ".md",
    ".yml", ".yaml", ".csv", ".tsv", ".png", ".pdf", ".root", ".h5", ".npy", ".tar", ".tar.gz",
)  # fmt: skip
_GLOBAL: Final = re.compile(rb"Global JobLog: ctime=\d++ (id=\S{1,200}+ sequence=(\d{1,12}) )")
_AD_EVENT: Final = re.compile(rb'<a n="EventTypeNumber">|"EventTypeNumber": ?\d')
_AD_STAMP: Final = re.compile(rb'"EventTime"(?:><s>|: ?")([-+:.\dTZ]{1,40})')
_FIRST_END: Final = re.compile(rb"\n\.\.\.|\n</c>|\n\}|\}(?=\r?\n\{)")
_DAG_INPUT: Final = re.compile(rb"DAG Input file is ([^\r\n]{1,1000})")


def family_of(path: str) -> str:
    """The name under which a log was written, before it was rotated or compressed."""
    if path.endswith(".log"):  # as most do, and the search is slow
        return path
    folder, name = os.path.split(path)
    return os.path.join(folder, _ROTATED.sub("", name, count=1))


def looks_like_log(path: str) -> bool:
    """Such a file is searched further, watched for longer, and missed if it cannot be read."""
    name = path.rpartition("/")[2].lower()
    return "log" in name or ".dagman.out" in name


def looks_like_stream(path: str) -> bool:
    """Whether it is named like a job's standard output or error, of which a run has very many."""
    return bool(_STREAM.search(path, path.rfind("/"))) and not path.endswith(".dagman.out")


def has_other_use(path: str) -> bool:
    """Whether its name shows that no submit description has it as its log."""
    return path.endswith(_SCRIPTS_AND_DATA) or looks_like_stream(path)


def recognise(head: bytes, family: str) -> Kind | None:
    if _GLOBAL.search(head, 0, MARK_SIZE):
        return Kind.GLOBAL
    if not (HEADER.search(head, 0, 100) or _AD_EVENT.search(head)):
        if DagmanOutReader.recognises(head):
            return Kind.DAGMAN_OUT
        if JobstateReader.recognises(head):
            return Kind.JOBSTATE
        if job_ads.recognises(head):
            return Kind.SNAPSHOT
        if DaemonLogReader.recognises(head):
            return Kind.DAEMON
        if not (b"\n..." in head and HEADER.search(head)):
            return None
    if family.endswith(".nodes.log"):
        return Kind.NODES
    return Kind.MANAGER if family.endswith(".dagman.log") else Kind.JOB


def dag_of(kind: Kind, head: bytes, family: str) -> str | None:
    """The DAG file that a log of DAGMan's belongs to. It need not exist."""
    folder = os.path.dirname(family)
    if kind in (Kind.NODES, Kind.MANAGER, Kind.DAGMAN_OUT) and family.endswith(DAG_SUFFIXES):
        return family.rsplit(".", 2)[0]
    if kind is Kind.DAGMAN_OUT:
        named = _DAG_INPUT.search(head)
        name = os.path.basename(os.fsdecode(named[1])) if named else None
        return os.path.join(folder, name) if name else family
    if kind is Kind.JOBSTATE:
        dags = sorted(name for name in os.listdir(folder) if name.endswith(".dag"))
        return os.path.join(folder, dags[0] if dags else os.path.basename(folder))
    return None


def mark_of(kind: Kind, head: bytes) -> bytes | None:
    """The bytes by which a file is known: its header's id, or its first whole event or line."""
    if kind is Kind.GLOBAL and (header := _GLOBAL.search(head)):
        return header[1]
    start = head[:MARK_SIZE]
    if kind in EVENT_ROLES:
        end = found.end() if (found := _FIRST_END.search(start)) else 0
    else:
        end = start.find(b"\n", 20) + 1
    return start[:end] if end else start if len(start) == MARK_SIZE else None


def sequence_of(head: bytes) -> int:
    """Which file of the global event log this is."""
    return int(header[2]) if (header := _GLOBAL.search(head)) else 0


def stamps_in(kind: Kind, data: bytes) -> list[bytes]:
    if kind not in EVENT_ROLES:
        return line_stamps(data)
    in_text = [stamp for number, _, stamp in HEADER.findall(data) if number != b"016"]
    return in_text or _AD_STAMP.findall(data)


def reader_for(kind: Kind, log: str, stamps: TimestampParser, path: str) -> Reader:
    if kind in EVENT_ROLES:
        return EventLogReader(log, EVENT_ROLES[kind], stamps, path)
    if kind is Kind.DAEMON:
        return DaemonLogReader(log, stamps, name=path)
    return DagmanOutReader(log, stamps) if kind is Kind.DAGMAN_OUT else JobstateReader(log, stamps)
