"""Reads the paths given on a command line as a stream of transitions."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import click
from msgspec import msgpack

from condorwatch.cli.child_process import made_in_child
from condorwatch.cli.main import warn
from condorwatch.cli.options import Handler, parse_moment
from condorwatch.cli.output.progress import ProgressBar
from condorwatch.consumers.replay.export import Export, is_export
from condorwatch.producers.collector import Collector
from condorwatch.producers.tail.named import ask_each
from condorwatch.schema.transitions import Transition
from condorwatch.settings import Settings
from condorwatch.text import plural

_decode = msgpack.Decoder(list[Transition]).decode


class ReadPart(NamedTuple):
    """What the process that reads the logs sends for each batch."""

    transitions: bytes  # in MessagePack, which is several times quicker than pickle
    progress: tuple[int, int]
    damaged: int


class LogPath(click.Path):
    """A path argument that is not checked, because its file system may have hung."""

    def convert(self, value: str | os.PathLike[str], param: object, ctx: object) -> Path:
        return Path(value)


at_option = click.option(
    "--at",
    metavar="TIME",
    help="Report as of this time: an ISO time, '2h' ago or 'now' (default: now for a run "
    "that is live on this machine, else its newest timestamp).",
)


def log_options(handler: Handler) -> Handler:
    """Adds the `paths` and `at` that `read_logs` takes."""
    paths = click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=LogPath())
    return paths(at_option(handler))


def read_logs(
    paths: Sequence[Path], settings: Settings, at: str | None
) -> Iterator[tuple[str, list[Transition]]]:
    """Yields batches of transitions, each with its source. Every source ends with CLOSED.

    With no paths, HTCondor is asked for the logs.
    """
    clock = None if at is None else parse_moment(at, settings.logs.zone).timestamp()
    exports = [path for path, exported in ask_each(paths, is_export).items() if exported]
    if exports:
        export = Export(exports, clock)
        with ProgressBar("Reading the export") as bar:
            for batch in export.read_all():
                yield batch
                bar.update(*export.progress)
        _report_damage(export.damaged, "record", f" (first at {export.first_damage})")
    logs = [path for path in paths if path not in exports]
    if logs or not paths:
        with ProgressBar("Reading logs") as bar:
            for part in made_in_child(_collect(logs, settings, clock)):
                yield settings.ship.source, _decode(part.transitions)
                bar.update(*part.progress)
        _report_damage(part.damaged, "event")


def _collect(logs: list[Path], settings: Settings, at: float | None) -> Iterator[ReadPart]:
    with closing(Collector(logs, settings, at=at)) as collector:
        for transitions in collector.read_all():
            yield ReadPart(msgpack.encode(transitions), collector.progress, collector.damaged)


def _report_damage(count: int, noun: str, where: str = "") -> None:
    if count:
        warn(f"skipped {plural(count, f'damaged {noun}')}{where}.")
