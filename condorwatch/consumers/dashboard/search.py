"""The Site page's filters."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self
from urllib.parse import urlencode

from condorwatch.consumers.dashboard.terms import Terms

FACETS = ("severity", "cause", "state", "owner", "source")
FIRST_ROWS = {
    "alerts": 8,
    "stale": 8,
    "acknowledged": 5,
    "resolved": 5,
    "workflows": 25,
    "sources": 10,
}
MORE_ROWS = 50
MOST_ROWS = 1000  # keeps a page quick to render
_MOST_WORDS = 10  # bounds the cost of a search
QUOTES = "\"'`\u2018\u2019\u201c\u201d"  # people put these around a name, and programs do


def words_of(text: str) -> list[str]:
    return [word.strip(QUOTES) for word in text.lower().split()[:_MOST_WORDS]]


@dataclass
class Search:
    """What a visitor searched for. A row matches if it has every word and every tag."""

    text: str = ""
    facets: dict[str, str] = field(default_factory=dict)
    rows: dict[str, int] = field(default_factory=dict)  # for lists that were made longer

    def __post_init__(self) -> None:
        self._words = words_of(self.text)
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

    def without(self, facet: str) -> Self:
        return replace(self, facets={k: v for k, v in self.facets.items() if k != facet})

    def limit(self, name: str) -> int:
        return self.rows.get(name, FIRST_ROWS[name])

    def link_to_more(self, name: str) -> str | None:
        if self.limit(name) >= MOST_ROWS:
            return None
        query = {"q": self.text, **self.facets, **self.rows, name: self.limit(name) + MORE_ROWS}
        return "./?" + urlencode({key: value for key, value in query.items() if value})
