"""`condorwatch ship` publishes transitions to Kafka."""

import os
from pathlib import Path

import click
from msgspec.structs import replace

from condorwatch.cli.options import KAFKA, with_settings
from condorwatch.cli.output.progress import ProgressBar
from condorwatch.cli.pipeline import LogPath
from condorwatch.monitoring.process import start_logging, stop_event
from condorwatch.producers.access.users import user_name
from condorwatch.producers.shipper.shipper import Shipper
from condorwatch.settings import Settings
from condorwatch.settings.load import load_settings
from condorwatch.text import plural


@click.command("ship")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=LogPath())
@click.option(
    "--once",
    is_flag=True,
    help="Stop when caught up, and close the source, whose name is USER@HOST without --name.",
)
@with_settings(*KAFKA, "name", "state_dir", "timezone")
def command(settings: Settings, paths: tuple[Path, ...], once: bool) -> None:
    """Publish this access point's transitions to Kafka.

    A PATH is a log, a .dag file or a directory. With none, the shipper asks HTCondor for every
    workflow on this access point that it may read.
    """
    start_logging()
    if _may_be_the_access_points(settings.ship.name, once):
        # Under that name it would close the access point's own source, or hide its silence.
        name = f"{user_name(os.geteuid())}@{settings.ship.source}"
        settings = replace(settings, ship=replace(settings.ship, name=name))
    shipper = Shipper(paths, settings, stop_event())
    if not once or settings.monitoring.port:
        _monitor(shipper, settings)
    if not once:
        shipper.follow()
        return
    with ProgressBar("Shipping logs") as bar:
        shipment = shipper.ship_once(bar.update)
    if not shipment:
        raise KeyboardInterrupt
    sent = plural(shipment.send_buffer.sent_transitions, "transition")
    damaged = shipment.collector.damaged
    skipped = f", and skipped {plural(damaged, 'damaged event')}" if damaged else ""
    click.echo(
        f"Shipped {sent} as {settings.ship.source} to {shipper.connection.topic}{skipped}.",
        err=True,
    )


def _may_be_the_access_points(name: str | None, once: bool) -> bool:
    """Whether the source's name is one that the site's shipper may be using."""
    if name is None:
        return once or os.geteuid() != 0
    if not once or "@" in name:
        return False
    # Users pass the site's settings file to reach Kafka, so its name was not chosen for this run.
    option = click.get_current_context().params["name"]
    return load_settings(options={"ship.name": option}).ship.name is None


def _monitor(shipper: Shipper, settings: Settings) -> None:
    # Imported here so that a short `--once` does not pay for them.
    from prometheus_client import REGISTRY

    from condorwatch.monitoring.endpoint import serve
    from condorwatch.producers.shipper.metrics import ShipperMetrics

    REGISTRY.register(ShipperMetrics(shipper))
    serve(settings.monitoring, shipper.problem)
