"""`condorwatch replay` runs the detectors again on stored transitions."""

from collections import Counter
from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path

import click

from condorwatch.broker.reader import MissingTopicError
from condorwatch.cli.known_workflows import FilterCheck
from condorwatch.cli.main import warn
from condorwatch.cli.options import (
    KAFKA,
    filter_options,
    json_option,
    parse_end,
    parse_moment,
    with_settings,
)
from condorwatch.cli.output.progress import ProgressBar
from condorwatch.cli.output.report import print_alert, print_json
from condorwatch.consumers.alerts.filters import Filter, Period, Selection
from condorwatch.consumers.alerts.grouping import place_of
from condorwatch.consumers.alerts.subscribe import Subscription
from condorwatch.consumers.replay.diff import AlertDifference, Run, compare, histories
from condorwatch.consumers.replay.export import export_lines
from condorwatch.consumers.replay.output_topic import write_alerts
from condorwatch.consumers.replay.run import Replay
from condorwatch.errors import InputError
from condorwatch.models.engine import engine_tag
from condorwatch.schema.alerts import Alert, to_datetime
from condorwatch.settings import Settings
from condorwatch.settings.detection import DetectionSettings
from condorwatch.settings.load import load_settings
from condorwatch.text import plural, printable

_COLOURS = {"appear": "red", "vanish": "green", "move": "yellow"}
_SITE_KINDS = ("source_silent", "site_incident")  # no single source's transitions raise these


@click.command()
@click.option("--from", "start", type=parse_moment, metavar="TIME", help="7d, 2h or an ISO time.")
@click.option("--to", "end", type=parse_end, metavar="TIME", help="A date includes that whole day.")
@filter_options
@click.option("--diff", is_flag=True, help="Show the alerts that appear, vanish or move.")
@click.option(
    "--against",
    metavar="stored|defaults|FILE",
    help="What --diff compares with: the alerts topic (the default), or a run with other settings.",
)
@click.option("--output-topic", metavar="TOPIC", help="Write the alerts to a topic of your own.")
@click.option(
    "--export",
    type=click.Path(dir_okay=False, allow_dash=True),
    metavar="FILE",
    help="Write the transitions as JSON Lines, for `scan`.",
)
@json_option
@with_settings(*KAFKA)
def command(
    settings: Settings,
    start: datetime | None,
    end: datetime | None,
    wanted: Filter,
    diff: bool,
    against: str | None,
    output_topic: str | None,
    export: str | None,
    as_json: bool,
) -> None:
    """Run the detectors again on stored transitions.

    Each source starts from the workers' newest snapshot before --from. The times and filters
    choose what is shown.
    """
    diff = diff or against is not None
    if diff + (output_topic is not None) + (export is not None) > 1:
        raise InputError("Give only one of --diff, --output-topic and --export.")
    if start and end and start > end:
        raise InputError("--from is later than --to.")
    period = Period.between(start, end)
    check = FilterCheck(settings.kafka, wanted)
    check.warn_of_unknown_names()
    wanted = check.with_clusters()
    with ProgressBar("Replaying") as bar:
        # A comparison follows each alert to its resolution, however late that is.
        needed = Period(period.start) if diff else period
        replay = Replay(settings, wanted.sources, needed, bar.update)
        selection = Selection(wanted, period)
        if export is not None:
            _export(replay, wanted, period, export)
        elif diff:
            after = histories(replay.alerts(), selection.fits)
            before = _baseline(settings, against, replay, selection.fits)
            _print_differences(*compare(before, after), as_json)
        elif output_topic is not None:
            alerts = filter(selection.admits, replay.alerts())
            count = write_alerts(settings.kafka, output_topic, alerts)
            warn(f"wrote {plural(count, 'record')} to {output_topic}.")
        else:
            _print_alerts(filter(selection.admits, replay.alerts()), as_json)
    _say_how_it_started(replay, period, engine_tag(settings.detection))


def _say_how_it_started(replay: Replay, period: Period, tag: str) -> None:
    for source, snapshot in sorted(replay.started_from.items()):
        when = _show(to_datetime(snapshot.sent_at))
        if snapshot.clock > period.start:
            warn(f"{source} starts at {when}, with its oldest snapshot that can still be replayed.")
        if snapshot.engine != tag:
            warn(
                f"{source} starts from what the workers had learned by {when}, under another "
                f"release or other settings ({snapshot.engine}, not {tag})."
            )
    for source in sorted(replay.cold & replay.first_sent.keys()):
        when = _show(to_datetime(replay.first_sent[source]))
        warn(
            f"{source} started cold at {when}, because retention has taken older transitions; "
            "alerts that rest on history or on jobs from before then may differ from the live ones."
        )


def _export(replay: Replay, wanted: Filter, period: Period, file: str) -> None:
    lines = export_lines(replay.records(), wanted, period)
    first = next(lines)  # before the file is opened, so that a mistake overwrites nothing
    try:
        with click.open_file(file, "wb") as output:
            output.write(first)
            output.writelines(lines)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}.") from None
    warn(f"exported to {file}; it holds users' names, paths and lines of their error output.")


def _baseline(
    settings: Settings,
    against: str | None,
    replay: Replay,
    fits: Callable[[Alert], bool],
) -> Run:
    def comparable(alert: Alert) -> bool:
        return alert.kind not in _SITE_KINDS and replay.covers(alert)

    if against in (None, "stored"):
        stored = (alert for alert, _ in Subscription(settings.kafka, Filter()))
        try:
            return histories(filter(comparable, stored), fits)
        except MissingTopicError:
            if against:
                raise
            warn("there are no stored alerts, so this compares with the default settings.")
    detection = DetectionSettings()
    if against and against != "defaults":
        detection = load_settings(Path(against), environ={}).detection
    return histories(replay.with_detection(detection).alerts(), fits)


def _print_alerts(alerts: Iterable[Alert], as_json: bool) -> None:
    if as_json:
        print_json(alerts)
        return
    count = 0
    for alert in alerts:
        print_alert(alert)
        count += 1
    click.echo(f"The replay gave {plural(count, 'alert record')}.")


def _print_differences(differences: list[AlertDifference], same: int, as_json: bool) -> None:
    if as_json:
        print_json(differences)
        return
    for each in differences:
        alert = each.after or each.before
        assert alert is not None
        label = click.style(each.change.upper().ljust(8), fg=_COLOURS[each.change], bold=True)
        since = _show(alert.started)
        lines = [
            alert.summary,
            f"{alert.severity} {alert.kind} {alert.id}, {place_of(alert)}, since {since}",
            *(f"{name}: {_show(old)} -> {_show(new)}" for name, (old, new) in each.moved.items()),
        ]
        click.echo(label + "\n        ".join(map(printable, lines)) + "\n")
    counts = Counter[str](each.change for each in differences)
    totals = ", ".join(f"{counts[change]:,} {change}" for change in _COLOURS)
    click.echo(f"Alerts: {totals}, {same:,} stay the same.")


def _show(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M:%S %Z}"
    return "never" if value is None else str(value)
