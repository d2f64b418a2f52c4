"""`condorwatch notify` delivers alerts to the configured receivers."""

import click

from condorwatch.cli.options import KAFKA, with_settings
from condorwatch.consumers.notify.dispatcher import has_routes
from condorwatch.errors import InputError, UnreachableError
from condorwatch.monitoring.process import start_logging, stop_event
from condorwatch.settings import Settings
from condorwatch.text import plural


@click.command()
@click.option("--test", is_flag=True, help="Send each receiver a test message, and exit.")
@with_settings(*KAFKA, "state_dir")
def command(settings: Settings, test: bool) -> None:
    """Deliver alerts to Alertmanager, mail, chat and webhooks, as the [notify] settings say."""
    if not has_routes(settings.notify):
        raise InputError(
            "There is nobody to notify; set notify.to, notify.webhook or notify.alertmanager."
        )
    if test:
        _test(settings)
        return
    start_logging()
    stop = stop_event()
    from condorwatch.consumers.notify.service import Notifier

    Notifier(settings, stop).run()


def _test(settings: Settings) -> None:
    from condorwatch.consumers.notify.sample_message import try_receivers

    failed = 0
    for name, error in try_receivers(settings.notify):
        click.echo(f"{name}: failed: {error}" if error else f"{name}: delivered")
        failed += error is not None
    if failed:
        raise UnreachableError(f"The test did not reach {plural(failed, 'receiver')}.")
