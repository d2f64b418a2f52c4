"""A program of the site's own, which gets whole alert records."""

from collections.abc import Sequence

from condorwatch.consumers.notify.message import title
from condorwatch.consumers.notify.receivers import http
from condorwatch.consumers.notify.receivers.base import Change, Receiver
from condorwatch.schema.alerts import SCHEMA
from condorwatch.settings.notify import NotifySettings


class Webhook(Receiver):
    """Posts alert records as JSON to one URL."""

    def __init__(self, url: str, settings: NotifySettings) -> None:
        self._url = http.checked(url)

    def send(self, address: str, changes: Sequence[Change]) -> None:
        for alerts in http.portions([change.alert for change in changes]):
            http.post(self._url, {"schema": SCHEMA, "title": title(alerts), "alerts": alerts})
