"""The screen of `status`: one workflow in full, or a table of several."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import tzinfo
from operator import itemgetter
from typing import Final, TypeVar

import click

from condorwatch.cli.chosen_work import with_sub_dags
from condorwatch.cli.output.job_types import advice_block, advised_types, type_table
from condorwatch.cli.output.lines import (
    COLOURS,
    STATE_COLOURS,
    headline,
    print_lines,
    wrapped,
)
from condorwatch.cli.output.report import advice_lines, problem_block
from condorwatch.cli.output.table import Cell, count_cell, table
from condorwatch.cli.output.workflow_text import (
    cluster_of,
    workflow_facts,
)
from condorwatch.consumers.alerts.grouping import AlertGroup, place_of
from condorwatch.consumers.finish_text import finish_in_brief, stale_time
from condorwatch.consumers.live_state.snapshot import View, WorkflowKey, workflow_key
from condorwatch.schema.status import WorkflowStatus
from condorwatch.text import plural

T = TypeVar("T")

# What keeps the output to about one screen. --long shows the rest.
_ROWS: Final = 15
_PROBLEMS: Final = 3  # with their advice; as many again get a line each
_ADVISED: Final = 2
_TYPES: Final = 8
_SHOWN_ELSEWHERE: Final = ("rate_shift", "resource_mismatch")  # as the forecast and the advice


class StatusScreen:
    """Prints the given workflows with their open problems.

    With `whole_site`, it also prints the problems that belong to no owner, such as a daemon's.
    """

    def __init__(
        self,
        workflows: Sequence[WorkflowStatus],
        view: View,
        zone: tzinfo | None,
        *,
        in_full: bool = False,
        whole_site: bool = False,
    ) -> None:
        self._view = view
        self._zone = zone
        self._in_full = in_full
        workflows = sorted(workflows, key=self._rank, reverse=True)
        self._workflows = {(each.source, each.id): each for each in workflows}
        self._tops = [
            each for each in workflows if (each.source, each.parent) not in self._workflows
        ]
        self._owners = {each.owner for each in workflows} | ({None} if whole_site else set())
        self._labels = _labels(workflows)
        self._left_out: list[str] = []
        self._of_earlier_runs = 0

    def print(self) -> None:
        if self._in_full or len(self._tops) == 1:
            sections = [lines for top in self._tops for lines in self._details(top)]
            sections += self._in_brief(self._of_no_workflow())
        else:
            sections = list(self._overview())
        sections.append(self._footer())
        print_lines(["\n\n".join(filter(None, map("\n".join, sections)))])

    def _rank(self, workflow: WorkflowStatus) -> tuple[object, ...]:
        """Running work comes first, so that yesterday's failures never push it off the screen."""
        if workflow.state != "running":
            return False, False, workflow.time
        return True, self._colour(workflow) is not None, workflow.started

    def _details(self, top: WorkflowStatus) -> Iterator[Sequence[str]]:
        family = with_sub_dags([top], self._workflows.values())
        yield list(workflow_facts(top, self._zone))
        if sub_dags := family[1:]:
            yield self._table(self._limited(sub_dags, _TYPES, "sub-DAG"), "SUB-DAG")
        types = [kind for each in family for kind in each.types if kind.finished or kind.usage]
        hours = {share.name: share.slot_hours for each in family for share in each.by.type}
        types.sort(key=lambda kind: -hours.get(kind.type, 0))
        yield list(type_table(self._limited(types, _TYPES, "job type")))
        problems = self._problems(family)
        for problem in self._limited(list(filter(_needs_action, problems)), _PROBLEMS, "problem"):
            yield list(problem_block(problem, self._zone, placed=_is_of_earlier_run(problem, top)))
        notes = [
            each
            for each in problems
            if not _needs_action(each) and each.root.kind not in _SHOWN_ELSEWHERE
        ]
        yield [
            headline("info", each.root.summary) for each in self._limited(notes, _PROBLEMS, "note")
        ]
        for _, kind in self._limited(advised_types(family), _ADVISED + 1, "advised type"):
            yield list(advice_block(kind, kind.type))

    def _overview(self) -> Iterator[Sequence[str]]:
        workflows = list(self._workflows.values())
        rows = [
            each
            for top in self._tops
            for each in with_sub_dags([top], workflows)
            if each is top or each.state == "running"
        ]
        yield self._table(self._limited(rows, _ROWS, "workflow"), "WORKFLOW")
        problems = [*filter(_needs_action, self._problems(workflows)), *self._of_no_workflow()]
        yield from self._in_brief(problems)
        for workflow, kind in self._limited(advised_types(workflows), _ADVISED, "advised type"):
            label = self._labels[workflow.source, workflow.id]
            yield list(advice_block(kind, f"{kind.type} in {label}"))
        states = Counter(each.state for each in self._tops)
        counted = ", ".join(f"{count:,} {state}" for state, count in states.most_common())
        serious = sum(each.severity != "info" for each in problems)
        verdict = plural(serious, "open problem") if serious else "No open problem"
        where = "the latest runs of " if self._of_earlier_runs else ""
        yield [
            wrapped(f"{verdict} in {where}{plural(len(self._tops), 'workflow')} ({counted}).", 0)
        ]

    def _table(self, workflows: Sequence[WorkflowStatus], title: str) -> list[str]:
        titles = (title, "OWNER", ">ID", ">DONE", ">RUN", ">IDLE", ">HELD", ">FAIL", "FINISH")
        several_owners = len({each.owner for each in self._workflows.values()}) > 1
        rows = [self._row(each, several_owners) for each in workflows]
        lines = list(table(titles, rows))
        if any(row[-1].text.endswith("+") for row in rows):
            lines.append(click.style("+ for the jobs submitted so far", dim=True))
        if then := next((stale_time(each, self._zone) for each in workflows if each.finish), ""):
            lines.append(click.style(f"Finish times are as of {then}.", dim=True))
        return lines

    def _row(self, workflow: WorkflowStatus, with_owner: bool) -> list[Cell]:
        counts, end = workflow.counts, finish_in_brief(workflow, self._zone)
        return [
            Cell(self._labels[workflow.source, workflow.id], self._colour(workflow)),
            Cell(workflow.owner or "" if with_owner else ""),
            Cell(str(cluster_of(workflow) or "")),
            Cell(f"{workflow.done:,}/{workflow.total:,}"),
            count_cell(counts.running),
            count_cell(counts.idle),
            count_cell(counts.held, "yellow"),
            count_cell(counts.failed, "red"),
            Cell(end, "yellow" if workflow.blocked else STATE_COLOURS.get(workflow.state)),
        ]

    def _colour(self, workflow: WorkflowStatus) -> str | None:
        worst = self._view.problems_in(workflow)[:1]
        return COLOURS[worst[0].severity] if worst and worst[0].severity != "info" else None

    def _problems(self, workflows: Sequence[WorkflowStatus]) -> list[AlertGroup]:
        """In the workflows' order. One that a problem elsewhere has caused is listed under that."""
        order: dict[WorkflowKey | None, int] = {
            (each.source, each.id): index for index, each in enumerate(workflows)
        }
        found = []
        for problem in self._view.problems:
            keys = map(workflow_key, (problem.root, *problem.consequences))
            places = [order[key] for key in keys if key in order]
            if places and not self._in_full and _is_of_earlier_run(problem, workflows[min(places)]):
                self._of_earlier_runs += problem.severity != "info"
            elif places:
                found.append((min(places), problem))
        return [problem for _, problem in sorted(found, key=itemgetter(0))]

    def _of_no_workflow(self) -> list[AlertGroup]:
        """Such as a failing host or an unreadable log."""
        return [
            each
            for each in self._view.serious
            if each.root.owner in self._owners
            and not any(alert.workflow for alert in (each.root, *each.consequences))
        ]

    def _in_brief(self, problems: Sequence[AlertGroup]) -> Iterator[Sequence[str]]:
        shown = self._limited(problems, 2 * _PROBLEMS, "problem")
        for problem in shown[:_PROBLEMS]:
            yield [self._headline(problem), *advice_lines(problem.root)]
        yield [self._headline(problem) for problem in shown[_PROBLEMS:]]

    def _headline(self, problem: AlertGroup) -> str:
        key = workflow_key(problem.root)
        place = self._labels[key] if key in self._labels else place_of(problem.root)
        return headline(problem.severity, f"{place}: {problem.root.summary}")

    def _limited(self, items: Sequence[T], most: int, noun: str) -> Sequence[T]:
        if self._in_full or len(items) <= most:
            return items
        self._left_out.append(plural(len(items) - most, f"more {noun}"))
        return items[:most]

    def _footer(self) -> list[str]:
        if self._of_earlier_runs:
            self._left_out.append(f"{plural(self._of_earlier_runs, 'problem')} of earlier runs")
        if not self._left_out:
            return []
        return [
            click.style(wrapped(f"status --long shows {', '.join(self._left_out)}.", 0), dim=True)
        ]


def _needs_action(problem: AlertGroup) -> bool:
    """A user's own hold is no warning, but the work waits for its release."""
    return problem.severity != "info" or problem.root.cause == "user"


def _is_of_earlier_run(problem: AlertGroup, workflow: WorkflowStatus) -> bool:
    """A failure stays open until its job is run again, but says nothing of the latest run."""
    alerts = problem.root, *problem.consequences
    if workflow.state == "succeeded":
        return all(alert.started < workflow.started for alert in alerts)
    return all(alert.time < workflow.started for alert in alerts)


def _labels(workflows: Sequence[WorkflowStatus]) -> dict[WorkflowKey, str]:
    """Each one's name. Where several share it, what differs in their paths, or a job type, too."""
    paths: dict[str, list[str]] = {}
    for each in workflows:
        paths.setdefault(each.name, []).append(each.path or "/")
    shared = {name: os.path.commonpath(alike) for name, alike in paths.items()}
    places = Counter((each.name, each.path) for each in workflows)
    labels = {}
    for each in workflows:
        parts = [part for part in each.path.removeprefix(shared[each.name]).split("/") if part]
        label = "/".join(parts if parts[-1:] == [each.name] else [*parts, each.name])
        if places[each.name, each.path] > 1 and each.types:
            label += f" ({each.types[0].type})"
        labels[each.source, each.id] = label
    return labels
