"""Reads an event of an XML or JSON log, which is one ClassAd."""

import html
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Annotated, Any, Final

import msgspec

from condorwatch.producers.formats.eventlog.codes import (
    CHECKPOINTED,
    EVENTS,
    FACTORY_EVENTS,
    MAX_NAME,
    factory_outcome,
    first_job,
    host_and_slot,
    job_id,
    seconds_of,
    set_pause,
    site_name,
)
from condorwatch.producers.formats.eventlog.parallel import NODE_STARTED
from condorwatch.producers.formats.eventlog.text import NODE, USAGE
from condorwatch.producers.formats.termination import set_termination
from condorwatch.producers.formats.usage import amount, usage_of
from condorwatch.schema.transitions import Event, Transition, Usage
from condorwatch.text import escaped_source

_TRANSFER: Final = 40  # the number of a file transfer event
_TRANSFERS: Final[dict[int | None, str]] = {
    1: Event.QUEUED_IN,
    2: Event.STAGING_IN,
    4: Event.QUEUED_OUT,
    5: Event.STAGING_OUT,
    6: Event.STAGED_OUT,
}
# The `Completion` of a factory. Any other means that it was paused, or had an error.
_INCOMPLETE: Final = 0
_COMPLETE: Final = 1
_USAGE: Final = re.compile(USAGE)
# An XML log is not a well-formed document. A pattern reads it, and never expands an entity.
_ATTRIBUTE_START: Final = b'<a n="'
_ATTRIBUTE: Final = re.compile(rb'(\w{1,64}+)"><([sirb])(?: v="(\w)"/|>([^<]*+))')
_XML_TYPES: Final[dict[bytes, Callable[[bytes], object]]] = {
    b"i": int,
    b"r": float,
    b"s": lambda text: html.unescape(text.decode(errors="backslashreplace")),
}
_USUAL_SIZE: Final = 4096  # bytes; a longer event is kept out of the cache, which so stays small

_MAX_NUMBER: Final = 2**34  # HTCondor writes 32-bit numbers, so a larger one is damage
Number = Annotated[int, msgspec.Meta(ge=-_MAX_NUMBER, le=_MAX_NUMBER)]


class _Notes(msgspec.Struct):
    DAGNodeName: str = ""


class _Slot(msgspec.Struct):
    GLIDEIN_ResourceName: Any = None
    GLIDEIN_Site: Any = None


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
    MemoryUsage: Any = None  # these figures may be expressions
    RequestMemory: Any = None
    Memory: Any = None
    DiskUsage: Any = None
    RequestDisk: Any = None
    Disk: Any = None
    CpusUsage: Any = None
    RequestCpus: Any = None
    Cpus: Any = None
    GPUsUsage: Any = None
    GPUsAverageUsage: Any = None
    RequestGPUs: Any = None
    GPUs: Any = None
    GPUsMemoryUsage: Any = None
    GpusUsage: Any = None  # the same five, as other versions spell them
    GpusAverageUsage: Any = None
    RequestGpus: Any = None
    Gpus: Any = None
    GpusMemoryUsage: Any = None
    SentBytes: Any = None
    ReceivedBytes: Any = None
    ExecuteProps: _Slot | str = ""
    GLIDEIN_ResourceName: Any = None  # the XML pattern finds these two inside `ExecuteProps`
    GLIDEIN_Site: Any = None
    Checkpointed: bool | int = False
    Node: Number | None = None
    PauseCode: Number | None = None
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
    NextProcId: Number = 0
    Completion: Number = 0
    Notes: str = ""


_JSON: Final = msgspec.json.Decoder(EventAd)
_WANTED: Final = {name.encode(): name for name in EventAd.__struct_fields__}


def decode_ad(record: bytes) -> EventAd:
    """Raises `ValueError` if the record is not one whole event."""
    try:
        if record.startswith(b"{"):
            return _JSON.decode(record if record.isascii() else escaped_source(record))
    except RecursionError:
        raise ValueError("nested too deeply") from None
    read = _known_attribute if len(record) < _USUAL_SIZE else _attribute
    return msgspec.convert(dict(filter(None, map(read, record.split(_ATTRIBUTE_START)))), EventAd)


def _attribute(source: bytes) -> tuple[str, object] | None:
    if not (found := _ATTRIBUTE.match(source)) or found[1] not in _WANTED:
        return None
    name, kind, flag, value = found.groups(b"")
    return _WANTED[name], flag == b"t" if kind == b"b" else _XML_TYPES[kind](value)


_known_attribute: Final = lru_cache(maxsize=2**13)(_attribute)  # most recur from event to event


def to_transition(ad: EventAd) -> Transition | None:
    """The caller sets its time, log and offset. None if the event changes no state."""
    number = ad.EventTypeNumber
    if number in FACTORY_EVENTS:
        return _of_factory(ad)
    event = _TRANSFERS.get(ad.Type) if number == _TRANSFER else EVENTS.get(number)
    job = job_id(ad.Cluster, ad.Proc)
    if event is None or not ad.CriticalError or not (job or event == Event.POST_FAILED):
        return None
    transition = Transition(0, event, "", 0, "", job or None)
    if number == _TRANSFER:
        return transition
    if ad.DAGNodeName or ad.LogNotes or ad.StructuredNotes:
        transition.node = _node(ad)
    reason = ad.HoldReason or ad.Reason or ad.Message or ad.ErrorMsg or ad.DisconnectReason
    transition.reason = reason or None
    if ad.HoldReasonCode is None:
        transition.code, transition.subcode = ad.ReasonCode, ad.ReasonSubCode
    else:
        transition.code, transition.subcode = ad.HoldReasonCode, ad.HoldReasonSubCode
    if event == NODE_STARTED:
        transition.code = ad.Node
    if event in (Event.STARTED, NODE_STARTED):
        address, slot = ad.ExecuteHost.encode(), ad.SlotName.encode()
        transition.host, transition.slot = host_and_slot(address, slot)
        transition.site = _site(ad)
    elif event in (Event.ERROR, Event.RECONNECTED):
        slot = (ad.StartdName or ad.ExecuteHost).encode()
        transition.host, transition.slot = host_and_slot(b"", slot)
    if ad.TerminatedNormally or ad.TerminatedBySignal >= 0 or ad.RunRemoteUsage:
        _ended(transition, ad)
    if event in (Event.FAILED, Event.EVICTED):
        transition.usage = _usage(ad)
    elif event == Event.SAMPLED:
        transition.usage = Usage(amount(ad.MemoryUsage))
    if ad.Checkpointed and event == Event.EVICTED and not transition.code:
        transition.code = CHECKPOINTED
    if ad.GridResource:
        named = {"resource": ad.GridResource, "grid_job": ad.GridJobId}
        transition.detail = {key: value[:MAX_NAME] for key, value in named.items() if value}
    return transition


def _of_factory(ad: EventAd) -> Transition | None:
    if not (job := first_job(ad.Cluster)):
        return None
    transition = Transition(0, FACTORY_EVENTS[ad.EventTypeNumber], job=job)
    if transition.event == Event.FACTORY_PAUSED:
        set_pause(transition, ad.Reason, ad.PauseCode)
    elif transition.event == Event.FACTORY_ENDED:
        transition.reason = ad.Notes or None
        paused = ad.Completion not in (_INCOMPLETE, _COMPLETE)
        transition.detail = factory_outcome(ad.NextProcId, ad.Completion == _COMPLETE, paused)
    return transition


def _ended(transition: Transition, ad: EventAd) -> None:
    exit_code = ad.ReturnValue if ad.TerminatedNormally and ad.ReturnValue != -1 else None
    signal = ad.TerminatedBySignal if exit_code is None and ad.TerminatedBySignal >= 0 else None
    usage = _USAGE.match(ad.RunRemoteUsage.encode())
    cpu = seconds_of(usage[1]) + seconds_of(usage[2]) if usage else None
    set_termination(transition, exit_code, signal, cpu, () if exit_code == 0 else _memory(ad))


def _usage(ad: EventAd) -> Usage | None:
    rows = {
        "memory": (ad.MemoryUsage, ad.RequestMemory, ad.Memory),
        "disk": (ad.DiskUsage, ad.RequestDisk, ad.Disk),
        "cpus": (ad.CpusUsage, ad.RequestCpus, ad.Cpus),
    }
    requested, allocated = ad.RequestGPUs or ad.RequestGpus, ad.GPUs or ad.Gpus
    if requested or allocated:
        used = _first(ad.GPUsAverageUsage, ad.GpusAverageUsage, ad.GPUsUsage, ad.GpusUsage)
        rows["gpus"] = used, requested, allocated
        rows["gpusmemory"] = _first(ad.GPUsMemoryUsage, ad.GpusMemoryUsage), None, None
    return usage_of(rows, ad.SentBytes, ad.ReceivedBytes)


def _first(*values: object) -> object:
    return next((value for value in values if value is not None), None)


def _site(ad: EventAd) -> str | None:
    slot = ad.ExecuteProps if isinstance(ad.ExecuteProps, _Slot) else ad
    name = slot.GLIDEIN_ResourceName or slot.GLIDEIN_Site
    return site_name(name) if isinstance(name, str) else None


def _memory(ad: EventAd) -> list[int]:
    sizes = ad.MemoryUsage, ad.RequestMemory, ad.Memory
    known = all(isinstance(size, int | float) and 0 <= size < _MAX_NUMBER for size in sizes)
    return [*map(int, sizes)] if known else []


def _node(ad: EventAd) -> str | None:
    notes = ad.StructuredNotes
    if name := ad.DAGNodeName or (notes.DAGNodeName if isinstance(notes, _Notes) else ""):
        return name[:MAX_NAME]
    found = NODE.search(f"{ad.LogNotes}\n{notes}".encode())
    return found[1].decode(errors="backslashreplace").rstrip() if found else None
