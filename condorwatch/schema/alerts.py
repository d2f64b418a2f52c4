"""The alerts topic: one record for each change to a problem, keyed by its id."""

from datetime import UTC, datetime
from typing import Any, Final, Literal

import msgspec
import orjson
from msgspec import Struct

SCHEMA: Final = 1
LISTED_JOBS: Final = 20  # keeps a record small; `count` says how many there are

Severity = Literal["info", "warning", "critical"]
SEVERITY_RANK: Final[dict[str, int]] = {"info": 0, "warning": 1, "critical": 2}


class WorkflowRef(Struct, frozen=True, gc=False):
    """The workflow that an alert is about."""

    id: str
    name: str
    path: str


class JobRef(Struct, frozen=True, gc=False):
    """A job that an alert lists. A node that failed before submission has no job id."""

    job: str | None
    node: str | None


class Alert(Struct, frozen=True, kw_only=True):
    """One state of one problem. Kinds, causes and fields may be added in later releases."""

    schema: int = SCHEMA
    id: str
    revision: int  # counts this id's records from 1; a repeat has the same number
    status: Literal["firing", "resolved"]
    severity: Severity
    kind: str
    cause: str | None = None
    permanent: bool | None = None
    started: datetime
    time: datetime
    source: str
    owner: str | None = None
    host: str | None = None
    workflow: WorkflowRef | None = None
    count: int = 0
    jobs: list[JobRef] = []
    summary: str
    advice: str
    evidence: dict[str, Any] = {}
    engine: str


_decoder = msgspec.json.Decoder(Alert)


def to_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)


def encode_alert(alert: Alert) -> bytes:
    return orjson.dumps(msgspec.to_builtins(alert))


def decode_alert(value: bytes) -> Alert:
    """Raises `ValueError` if the value is not an alert."""
    return _decoder.decode(value)
