"""`condorwatch retire` ends a source that will not return."""

import click

from condorwatch.cli.options import KAFKA, json_option, with_settings
from condorwatch.cli.output.report import print_json
from condorwatch.consumers.retirement import retire
from condorwatch.settings import Settings
from condorwatch.text import plural, printable


@click.command()
@click.argument("source")
@json_option
@with_settings(*KAFKA)
def command(settings: Settings, source: str, as_json: bool) -> None:
    """End a source that will not return, and resolve its alerts.

    Use it for the old name of a renamed access point, or for one that was shut down. If the
    source does report again, its alerts that still hold fire again.
    """
    outcome = retire(settings.kafka, source)
    if as_json:
        print_json([outcome])
    elif outcome.retired:
        alerts = plural(outcome.open_alerts, "open alert")
        click.echo(f"Retired {printable(source)}, which had {alerts}.")
    else:
        click.echo(
            f"Kafka has the request, but no worker shows {printable(source)} as retired yet. "
            "A worker will do so when it reads the request, unless the source still reports."
        )
