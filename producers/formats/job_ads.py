"""The queue and the slots at one moment, and the `-json` listings that hold them."""

import re
from dataclasses import dataclass
from typing import Any, Final

import orjson

from condorwatch import clock
from condorwatch.schema.transitions import LAST_TIMESTAMP
from condorwatch.text import escaped_source

Ad = dict[str, Any]  # as in `condor_q -json`: an expression is the string "/Expr(...)/"

_LONGEST_TEXT: Final = 4096  # characters kept of an attribute, which a user can make any length
_OPENING: Final = re.compile(rb'(?:\xef\xbb\xbf)?\s*+\[\s*+\{\s*+"')
# Attributes are sorted, and `Environment` can fill the bytes that we see, so we try several.
_ATTRIBUTE: Final = re.compile(
    rb'"(?:ClusterId|AutoClusterId|AutoClusterAttrs|JobStatus'
    rb'|AddressV1|CondorLoadAvg|PartitionableSlot|TotalSlotMemory)"\s*+:'
    rb'|"MyType"\s*+:\s*+"Machine"|"Name"\s*+:\s*+"slot\d'
)


@dataclass(slots=True)
class QueueListing:
    """The job ads that one query or one saved listing gave."""

    time: float
    ads: list[Ad]
    complete: bool = False  # it is the whole queue, for the owners that we can see


@dataclass(slots=True)
class SlotListing:
    """The slot ads that the collector or a saved `condor_status -json` gave."""

    ads: list[Ad]
    flocks: bool = False  # the schedd may send jobs to other pools too
    asked: list[str] | None = None  # the attributes that were asked for, if not all


def recognises(head: bytes) -> bool:
    return bool(_OPENING.match(head) and _ATTRIBUTE.search(head))


def read_listing(data: bytes | bytearray, fallback_time: float) -> QueueListing | SlotListing:
    """Raises `ValueError` if the data is not a list of ads, as when the file is cut short."""
    listed = orjson.loads(escaped_source(data))
    listed = listed if isinstance(listed, list) else []
    ads = [ad for ad in listed if is_job(ad)]
    if not ads and (slots := [ad for ad in listed if _is_slot(ad)]):
        return SlotListing(slots)
    if not ads:
        raise ValueError("it is not a list of job ads")
    time = max([seconds_in(ad, "ServerTime") for ad in ads], default=0)
    return QueueListing(min(time or fallback_time, clock.now()), ads)


def is_job(ad: object) -> bool:
    return isinstance(ad, dict) and all(
        type(ad.get(name)) is int and ad[name] >= 0 for name in ("ClusterId", "ProcId", "JobStatus")
    )


def _is_slot(ad: object) -> bool:
    return isinstance(ad, dict) and ad.get("MyType", "Machine") == "Machine" and "Memory" in ad


def job_id(ad: Ad) -> str:
    return f"{ad['ClusterId']}.{ad['ProcId']}"


# Users can set most attributes to anything, so these functions check the type.


def text(ad: Ad, name: str) -> str | None:
    value = ad.get(name)
    if isinstance(value, str) and value and not value.startswith("/Expr("):
        return value[:_LONGEST_TEXT]
    return None


def expression(ad: Ad, name: str) -> str | None:
    value = ad.get(name)
    if isinstance(value, str) and value.startswith("/Expr(") and len(value) <= _LONGEST_TEXT:
        return value.removeprefix("/Expr(").removesuffix(")/")
    return None


def integer(ad: Ad, name: str) -> int | None:
    value = ad.get(name)
    return value if type(value) is int and abs(value) < 2**63 else None


def seconds_in(ad: Ad, name: str) -> float:
    """A time or a duration in seconds; 0 if there is none."""
    value: float = ad.get(name, 0)
    return value if type(value) in (int, float) and 0 <= value <= LAST_TIMESTAMP else 0


def timestamp_in(ad: Ad, name: str, now: float) -> float:
    """A time, corrected for steps of the clock and no later than `now`; 0 if there is none."""
    return min(clock.correct(seconds_in(ad, name)), now)
