"""Reads an event of an XML or JSON log, which is one ClassAd."""

import html
import re
from typing import Annotated, Any, Final

import msgspec

from condorwatch.producers.formats.eventlog.codes import (
    EVENTS,
    MAX_NAME,
    host_and_slot,
    job_id,
    seconds_of,
)
from condorwatch.producers.formats.eventlog.text import NODE, USAGE
from condorwatch.producers.formats.termination import set_termination
from condorwatch.schema.transitions import Event, Transition
from condorwatch.text import escaped_source

_TRANSFER: Final = 40  # the number of a file transfer event
_TRANSFERS: Final[dict[int | None, str]] = {2: Event.STAGING_IN, 5: Event.STAGING_OUT}
_USAGE: Final = re.compile(USAGE)
# An XML log is not a well-formed document. A pattern reads it, and never expands an entity.
_ATTRIBUTE: Final = re.compile(r'<a n="(\w{1,64})"><([sib])(?: v="(\w)"/|>([^<]*+))')

_MAX_NUMBER: Final = 2**34  # HTCondor writes 32-bit numbers, so a larger one is damage
Number = Annotated[int, msgspec.Meta(ge=-_MAX_NUMBER, le=_MAX_NUMBER)]


class _Notes(msgspec.Struct):
    DAGNodeName: str = ""


class EventAd(msgspec.Struct, gc=False):
    """The attributes that we read from one event."""

    EventTypeNumber: Number
    EventTime: str
    Cluster: Number = -1
    Proc: Number = -1
    Type: Number | None = None
    DAGNodeName: str = ""
    LogNotes: str = ""
    StructuredNotes: _Notes | str = ""
    ExecuteHost: str = ""
    SlotName: str = ""
    StartdName: str = ""
    TerminatedNormally: bool = False
    ReturnValue: Number = -1
    TerminatedBySignal: Number = -1
    RunRemoteUsage: str = ""
    MemoryUsage: Any = None  # these three may be expressions
    RequestMemory: Any = None
    Memory: Any = None
    Reason: str = ""
    HoldReason: str = ""
    Message: str = ""
    ErrorMsg: str = ""
    CriticalError: bool | int = True
    DisconnectReason: str = ""
    HoldReasonCode: Number | None = None
    HoldReasonSubCode: Number | None = None
    ReasonCode: Number | None = None
    ReasonSubCode: Number | None = None
    GridResource: str = ""
    GridJobId: str = ""


_JSON: Final = msgspec.json.Decoder(EventAd)
_WANTED: Final = frozenset(EventAd.__struct_fields__)


def decode_ad(record: bytes) -> EventAd:
    """Raises `ValueError` if the record is not one whole event."""
    try:
        if record.startswith(b"{"):
            return _JSON.decode(escaped_source(record))
    except RecursionError:
        raise ValueError("nested too deeply") from None
    ad: dict[str, Any] = {
        name: flag == "t" if kind == "b" else int(value) if kind == "i" else html.unescape(value)
        for name, kind, flag, value in _ATTRIBUTE.findall(record.decode(errors="backslashreplace"))
        if name in _WANTED
    }
    return msgspec.convert(ad, EventAd)


def to_transition(ad: EventAd) -> Transition | None:
    """The caller sets its time, log and offset. None if the event changes no state."""
    number = ad.EventTypeNumber
    event = _TRANSFERS.get(ad.Type) if number == _TRANSFER else EVENTS.get(number)
    job = job_id(ad.Cluster, ad.Proc)
    if event is None or not ad.CriticalError or not (job or event == Event.POST_FAILED):
        return None
    transition = Transition(0, event, job=job or None, node=_node(ad))
    reason = ad.HoldReason or ad.Reason or ad.Message or ad.ErrorMsg or ad.DisconnectReason
    transition.reason = reason or None
    if ad.HoldReasonCode is None:
        transition.code, transition.subcode = ad.ReasonCode, ad.ReasonSubCode
    else:
        transition.code, transition.subcode = ad.HoldReasonCode, ad.HoldReasonSubCode
    if event == Event.STARTED:
        address, slot = ad.ExecuteHost.encode(), ad.SlotName.encode()
        transition.host, transition.slot = host_and_slot(address, slot)
    elif event in (Event.ERROR, Event.RECONNECTED):
        slot = (ad.StartdName or ad.ExecuteHost).encode()
        transition.host, transition.slot = host_and_slot(b"", slot)
    if ad.TerminatedNormally or ad.TerminatedBySignal >= 0 or ad.RunRemoteUsage:
        _ended(transition, ad)
    if ad.GridResource:
        named = {"resource": ad.GridResource, "grid_job": ad.GridJobId}
        transition.detail = {key: value[:MAX_NAME] for key, value in named.items() if value}
    return transition


def _ended(transition: Transition, ad: EventAd) -> None:
    exit_code = ad.ReturnValue if ad.TerminatedNormally and ad.ReturnValue != -1 else None
    signal = ad.TerminatedBySignal if exit_code is None and ad.TerminatedBySignal >= 0 else None
    usage = _USAGE.match(ad.RunRemoteUsage.encode())
    cpu = seconds_of(usage[1]) + seconds_of(usage[2]) if usage else None
    sizes = ad.MemoryUsage, ad.RequestMemory, ad.Memory
    known = all(isinstance(size, int | float) and 0 <= size < _MAX_NUMBER for size in sizes)
    set_termination(transition, exit_code, signal, cpu, [*map(int, sizes)] if known else ())


def _node(ad: EventAd) -> str | None:
    notes = ad.StructuredNotes
    if name := ad.DAGNodeName or (notes.DAGNodeName if isinstance(notes, _Notes) else ""):
        return name[:MAX_NAME]
    found = NODE.search(f"{ad.LogNotes}\n{notes}".encode()) if ad.LogNotes or notes else None
    return found[1].decode(errors="backslashreplace").rstrip() if found else None
