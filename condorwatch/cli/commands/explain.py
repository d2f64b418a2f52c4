"""`condorwatch explain` shows what happened to an alert, a job, a cluster or a workflow."""

import re
from collections.abc import Sequence
from pathlib import Path

import click
import msgspec

from condorwatch.broker.workers import find_workers
from condorwatch.cli.options import KAFKA, json_option, names_option, with_settings
from condorwatch.cli.output.explanation import print_explanation
from condorwatch.cli.output.old_data import read_health, warn_of_workers
from condorwatch.cli.output.progress import ProgressBar
from condorwatch.cli.output.report import print_json
from condorwatch.cli.output.work_explanation import print_work
from condorwatch.cli.pipeline import LogPath, at_option, read_logs
from condorwatch.consumers.alerts.acknowledgements import (
    KnownProblems,
    read_known_problems,
)
from condorwatch.consumers.alerts.filters import Filter
from condorwatch.consumers.explain.in_kafka import KafkaHistory
from condorwatch.consumers.explain.in_logs import LogHistory
from condorwatch.consumers.explain.timeline import SHORT_ID, Explanation
from condorwatch.consumers.explain.work import History, WorkExplanation, explain_work
from condorwatch.consumers.freshness import Health, why_stale
from condorwatch.errors import InputError
from condorwatch.schema.alerts import Alert, JobRef
from condorwatch.settings import Settings
from condorwatch.text import as_text, printable, shell_path

_ID_START = re.compile(r"[0-9a-fA-F]*")

Answer = Sequence[Explanation | WorkExplanation | JobRef]


@click.command()
@click.argument("subject", metavar="ID")
@click.option("--jobs", is_flag=True, help="List every job of the alert, cluster or workflow.")
@click.option(
    "--logs",
    multiple=True,
    type=LogPath(),
    metavar="PATH",
    help="Read this log, .dag file or directory instead of Kafka. Repeatable.",
)
@at_option
@names_option("owner", "Look only among this user's jobs and workflows.")
@names_option("source", "Look only among this source's jobs and workflows.")
@json_option
@with_settings(*KAFKA, "timezone", "name")
def command(
    settings: Settings,
    subject: str,
    jobs: bool,
    logs: tuple[Path, ...],
    at: str | None,
    owner: tuple[str, ...],
    source: tuple[str, ...],
    as_json: bool,
) -> None:
    """Show what happened, with the evidence and the jobs' timelines.

    ID is an alert, a job (4131.0), a cluster, a run, or a workflow's name, directory or id.
    The first eight characters of an id are enough.
    """
    if at and not logs:
        raise InputError("--at needs --logs.")
    name, wanted = as_text(subject.strip()), Filter.given("info", owner, None, None, source)
    history: History | None = None
    if logs:
        history = LogHistory(read_logs(logs, settings, at), settings.detection)
    with ProgressBar("Reading") as bar:
        history = history or KafkaHistory(settings, wanted, name, bar.update)
        answer = _look_up(history, name, wanted, jobs)
    if answer is None:
        where = "in these logs; `scan` and `jobs`" if logs else "in Kafka; `alerts` and `runs`"
        raise InputError(f"There is no alert, job, cluster or workflow {name} {where} list them.")
    alerts = [alert for each in answer for alert in _alerts_in(each) if alert.status == "firing"]
    running = any(isinstance(e, WorkExplanation) and e.run.state == "running" for e in answer)
    is_live = bool(alerts or running) and not logs
    known = read_known_problems(settings.kafka) if is_live else KnownProblems()
    if as_json:
        print_json(_with_acknowledgements(each, known) for each in answer)
    else:
        _print(answer, settings, known, _health(settings) if is_live else {}, jobs, bool(logs))


def _look_up(history: History, name: str, wanted: Filter, every_job: bool) -> Answer | None:
    """A short name may be the start of an alert's id by chance, so work with that name wins."""
    may_be_alert = bool(_ID_START.fullmatch(name))
    work_first = 0 < len(name) < SHORT_ID or not may_be_alert
    if work_first and (work := explain_work(history, name, wanted, every_job)):
        return work
    if may_be_alert and (records := history.alert_records(name)):
        return history.jobs_behind(records) if every_job else [history.explain_alert(records)]
    if name and not work_first:
        return explain_work(history, name, wanted, every_job) or None
    return None


def _alerts_in(part: Explanation | WorkExplanation | JobRef) -> list[Alert]:
    if isinstance(part, Explanation):
        return [part.alert, *(each.alert for each in part.related)]
    return [each.alert for each in part.alerts] if isinstance(part, WorkExplanation) else []


def _with_acknowledgements(
    part: Explanation | WorkExplanation | JobRef, known: KnownProblems
) -> object:
    found = list(filter(None, map(known.of, _alerts_in(part))))
    return msgspec.to_builtins(part) | {"acknowledgements": found} if found else part


def _health(settings: Settings) -> dict[str, Health]:
    workers = find_workers(settings.kafka)
    warn_of_workers(settings.kafka, workers, follow=False)
    return read_health(settings.kafka, [], workers)


def _print(
    answer: Answer,
    settings: Settings,
    known: KnownProblems,
    health: dict[str, Health],
    every_job: bool,
    from_logs: bool,
) -> None:
    zone = settings.logs.zone if from_logs else None
    for number, part in enumerate(answer):
        if isinstance(part, JobRef):
            click.echo(printable(f"{part.job or '-'} {part.node or '-'}"))
        elif isinstance(part, Explanation):
            stale = why_stale(part.alert, health)
            print_explanation(part, known, stale, _command_for(part.alert.id), zone)
        else:
            click.echo("\n" * bool(number), nl=False)
            again = None if every_job else _command_for(part.named or part.run.id)
            print_work(part, known, health, again, zone)


def _command_for(name: str) -> str:
    """The command that lists every job, with the options that say what to read, and how."""
    given = click.get_current_context().params
    words = ["condorwatch", "explain", name, "--jobs"]
    for option in ("logs", "source", "owner", "timezone", "name", "at", "config", *KAFKA):
        values = (
            given[option] if isinstance(given[option], tuple) else filter(None, [given[option]])
        )
        words += (f"--{option} {shell_path(as_text(str(value)))}" for value in values)
    return " ".join(words)
