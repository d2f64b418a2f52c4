"""Builds the receivers that the settings name."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from condorwatch.consumers.alerts.filters import Filter, names
from condorwatch.consumers.notify.receivers.alertmanager import Alertmanager
from condorwatch.consumers.notify.receivers.apprise import AppriseReceiver
from condorwatch.consumers.notify.receivers.base import NO_WORKER, Receiver
from condorwatch.consumers.notify.receivers.webhook import Webhook
from condorwatch.errors import InputError
from condorwatch.schema.alerts import Alert
from condorwatch.schema.ids import stable_id
from condorwatch.settings.notify import NotifySettings, Route

_RECEIVERS: dict[str, Callable[[str, NotifySettings], Receiver]] = {
    "to": AppriseReceiver,
    "webhook": Webhook,
    "alertmanager": Alertmanager,
}


@dataclass(frozen=True)
class Destination:
    """A receiver, with the filters of all routes that lead to it."""

    key: str  # a digest of its URL, for the state
    name: str  # its place in the settings, for logs and metrics
    receiver: Receiver
    filters: list[Filter] = field(default_factory=list)

    def wants(self, alert: Alert) -> bool:
        if alert.kind == NO_WORKER:  # it is as if every source had gone silent
            return any(
                replace(each, kinds=(), sources=()).fits(alert)
                for each in self.filters
                if not each.kinds or {NO_WORKER, "source_silent"}.intersection(each.kinds)
            )
        return any(each.fits(alert) for each in self.filters)


def destinations(settings: NotifySettings) -> list[Destination]:
    # These libraries log URLs, and a receiver's URL may hold a secret.
    logging.getLogger("apprise").disabled = True
    logging.getLogger("urllib3").setLevel(logging.CRITICAL)
    found: dict[str, Destination] = {}
    for number, route in enumerate([settings, *settings.routes]):
        table = f"notify.routes[{number - 1}]" if number else "notify"
        chosen = route.owner, route.workflow, route.kind, route.source
        wanted = Filter.given(route.min_severity, *chosen)
        filtered = any(chosen) or route.min_severity != Route().min_severity
        if (number or filtered) and not route.has_receivers:
            raise InputError(
                f"Bad setting {table}: its filters apply only to its own receivers, and it has "
                "none; add to, webhook or alertmanager."
            )
        for setting, build in _RECEIVERS.items():
            urls = names(getattr(route, setting))
            for index, url in enumerate(urls):
                key = stable_id(setting, url)
                name = f"{table}.{setting}" + (f"[{index}]" if len(urls) > 1 else "")
                try:
                    found.setdefault(key, Destination(key, name, build(url, settings)))
                except ValueError as error:
                    raise InputError(f"Bad setting {name}: {error}.") from None
                found[key].filters.append(wanted)
    return list(found.values())
