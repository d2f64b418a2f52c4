"""Who may see the pages, and whose workflows."""

import hmac
import logging
import os
import secrets
import socket
import tempfile
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from pathlib import Path

from aiohttp import web

from condorwatch.errors import InputError
from condorwatch.settings.dashboard import DashboardSettings, listed

SHORTEST_TOKEN = 16  # too long to guess
TOKEN_FILE = "dashboard-token"
_NO_TOKEN = "These pages need a token"

log = logging.getLogger(__name__)


class AccessDeniedError(Exception):
    """A request is refused, with this HTTP status and message."""

    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.status = status


class Access:
    """Checks each request's host name, and its token or the user that a proxy names."""

    def __init__(self, settings: DashboardSettings) -> None:
        self._token = _read_token(settings)
        proxies = listed(settings.trusted_proxies)
        self._proxies = [ip_network(each, strict=False) for each in proxies]
        self._user_header = settings.user_header
        self._admins = set(listed(settings.admins))
        self._hosts = {"localhost", *listed(settings.allowed_hosts)}
        if not _is_loopback(settings.host):
            if not self._token and not self._proxies:
                raise InputError(
                    f"To serve the pages on {settings.host}, set dashboard.token_file or "
                    "dashboard.trusted_proxies; without one, anybody could read them."
                )
            self._hosts |= {settings.host, socket.gethostname()}
        self._hosts = {host.lower().rstrip(".") for host in self._hosts}

    def check_host(self, request: web.BaseRequest) -> None:
        """Guards against DNS rebinding, where another site points its name at this address."""
        host = ""
        with suppress(ValueError):
            host = (request.url.host or "").lower().rstrip(".")
        reached = _address(_local_end(request)[0])
        if not (host in self._hosts or _is_loopback(host) or _address(host) == reached):
            raise AccessDeniedError(
                421, "To use this host name, add it to dashboard.allowed_hosts."
            )

    def owner(self, request: web.BaseRequest) -> str | None:
        """The one owner whose workflows this person may see, or None for everybody's."""
        peer = _address(request.remote or "")
        from_proxy = peer is not None and any(peer in network for network in self._proxies)
        users = request.headers.getall(self._user_header, [])
        if from_proxy and users:
            # With two, the proxy has added its own to one that the client sent.
            if len(users) > 1 or not users[0]:
                raise AccessDeniedError(
                    403, f"The proxy must name one user in {self._user_header}."
                )
            return None if self._admins & {users[0], "*"} else users[0]
        if self._token:
            scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
            offered = (
                request.query.get("token", ""),
                credentials.strip() if scheme.lower() == "bearer" else "",
                request.cookies.get(_cookie_name(request), ""),
            )
            if not any(map(self._is_token, offered)):
                why = "Your token is wrong or no longer valid" if any(offered) else _NO_TOKEN
                raise AccessDeniedError(
                    401,
                    f"{why}: open the address that was printed at the latest start, "
                    "or add ?token=… to this one.",
                )
        elif self._proxies:
            raise AccessDeniedError(403, "These pages are served only through the site's proxy.")
        return None

    def remember(self, request: web.BaseRequest, response: web.Response) -> None:
        """A token that came in the address is kept in a cookie, so that links need not carry it."""
        if self._is_token(request.query.get("token", "")):
            response.set_cookie(_cookie_name(request), self._token, httponly=True, samesite="Lax")

    def _is_token(self, offered: str) -> bool:
        # A + in an address arrives as a space.
        given, own = (t.replace(" ", "+").encode(errors="replace") for t in (offered, self._token))
        return bool(own) and hmac.compare_digest(given, own)


def default_token(settings: DashboardSettings, state: Path) -> str | None:
    """A token for pages on loopback, if the settings would leave them open to all local users.

    It is made once and kept in the state directory, so that links outlast a restart.
    """
    guarded = settings.token is not None or settings.token_file or settings.trusted_proxies
    if guarded or not _is_loopback(settings.host):
        return None
    file = state / TOKEN_FILE
    with suppress(OSError):
        if token := file.read_text(encoding="utf-8-sig", errors="replace").strip():
            return token
    token = secrets.token_urlsafe(SHORTEST_TOKEN)
    try:
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=state, delete=False) as draft:  # mode 600
            draft.write(f"{token}\n")
        os.replace(draft.name, file)
    except OSError as error:
        log.warning("Cannot write %s (%s), so a restart changes the token.", file, error.strerror)
    return token


def _read_token(settings: DashboardSettings) -> str:
    token = settings.token
    if token is None and settings.token_file:
        try:
            path = Path(settings.token_file).expanduser()
            token = path.read_text(encoding="utf-8-sig", errors="replace").strip()
        except OSError as error:
            raise InputError(
                f"Cannot read dashboard.token_file {settings.token_file}: {error.strerror}."
            ) from None
    if token is None:
        return ""
    if len(token) < SHORTEST_TOKEN or not (token.isascii() and token.isprintable()):
        raise InputError(
            f"The dashboard's token must be one line of at least {SHORTEST_TOKEN} ASCII "
            "characters; `openssl rand -hex 16` makes one."
        )
    return token


def _address(text: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(text)
    except ValueError:
        return None
    return (isinstance(address, IPv6Address) and address.ipv4_mapped) or address


def _is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host == "localhost"


def _local_end(request: web.BaseRequest) -> tuple[str, int]:
    end: tuple[str, int] = request.get_extra_info("sockname", ("0.0.0.0", 0))
    return end


def _cookie_name(request: web.BaseRequest) -> str:
    """Browsers share cookies between the ports of a host."""
    return f"condorwatch-{_local_end(request)[1]}"
