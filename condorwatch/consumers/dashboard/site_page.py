"""What the Site page lists and counts under a search."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import get_args

from condorwatch.consumers.alerts.grouping import AlertGroup
from condorwatch.consumers.dashboard.attention import Standing, problems_by_standing
from condorwatch.consumers.dashboard.search import Search
from condorwatch.consumers.dashboard.terms import SiteTerms, category
from condorwatch.consumers.freshness import Health
from condorwatch.consumers.live_state.snapshot import View
from condorwatch.schema.status import SourceStatus, WorkflowStatus
from condorwatch.text import plural

_MOST_CHIPS = 6  # that fit beside the heading
_HEALTH_ORDER = get_args(Health)


class SiteListing:
    """The rows that fit a search. Each count is the number of rows that a click on it leaves."""

    def __init__(self, view: View, search: Search, *, saved: bool = False) -> None:
        self._view = view
        self._search = search
        self.open = problems_by_standing(view.firing, view, saved=saved)
        self.terms = SiteTerms(view, chain(*self.open.values()))
        self._workflow_terms = [(each, self.terms.of_workflow(each)) for each in view.ranked]
        self.problems = self._problems(search)
        self.stale = self._problems(search, "stale")
        self.acknowledged = self._problems(search, "acknowledged")
        self.workflows = self._workflows(search)
        self.resolved = [
            AlertGroup(each, [], each.severity)
            for each in view.over
            if (search.fits(self.terms.of_alert(each)) if search else each.severity != "info")
        ]
        self.severities = Counter(
            each.severity for each in self._problems(search.without("severity"))
        )
        self.states = Counter(each.state for each in self._workflows(search.without("state")))
        self.chips = Counter(
            category(each.root) for each in self._problems(search.without("cause"))
        ).most_common(_MOST_CHIPS)

    @cached_property
    def sources(self) -> list[SourceStatus]:
        """Those that fit, or that have a row that does. The worst come first."""
        problems = self.problems + self.stale + self.acknowledged
        rows = [alert for each in problems for alert in (each.root, *each.consequences)]
        used = {each.source for each in rows if self._search.fits(self.terms.of_alert(each))}
        used |= {each.source for each in self.workflows}
        found = [
            each
            for each in self._view.sources
            if each.source in used or self._search.fits(self.terms.of_source(each))
        ]
        return sorted(found, key=lambda each: _HEALTH_ORDER.index(self._view.health[each.source]))

    @property
    def live_sources(self) -> int:
        return sum(self._view.health[each.source] == "live" for each in self.sources)

    @cached_property
    def choices(self) -> dict[str, list[str]]:
        """What the menus offer, which no search narrows."""
        view = self._view
        return {
            "cause": sorted({category(each.root) for each in chain(*self.open.values())}),
            "state": sorted({each.state for each in view.ranked}),
            "owner": sorted({each.owner for each in view.ranked if each.owner}),
            "source": [each.source for each in view.sources],
        }

    def _problems(self, search: Search, standing: Standing = "alerts") -> list[AlertGroup]:
        """A problem keeps the consequences that fit, and its root if it or any of them does."""
        found = []
        for root, consequences, severity in self.open[standing]:
            kept = [each for each in consequences if search.fits(self.terms.of_alert(each))]
            if kept or search.fits(self.terms.of_alert(root)):
                found.append(AlertGroup(root, kept, severity))
        return found

    def _workflows(self, search: Search) -> list[WorkflowStatus]:
        return [each for each, terms in self._workflow_terms if search.fits(terms)]


def verdict(view: View, problems: Mapping[Standing, Sequence[AlertGroup]], *, saved: bool) -> str:
    """The headline. A served page says "All is well" only if its data is current."""
    serious, stale, acknowledged = (
        sum(each.severity != "info" for each in problems[standing])
        for standing in get_args(Standing)
    )
    health = Counter(view.health[each.source] for each in view.sources)
    if view.workers == "absent":
        return "No worker is running"
    if serious:
        return f"{plural(serious, 'problem')} {'needs' if serious == 1 else 'need'} attention"
    unheard, behind = health["parked"] + health["silent"], health["behind"]
    if not saved and (count := unheard or behind):
        state = "not reporting" if unheard else "behind"
        return f"{plural(count, 'source')} {'is' if count == 1 else 'are'} {state}"
    if stale:
        return f"{plural(stale, 'problem')} may still need attention"
    if acknowledged:
        return f"Nothing is open but {plural(acknowledged, 'acknowledged problem')}"
    if not view.workflows and not view.sources:
        return "Nothing to show yet"
    doubtful = view.notices or health["unknown"] or (view.may_miss_problems and not saved)
    return "All is well" if view.went_well and not doubtful else "No open problem is known"
