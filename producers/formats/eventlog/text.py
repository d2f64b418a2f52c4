"""Reads what follows the header of an event in a text log."""

import re
from collections.abc import Callable
from typing import Final

from condorwatch.producers.formats.eventlog.codes import (
    CHECKPOINTED,
    EVENTS,
    FACTORY_EVENTS,
    MAX_NAME,
    factory_outcome,
    host_and_slot,
    seconds_of,
    set_pause,
    site_name,
)
from condorwatch.producers.formats.eventlog.usage_table import read_usage
from condorwatch.producers.formats.termination import set_termination
from condorwatch.schema.transitions import Event, Transition

BodyReader = Callable[[Transition, bytes], None]

USAGE: Final = rb"Usr (\d{1,4}+ \d\d:\d\d:\d\d), Sys (\d{1,4}+ \d\d:\d\d:\d\d)"
NODE: Final = re.compile(rb'DAG(?: Node: |NodeName = ")([^\r\n"]{1,%d})' % MAX_NAME)
SAMPLE: Final = re.compile(rb".*+\s++(\d{1,15}+)  -  MemoryUsage")

_EXECUTE_HOST: Final = re.compile(
    rb"[^:\n]*+: ([^\n]{0,4096}+)(?:\n\s{1,16}+SlotName: ([^\n]{1,999}))?"
)
_SITE: Final = re.compile(rb'\tGLIDEIN_(?:ResourceName|Site) = "([^"\n]*+)')
_END: Final = re.compile(rb"ormal termination \((?:return value (-?\d{1,10})|signal (\d{1,10}))\)")
_USAGE: Final = re.compile(USAGE)
_MEMORY: Final = re.compile(rb"\sMemory \(MB\) *+:" + rb" ++(\d{1,10})" * 3)
_CODES: Final = re.compile(r"Code (-?\d{1,10}) Subcode (-?\d{1,10})$")
# What an eviction says besides its reason.
_ACCOUNTING: Final = re.compile(
    r"\([01]\) |Usr \d|[\d.]++  -  (?:Run|Total) Bytes|Job terminated (?:by|of) "
)
_MATERIALIZED: Final = re.compile(rb"Materialized (\d{1,10}) jobs from \d{1,10} items\.\s*+(\w*+)")
_PAUSE_CODE: Final = re.compile(rb"\sPauseCode (-?\d{1,10})")
_RESOURCES: Final = "Partitionable Resources"


def _submitted(transition: Transition, body: bytes) -> None:
    if node := NODE.search(body):
        transition.node = node[1].decode(errors="backslashreplace").rstrip()


def _started(transition: Transition, body: bytes) -> None:
    if found := _EXECUTE_HOST.match(body):
        transition.host, transition.slot = host_and_slot(*found.groups())
    if site := _SITE.search(body):
        transition.site = site_name(site[1].decode(errors="replace"))


def _node_started(transition: Transition, body: bytes) -> None:
    _started(transition, body)
    transition.code = 0 if body.startswith(b"Node 0 ") else None


def _ended(transition: Transition, body: bytes) -> None:
    _exited(transition, body)
    transition.usage = read_usage(body)


def _exited(transition: Transition, body: bytes) -> None:
    status, usage = _END.search(body), _USAGE.search(body)
    exit_code = int(status[1]) if status and status[1] else None
    signal = int(status[2]) if status and status[2] else None
    cpu = seconds_of(usage[1]) + seconds_of(usage[2]) if usage else None
    memory = _MEMORY.search(body) if exit_code or signal else None
    set_termination(
        transition, exit_code, signal, cpu, [*map(int, memory.groups())] if memory else ()
    )


def _post_ended(transition: Transition, body: bytes) -> None:
    _exited(transition, body)
    _submitted(transition, body)


def _evicted(transition: Transition, body: bytes) -> None:
    _ended(transition, body)
    _explained(transition, body)
    if not transition.code and b"(1) Job was checkpointed" in body:
        transition.code = CHECKPOINTED


def _explained(transition: Transition, body: bytes) -> None:
    title, *lines = _lines(body)
    said = []
    for line in lines:
        if line.startswith(_RESOURCES):
            break
        if codes := _CODES.match(line):
            transition.code, transition.subcode = map(int, codes.groups())
        elif line and not _ACCOUNTING.match(line):
            said.append(line.removeprefix("Reason: "))
    if codes := _CODES.search(title):
        transition.code, transition.subcode = map(int, codes.groups())
    transition.reason = " ".join(said) or None


def _shadow_failed(transition: Transition, body: bytes) -> None:
    _explained(transition, body)
    transition.usage = read_usage(body)


def _interrupted(transition: Transition, body: bytes) -> None:
    transition.reason = "".join(_lines(body)[1:2]) or None


def _not_executable(transition: Transition, body: bytes) -> None:
    transition.reason = _lines(body)[0].partition(") ")[2] or None


def _remote_error(transition: Transition, body: bytes) -> None:
    _explained(transition, body)
    slot = _lines(body)[0].partition(" on ")[2].removesuffix(":")
    transition.host, transition.slot = host_and_slot(b"", slot.encode())


def _reconnected(transition: Transition, body: bytes) -> None:
    slot = _lines(body)[0].rpartition(" ")[2]
    transition.host, transition.slot = host_and_slot(b"", slot.encode())


def _grid(transition: Transition, body: bytes) -> None:
    names = {"GridResource": "resource", "RM-Contact": "resource", "GridJobId": "grid_job"}
    pairs = (line.partition(": ") for line in _lines(body)[1:])
    transition.detail = {names[key]: value[:MAX_NAME] for key, _, value in pairs if key in names}


def _factory_paused(transition: Transition, body: bytes) -> None:
    code = _PAUSE_CODE.search(body)
    set_pause(transition, "".join(_lines(body)[1:2]), int(code[1]) if code else None)


def _factory_ended(transition: Transition, body: bytes) -> None:
    if found := _MATERIALIZED.search(body):
        complete, paused = found[2] == b"Complete", found[2] in (b"Paused", b"Error")
        transition.detail = factory_outcome(int(found[1]), complete, paused)
    transition.reason = "".join(_lines(body)[2:3]) or None


def _lines(body: bytes) -> list[str]:
    return [line.strip() for line in body.decode(errors="backslashreplace").split("\n")]


_READERS: Final[dict[int, BodyReader]] = {
    0: _submitted,
    1: _started,
    2: _not_executable,
    4: _evicted,
    5: _ended,
    7: _shadow_failed,
    9: _explained,
    12: _explained,
    13: _explained,
    14: _node_started,
    16: _post_ended,
    21: _remote_error,
    22: _interrupted,
    23: _reconnected,
    24: _interrupted,
    **dict.fromkeys((19, 20, 25, 26, 27), _grid),
    36: _factory_ended,
    37: _factory_paused,
}
Meaning = tuple[str, BodyReader | None]

# All file transfer events have the number 040, and differ only in their first line.
TITLE_SIZE: Final = 28
BY_TITLE: Final[dict[bytes, Meaning]] = {
    title[:TITLE_SIZE]: (event, None)
    for title, event in (
        (b"Entered queue to transfer input files", Event.QUEUED_IN),
        (b"Started transferring input files", Event.STAGING_IN),
        (b"Entered queue to transfer output files", Event.QUEUED_OUT),
        (b"Started transferring output files", Event.STAGING_OUT),
        (b"Finished transferring output files", Event.STAGED_OUT),
    )
}
BY_NUMBER: Final[dict[bytes, Meaning]] = {
    b"%03d" % number: (event, _READERS.get(number))
    for number, event in (EVENTS | FACTORY_EVENTS).items()
}
