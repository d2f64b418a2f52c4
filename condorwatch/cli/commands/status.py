"""`condorwatch status` shows how a user's work stands."""

import time

import click

from condorwatch.cli.chosen_work import ChosenWork, work_argument
from condorwatch.cli.options import json_option, parse_moment, with_settings
from condorwatch.cli.output.report import print_json
from condorwatch.cli.output.status_screen import StatusScreen
from condorwatch.cli.pipeline import at_option
from condorwatch.schema.runs import row_of
from condorwatch.settings import Settings
from condorwatch.text import duration


@click.command("status")
@work_argument
@click.option("-l", "--long", "in_full", is_flag=True, help="Show every workflow in full.")
@click.option(
    "--all-users", "-allusers", "-all", is_flag=True, help="With no PATH, show everyone's work."
)
@click.option(
    "--since",
    metavar="TIME",
    default="1d",
    help="With no PATH, also show the work that has ended since then (default: 1d).",
)
@at_option
@with_settings("timezone", "name")
@json_option
def command(
    words: tuple[str, ...],
    in_full: bool,
    all_users: bool,
    since: str,
    at: str | None,
    settings: Settings,
    as_json: bool,
) -> None:
    """Show progress, finish times, open problems and what to request.

    With no argument, it shows your own work on this access point. A PATH is a log, a .dag file
    or a directory. As with condor_q, you can also name a cluster, a job, a user or a batch.
    """
    zone = settings.logs.zone
    look_back = max(0.0, time.time() - parse_moment(since, zone).timestamp())
    work = ChosenWork.given(words, settings).with_discovery(
        look_back=look_back, all_users=all_users or settings.discovery.all_users
    )
    work, view = work.read(at)
    workflows = work.among(view.ranked)
    if as_json:
        print_json(map(row_of, workflows))
    elif workflows:
        StatusScreen(workflows, view, zone, in_full=in_full, whole_site=not work.names).print()
    elif work.paths:
        click.echo("These logs have no jobs" + (" of that user." if work.names else "."))
    else:
        click.echo(
            f"No work is in the queue, and none has ended in the last {duration(look_back)}."
        )
