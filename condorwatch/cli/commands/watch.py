"""`condorwatch watch` follows logs and raises alerts, all in one process."""

import os
import secrets
import sys
import time
from contextlib import closing
from datetime import tzinfo
from pathlib import Path
from threading import Event

import click
from msgspec.structs import replace

from condorwatch.cli.options import json_option, port_option, with_settings
from condorwatch.cli.output.displays import JsonDisplay, LineDisplay, TableDisplay
from condorwatch.cli.pipeline import LogPath
from condorwatch.consumers.live_state.local_engine import LocalEngines
from condorwatch.consumers.notify.dispatcher import Dispatcher
from condorwatch.consumers.notify.run_observer import RunObserver
from condorwatch.monitoring.process import start_logging, stop_event
from condorwatch.producers.collector import Collector
from condorwatch.settings import Settings
from condorwatch.settings.dashboard import DashboardSettings

_REFRESH_S = 1  # the display shows whole seconds


@click.command("watch")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=LogPath())
@with_settings("timezone", "name", "state_dir")
@json_option
@click.option("--web", is_flag=True, help="Also serve the dashboard's pages; --port implies it.")
@port_option
def command(
    paths: tuple[Path, ...], settings: Settings, as_json: bool, web: bool, port: int | None
) -> None:
    """Follow logs live, without Kafka, and notify as the settings say.

    A PATH is a log, a .dag file or a directory, which need not have a log yet. With none,
    HTCondor is asked for the logs.
    """
    start_logging()
    zone, web = settings.logs.zone, web or port is not None
    with (
        closing(Collector(paths, settings, await_logs=True)) as collector,
        closing(Dispatcher(settings)) as notifier,
    ):
        observer = RunObserver(notifier)
        engines = LocalEngines(settings.detection, live=True, timelines=web, observer=observer)
        footnote = "Ctrl-C stops, and prints the full report."
        if web:
            pages = settings.dashboard if port is None else replace(settings.dashboard, port=port)
            footnote = f"The dashboard is at {_serve(pages, engines, zone)}"
            click.echo(footnote, err=True)
        if as_json:
            display = JsonDisplay(engines.snapshot, zone)
        elif sys.stdout.isatty() and os.environ.get("TERM") != "dumb":
            display = TableDisplay(engines.snapshot, zone, footnote)
        else:
            display = LineDisplay(engines.snapshot, zone)
        with closing(display):
            _follow(settings, collector, engines, notifier, display, stop_event())


def _serve(settings: DashboardSettings, engines: LocalEngines, zone: tzinfo | None) -> str:
    """Returns the address to open."""
    from condorwatch.consumers.dashboard.server import Server

    query = ""
    if not (settings.token or settings.token_file or settings.trusted_proxies):
        # An access point's loopback is open to all its users, and the pages quote private files.
        settings = replace(settings, token=secrets.token_urlsafe(16))
        query = f"?token={settings.token}"
    explain, feed = engines.recent.explanation, engines.transitions.feed
    return Server(settings, engines.snapshot, explain, zone, open_feed=feed).url + query


def _follow(
    settings: Settings,
    collector: Collector,
    engines: LocalEngines,
    notifier: Dispatcher,
    display: JsonDisplay,
    stop: Event,
) -> None:
    refreshed = 0.0

    def refresh(notice: str) -> None:
        nonlocal refreshed
        if time.monotonic() - refreshed >= _REFRESH_S:
            engines.snapshot.set_notice("watch", notice or notifier.problem() or "")
            engines.refresh()
            display.refresh()
            refreshed = time.monotonic()

    while not stop.wait(settings.ship.poll_interval):
        began = time.monotonic()
        for transitions in collector.poll():
            records = engines.process(settings.ship.source, transitions)
            for record in records:
                notifier.offer(record)
            display.announce(records)
            if stop.is_set():
                break
            if time.monotonic() - began > _REFRESH_S:
                done, total = collector.progress
                refresh(f"Reading the logs: {done / max(1, total):.0%}")
        refresh("")
    engines.refresh()
