"""Options that choose alerts: by time, severity, owner, workflow, kind and source."""

import functools
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

import click

from condorwatch.cli.options import Handler
from condorwatch.consumers.alerts.filters import Filter
from condorwatch.errors import InputError
from condorwatch.schema.alerts import SEVERITY_RANK
from condorwatch.schema.transitions import LAST_TIMESTAMP

_AGO = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) ?([a-z]+)(?: ago)?")
_UNITS = ("seconds", "secs", "minutes", "mins", "hours", "hrs", "days", "weeks")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def parse_moment(text: str, zone: tzinfo | None = None) -> datetime:
    """`2h` is two hours ago. An ISO time without a zone is in `zone`, or else this machine's."""
    words = " ".join(text.lower().split())
    ago = _AGO.fullmatch("0s" if words == "now" else words)
    with suppress(ValueError, OverflowError):
        if ago and any(unit.startswith(ago[2]) for unit in _UNITS):
            moment = datetime.now(UTC) - timedelta(seconds=float(ago[1]) * _SECONDS[ago[2][0]])
        else:
            moment = datetime.fromisoformat(words.upper())
        moment = moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)
        if moment.timestamp() <= LAST_TIMESTAMP:
            return max(moment, datetime.fromtimestamp(0, UTC))
    raise InputError(f"{text!r} is no time; write now, 30m, 2h, 7d or 2026-03-02T10:00.")


def filter_options(handler: Handler) -> Handler:
    """Passes the choice as `wanted`."""

    @functools.wraps(handler)
    def run(min_severity: str, **arguments: Any) -> None:
        chosen = [arguments.pop(name) for name in ("owner", "workflow", "kind", "source")]
        handler(wanted=Filter.given(min_severity, *chosen), **arguments)

    command: Handler = run
    for name, text in (
        ("source", "Only this source's alerts."),
        ("kind", "Only alerts of this kind, such as job_held."),
        ("workflow", "Only this workflow's alerts: its name, folder or id."),
        ("owner", "Only this user's alerts."),
    ):
        option = click.option(
            f"--{name}", multiple=True, metavar="NAME", help=f"{text} Repeatable."
        )
        command = option(command)
    return click.option(
        "--min-severity",
        type=click.Choice(list(SEVERITY_RANK), case_sensitive=False),
        default="info",
        help="Only alerts at least this severe.",
    )(command)
