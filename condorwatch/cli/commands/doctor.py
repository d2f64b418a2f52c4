"""`condorwatch doctor` checks the set-up."""

from itertools import chain
from pathlib import Path

import click

from condorwatch.cli.checks.access_point import check_access_point
from condorwatch.cli.checks.cluster import check_cluster
from condorwatch.cli.checks.finding import CheckResult
from condorwatch.cli.options import KAFKA, json_option, with_settings
from condorwatch.cli.output.report import print_json
from condorwatch.settings import Settings
from condorwatch.text import printable

_COLOURS = {"ok": "green", "skipped": None, "warning": "yellow", "failed": "red"}


@click.command("doctor")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))
@click.option("--create-topics", is_flag=True, help="First create the topics that are missing.")
@json_option
@with_settings(*KAFKA, "timezone")
def command(
    settings: Settings, paths: tuple[Path, ...], create_topics: bool, as_json: bool
) -> None:
    """Check the set-up and say what to fix.

    Run it as the shipper's user, with the shipper's settings and PATHs. The exit status is 0 if
    no check failed, 3 if Kafka or the schedd could not be used, and otherwise 2.
    """
    status = 0
    for finding in chain(
        check_cluster(settings.kafka, create_topics), check_access_point(paths, settings)
    ):
        status = max(status, finding.exit_status)
        if as_json:
            print_json([finding])
        else:
            _print(finding)
    click.get_current_context().exit(status)


def _print(finding: CheckResult) -> None:
    status = click.style(f"{finding.status:<8}", fg=_COLOURS[finding.status])
    click.echo(f"{status} {finding.check:<10} {printable(finding.summary)}")
    if finding.advice:
        click.echo(f"{'':<20}{printable(finding.advice)}")
