"""The `[dashboard]` settings."""

from ipaddress import ip_network
from typing import Annotated

from msgspec import Meta

from condorwatch.settings.section import Names, Section


class DashboardSettings(Section, frozen=True):
    """Where the dashboard listens, and who may see what."""

    host: Annotated[str, Meta(min_length=1)] = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] | None = None
    allowed_hosts: Names = ()
    token: str | None = None
    token_file: str | None = None
    trusted_proxies: Names = ()
    user_header: str = "X-Forwarded-User"
    admins: Names = ()

    def __post_init__(self) -> None:
        for proxy in listed(self.trusted_proxies):
            ip_network(proxy, strict=False)


def listed(names: Names) -> list[str]:
    """A variable of the environment gives a list as one string with commas."""
    return names.replace(",", " ").split() if isinstance(names, str) else list(names)
