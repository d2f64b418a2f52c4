"""A test message for each receiver."""

import getpass
import socket
import time
from collections.abc import Iterator

from condorwatch.consumers.notify.receivers.base import Change, DeliveryError
from condorwatch.consumers.notify.routing import destinations
from condorwatch.schema.alerts import Alert, to_datetime
from condorwatch.schema.ids import stable_id
from condorwatch.settings.notify import NotifySettings
from condorwatch.version import VERSION


def try_receivers(settings: NotifySettings) -> Iterator[tuple[str, DeliveryError | None]]:
    """The alert is a resolved one, so that it pages nobody. Its owner is whoever runs this."""
    now = to_datetime(time.time())
    alert = Alert(
        id=stable_id("test", now),
        revision=1,
        status="resolved",
        severity="info",
        kind="test",
        started=now,
        time=now,
        source=socket.gethostname(),
        owner=getpass.getuser(),
        summary="this is a test of the notifications",
        advice="Nothing.",
        engine=VERSION,
    )
    for each in destinations(settings):
        try:
            each.receiver.send(each.receiver.address(alert) or "", [Change(alert, None)])
        except DeliveryError as error:
            yield each.name, error
        else:
            yield each.name, None
