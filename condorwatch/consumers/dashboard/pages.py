"""The pages, as HTML."""

from collections.abc import Sequence
from datetime import UTC, datetime, tzinfo
from functools import cached_property
from typing import Any
from urllib.parse import quote, urlencode

from markupsafe import Markup

from condorwatch import usage_text
from condorwatch.consumers.attempts import describe_facts
from condorwatch.consumers.dashboard.assets import SERVED
from condorwatch.consumers.dashboard.job_pages import (
    FACETS,
    PAGE_ROWS,
    JobDetails,
    JobListing,
    JobSearch,
    error_line,
)
from condorwatch.consumers.dashboard.names import WorkflowNames
from condorwatch.consumers.dashboard.plots.drawing import Mark
from condorwatch.consumers.dashboard.plots.progress import progress_plot
from condorwatch.consumers.dashboard.plots.rates import RatePlots, rate_plots
from condorwatch.consumers.dashboard.plots.run_times import run_time_plot
from condorwatch.consumers.dashboard.plots.type_timelines import timeline_plot
from condorwatch.consumers.dashboard.rendering import TEMPLATES
from condorwatch.consumers.dashboard.search import Search
from condorwatch.consumers.dashboard.site_page import SiteListing, verdict
from condorwatch.consumers.dashboard.workflow_page import WorkflowListing
from condorwatch.consumers.explain.timeline import Explanation
from condorwatch.consumers.finish_text import finish_in_words, stale_time
from condorwatch.consumers.freshness import why_stale
from condorwatch.consumers.live_state.snapshot import View, workflow_key
from condorwatch.consumers.live_state.workflow_jobs import WorkflowJobs, job_key
from condorwatch.schema.alerts import Alert
from condorwatch.schema.status import RATE_WINDOWS, WorkflowStatus
from condorwatch.text import printable

_MOST_MARKS = 100  # alerts on a plot; more would hide the lines
_ABOUT_RUN_TIMES = {"job_slow", "job_unusual", "time_limit"}  # kinds and causes
_FUNCTIONS = {
    "describe_facts": describe_facts,
    "error_line": error_line,
    "job_key": job_key,
    "lines": lambda lines: Markup("\n").join(map(printable, lines)),
    "words": usage_text,
}


class Pages:
    """The pages of one view. Their links are relative, so a proxy may put them under any path."""

    saved = False
    home = "./"
    assets = SERVED

    def __init__(self, view: View, zone: tzinfo | None) -> None:
        self.view = view
        self.now = datetime.now(UTC)
        self.zone = zone

    def site(self, search: Search) -> str:
        listing = SiteListing(self.view, search, saved=self.saved)
        return self.render(
            "site.html",
            search=search,
            listing=listing,
            verdict=verdict(self.view, listing.open, saved=self.saved),
        )

    def workflow(
        self, workflow: WorkflowStatus, jobs: WorkflowJobs | None = None, note: str = ""
    ) -> str:
        """`note` says why the jobs could not be read, here and on their own pages."""
        listing = WorkflowListing(self.view, workflow)
        return self.render(
            "workflow.html",
            workflow=workflow,
            listing=listing,
            health="live" if self.saved else self.view.health.get(workflow.source, "live"),
            rates=self._rate_plots(workflow, listing.alerts),
            windows=RATE_WINDOWS,
            run_times=run_time_plot(workflow.types),
            progress=progress_plot(workflow, self.zone),
            finish=finish_in_words(workflow, self.zone),
            as_of=stale_time(workflow, self.zone),
            timelines=jobs and timeline_plot(jobs, self.zone),
            jobs=jobs,
            note=note,
        )

    def jobs(
        self, workflow: WorkflowStatus, jobs: WorkflowJobs | None, search: JobSearch, note: str = ""
    ) -> str:
        return self.render(
            "jobs.html",
            workflow=workflow,
            jobs=jobs,
            note=note,
            search=search,
            facets=FACETS,
            listing=JobListing(jobs, search) if jobs and jobs.rows else None,
        )

    def job(
        self, workflow: WorkflowStatus, jobs: WorkflowJobs | None, key: str, note: str = ""
    ) -> str:
        row = jobs.by_key.get(key) if jobs else None
        name = f"Job {row.job if row else key}"
        if row and row.node:
            name = f"Node {row.node}" + (f", job {row.job}" if row.job else "")
        return self.render(
            "job.html",
            workflow=workflow,
            jobs=jobs,
            note=note,
            name=name,
            row=row,
            most=PAGE_ROWS,
            details=jobs and row and JobDetails(self.view, workflow, jobs, row),
        )

    def alert(self, history: list[Alert], explanation: Explanation | None, note: str = "") -> str:
        """`note` says why there is no explanation."""
        visible = self.view.alerts
        found = explanation.related if explanation else []
        related = [
            (each.relation, visible[each.alert.id]) for each in found if each.alert.id in visible
        ]
        alert, run_times, rates = history[-1], None, None
        if workflow := self._workflow_of(alert):
            if _ABOUT_RUN_TIMES & {alert.kind, alert.cause}:
                name = alert.evidence.get("type")
                run_times = run_time_plot(each for each in workflow.types if each.type == name)
            rates = None if run_times else self._rate_plots(workflow, [alert])
        return self.render(
            "alert.html",
            alert=alert,
            history=history,
            explanation=explanation,
            note=note,
            related=related,
            run_times=run_times,
            rates=rates,
        )

    def refusal(self, text: str) -> str:
        return self.render("refusal.html", text=text)

    def alert_link(self, alert: Alert) -> str | None:
        return "alert?" + urlencode({"id": alert.id})

    def workflow_link(self, key: tuple[str, str] | None) -> str | None:
        if key is None or key not in self.view.workflows:
            return None
        return "workflow?" + urlencode({"source": key[0], "id": key[1]})

    def jobs_link(self, workflow: WorkflowStatus, **search: object) -> str | None:
        chosen = {name: value for name, value in search.items() if value}
        return "jobs?" + urlencode({"source": workflow.source, "id": workflow.id, **chosen})

    def job_link(self, workflow: tuple[str, str] | None, key: str) -> str | None:
        if workflow is None or workflow not in self.view.workflows:
            return None
        return "job?" + urlencode({"source": workflow[0], "id": workflow[1], "job": key})

    def key(self, *parts: str) -> str | None:
        """The id by which an update knows an element again, wherever it has moved to."""
        return quote("-".join(parts), safe="", errors="replace")

    @cached_property
    def names(self) -> WorkflowNames:
        return WorkflowNames(self.view.workflows.values())

    def workflow_name(self, alert: Alert) -> str:
        if workflow := self._workflow_of(alert):
            return self.names.full(workflow)
        return alert.workflow.name if alert.workflow else ""

    def why_stale(self, alert: Alert) -> str:
        return "" if self.saved else why_stale(alert, self.view.health)

    def clock(self, moment: datetime, form: str = "%b %d, %H:%M:%S") -> str:
        return f"{moment.astimezone(self.zone):{form}}"

    def _workflow_of(self, alert: Alert) -> WorkflowStatus | None:
        key = workflow_key(alert)
        return self.view.workflows.get(key) if key else None

    def _rate_plots(self, workflow: WorkflowStatus, alerts: Sequence[Alert]) -> RatePlots | None:
        marks = [
            Mark(
                each.started.timestamp(),
                0,
                each.severity,
                each.summary,
                self.alert_link(each),
                self.key("mark", each.id),
            )
            for each in alerts[:_MOST_MARKS]
        ]
        return rate_plots(workflow, marks, self.zone)

    def render(self, template: str, **values: Any) -> str:
        return TEMPLATES.get_template(template).render(
            _FUNCTIONS, pages=self, view=self.view, **values
        )
