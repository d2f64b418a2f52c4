"""`condorwatch ack` marks an alert as known."""

import getpass
from contextlib import closing

import click

from condorwatch import clock
from condorwatch.cli.options import KAFKA, json_option, parse_duration, with_settings
from condorwatch.cli.output.report import print_json
from condorwatch.consumers.alerts.acknowledgements import in_words, publish, read_known_problems
from condorwatch.consumers.alerts.filters import Filter
from condorwatch.consumers.alerts.open import OpenAlertsReader
from condorwatch.errors import InputError
from condorwatch.schema.acknowledgements import Acknowledgement
from condorwatch.schema.alerts import Alert, to_datetime
from condorwatch.settings import Settings
from condorwatch.settings.kafka import KafkaSettings
from condorwatch.text import as_text, printable

_LONGEST_DAYS = 365  # the topic keeps a record for a little longer
_LONGEST_NOTE = 500  # characters; every view of the alert shows it


@click.command()
@click.argument("alert_id", metavar="ALERT_ID")
@click.option(
    "--for", "period", default="1d", metavar="TIME", help="How long: 90m, 12h or 2d (default: 1d)."
)
@click.option("--note", default="", metavar="TEXT", help="Why, for others to read.")
@click.option("--undo", is_flag=True, help="Take the acknowledgement back.")
@json_option
@with_settings(*KAFKA)
def command(
    settings: Settings, alert_id: str, period: str, note: str, undo: bool, as_json: bool
) -> None:
    """Mark an alert as known for some time.

    It is then not counted as open, and is not sent again, unless it grows more severe or the time
    runs out. The start of its id is enough.
    """
    seconds = parse_duration(period)
    if not 1 <= seconds <= _LONGEST_DAYS * 86400:
        raise InputError(f"--for takes a time of up to {_LONGEST_DAYS} days, such as 90m or 2d.")
    if len(note) > _LONGEST_NOTE:
        raise InputError(f"--note takes at most {_LONGEST_NOTE} characters.")
    alert = _find(settings.kafka, alert_id.strip().lower())
    if undo and not read_known_problems(settings.kafka).of(alert):
        raise InputError(f"The alert {alert.id} is not acknowledged.")
    now = clock.now()
    acknowledgement = Acknowledgement(
        alert=alert.id,
        severity=alert.severity,
        by=as_text(getpass.getuser()),
        note=as_text(note),
        time=to_datetime(now),
        # An undo ends in the distant past, so that a reader whose clock is behind obeys it too.
        until=to_datetime(0 if undo else now + seconds),
    )
    publish(settings.kafka, acknowledgement)
    if as_json:
        print_json([acknowledgement])
    else:
        outcome = "needs attention again." if undo else f"is {in_words(acknowledgement)}"
        click.echo(f"{printable(alert.summary)}\nThe alert {printable(alert.id)} {outcome}")


def _find(kafka: KafkaSettings, start: str) -> Alert:
    with closing(OpenAlertsReader(kafka, Filter(), since=None, wait=False)) as alerts:
        found = [each for each in alerts.unfiltered() if start and each.id.startswith(start)]
    if not found:
        raise InputError(
            f"No open alert has the id {start}; `condorwatch alerts --open` lists them."
        )
    if len(found) > 1:
        raise InputError(
            f"The ids of {len(found):,} open alerts begin with {start}; give more of it."
        )
    return found[0]
