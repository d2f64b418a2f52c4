"""The `[worker]` settings."""

from typing import Annotated

from msgspec import Meta

from condorwatch.settings.section import Section


class WorkerSettings(Section, frozen=True):
    """The worker's intervals and time-outs, in seconds, and the records to skip."""

    checkpoint_interval: Annotated[float, Meta(ge=0.1, le=3600)] = 10
    # Brokers accept 6 s to 30 min unless they were told otherwise.
    session_timeout: Annotated[float, Meta(ge=6, le=1800)] = 10
    stuck_after: Annotated[float, Meta(ge=10, le=86400)] = 90
    silent_after: Annotated[float, Meta(ge=2, le=30 * 86400)] = 120
    expire_source_after: Annotated[float, Meta(ge=2, le=3650 * 86400)] = 7 * 86400
    skip_records: tuple[str, ...] = ()
    snapshot_interval: Annotated[float, Meta(ge=1, le=365 * 86400)] = 86400
