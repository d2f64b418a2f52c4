"""`condorwatch alerts` prints the alerts topic."""

import signal
import sys
from collections.abc import Iterable
from contextlib import closing
from datetime import datetime
from threading import Thread

import click
import orjson
from msgspec.structs import replace

from condorwatch.broker.workers import find_workers
from condorwatch.cli.known_workflows import resolve_clusters, warn_of_unknown_names
from condorwatch.cli.main import EXIT_PIPE_CLOSED
from condorwatch.cli.options import KAFKA, filter_options, json_option, parse_moment, with_settings
from condorwatch.cli.output.old_data import read_health, warn_of_sources, warn_of_workers
from condorwatch.cli.output.report import print_alert, print_json, print_open, reader_has_gone
from condorwatch.consumers.alerts.acknowledgements import (
    KnownProblems,
    in_words,
    read_known_problems,
)
from condorwatch.consumers.alerts.filters import Filter
from condorwatch.consumers.alerts.grouping import place_of
from condorwatch.consumers.alerts.open import OpenAlertsReader
from condorwatch.consumers.alerts.subscribe import Subscription
from condorwatch.consumers.freshness import why_stale
from condorwatch.errors import InputError
from condorwatch.schema.acknowledgements import Acknowledgement
from condorwatch.schema.alerts import Alert
from condorwatch.settings import Settings
from condorwatch.settings.kafka import KafkaSettings
from condorwatch.text import printable


@click.command()
@click.option("--follow", "-f", is_flag=True, help="Go on printing records as they come.")
@click.option("--since", type=parse_moment, metavar="TIME", help="2h, 7d or an ISO time.")
@click.option("--open", "only_open", is_flag=True, help="Only what is firing now, worst first.")
@click.option("--group", metavar="NAME", help="Resume where this consumer group stopped.")
@filter_options
@json_option
@with_settings(*KAFKA)
def command(
    settings: Settings,
    wanted: Filter,
    follow: bool,
    since: datetime | None,
    only_open: bool,
    group: str | None,
    as_json: bool,
) -> None:
    """Print the alerts topic from its start: a record for each change to each alert."""
    if only_open and group:
        raise InputError("--open reads the whole topic, so it cannot resume with --group.")
    if follow:
        _stop_with_reader()
    kafka, wanted = settings.kafka, resolve_clusters(settings.kafka, wanted)
    if only_open:
        _print_open(kafka, wanted, since, follow, as_json)
        return
    if follow:
        warn_of_unknown_names(kafka, wanted)
    printed = _print(Subscription(kafka, wanted, group, since, follow), as_json)
    if not (printed or warn_of_unknown_names(kafka, wanted) or as_json):
        click.echo("No alerts.")


def _print_open(
    kafka: KafkaSettings, wanted: Filter, since: datetime | None, follow: bool, as_json: bool
) -> None:
    with closing(OpenAlertsReader(kafka, wanted, since, wait=follow)) as alerts:
        workers = find_workers(kafka)
        health, shown = read_health(kafka, alerts.unfiltered(), workers), alerts.wanted()
        marked = [(_marked(alert, why_stale(alert, health)), value) for alert, value in shown]
        unknown = not shown and warn_of_unknown_names(kafka, wanted)
        known = read_known_problems(kafka)
        if as_json:
            print_json(_with_acknowledgement(value, known.of(alert)) for alert, value in shown)
        elif shown:
            _print_for_people([alert for alert, _ in marked], known)
        elif not (unknown or follow):
            click.echo("No open alerts.")
        warn_of_sources(health, [alert for alert, _ in shown], wanted)
        warn_of_workers(kafka, workers, follow)
        if follow:
            _print(alerts.changes(), as_json)


def _with_acknowledgement(value: bytes, acknowledgement: Acknowledgement | None) -> object:
    return orjson.loads(value) | ({"acknowledgement": acknowledgement} if acknowledgement else {})


def _print_for_people(firing: list[Alert], known: KnownProblems) -> None:
    """An acknowledged alert takes one line, and does not count as an open problem."""
    acknowledged = {alert.id: found for alert in firing if (found := known.of(alert))}
    print_open([alert for alert in firing if alert.id not in acknowledged])
    for alert in firing:
        if found := acknowledged.get(alert.id):
            what = printable(f"{place_of(alert)}: {alert.summary}")
            click.echo(f"Known: {what} ({printable(alert.id)}), {in_words(found)}")


def _marked(alert: Alert, stale: str) -> Alert:
    return replace(alert, summary=f"{alert.summary} (stale: {stale})") if stale else alert


def _print(records: Iterable[tuple[Alert, bytes]], as_json: bool) -> bool:
    """Whether there was anything to print."""
    printed = False
    for alert, value in records:
        printed = True
        if as_json:
            print_json([orjson.loads(value)])
        else:
            print_alert(alert)
    return printed


def _stop_with_reader() -> None:
    """Exits when the pipe closes. Otherwise `| head` would wait for the next alert."""

    def wait() -> None:
        if reader_has_gone(wait_ms=None):
            signal.raise_signal(signal.SIGUSR1)

    signal.signal(signal.SIGUSR1, lambda *_: sys.exit(EXIT_PIPE_CLOSED))
    Thread(target=wait, daemon=True).start()
