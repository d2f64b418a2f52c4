"""Posts JSON to a URL that may hold a secret."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TypeVar
from urllib.parse import urlsplit

import msgspec
import requests

from condorwatch.consumers.notify.receivers.base import DeliveryError

_TIMEOUT_S = (5, 15)  # to connect, and to get an answer
_ALERTS_A_REQUEST = 200  # well within the megabyte that proxies commonly allow

Item = TypeVar("Item")


def checked(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    raise ValueError("it is not an http:// or https:// URL")


def portions(items: Sequence[Item], size: int = _ALERTS_A_REQUEST) -> Iterator[Sequence[Item]]:
    for start in range(0, len(items), size):
        yield items[start : start + size]


def post(url: str, payload: object) -> None:
    try:
        # A redirect would turn the POST into a GET, and lose the alerts without a word.
        with requests.post(
            url,
            data=msgspec.json.encode(payload),
            headers={"Content-Type": "application/json"},
            timeout=_TIMEOUT_S,
            allow_redirects=False,
            stream=True,
        ) as response:
            status = response.status_code
    except requests.RequestException as error:
        raise DeliveryError(type(error).__name__) from None
    if status >= 300:
        raise DeliveryError(f"HTTP {status}")
