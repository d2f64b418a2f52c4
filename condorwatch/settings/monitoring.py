"""The `[monitoring]` settings: where `/metrics` and `/healthz` are served."""

from typing import Annotated

from msgspec import Meta

from condorwatch.settings.section import Section


class MonitoringSettings(Section, frozen=True):
    """The address of the monitoring endpoint."""

    host: Annotated[str, Meta(min_length=1)] = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 0  # 0: any free port, so that commands never clash
