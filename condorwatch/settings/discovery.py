"""The `[discovery]` settings: how the schedd and HTCondor's own files are consulted."""

from typing import Annotated

from msgspec import Meta

from condorwatch.settings.section import Section


class DiscoverySettings(Section, frozen=True):
    """How often, how far back and for whom the schedd is asked."""

    interval: Annotated[float, Meta(ge=0.1, le=3600)] = 5.0
    timeout: Annotated[int, Meta(ge=1, le=3600)] = 60
    grace: Annotated[float, Meta(ge=1, le=86400)] = 30.0
    look_back: Annotated[float, Meta(ge=0, le=1e9)] = 3600.0
    all_users: bool | None = None
    ce_config: str = "/etc/condor-ce/condor_config"
