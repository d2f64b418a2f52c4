"""What the readers of text, XML and JSON events share: event numbers, ids, times and hosts."""

from functools import lru_cache
from typing import Final

from condorwatch.producers.formats.eventlog.parallel import NODE_STARTED
from condorwatch.schema.transitions import Detail, Diagnosis, Event, Transition

# An event that ends something starts as a failure: only exit code 0 makes it a success.
EVENTS: Final[dict[int, str]] = {
    0: Event.SUBMITTED,
    1: Event.STARTED,
    2: Event.ERROR,
    4: Event.EVICTED,
    5: Event.FAILED,
    6: Event.SAMPLED,
    7: Event.EVICTED,
    9: Event.REMOVED,
    10: Event.SUSPENDED,
    11: Event.RESUMED,
    12: Event.HELD,
    13: Event.RELEASED,
    14: NODE_STARTED,
    16: Event.POST_FAILED,
    19: Event.RESOURCE_UP,
    20: Event.RESOURCE_DOWN,
    21: Event.ERROR,
    22: Event.DISCONNECTED,
    23: Event.RECONNECTED,
    24: Event.EVICTED,
    25: Event.RESOURCE_UP,
    26: Event.RESOURCE_DOWN,
    27: Event.GRID_SUBMITTED,
}
FACTORY_EVENTS: Final[dict[int, str]] = {
    36: Event.FACTORY_ENDED,
    37: Event.FACTORY_PAUSED,
    38: Event.FACTORY_RESUMED,
}
CHECKPOINTED: Final = 1025  # the vacate code, which older versions do not write
MAX_NAME: Final = 256  # characters kept of the name of a host, a slot or a node
_PARALLEL: Final = "MPI_job"  # what a parallel job's event 001 has in place of a host
_NO_SITE: Final = ("", "unknown", "undefined", "local job")
_NOOP_PROC: Final = 2**31 - 1  # the proc id that DAGMan writes for a NOOP node


def job_id(cluster: int, proc: int) -> str:
    """Empty for a NOOP node, a whole cluster, or a node that was never submitted."""
    return f"{cluster}.{proc}" if cluster > 0 and 0 <= proc < _NOOP_PROC else ""


def first_job(cluster: int) -> str:
    """The job that stands for its cluster in an event of the cluster's factory."""
    return job_id(cluster, 0)


def factory_outcome(jobs: int, complete: bool, paused: bool) -> Detail:
    """The schedd removes a factory that is paused, or has an error, once it has no job left."""
    outcome: Detail = {"jobs": jobs, "complete": complete}
    return outcome | {"paused": True} if paused else outcome


def set_pause(pause: Transition, reason: str, code: int | None) -> None:
    """A factory has the same pause code after an error as after `condor_hold`."""
    # The schedd writes the line breaks of a submit error as bars.
    pause.reason, pause.code = " ".join(reason.replace("|\t", " ").split()) or None, code
    if "(by user " in reason or reason.startswith("via condor_hold"):
        pause.diagnosis = Diagnosis("user")


@lru_cache(maxsize=2**15)
def seconds_of(span: bytes) -> float:
    """Reads a time such as `0 00:12:17`."""
    days, hours, minutes, seconds = map(int, span.replace(b":", b" ").split())
    return float(((days * 24 + hours) * 60 + minutes) * 60 + seconds)


def site_name(name: str | None) -> str | None:
    """Sites put a placeholder where a job has not run in a glidein."""
    name = (name or "").strip()[:MAX_NAME]
    return None if name.lower() in _NO_SITE or name.startswith("$$(") else name


@lru_cache(maxsize=2**14)
def host_and_slot(address: bytes, slot_name: bytes | None) -> tuple[str | None, str | None]:
    """The host comes from the slot's name, or else from the address's alias or IP address."""
    slot = (slot_name or b"").strip()[:MAX_NAME].decode(errors="replace")
    if "@" in slot:
        return slot.rpartition("@")[2], slot
    host = address.strip().decode(errors="replace")
    if slot.startswith("<"):  # a starter of the local universe has only an address
        host, slot = host or slot, ""
    if host == _PARALLEL:
        return None, None
    if host.startswith("<"):
        endpoint, _, options = host.strip("<>").partition("?")
        alias = f"&{options}".partition("&alias=")[2].partition("&")[0]
        host = alias or endpoint.rpartition(":")[0].strip("[]")
    return (host or slot)[:MAX_NAME] or None, slot or None
