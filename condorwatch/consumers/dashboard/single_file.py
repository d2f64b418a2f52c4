"""All the pages as one file that needs nothing else."""

from collections.abc import Callable
from datetime import tzinfo

from markupsafe import Markup

from condorwatch.consumers.dashboard.assets import SAVED
from condorwatch.consumers.dashboard.pages import Pages
from condorwatch.consumers.dashboard.search import FIRST_ROWS, Search
from condorwatch.consumers.explain.timeline import Explanation
from condorwatch.consumers.live_state.snapshot import View
from condorwatch.schema.alerts import Alert
from condorwatch.schema.ids import stable_id

# This many workflows and as many alerts get a page, since the file must stay small enough to mail.
MOST_PAGES = 100


class SavedPages(Pages):
    """The pages for `scan --html`, linked by anchors within one document."""

    saved = True
    home = "#site"
    assets = SAVED

    def __init__(self, view: View, zone: tzinfo | None) -> None:
        super().__init__(view, zone)
        self._workflows = {(each.source, each.id): each for each in view.ranked[:MOST_PAGES]}
        self._alerts = {alert.id for alert in (view.firing + view.resolved)[:MOST_PAGES]}

    def alert_link(self, alert: Alert) -> str | None:
        return f"#alert-{alert.id}" if alert.id in self._alerts else None

    def workflow_link(self, key: tuple[str, str] | None) -> str | None:
        return f"#workflow-{stable_id(key)}" if key in self._workflows else None

    def key(self, *parts: str) -> None:
        """Nothing is updated, and an id would be repeated from page to page."""

    def document(self, explain: Callable[[str], Explanation]) -> str:
        sections = {
            self.workflow_link(key): self.workflow(workflow)
            for key, workflow in self._workflows.items()
        }
        for explanation in map(explain, sorted(self._alerts)):
            sections[self.alert_link(explanation.alert)] = self.alert(
                explanation.records, explanation
            )
        rows = len(self.view.workflows) + len(self.view.alerts) + len(self.view.sources)
        sections[self.home] = self.site(Search(rows=dict.fromkeys(FIRST_ROWS, rows)))
        return self._render(
            "saved.html",
            sections={link: Markup(html) for link, html in sections.items()},
            most_pages=MOST_PAGES,
        )
