"""Builds the receivers that the settings name."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from condorwatch.consumers.alerts.filters import Filter, names
from condorwatch.consumers.alerts.known_names import fits_run
from condorwatch.consumers.notify.receivers.alertmanager import Alertmanager
from condorwatch.consumers.notify.receivers.apprise import AppriseReceiver
from condorwatch.consumers.notify.receivers.base import NO_WORKER, Receiver
from condorwatch.consumers.notify.receivers.webhook import Webhook
from condorwatch.errors import InputError
from condorwatch.schema.alerts import Alert
from condorwatch.schema.ids import stable_id
from condorwatch.schema.runs import RunRow
from condorwatch.settings.notify import NotifySettings, Route

_RECEIVERS: dict[str, Callable[[str, NotifySettings], Receiver]] = {
    "to": AppriseReceiver,
    "webhook": Webhook,
    "alertmanager": Alertmanager,
}


@dataclass(frozen=True)
class RouteFilter:
    """What one route lets through."""

    wanted: Filter
    excluded: Sequence[Filter]  # one for each `exclude_` key that is set
    finished: bool

    @classmethod
    def of(cls, route: Route) -> Self:
        chosen = route.owner, route.workflow, route.kind, route.source
        excluded = (
            Filter.given("info", route.exclude_owner, (), (), ()),
            Filter.given("info", (), route.exclude_workflow, (), ()),
            Filter.given("info", (), (), route.exclude_kind, ()),
            Filter.given("info", (), (), (), route.exclude_source),
        )
        in_use = [f for f in excluded if f.owners or f.workflows or f.kinds or f.sources]
        return cls(Filter.given(route.min_severity, *chosen), in_use, route.finished)

    def fits(self, alert: Alert) -> bool:
        wanted = self.wanted
        if alert.kind == NO_WORKER:  # it is as if every source had gone silent
            if wanted.kinds and {NO_WORKER, "source_silent"}.isdisjoint(wanted.kinds):
                return False
            wanted = replace(wanted, kinds=(), sources=())
        return wanted.fits(alert) and not any(each.fits(alert) for each in self.excluded)

    def fits_run(self, row: RunRow) -> bool:
        """A run has no kind and no severity, so those filters do not apply."""
        left_out = any(fits_run(each, row) for each in self.excluded if not each.kinds)
        return self.finished and fits_run(self.wanted, row) and not left_out


@dataclass(frozen=True)
class Destination:
    """A receiver, with the filters of all routes that lead to it."""

    key: str  # a digest of its URL, for the state
    name: str  # its place in the settings, for logs and metrics
    receiver: Receiver
    filters: list[RouteFilter] = field(default_factory=list)

    def wants(self, alert: Alert) -> bool:
        return any(each.fits(alert) for each in self.filters)

    @property
    def wants_runs(self) -> bool:
        return not self.receiver.mirrors_state and any(each.finished for each in self.filters)

    def wants_run(self, row: RunRow) -> bool:
        return any(each.fits_run(row) for each in self.filters)


def destinations(settings: NotifySettings) -> list[Destination]:
    # These libraries log URLs, and a receiver's URL may hold a secret.
    logging.getLogger("apprise").disabled = True
    logging.getLogger("urllib3").setLevel(logging.CRITICAL)
    found: dict[str, Destination] = {}
    for number, route in enumerate([settings, *settings.routes]):
        table = f"notify.routes[{number - 1}]" if number else "notify"
        wanted = RouteFilter.of(route)
        if route.finished and not (route.to or route.webhook):
            raise InputError(f"Bad setting {table}.finished: its own table needs to or webhook.")
        if (number or wanted != RouteFilter.of(Route())) and not route.has_receivers:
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
