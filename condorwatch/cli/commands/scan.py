"""`condorwatch scan` reads logs once and prints a report."""

from datetime import tzinfo
from pathlib import Path

import click

from condorwatch.cli.options import json_option, with_settings
from condorwatch.cli.output.page_file import check_page_file, write_page_file
from condorwatch.cli.output.report import print_json, print_report
from condorwatch.cli.pipeline import log_options, read_logs
from condorwatch.consumers.live_state.local_engine import LocalEngines
from condorwatch.schema.alerts import Alert
from condorwatch.settings import Settings

EXIT_ALARM = 1


@click.command("scan")
@log_options
@with_settings("timezone", "name")
@json_option
@click.option(
    "--html",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Also write the dashboard's pages, as one file that needs nothing else.",
)
def command(
    paths: tuple[Path, ...], at: str | None, settings: Settings, as_json: bool, html: Path | None
) -> None:
    """Read logs once and print what went wrong.

    A PATH is a log, a .dag file, a directory, or an export of transitions.
    The exit status is 1 if a warning or worse was raised.
    """
    if html:
        check_page_file(html)
    zone = settings.logs.zone
    engines = LocalEngines(settings.detection, live=False, timelines=bool(html), brief=not html)
    records: list[Alert] = []
    for source, transitions in read_logs(paths, settings, at):
        records += engines.process(source, transitions)
    if html or not as_json:
        engines.refresh()
    if html:
        _save_pages(engines, html, zone)
    if as_json:
        print_json(records)
    else:
        print_report(engines.snapshot, zone)
    if any(record.severity != "info" for record in records):
        raise SystemExit(EXIT_ALARM)


def _save_pages(engines: LocalEngines, target: Path, zone: tzinfo | None) -> None:
    from condorwatch.consumers.dashboard.single_file import SavedPages

    pages = SavedPages(engines.snapshot.view(), zone)
    write_page_file(target, pages.document(engines.recent.explanation, engines.transitions.feed))
