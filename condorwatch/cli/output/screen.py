"""`watch`'s live table. Users' text enters only as `Text`, which rich never reads as markup."""

from collections.abc import Iterator, Sequence
from datetime import datetime, tzinfo

from rich.console import Console, ConsoleOptions, Group, RenderResult
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from condorwatch.cli.output.lines import COLOURS, LABEL_WIDTH, STATE_COLOURS
from condorwatch.consumers.alerts.grouping import AlertGroup, place_of, split_advice
from condorwatch.consumers.finish_text import finish_in_brief
from condorwatch.consumers.live_state.snapshot import View
from condorwatch.schema.status import WorkflowStatus
from condorwatch.text import plural, printable

_WIDE = 110  # columns, from which there is room for the owner, a bar and a rate


class Screen:
    """One frame of the table: as many workflows and alerts as fit, worst first."""

    def __init__(self, view: View, zone: tzinfo | None, footnote: str, warning: str = "") -> None:
        self._view = view
        self._zone = zone
        self._footnote = footnote
        self._warning = warning

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        view, width, room = self._view, options.max_width, console.height - 6
        problems = view.serious
        # Each alert gets two lines, but the workflows keep at least a third of the screen.
        shown = view.ranked[: max(1, room // 3, room - 2 * len(problems) - 5)]
        hidden = len(view.ranked) - len(shown)
        yield self._title(len(problems))
        yield ""
        yield self._workflows(shown, width) if shown else _text("Waiting for a workflow.", "dim")
        yield _text(f"and {plural(hidden, 'more workflow')}" if hidden else "", "dim")
        yield from self._alerts(problems, console, room - len(shown))
        yield _text(self._warning, "yellow")
        yield _text(self._footnote, "dim")

    def _title(self, problems: int) -> Text:
        view = self._view
        verdict = plural(problems, "open problem") if problems else "No open problem"
        running = sum(workflow.state == "running" for workflow in view.ranked)
        notes = len(view.problems) - problems
        facts = [
            f"{running:,} of {plural(len(view.ranked), 'workflow')} running",
            f"{notes:,} for information" if notes else "",
            f"{datetime.now(self._zone):%H:%M:%S}",
            *view.notices,
        ]
        title = _text(verdict, "bold red" if problems else "bold green")
        rest = "".join(f"   {fact}" for fact in facts if fact)
        return title.append(printable(rest), "not bold default")

    def _workflows(self, workflows: Sequence[WorkflowStatus], width: int) -> Table:
        wide = width >= _WIDE
        numbers = ("done", "idle", "run", "held", "failed", *["done/min"] * wide)
        table = Table(
            Column("workflow", ratio=2, no_wrap=True),
            *[Column("owner", max_width=12, no_wrap=True)] * wide,
            Column("finish", no_wrap=True),
            *[Column("", ratio=1)] * wide,
            *(Column(name, justify="right", no_wrap=True) for name in numbers),
            box=None,
            header_style="dim",
            pad_edge=False,
            width=min(width, 140),
        )
        for each in workflows:
            worst, counts = self._view.problems_in(each)[:1], each.counts
            colour = COLOURS[worst[0].severity] if worst and worst[0].severity != "info" else ""
            name = _text(each.name, f"bold {colour}")
            bar = ProgressBar(
                max(1, each.total), each.done, complete_style="green", finished_style="green"
            )
            table.add_row(
                name.append(printable(f" {each.path.rpartition('/')[2]}"), "not bold dim default"),
                *[_text(each.owner or "")] * wide,
                _text(finish_in_brief(each, self._zone), STATE_COLOURS.get(each.state, "dim")),
                *[bar] * wide,
                f"{each.done:,}/{each.total:,}",
                _count(counts.idle),
                _count(counts.running),
                _count(counts.held, "yellow"),
                _count(counts.failed, "red"),
                *[f"{each.rates['succeeded']['5m']:,.1f}"] * wide,
            )
        return table

    def _alerts(self, problems: Sequence[AlertGroup], console: Console, room: int) -> RenderResult:
        """Shows each problem in full while that leaves a line for each of the others."""
        for index, problem in enumerate(problems):
            others = len(problems) - index - 1
            if room <= 1 and others:
                yield _text(f"and {plural(others + 1, 'more problem')}", "dim")
                return
            label = _text(problem.severity.upper(), f"bold {COLOURS[problem.severity]}")
            headline, *details = _lines(problem)
            block = _labelled(label, headline, *details)
            needed = len(console.render_lines(block))
            if needed + min(others, room // 2) > room:
                headline.no_wrap = True
                block, needed = _labelled(label, headline), 1
            room -= needed
            yield block
        over = [alert for alert in self._view.over if alert.severity != "info"]
        for alert in over[: max(0, min(room, 3))]:
            how = alert.evidence.get("resolution", "resolved")
            yield _labelled(_text("OVER", "dim"), _text(f"{alert.summary} ({how})", "dim"))


def _lines(problem: AlertGroup) -> Iterator[Text]:
    alert = problem.root
    place = printable(f"{place_of(alert)}: ")
    yield Text.assemble((place, "dim"), (printable(alert.summary), "bold"))
    if line := alert.evidence.get("line"):
        yield _text(f"says: {line}", "dim")
    for consequence in problem.consequences[:2]:
        yield _text(f"led to: {consequence.summary}", "dim")
    for text, style in zip(split_advice(alert), ("", "cyan", ""), strict=True):
        if text:
            yield Text(printable(text), style, overflow="fold")


def _labelled(label: Text, *lines: Text) -> Table:
    grid = Table.grid(Column(width=LABEL_WIDTH), Column(ratio=1), expand=True)
    grid.add_row(label, Group(*lines))
    return grid


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style, no_wrap=True, overflow="ellipsis")


def _count(count: int, style: str = "") -> Text:
    return _text(f"{count:,}", style if count else "dim")
