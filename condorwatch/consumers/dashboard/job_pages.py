"""Which jobs the Jobs page lists, and what the Job page says of one."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple, Self

from condorwatch.consumers.dashboard.search import words_of
from condorwatch.consumers.explain.timeline import job_timelines
from condorwatch.consumers.job_rows import WENT_WRONG, JobRow
from condorwatch.consumers.live_state.snapshot import View, workflow_key
from condorwatch.consumers.live_state.workflow_jobs import WORST_FIRST, WorkflowJobs, job_key
from condorwatch.schema.alerts import Alert, JobRef
from condorwatch.schema.status import WorkflowStatus
from condorwatch.schema.transitions import Event, Transition
from condorwatch.text import plural

PAGE_ROWS = 100
FACETS = ("state", "type", "host")
_MOST_CHOICES = 200  # in a menu; the search finds the rest
_MOST_GROUPS = 8  # types or hosts above the table, which should stay in sight


@dataclass(frozen=True)
class JobSearch:
    """The filters of the Jobs page, and which of its pages of rows is wanted."""

    chosen: Mapping[str, str]  # by facet
    text: str = ""
    page: int = 1

    @classmethod
    def from_query(cls, query: Mapping[str, str]) -> Self:
        page = query.get("page", "")[:9]
        chosen = {facet: query[facet] for facet in FACETS if query.get(facet)}
        return cls(chosen, query.get("q", ""), int(page) if page.isdecimal() else 1)

    def fitting(self, rows: Sequence[JobRow], facets: Iterable[str]) -> Sequence[JobRow]:
        for facet in self.chosen.keys() & facets:
            value, wanted = attrgetter(facet), self.chosen[facet]
            rows = [row for row in rows if value(row) == wanted]
        return rows

    def found(self, rows: Sequence[JobRow]) -> Sequence[JobRow]:
        for word in words_of(self.text):
            rows = [row for row in rows if word in _text(row)]
        return rows


def _text(row: JobRow) -> str:
    return " ".join([row.job or "", row.node or "", row.type, row.host or "", *row.causes]).lower()


class JobListing:
    """The rows that fit a search, with their counts by state, type and host."""

    def __init__(self, jobs: WorkflowJobs, search: JobSearch) -> None:
        self._jobs, self._search = jobs, search
        in_any_state = search.fitting(search.found(jobs.rows), ("type", "host"))
        self.by_state = Counter(map(attrgetter("state"), in_any_state))
        self.states = sorted({*self.choices("state")} & {*WORST_FIRST}, key=WORST_FIRST.index)
        self.fitting = search.fitting(in_any_state, ("state",))
        self.last_page = max(1, -(-len(self.fitting) // PAGE_ROWS))
        self.page = min(max(1, search.page), self.last_page)
        self.skipped = (self.page - 1) * PAGE_ROWS
        self.rows = self.fitting[self.skipped : self.skipped + PAGE_ROWS]

    def differences(self, workflow: WorkflowStatus) -> Iterator[str]:
        """The reasons, besides earlier attempts, why the rows differ from the workflow's counts."""
        rows = self._jobs.rows
        if unsubmitted := sum(row.job is None for row in rows):
            yield f"The list includes {plural(unsubmitted, 'node')} that failed without a job."
        if any(row.node for row in rows):
            if any(row.node is None and row.type == "dagman" for row in rows):
                yield "The list includes DAGMan's own job, which was removed."
            if workflow.earlier_runs:
                yield "Nodes that a rescue file marks as done count as succeeded, but have no row."

    def choices(self, facet: str) -> list[str]:
        common = Counter(map(attrgetter(facet), self._jobs.rows)).most_common(_MOST_CHOICES)
        names = {name for name, _ in common} | {self._search.chosen.get(facet)}
        return sorted(filter(None, names))

    def groups(self, facet: str) -> tuple[list[tuple[str, Counter[str]]], int]:
        """The states of the types or hosts with the most trouble, and how many others there are."""
        found: dict[str, Counter[str]] = defaultdict(Counter)
        for (name, state), count in Counter(map(attrgetter(facet, "state"), self.fitting)).items():
            if name:
                found[name][state] = count

        def rank(name: str) -> tuple[int, int, str]:
            return -sum(found[name][state] for state in WENT_WRONG), -found[name].total(), name

        shown = sorted(found, key=rank)[:_MOST_GROUPS]
        return [(name, found[name]) for name in shown], len(found) - len(shown)


class ErrorLine(NamedTuple):
    """What a job's files, or else HTCondor, said of its latest trouble."""

    text: str
    file: str | None
    event: str


def error_line(steps: Sequence[Transition]) -> ErrorLine | None:
    """A diagnosed line is preferred, since the reason of a later removal says less."""
    for step in reversed(steps):
        if step.diagnosis and step.diagnosis.line:
            return ErrorLine(step.diagnosis.line, step.diagnosis.file, step.event)
    for step in reversed(steps):
        if step.reason and step.event != Event.RELEASED:
            return ErrorLine(step.reason, None, step.event)
    return None


class JobDetails:
    """One job with its attempts, its events, the other jobs of its node and its alerts."""

    def __init__(
        self, view: View, workflow: WorkflowStatus, jobs: WorkflowJobs, row: JobRow
    ) -> None:
        self._row, steps = row, jobs.steps(row)
        self.error = error_line(steps)
        self.attempts = [each for each in jobs.periods(row) if each.state == "running"]
        [self.timeline] = job_timelines(workflow.id, [JobRef(row.job, row.node)], steps)
        of_node = [each for each in jobs.by_key.values() if row.node and each.node == row.node]
        self.of_node = [each for each in of_node if job_key(each) != job_key(row)]
        self.alerts = [
            each
            for each in view.firing + view.resolved
            if workflow_key(each) == (workflow.source, workflow.id) and self._is_in(each)
        ]

    def _is_in(self, alert: Alert) -> bool:
        row = self._row
        return any(job.job == row.job if row.job else job.node == row.node for job in alert.jobs)
