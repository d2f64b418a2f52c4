"""`condorwatch rerun` prints what runs only the failed work again."""

import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import click

from condorwatch.cli.main import warn
from condorwatch.cli.options import json_option, with_settings
from condorwatch.cli.output.progress import ProgressBar
from condorwatch.cli.output.report import print_json
from condorwatch.cli.pipeline import LogPath
from condorwatch.consumers.rerun.failures import JobsByWorkflow
from condorwatch.consumers.rerun.plan import Rerun, RerunPlan, plan_reruns, submit_command
from condorwatch.errors import InputError
from condorwatch.models.engine import Engine
from condorwatch.models.state.store import Store
from condorwatch.producers.collector import Collector
from condorwatch.settings import Settings
from condorwatch.text import as_path, as_text, plural, printable, shell_path

EXIT_NO_COMMAND = 1
_LISTED = 20  # failed items for each workflow, where a command or a file will have them all


@click.command("rerun")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=LogPath())
@click.option(
    "--output",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Write the submit file for the failed jobs. It must not exist yet.",
)
@with_settings("timezone")
@json_option
def command(
    paths: tuple[Path, ...], output: Path | None, settings: Settings, as_json: bool
) -> None:
    """Print what runs only the failed work again. Nothing is submitted or overwritten.

    A PATH is a log, a .dag file or a directory.
    The exit status is 1 if some failed work could only be named.
    """
    plan = _read(paths, settings)
    reruns = plan.reruns
    if output:
        _write(reruns, output)
    if as_json:
        print_json(reruns)
    else:
        blocks = ("\n".join(map(printable, _lines(each, paths))) for each in reruns)
        click.echo("\n\n".join(blocks) or "Found no failed work to run again.")
    if plan.unended:
        warn(f"left out {plural(plan.unended, 'job')} still idle, running or held.")
    if plan.earlier:
        warn(f"left out {plural(plan.earlier, 'failed job')} of earlier runs; `jobs` lists them.")
    if not all(each.command or each.description for each in reruns):
        raise SystemExit(EXIT_NO_COMMAND)


def _read(paths: tuple[Path, ...], settings: Settings) -> RerunPlan:
    seen, store = JobsByWorkflow(), Store()
    engine = Engine(settings.ship.source, settings.detection, seen, store, brief=True)
    with closing(Collector(paths, settings)) as collector, ProgressBar("Reading logs") as bar:
        for transitions in collector.read_all():
            engine.process(transitions)
            bar.update(*collector.progress)
        logs = collector.log_files()
    seen.workflows |= store.workflows  # a DAG may fail before it has any job
    return plan_reruns(seen, logs)


def _write(reruns: list[Rerun], output: Path) -> None:
    """Gives each a command that submits its file. Further files are numbered, as FILE-2.sub."""
    writable = [each for each in reruns if each.description]
    needed = [each for each in writable if not each.command or len(writable) == 1]
    files = [
        output.parent / f"{output.stem}-{number}{output.suffix}" if number > 1 else output
        for number in range(1, len(needed) + 1)
    ]
    if taken := next(filter(os.path.lexists, files), None):
        raise InputError(f"{taken} exists already; give --output another name.")
    for rerun, file in zip(needed, files, strict=True):
        try:
            with file.open("x", encoding="utf-8", errors="surrogateescape") as opened:
                opened.write(as_path(rerun.description or ""))
        except OSError as error:
            raise InputError(f"Cannot write {file}: {error.strerror}.") from None
        warn(f"wrote {file}.")
        directory = rerun.directory or "."
        path = as_text(os.path.abspath(file)).removeprefix(f"{directory}/")
        rerun.command = submit_command(directory, path)


def _lines(rerun: Rerun, paths: tuple[Path, ...]) -> Iterator[str]:
    failed, workflow = rerun.failed, rerun.workflow
    noun = "job" if failed and failed[0].job else "node"
    what = f"{plural(len(failed), noun)} to run again" if failed else "it did not finish"
    yield f"{workflow.name} in {workflow.path}: {what}"
    shown = failed[:_LISTED] if rerun.command or rerun.description else failed
    for each in shown:
        yield "  " + "  ".join(filter(None, (each.job, each.item)))
    if len(shown) < len(failed):
        yield f"  and {len(failed) - len(shown):,} more"
    yield from rerun.notes
    if rerun.command:
        yield "Fix the cause, then run:"
        yield f"  {rerun.command}"
    elif rerun.description:
        named = " ".join(shell_path(as_text(str(path))) for path in paths)
        yield "Fix the cause, then write a submit file for only these jobs:"
        yield f"  condorwatch rerun {named} --output {_free_name(rerun.directory or '.')}"


def _free_name(directory: str) -> str:
    """Beside the original, where later commands look for a job's submit file."""
    path, number = os.path.join(as_path(directory), "rerun.sub"), 1
    while os.path.lexists(path):
        number += 1
        path = os.path.join(as_path(directory), f"rerun{number}.sub")
    return shell_path(as_text(path.removeprefix(f"{os.getcwd()}/")))
