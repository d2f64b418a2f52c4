"""Options that several commands share."""

import functools
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from pathlib import Path
from typing import Any

import click

from condorwatch.consumers.alerts.filters import Filter
from condorwatch.consumers.alerts.known_names import with_directories
from condorwatch.errors import InputError
from condorwatch.schema.alerts import SEVERITY_RANK
from condorwatch.schema.transitions import LAST_TIMESTAMP
from condorwatch.settings.load import OPTION_KEYS, load_settings

Handler = Callable[..., None]

_OVERRIDES = {
    "brokers": ("HOST:PORT,...", "The Kafka cluster."),
    "prefix": ("NAME", "The start of topic and group names (default: condorwatch)."),
    "timezone": ("ZONE", "The IANA time zone of the logs (default: this machine's)."),
    "state_dir": ("DIR", "Where local state is kept."),
    "name": ("NAME", "The source's name (default: the host's)."),
}
KAFKA = ("brokers", "prefix")
_AGO = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) ?([a-z]+)(?: ago)?")
_UNITS = ("seconds", "secs", "minutes", "mins", "hours", "hrs", "days", "weeks")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
port_option = click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    help="Serve the pages on this port (default: 8640, or a free one if that is busy).",
)


def with_settings(*overrides: str) -> Callable[[Handler], Handler]:
    """Adds `--config` and the named options, and passes the result as `settings`."""

    def decorate(handler: Handler) -> Handler:
        @functools.wraps(handler)
        def run(config: Path | None, **arguments: Any) -> None:
            given = {OPTION_KEYS[name]: arguments.pop(name) for name in overrides}
            handler(settings=load_settings(config, given), **arguments)

        command: Handler = run
        for name in reversed(overrides):
            metavar, text = _OVERRIDES[name]
            flag = "--" + name.replace("_", "-")
            command = click.option(flag, metavar=metavar, help=text)(command)
        return click.option(
            "--config",
            type=click.Path(path_type=Path),
            metavar="FILE",
            envvar="CONDORWATCH_CONFIG",
            help="A TOML file of settings.",
        )(command)

    return decorate


def _seconds_in(words: str) -> float | None:
    found = _AGO.fullmatch(words)
    if found and any(unit.startswith(found[2]) for unit in _UNITS):
        return float(found[1]) * _SECONDS[found[2][0]]
    return None


def parse_duration(text: str) -> float:
    """The seconds in `30m` or `2h`. A number alone is seconds."""
    words = " ".join(text.lower().split())
    if (seconds := _seconds_in(words if words[-1:].isalpha() else f"{words}s")) is None:
        raise InputError(f"{text!r} is not a duration; write 90s, 30m, 2h or 7d.")
    return seconds


def parse_moment(text: str, zone: tzinfo | None = None) -> datetime:
    """`2h` is two hours ago. An ISO time without a zone is in `zone`, or else this machine's."""
    words = " ".join(text.lower().split())
    ago = _seconds_in("0s" if words == "now" else words)
    with suppress(ValueError, OverflowError):
        if ago is not None:
            moment = datetime.now(UTC) - timedelta(seconds=ago)
        else:
            moment = datetime.fromisoformat(words.upper())
        moment = moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)
        if moment.timestamp() <= LAST_TIMESTAMP:
            return max(moment, datetime.fromtimestamp(0, UTC))
    raise InputError(f"{text!r} is not a time; write now, 30m, 2h, 7d or 2026-03-02T10:00.")


def parse_end(text: str, zone: tzinfo | None = None) -> datetime:
    """The end of a period. It is written like any moment, but a date includes that whole day."""
    with suppress(ValueError):
        text = datetime.combine(date.fromisoformat(text.strip()), time.max).isoformat()
    return parse_moment(text, zone)


def period_options(handler: Handler) -> Handler:
    """Adds `--since` and `--until`."""

    @functools.wraps(handler)
    def run(since: datetime | None, until: datetime | None, **arguments: Any) -> None:
        if since and until and since > until:
            raise InputError("--since is later than --until, so the period is empty.")
        handler(since=since, until=until, **arguments)

    start = click.option(
        "--since", type=parse_moment, metavar="TIME", help="2h, 7d, a date or an ISO time."
    )
    end = click.option(
        "--until", type=parse_end, metavar="TIME", help="Likewise. A date includes that whole day."
    )
    return start(end(run))


def names_option(name: str, text: str) -> Callable[[Handler], Handler]:
    return click.option(f"--{name}", multiple=True, metavar="NAME", help=f"{text} Repeatable.")


def filter_options(handler: Handler) -> Handler:
    """Passes the choice as `wanted`."""

    @functools.wraps(handler)
    def run(min_severity: str, **arguments: Any) -> None:
        chosen = [arguments.pop(name) for name in ("owner", "workflow", "kind", "source")]
        handler(wanted=with_directories(Filter.given(min_severity, *chosen)), **arguments)

    command: Handler = run
    for name, text in (
        ("source", "Only this source's alerts."),
        ("kind", "Only alerts of this kind, such as job_held."),
        ("workflow", "Only this workflow's alerts: its name, directory, id or a cluster number."),
        ("owner", "Only this user's alerts."),
    ):
        command = names_option(name, text)(command)
    return click.option(
        "--min-severity",
        type=click.Choice(list(SEVERITY_RANK), case_sensitive=False),
        default="info",
        help="Only alerts at least this severe.",
    )(command)
