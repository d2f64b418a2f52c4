"""The `[ship]` settings."""

import socket
from functools import cache
from typing import Annotated

from msgspec import Meta

from condorwatch.settings.section import Section


class ShipSettings(Section, frozen=True):
    """The source's name, and how the shipper polls and buffers."""

    name: str | None = None
    poll_interval: Annotated[float, Meta(ge=0.01, le=10)] = 0.15
    buffer: Annotated[int, Meta(ge=1)] = 50_000  # transitions held while Kafka is away

    def __post_init__(self) -> None:
        name = self.name
        if name is not None and not (
            0 < len(name) <= 255 and name.isprintable() and name == name.strip() and "/" not in name
        ):
            raise ValueError(
                f"the name {name!r} must be 1 to 255 printable characters, with no slash and no "
                "space at either end"
            )

    @property
    def source(self) -> str:
        return self.name or _host_name()


@cache
def _host_name() -> str:
    """A process keeps its source's name, even if the host is renamed under it."""
    return socket.gethostname()
