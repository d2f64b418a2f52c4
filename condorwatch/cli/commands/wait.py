"""`condorwatch wait` blocks until work is over, and says how it went with its exit status."""

import os
import time
from collections.abc import Sequence
from contextlib import closing
from math import inf

import click

from condorwatch.cli.chosen_work import ChosenWork, with_sub_dags, work_argument
from condorwatch.cli.main import warn
from condorwatch.cli.options import json_option, parse_duration, with_settings
from condorwatch.cli.output.report import print_json
from condorwatch.cli.output.status_screen import StatusScreen
from condorwatch.consumers.live_state.local_engine import LocalEngines
from condorwatch.consumers.live_state.snapshot import View
from condorwatch.consumers.live_state.work_outcome import Outcome, OutcomeJudge
from condorwatch.errors import InputError
from condorwatch.producers.collector import Collector
from condorwatch.schema.runs import row_of
from condorwatch.schema.status import WorkflowStatus
from condorwatch.settings import Settings
from condorwatch.text import as_path, duration

EXIT_FAILED = 1
EXIT_TIMED_OUT = 4
_FIRST_READING_S = 3  # even the shortest timeout leaves time to see that the work is over
# Of several workflows' outcomes, the first in this order counts.
_VERDICTS: dict[Outcome, str] = {
    "failed": "The work has not succeeded.",
    "blocked": "The work cannot go on without a person.",
    "running": "Timed out. The work is not over.",
    "pausing": "Timed out. Every job has ended, but more may yet be submitted.",
    "succeeded": "The work has succeeded.",
}


@click.command("wait")
@work_argument
@click.option(
    "--timeout",
    type=parse_duration,
    metavar="TIME",
    help="Give up after this time, such as 90, 30m or 2h.",
)
@click.option(
    "--settle",
    type=parse_duration,
    metavar="TIME",
    help="How long to wait for further submissions when all jobs outside a DAG have ended "
    "(default: from 30 s to 10 min, by how they were submitted).",
)
@with_settings("timezone", "name")
@json_option
def command(
    words: tuple[str, ...],
    timeout: float | None,
    settle: float | None,
    settings: Settings,
    as_json: bool,
) -> None:
    """Wait until the work is over, or cannot go on without a person.

    It takes the same arguments as status. A directory need not have a log yet. The exit status
    is 0 if the work succeeded, 1 if it failed or is blocked, and 4 after --timeout.
    """
    deadline = inf if timeout is None else time.monotonic() + max(timeout, _FIRST_READING_S)
    work = ChosenWork.given(words, settings)
    if work.names or not work.paths:
        work, view = work.read()
        if not work.among(view.ranked):
            raise InputError("Found no work to wait for in the queue or its recent history.")
    waiter = Waiter(work, settle)
    outcome = waiter.follow(deadline)
    view = waiter.engines.snapshot.view()
    workflows = with_sub_dags(waiter.awaited(view), view.ranked)
    if as_json:
        print_json(map(row_of, workflows))
    else:
        if workflows:
            StatusScreen(workflows, view, settings.logs.zone, whole_site=not work.names).print()
            click.echo()
        click.echo(_VERDICTS[outcome] if workflows else "Timed out before any job was submitted.")
    if outcome != "succeeded":
        raise SystemExit(EXIT_TIMED_OUT if outcome in ("running", "pausing") else EXIT_FAILED)


class Waiter:
    """Follows the logs of some work until it has an outcome."""

    def __init__(self, work: ChosenWork, settle: float | None) -> None:
        self.engines = LocalEngines(work.settings.detection, live=False, timelines=False)
        self._work = work
        self._judge = OutcomeJudge(settle)
        self._directories = [os.path.realpath(each) for each in work.paths if each.is_dir()]
        self._earlier: set[str] | None = None
        self._told: set[str] = set()

    def follow(self, deadline: float) -> Outcome:
        """Returns `running` or `pausing` only at the deadline."""
        settings, judge = self._work.settings, self._judge
        outcome: Outcome = "running"
        judged = 0.0
        with closing(Collector(self._work.paths, settings, await_logs=True)) as collector:
            while outcome in ("running", "pausing") and time.monotonic() < deadline:
                for transitions in collector.poll():
                    self.engines.process(settings.ship.source, transitions)
                    judge.note(transitions)
                if judge.now > judged:
                    judged, outcome = judge.now, self._outcome()
                time.sleep(settings.ship.poll_interval)
        return outcome

    def awaited(self, view: View) -> list[WorkflowStatus]:
        """The chosen workflows that are no sub-DAG of another, without those of earlier work."""
        chosen = self._work.among(view.ranked)
        ids = {each.id for each in chosen}
        tops = [each for each in chosen if each.parent not in ids]
        if self._earlier is None:
            self._earlier = {each.id for each in self._earlier_work(tops)}
        self._earlier -= {each.id for each in tops if each.state == "running"}
        return [each for each in tops if each.id not in self._earlier]

    def _outcome(self) -> Outcome:
        self.engines.refresh()
        view, judge = self.engines.snapshot.view(), self._judge
        workflows = self.awaited(view)
        outcomes = {judge.outcome(with_sub_dags([each], view.ranked), view) for each in workflows}
        if not workflows:
            self._tell("There is no job in the logs yet. Waiting for one.")
            return "running"
        outcome = min(outcomes, key=list(_VERDICTS).index)
        if outcome == "pausing":
            last = max(workflows, key=judge.settled_at)
            if patience := judge.settled_at(last) - last.time.timestamp():
                self._tell(
                    f"Every job has ended. Waiting {duration(patience)} in case more are submitted."
                )
        return outcome

    def _earlier_work(self, workflows: Sequence[WorkflowStatus]) -> list[WorkflowStatus]:
        """Those that had ended before the newest one of their directory or their user began."""
        groups: dict[str | None, list[WorkflowStatus]] = {}
        for each in workflows:
            groups.setdefault(self._group_of(each), []).append(each)
        earlier = []
        for group in groups.values():
            newest = max(each.started for each in group)
            earlier += [each for each in group if each.state != "running" and each.time < newest]
        return earlier

    def _group_of(self, workflow: WorkflowStatus) -> str | None:
        """A workflow that was named, by a file, a number or a batch, is in a group of its own."""
        work, path = self._work, os.path.realpath(as_path(workflow.path))
        if any(name != workflow.owner and work.fits(name, workflow) for name in work.names):
            return workflow.id
        inside = (each for each in self._directories if os.path.commonpath([each, path]) == each)
        has_files = len(self._directories) < len(work.paths)
        return next(inside, workflow.id if has_files else workflow.owner)

    def _tell(self, notice: str) -> None:
        if notice not in self._told:
            self._told.add(notice)
            warn(notice)
