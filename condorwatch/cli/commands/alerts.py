"""`condorwatch alerts` prints the alerts topic."""

import signal
import sys
from collections.abc import Iterable
from contextlib import closing
from datetime import datetime
from threading import Thread

import click
import orjson

from condorwatch.broker.workers import find_workers
from condorwatch.cli.known_workflows import FilterCheck
from condorwatch.cli.main import EXIT_PIPE_CLOSED
from condorwatch.cli.options import (
    KAFKA,
    filter_options,
    json_option,
    period_options,
    with_settings,
)
from condorwatch.cli.output.old_data import read_health, warn_of_sources, warn_of_workers
from condorwatch.cli.output.report import print_alert, print_json, print_open, reader_has_gone
from condorwatch.consumers.alerts.acknowledgements import (
    CurrentKnownProblems,
    KnownProblems,
    known_line,
    read_known_problems,
)
from condorwatch.consumers.alerts.filters import Filter, Period, worst_first
from condorwatch.consumers.alerts.newest import marked_if_stale, read_newest
from condorwatch.consumers.alerts.open import OpenAlertsReader
from condorwatch.consumers.alerts.subscribe import Subscription
from condorwatch.consumers.freshness import Health, why_stale
from condorwatch.errors import InputError
from condorwatch.schema.acknowledgements import Acknowledgement
from condorwatch.schema.alerts import Alert
from condorwatch.settings import Settings
from condorwatch.settings.kafka import KafkaSettings


@click.command()
@click.option("--follow", "-f", is_flag=True, help="Print every record, and go on as they come.")
@period_options
@click.option("--all", "every_record", is_flag=True, help="Print every revision of each alert.")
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
    until: datetime | None,
    every_record: bool,
    only_open: bool,
    group: str | None,
    as_json: bool,
) -> None:
    """Print each alert once, in its newest state.

    With --all, --json, --follow or --group, it prints a record for each change to each alert.
    """
    if only_open and group:
        raise InputError("--open reads the whole topic, so it cannot resume with --group.")
    if only_open and every_record:
        raise InputError("--open prints only the newest records, so it cannot go with --all.")
    if until and (follow or only_open or group):
        raise InputError("--until cannot go with --follow, --open or --group, which read on.")
    if follow:
        _stop_with_reader()
    check = FilterCheck(settings.kafka, wanted)
    kafka, wanted = settings.kafka, check.with_clusters()
    if only_open:
        _print_open(kafka, check, since, follow, as_json)
        return
    if follow:
        check.warn_of_unknown_names()
    if every_record or as_json or follow or group:
        printed = _print(kafka, Subscription(kafka, wanted, group, since, follow, until), as_json)
    else:
        printed = _print_newest(kafka, wanted, Period.between(since, until))
    if not (printed or check.warn_of_unknown_names() or as_json):
        click.echo("No alerts.")


def _print_newest(kafka: KafkaSettings, wanted: Filter, period: Period) -> bool:
    """What is open comes last, where it stays in view. Returns whether there was any alert."""
    chosen, all_firing = read_newest(kafka, wanted, period)
    if not chosen:
        return False
    for alert in sorted(chosen, key=lambda each: each.started):
        if alert.status == "resolved":
            print_alert(alert)
    firing = sorted((each for each in chosen if each.status == "firing"), key=worst_first)
    workers = find_workers(kafka)
    health = read_health(kafka, all_firing, workers)
    _print_for_people(firing, read_known_problems(kafka), health)
    warn_of_sources(health, firing, wanted)
    warn_of_workers(kafka, workers, follow=False)
    return True


def _print_open(
    kafka: KafkaSettings, check: FilterCheck, since: datetime | None, follow: bool, as_json: bool
) -> None:
    wanted = check.with_clusters()
    with closing(OpenAlertsReader(kafka, wanted, since, wait=follow)) as alerts:
        workers = find_workers(kafka)
        health, shown = read_health(kafka, alerts.unfiltered(), workers), alerts.wanted()
        unknown = not shown and check.warn_of_unknown_names()
        known = read_known_problems(kafka)
        if as_json:
            print_json(_with_acknowledgement(value, known.of(alert)) for alert, value in shown)
        elif shown:
            _print_for_people([alert for alert, _ in shown], known, health)
        elif not (unknown or follow):
            click.echo("No open alerts.")
        warn_of_sources(health, [alert for alert, _ in shown], wanted)
        warn_of_workers(kafka, workers, follow)
        if follow:
            _print(kafka, alerts.changes(), as_json)


def _with_acknowledgement(value: bytes, acknowledgement: Acknowledgement | None) -> object:
    return orjson.loads(value) | ({"acknowledgement": acknowledgement} if acknowledgement else {})


def _print_for_people(firing: list[Alert], known: KnownProblems, health: dict[str, Health]) -> None:
    """An acknowledged alert takes one line, and does not count as an open problem."""
    stale = {alert.id for alert in firing if why_stale(alert, health)}
    firing = [marked_if_stale(alert, health) for alert in firing]
    acknowledged = {alert.id: found for alert in firing if (found := known.of(alert))}
    print_open([alert for alert in firing if alert.id not in acknowledged], stale)
    for alert in firing:
        if found := acknowledged.get(alert.id):
            click.echo(known_line(alert, found))


def _print(kafka: KafkaSettings, records: Iterable[tuple[Alert, bytes]], as_json: bool) -> bool:
    """Whether there was anything to print."""
    printed, known = False, CurrentKnownProblems(kafka)
    for alert, value in records:
        printed, acknowledgement = True, known.of(alert)
        if as_json:
            print_json([_with_acknowledgement(value, acknowledgement)])
        elif acknowledgement:
            click.echo(f"{known_line(alert, acknowledgement)}\n")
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
