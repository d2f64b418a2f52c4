"""The Site page's filters."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self
from urllib.parse import urlencode

from condorwatch.consumers.alerts.grouping import AlertGroup
from condorwatch.consumers.live_state.snapshot import View, workflow_key
from condorwatch.schema.status import WorkflowStatus

FACETS = ("severity", "state", "owner", "source")
FIRST_ROWS = {"alerts": 8, "resolved": 5, "workflows": 25, "sources": 10}
MORE_ROWS = 50
MOST_ROWS = 1000  # keeps a page quick to render
_MOST_WORDS = 10  # bounds the cost of a search


class Terms(NamedTuple):
    """What a row can be found by. A saved file carries these, for the browser to search."""

    text: str
    tags: list[str]  # "facet=value"


@dataclass
class Search:
    """What a visitor searched for. A row matches if it has every word and every tag."""

    text: str = ""
    facets: dict[str, str] = field(default_factory=dict)
    rows: dict[str, int] = field(default_factory=dict)  # for lists that were made longer

    def __post_init__(self) -> None:
        self._words = self.text.lower().split()[:_MOST_WORDS]
        self._tags = {f"{facet}={value}" for facet, value in self.facets.items()}

    @classmethod
    def from_query(cls, query: Mapping[str, str]) -> Self:
        return cls(
            query.get("q", "").strip(),
            {facet: query[facet] for facet in FACETS if query.get(facet)},
            {
                name: min(int(query[name][:6]), MOST_ROWS)
                for name in FIRST_ROWS
                if query.get(name, "").isdecimal()
            },
        )

    def __bool__(self) -> bool:
        return bool(self.text or self.facets)

    def fits(self, terms: Terms) -> bool:
        return self._tags.issubset(terms.tags) and all(word in terms.text for word in self._words)

    def limit(self, name: str) -> int:
        return self.rows.get(name, FIRST_ROWS[name])

    def link_to_more(self, name: str) -> str | None:
        if self.limit(name) >= MOST_ROWS:
            return None
        query = {"q": self.text, **self.facets, **self.rows, name: self.limit(name) + MORE_ROWS}
        return "./?" + urlencode({key: value for key, value in query.items() if value})


def problem_terms(view: View, *problems: AlertGroup) -> Terms:
    words: list[str | None] = []
    tags = []
    for root, consequences, severity in problems:
        tags.append(f"severity={severity}")
        for alert in (root, *consequences):
            words += (alert.id, alert.kind, alert.cause, alert.summary, alert.owner, alert.source)
            words += (alert.host, str(alert.evidence.get("line") or ""))
            words += (name for job in alert.jobs for name in (job.job, job.node))
            if alert.workflow:
                words += (alert.workflow.name, alert.workflow.path)
            tags += [f"owner={alert.owner}", f"source={alert.source}"]
            if (key := workflow_key(alert)) and key in view.workflows:
                tags.append(f"state={view.workflows[key].state}")
    return Terms(" ".join(filter(None, words)).lower(), tags)


def workflow_terms(view: View, workflow: WorkflowStatus) -> Terms:
    """A workflow is also found by its open alerts."""
    text, tags = problem_terms(view, *view.problems_in(workflow))
    own = f"{workflow.name} {workflow.path} {workflow.owner or ''} {workflow.source} {workflow.id}"
    tags += [f"state={workflow.state}", f"owner={workflow.owner}", f"source={workflow.source}"]
    return Terms(f"{own.lower()} {text}", tags)
