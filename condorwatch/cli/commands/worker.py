"""`condorwatch worker` turns transitions into alerts."""

import logging

import click

from condorwatch.cli.options import KAFKA, with_settings
from condorwatch.monitoring.process import start_logging, stop_event
from condorwatch.settings import Settings


@click.command("worker")
@with_settings(*KAFKA, "state_dir")
def command(settings: Settings) -> None:
    """Turn transitions into alerts. Start more to scale out.

    All of its state is in Kafka, so nothing is kept in --state-dir.
    """
    stop = stop_event()
    start_logging()
    # These log every retry and every late timer. The worker says what matters in its own words.
    for library in ("aiokafka", "faust", "mode"):
        logging.getLogger(library).setLevel(logging.CRITICAL)

    from condorwatch.streams.service import Service

    Service(settings, stop).run()
