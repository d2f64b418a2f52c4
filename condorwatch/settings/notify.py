"""The `[notify]` settings."""

from typing import Annotated

from msgspec import Meta

from condorwatch.schema.alerts import Severity
from condorwatch.settings.section import Names, Positive, Section

Pause = Annotated[float, Meta(ge=0, le=1e9)]


class Route(Section, frozen=True):
    """Where to send the alerts that fit all of its filters."""

    to: Names = ()  # Apprise URLs; `{owner}` stands for the alert's owner
    webhook: Names = ()
    alertmanager: Names = ()
    min_severity: Severity = "warning"
    owner: Names = ()
    workflow: Names = ()
    kind: Names = ()
    source: Names = ()
    finished: bool = False  # also tell when a workflow ends
    exclude_owner: Names = ()
    exclude_workflow: Names = ()
    exclude_kind: Names = ()
    exclude_source: Names = ()

    @property
    def has_receivers(self) -> bool:
        return bool(self.to or self.webhook or self.alertmanager)


class NotifySettings(Route, frozen=True):
    """The table is a route itself, so that the common case takes one line."""

    routes: tuple[Route, ...] = ()
    wait: Pause = 10
    max_age: Positive = 7 * 86400
    flap_wait: Pause = 600
    digest_window: Pause = 300
    send_resolved: bool = True
    resend: Positive = 60
    dashboard: str | None = None
