"""A report as HTML, for the dashboard and for `report --html`."""

from collections.abc import Callable
from datetime import tzinfo

from markupsafe import Markup

from condorwatch.consumers.dashboard.assets import SAVED
from condorwatch.consumers.dashboard.pages import Pages
from condorwatch.consumers.dashboard.plots.hours import hours_plot
from condorwatch.consumers.dashboard.rendering import TEMPLATES
from condorwatch.consumers.live_state.snapshot import View
from condorwatch.consumers.report import wording
from condorwatch.consumers.report.rows import ORDERS, ExampleRun, Report

FIRST_ROWS, MOST_ROWS = 10, 200  # of a table; those past the first are folded away


def report_body(
    report: Report,
    zone: tzinfo | None,
    link: Callable[[ExampleRun], str | None] = lambda example: None,
    command: Callable[[ExampleRun], str] = wording.explain_command,
) -> Markup:
    """An example is a link if it has one, and otherwise shows the command that explains it."""
    html = TEMPLATES.get_template("report_body.html").render(
        report=report,
        zone=zone,
        wording=wording,
        orders=ORDERS,
        plot=hours_plot(report, zone),
        link=link,
        command=command,
        first_rows=FIRST_ROWS,
        most_rows=MOST_ROWS,
    )
    return Markup(html)


class SavedReport(Pages):
    """The page of `report --html`."""

    saved = True
    home = "#"
    assets = SAVED

    def __init__(self, zone: tzinfo | None) -> None:
        super().__init__(View(None, {}, {}, []), zone)

    def document(self, report: Report, command: Callable[[ExampleRun], str]) -> str:
        body = report_body(report, self.zone, command=command)
        return self.render("saved_report.html", body=body)
