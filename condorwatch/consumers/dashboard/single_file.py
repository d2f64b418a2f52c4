"""All the pages as one file that needs nothing else."""

from collections.abc import Callable
from datetime import tzinfo

from markupsafe import Markup

from condorwatch.consumers.dashboard.assets import SAVED
from condorwatch.consumers.dashboard.job_pages import PAGE_ROWS, JobSearch
from condorwatch.consumers.dashboard.pages import Pages
from condorwatch.consumers.dashboard.past_pages import saved_past_pages
from condorwatch.consumers.dashboard.search import FIRST_ROWS, Search
from condorwatch.consumers.explain.timeline import Explanation
from condorwatch.consumers.live_state.kept_transitions import OpenFeed, no_feed
from condorwatch.consumers.live_state.snapshot import View
from condorwatch.consumers.live_state.workflow_jobs import WorkflowJobs, job_key
from condorwatch.schema.alerts import Alert
from condorwatch.schema.ids import stable_id
from condorwatch.schema.status import WorkflowStatus

# This many workflows and as many alerts get a page, since the file must stay small enough to mail.
MOST_PAGES = 100
_MOST_JOB_PAGES = 300  # shared equally among those workflows, for their worst jobs


class SavedPages(Pages):
    """The pages for `scan --html`, linked by anchors within one document."""

    saved = True
    home = "#site"
    assets = SAVED

    def __init__(self, view: View, zone: tzinfo | None) -> None:
        super().__init__(view, zone)
        self._workflows = {(each.source, each.id): each for each in view.ranked[:MOST_PAGES]}
        self._alerts = {alert.id for alert in (view.firing + view.resolved)[:MOST_PAGES]}
        self._jobs: set[tuple[str, ...]] = set()

    def alert_link(self, alert: Alert) -> str | None:
        return f"#alert-{alert.id}" if alert.id in self._alerts else None

    def workflow_link(self, key: tuple[str, str] | None) -> str | None:
        return f"#workflow-{stable_id(key)}" if key in self._workflows else None

    def jobs_link(self, workflow: WorkflowStatus, **search: object) -> str | None:
        return f"#jobs-{stable_id(workflow.source, workflow.id)}"

    def job_link(self, workflow: tuple[str, str] | None, key: str) -> str | None:
        job = (*(workflow or ()), key)
        return f"#job-{stable_id(job)}" if job in self._jobs else None

    def key(self, *parts: str) -> None:
        """Nothing is updated, and an id would be repeated from page to page."""

    def document(self, explain: Callable[[str], Explanation], open_feed: OpenFeed = no_feed) -> str:
        sections: dict[str | None, str] = {}
        for workflow in self._workflows.values():
            sections |= self._pages_of(workflow, WorkflowJobs(workflow, open_feed))
        for explanation in map(explain, sorted(self._alerts)):
            sections[self.alert_link(explanation.alert)] = self.alert(
                explanation.records, explanation
            )
        sections.update(saved_past_pages(self).items())
        rows = len(self.view.workflows) + len(self.view.alerts) + len(self.view.sources)
        sections[self.home] = self.site(Search(rows=dict.fromkeys(FIRST_ROWS, rows)))
        return self.render(
            "saved.html",
            sections={link: Markup(html) for link, html in sections.items()},
            most_pages=MOST_PAGES,
        )

    def _pages_of(self, workflow: WorkflowStatus, jobs: WorkflowJobs) -> dict[str | None, str]:
        place = workflow.source, workflow.id
        share = min(PAGE_ROWS, _MOST_JOB_PAGES // len(self._workflows))
        keys = [job_key(row) for row in jobs.rows[:share]]
        self._jobs.update((*place, key) for key in keys)
        return {
            self.workflow_link(place): self.workflow(workflow, jobs),
            self.jobs_link(workflow): self.jobs(workflow, jobs, JobSearch({})),
            **{self.job_link(place, key): self.job(workflow, jobs, key) for key in keys},
        }
