"""The kinds of log, one row each. To add one, write its reader, a row in `FORMATS` and a test."""

import os
import re
from typing import Final

from condorwatch.producers.formats import job_ads
from condorwatch.producers.formats.base import LogFormat
from condorwatch.producers.formats.daemon import DaemonLogReader
from condorwatch.producers.formats.dagman_out import DagmanOutReader
from condorwatch.producers.formats.eventlog.reader import HEADER, EventLogReader
from condorwatch.producers.formats.file_names import DAG_SUFFIXES
from condorwatch.producers.formats.jobstate import JobstateReader
from condorwatch.producers.formats.lines import line_timestamps
from condorwatch.schema.transitions import Role

FINGERPRINT_SIZE: Final = 4096  # a first event is nearly always shorter

_GLOBAL_HEADER: Final = re.compile(
    rb"Global JobLog: ctime=\d++ (id=\S{1,200}+ sequence=(\d{1,12}) )"
)
_AD_EVENT: Final = re.compile(rb'<a n="EventTypeNumber">|"EventTypeNumber": ?\d')
_AD_TIMESTAMP: Final = re.compile(rb'"EventTime"(?:><s>|: ?")([-+:.\dTZ]{1,40})')
_EVENT_END: Final = re.compile(rb"\n\.\.\.|\n</c>|\n\}|\}(?=\r?\n\{)")
_DAG_INPUT: Final = re.compile(rb"DAG Input file is ([^\r\n]{1,1000})")


def _starts_with_event(head: bytes) -> bool:
    in_text = HEADER.search(head, 0, 100)
    return bool(in_text or (b"EventTypeNumber" in head and _AD_EVENT.search(head)))


def _has_events(head: bytes) -> bool:
    return _starts_with_event(head) or bool(b"\n..." in head and HEADER.search(head))


def _dag_by_suffix(head: bytes, path: str) -> str:
    return path.rsplit(".", 2)[0]


def _dag_of_dagman_out(head: bytes, path: str) -> str:
    if path.endswith(DAG_SUFFIXES):
        return _dag_by_suffix(head, path)
    name = os.path.basename(os.fsdecode(named[1])) if (named := _DAG_INPUT.search(head)) else None
    return os.path.join(os.path.dirname(path), name) if name else path


def _dag_in_directory(head: bytes, path: str) -> str:
    directory = os.path.dirname(path)
    dags = [name for name in os.listdir(directory) if name.endswith(".dag")]
    return os.path.join(directory, min(dags, default=os.path.basename(directory)))


NODES_LOG: Final = LogFormat(
    recognises=lambda head, path: path.endswith(".nodes.log") and _has_events(head),
    reader=lambda log, parser, path: EventLogReader(log, Role.NODES, parser, path),
    site_only=False, merge_rank=0, attribution_rank=0, attributor="dag",
    is_event_log=True, dag_file=_dag_by_suffix,
)  # fmt: skip
JOB_LOG: Final = LogFormat(
    recognises=lambda head, path: _has_events(head),
    reader=lambda log, parser, path: EventLogReader(log, Role.JOB, parser, path),
    site_only=False, merge_rank=1, attribution_rank=4, attributor="job_log", is_event_log=True,
)  # fmt: skip
GLOBAL_LOG: Final = LogFormat(
    recognises=lambda head, path: bool(_GLOBAL_HEADER.search(head, 0, FINGERPRINT_SIZE)),
    reader=lambda log, parser, path: EventLogReader(log, Role.GLOBAL, parser, path),
    site_only=True, merge_rank=2, attribution_rank=5, attributor="global_log", is_event_log=True,
)  # fmt: skip
QUEUE_LISTING: Final = LogFormat(
    recognises=lambda head, path: job_ads.recognises(head),
    reader=None,
    site_only=True, merge_rank=3, attribution_rank=6, attributor="none",
)  # fmt: skip
DAGMAN_OUT: Final = LogFormat(
    recognises=lambda head, path: DagmanOutReader.recognises(head),
    reader=DagmanOutReader,
    site_only=False, merge_rank=4, attribution_rank=1, attributor="dag",
    dag_file=_dag_of_dagman_out, has_own_zone=True,
)  # fmt: skip
JOBSTATE_LOG: Final = LogFormat(
    recognises=lambda head, path: JobstateReader.recognises(head),
    reader=lambda log, parser, path: JobstateReader(log, parser),
    site_only=False, merge_rank=5, attribution_rank=2, attributor="dag",
    dag_file=_dag_in_directory, superseded_by=(NODES_LOG, DAGMAN_OUT),
)  # fmt: skip
# The event log of DAGMan's own job. It comes after `dagman.out`, which says why DAGMan exited.
DAGMAN_LOG: Final = LogFormat(
    recognises=lambda head, path: path.endswith(".dagman.log") and _has_events(head),
    reader=lambda log, parser, path: EventLogReader(log, Role.JOB, parser, path),
    site_only=False, merge_rank=6, attribution_rank=3, attributor="dagman_job",
    is_event_log=True, dag_file=_dag_by_suffix,
)  # fmt: skip
DAEMON_LOG: Final = LogFormat(
    recognises=lambda head, path: DaemonLogReader.recognises(head),
    reader=DaemonLogReader,
    site_only=True, merge_rank=7, attribution_rank=6, attributor="none",
)  # fmt: skip

# The first row that recognises a file wins, so the most general comes last.
FORMATS: Final = (
    GLOBAL_LOG, DAGMAN_OUT, JOBSTATE_LOG, QUEUE_LISTING, DAEMON_LOG, NODES_LOG, DAGMAN_LOG, JOB_LOG,
)  # fmt: skip
_EVENT_LOGS: Final = tuple(kind for kind in FORMATS if kind.is_event_log)


def recognise(head: bytes, path: str) -> LogFormat | None:
    """A file that starts with an event is an event log, whatever other log its text may quote."""
    for kind in _EVENT_LOGS if _starts_with_event(head) else FORMATS:
        if kind.recognises(head, path):
            return kind
    return None


def fingerprint_of(kind: LogFormat, head: bytes) -> bytes | None:
    """The bytes by which a file is known: its header's id, or its first whole event or line."""
    if kind is GLOBAL_LOG and (header := _GLOBAL_HEADER.search(head)):
        return header[1]
    start = head[:FINGERPRINT_SIZE]
    if kind.is_event_log:
        end = found.end() if (found := _EVENT_END.search(start)) else 0
    else:
        end = start.find(b"\n", 20) + 1  # a shorter line cannot hold more than a timestamp
    return start[:end] if end else start if len(start) == FINGERPRINT_SIZE else None


def sequence_of(head: bytes) -> int:
    """The number of this file among the rotations of the global event log."""
    return int(header[2]) if (header := _GLOBAL_HEADER.search(head)) else 0


def timestamps_in(kind: LogFormat, data: bytes) -> list[bytes]:
    if not kind.is_event_log:
        return line_timestamps(data)
    in_text = [timestamp for number, _, timestamp in HEADER.findall(data) if number != b"016"]
    return in_text or _AD_TIMESTAMP.findall(data)
