"""`condorwatch dashboard` serves the web pages."""

from functools import partial
from urllib.parse import quote

import click
from msgspec.structs import replace
from prometheus_client import generate_latest

from condorwatch.broker import clients
from condorwatch.broker.workers import WorkerWatch
from condorwatch.cli.options import KAFKA, port_option, with_settings
from condorwatch.consumers.dashboard.access import default_token
from condorwatch.consumers.dashboard.server import Server
from condorwatch.consumers.dashboard.topic_feed import TopicFeed
from condorwatch.consumers.dashboard.topic_follower import TopicFollower
from condorwatch.consumers.explain.fetch import explain
from condorwatch.consumers.live_state.snapshot import SiteSnapshot
from condorwatch.consumers.past_runs import read_runs
from condorwatch.errors import UnreachableError
from condorwatch.monitoring.process import start_logging, stop_event
from condorwatch.settings import Settings


@click.command()
@click.option("--host", metavar="ADDRESS", help="Where to listen (default: 127.0.0.1).")
@port_option
@with_settings(*KAFKA, "timezone", "state_dir")
def command(settings: Settings, host: str | None, port: int | None) -> None:
    """Serve read-only web pages of the alerts, workflows and sources on the topics."""
    start_logging()
    web = settings.dashboard
    web = replace(web, host=host or web.host, port=web.port if port is None else port)
    if token := default_token(web, settings.state_path):
        web = replace(web, token=token)
    snapshot, workers = SiteSnapshot(), WorkerWatch(settings.kafka)
    metrics = partial(generate_latest, workers)
    server = Server(
        web,
        snapshot,
        partial(explain, settings),
        settings.logs.zone,
        metrics,
        open_feed=partial(TopicFeed, settings.kafka),
        read_runs=partial(read_runs, settings.kafka),
    )
    clients.consumer(settings.kafka).close()  # a wrong address or login is an error at the start
    follower = TopicFollower(settings.kafka, snapshot, workers)
    stop = stop_event()
    click.echo(f"The dashboard is at {server.url}" + (f"?token={quote(token)}" if token else ""))
    while not stop.wait(1):
        if not follower.alive:
            raise UnreachableError("The dashboard stopped, because it could not read a topic.")
