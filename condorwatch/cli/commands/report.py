"""`condorwatch report` prints the totals of a period."""

import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import click

from condorwatch.cli.options import KAFKA, json_option, parse_end, parse_moment, with_settings
from condorwatch.cli.output.page_file import check_page_file, write_page_file
from condorwatch.cli.output.progress import ProgressBar
from condorwatch.cli.output.site_report import print_as_csv, print_as_json, print_tables
from condorwatch.cli.pipeline import LogPath, read_logs
from condorwatch.consumers.alerts.filters import Filter
from condorwatch.consumers.alerts.known_names import fits_run
from condorwatch.consumers.report.from_logs import runs_in
from condorwatch.consumers.report.rows import DIMENSIONS, ORDERS, USUAL_PERIOD, ExampleRun, Report
from condorwatch.consumers.report.summing import read_report, report_of
from condorwatch.consumers.report.wording import explain_command, overview, section_of
from condorwatch.errors import InputError
from condorwatch.settings import Settings
from condorwatch.text import shell_path

ROWS_OF_ONE_TABLE, ROWS_OF_EACH_TABLE = 30, 5  # about a screenful in all


@click.command("report")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=LogPath())
@click.option(
    "--by",
    type=click.Choice(DIMENSIONS, case_sensitive=False),
    help="Print this table alone (default: the top of each; owner for --json and --csv).",
)
@click.option(
    "--sort",
    type=click.Choice(list(ORDERS), case_sensitive=False),
    default="lost",
    help="Order by lost hours (the default), failed attempts, slot hours, unused requests "
    "or the change in lost hours.",
)
@click.option(
    "--since", metavar="TIME", help="The period's start (default: a week before its end)."
)
@click.option("--until", metavar="TIME", help="Its end (default: now). A date includes that day.")
@click.option("--owner", "owners", multiple=True, metavar="NAME", help="Only this user's runs.")
@click.option("--source", "sources", multiple=True, metavar="NAME", help="Only this source's runs.")
@click.option(
    "--limit", type=click.IntRange(0), metavar="N", help="The most rows of a table; 0 for all."
)
@with_settings(*KAFKA, "timezone", "name")
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, for a spreadsheet.")
@click.option(
    "--html",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Also write a page with plots, as one file that needs nothing else.",
)
def command(
    paths: tuple[Path, ...],
    by: str | None,
    sort: str,
    since: str | None,
    until: str | None,
    owners: tuple[str, ...],
    sources: tuple[str, ...],
    limit: int | None,
    settings: Settings,
    as_json: bool,
    as_csv: bool,
    html: Path | None,
) -> None:
    """Print what failed in a period, what it cost, and who requests more than they use.

    It reads the site's past runs from Kafka. With a PATH, which is a log, a .dag file or a
    directory, it reads those logs instead, and the default period is all that they cover.
    """
    if as_json and as_csv:
        raise click.UsageError("Give either --json or --csv.")
    if html:
        check_page_file(html)
    zone = settings.logs.zone
    start = None if since is None else parse_moment(since, zone)
    end = None if until is None else parse_end(until, zone)
    if start and start > (end or datetime.now(UTC)):
        raise InputError(f"--since is later than {'--until' if end else 'now'}.")
    by = by or ("owner" if as_json or as_csv else None)
    dimensions = (by,) if by and not html else DIMENSIONS
    if paths:
        report = _from_logs(paths, settings, start, end, dimensions, owners, sources)
    else:
        end = end or datetime.now(UTC)
        with ProgressBar("Reading past runs") as bar:
            report = read_report(
                settings.kafka,
                start or end - USUAL_PERIOD,
                end,
                dimensions,
                owners=owners,
                sources=sources,
                progress=bar.update,
            )
    command_for = partial(_explain_command, paths)
    if html:
        from condorwatch.consumers.dashboard.report_page import SavedReport

        write_page_file(html, SavedReport(zone).document(report, command_for))
    if not by:
        most = ROWS_OF_EACH_TABLE if limit is None else limit or sys.maxsize
        print_tables(report, overview(report, sort), most, zone, command_for)
        return
    section = section_of(report, by, sort)
    chosen = section._replace(rows=section.rows[: limit or None])
    if as_json:
        print_as_json(report, chosen, command_for)
    elif as_csv:
        print_as_csv(chosen, command_for)
    else:
        most = ROWS_OF_ONE_TABLE if limit is None else limit or sys.maxsize
        print_tables(report, [section], most, zone, command_for)


def _from_logs(
    paths: Sequence[Path],
    settings: Settings,
    start: datetime | None,
    end: datetime | None,
    dimensions: Sequence[str],
    owners: Sequence[str],
    sources: Sequence[str],
) -> Report:
    wanted = Filter(owners=tuple(owners), sources=tuple(sources))
    found = runs_in(read_logs(paths, settings, None), settings.detection)
    runs = [run for run in found if fits_run(wanted, run)]
    now = datetime.now(UTC)
    end = end or max([run.time for run in runs] + ([now] if start else []), default=now)
    start = start or min([end, *(min(run.started, run.time) for run in runs)])
    return report_of(runs, start, end, dimensions)


def _explain_command(paths: Sequence[Path], example: ExampleRun) -> str:
    """With the options that were given, since a run's id depends on its source and its start."""
    given = click.get_current_context().params
    names = ("config", "timezone", "name") if paths else ("config", *KAFKA)
    options = [("logs", path) for path in paths] + [(n, given[n]) for n in names if given[n]]
    words = "".join(f" --{name} {shell_path(str(value))}" for name, value in options)
    return explain_command(example) + words
