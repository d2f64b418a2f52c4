"""The Runs and Report pages, which are made from the runs that ended in a period."""

from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from functools import partial
from typing import Protocol

from condorwatch.consumers.dashboard.background import Background
from condorwatch.consumers.dashboard.pages import Pages
from condorwatch.consumers.dashboard.report_page import report_body
from condorwatch.consumers.dashboard.run_search import RunListing, RunSearch, list_runs, text_of
from condorwatch.consumers.live_state.snapshot import View
from condorwatch.consumers.report.rows import USUAL_PERIOD, ExampleRun, Report
from condorwatch.consumers.report.summing import report_of, start_of_before
from condorwatch.errors import InputError
from condorwatch.schema.runs import RunRow, row_of
from condorwatch.text import shell_path

_SAVED_ROWS = 5000  # about 3 MB of a file that must stay small enough to mail
_KEPT_ANSWERS = 50  # one for each choice of filters on the pages that are open

_Answer = RunListing | Report


class ReadRuns(Protocol):
    """Reads the runs topic."""

    def __call__(
        self, *, since: datetime, until: datetime, owners: Collection[str]
    ) -> Iterable[RunRow]: ...


class PastPages:
    """Serves both pages. Without `read_runs`, they show the runs that the view has."""

    def __init__(self, read_runs: ReadRuns | None) -> None:
        self._read_runs = read_runs
        self._answers: Background[_Answer] = Background(_KEPT_ANSWERS)

    async def page(self, name: str, query: Mapping[str, str], pages: Pages) -> str:
        """`name` is "runs" or "report"."""
        search = RunSearch.from_query(query, pages.view.owner)
        find = partial(_find, name, search, pages, self._read_runs)
        cached = self._answers.ask((name, pages.view.owner, search), None, lambda _: find())
        await cached.wait_briefly()
        from_logs = self._read_runs is None
        return _render(name, search, pages, cached.value, cached.problem, from_logs=from_logs)


def saved_past_pages(pages: Pages) -> dict[str, str]:
    """Both pages by their anchors, for all the time that the logs cover."""
    search = RunSearch(rows=_SAVED_ROWS)
    return {
        f"#{name}": _render(name, search, pages, _find(name, search, pages), from_logs=True)
        for name in ("runs", "report")
    }


def _find(name: str, search: RunSearch, pages: Pages, read_runs: ReadRuns | None = None) -> _Answer:
    since, until = search.period(pages.zone)
    now = datetime.now(UTC)
    if since and since > now:
        raise InputError("The first day has not come yet.")
    runs: Iterable[RunRow]
    if read_runs:
        until = min(until or now, now)
        since = since or until - USUAL_PERIOD
        start = start_of_before(since, until) if name == "report" else since
        runs = read_runs(since=start, until=until, owners=[search.owner] if search.owner else [])
    else:
        runs = _runs_in(pages.view)
        until = until or max([run.time for run in runs] + ([now] if since else []), default=now)
        since = since or min([until, *(min(run.started, run.time) for run in runs)])
    if name == "report":
        return report_of(search.chosen(runs), since, until)
    return list_runs(search.chosen(runs), since, until, search.rows)


def _runs_in(view: View) -> list[RunRow]:
    runs = [*view.ended_runs, *map(row_of, view.workflows.values())]
    return list({run.id: run for run in runs}.values())


def _id_of(run: RunRow | ExampleRun) -> str:
    return run.id if isinstance(run, RunRow) else run.run


def _render(
    name: str,
    search: RunSearch,
    pages: Pages,
    answer: _Answer | None,
    problem: str = "",
    *,
    from_logs: bool,
) -> str:
    def link(run: RunRow | ExampleRun) -> str | None:
        """A workflow's page shows only its latest run."""
        key = run.source, run.workflow.id
        latest = pages.view.workflows.get(key)
        return pages.workflow_link(key) if latest and row_of(latest).id == _id_of(run) else None

    def command(run: RunRow | ExampleRun) -> str:
        logs = f" --logs {shell_path(run.workflow.path)}" if from_logs else ""
        return f"condorwatch explain {_id_of(run)}{logs}"

    owners = {each.owner for each in pages.view.workflows.values()}
    body = None
    if isinstance(answer, Report):
        body = report_body(answer, pages.zone, link, command)
        owners |= {row.name for row in answer.by["owner"]}
    elif answer:
        owners |= answer.owners
    return pages.render(
        f"{name}.html",
        search=search,
        owners=sorted(filter(None, owners)),
        answer=answer,
        problem=problem,
        body=body,
        link=link,
        command=command,
        text_of=text_of,
    )
