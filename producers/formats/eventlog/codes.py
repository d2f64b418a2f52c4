"""What HTCondor's event numbers mean to us, in any format."""

from functools import lru_cache
from typing import Final

from condorwatch.schema.transitions import Event, Transition

# An event that ends something starts as a failure: only exit code 0 makes it a success.
EVENTS: Final[dict[int, str]] = {
    0: Event.SUBMITTED,
    1: Event.STARTED,
    2: Event.ERROR,
    4: Event.EVICTED,
    5: Event.FAILED,
    7: Event.EVICTED,
    9: Event.REMOVED,
    10: Event.SUSPENDED,
    11: Event.RESUMED,
    12: Event.HELD,
    13: Event.RELEASED,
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
SUCCESSES: Final[dict[str, str]] = {
    Event.FAILED: Event.SUCCEEDED,
    Event.POST_FAILED: Event.POST_SUCCEEDED,
}
MAX_NAME: Final = 256  # of a host, a slot or a node
KILLED: Final = (9, 137)  # SIGKILL, and how a shell reports it
_NOOP_PROC: Final = 2**31 - 1


def job_id(cluster: int, proc: int) -> str:
    """Empty for what is no job: a NOOP node, a whole cluster, a node that was never submitted."""
    return f"{cluster}.{proc}" if cluster > 0 and 0 <= proc < _NOOP_PROC else ""


def set_exit_code(transition: Transition, exit_code: int) -> None:
    transition.exit_code = exit_code
    if exit_code == 0:
        transition.event = SUCCESSES.get(transition.event, transition.event)


def set_memory(transition: Transition, used: int, requested: int, allocated: int) -> None:
    transition.detail = {"used_mb": used, "requested_mb": requested, "allocated_mb": allocated}


@lru_cache(maxsize=2**15)
def seconds_of(span: bytes) -> float:
    """Reads a time such as `0 00:12:17`."""
    days, hours, minutes, seconds = map(int, span.replace(b":", b" ").split())
    return float(((days * 24 + hours) * 60 + minutes) * 60 + seconds)


@lru_cache(maxsize=2**14)
def place(address: bytes, slot_name: bytes | None) -> tuple[str | None, str | None]:
    """The host and the slot. The slot names the host, else the address's alias, else its IP."""
    slot = (slot_name or b"").strip()[:MAX_NAME].decode(errors="replace")
    if "@" in slot:
        return slot.rpartition("@")[2], slot
    host = address.strip().decode(errors="replace")
    if host.startswith("<"):
        endpoint, _, options = host.strip("<>").partition("?")
        alias = f"&{options}".partition("&alias=")[2].partition("&")[0]
        host = alias or endpoint.rpartition(":")[0].strip("[]")
    return (host or slot)[:MAX_NAME] or None, slot or None
