"""Sets the acknowledged and the stale alerts apart from those that need attention."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, get_args

from condorwatch.consumers.alerts.filters import worst_first
from condorwatch.consumers.alerts.grouping import AlertGroup, by_root
from condorwatch.consumers.freshness import why_stale
from condorwatch.consumers.live_state.snapshot import View
from condorwatch.schema.alerts import Alert

Standing = Literal["alerts", "stale", "acknowledged"]  # the Site page's lists of open alerts


def problems_by_standing(
    alerts: Iterable[Alert], view: View, *, saved: bool
) -> dict[Standing, list[AlertGroup]]:
    """`alerts` are open, and come worst first. Nothing in a saved file is stale."""
    found: dict[Standing, list[Alert]] = {each: [] for each in get_args(Standing)}
    for alert in alerts:
        if alert.id in view.acknowledged:
            found["acknowledged"].append(alert)
        elif not saved and why_stale(alert, view.health):
            found["stale"].append(alert)
        else:
            found["alerts"].append(alert)
    return {standing: by_root(each) for standing, each in found.items()}


def badge_counts(problems: Iterable[AlertGroup], view: View, *, saved: bool) -> Counter[str]:
    """One workflow's serious problems: by severity, or else by why they are set apart."""
    own = sorted((each for root, rest, _ in problems for each in (root, *rest)), key=worst_first)
    return Counter(
        problem.severity if standing == "alerts" else standing
        for standing, found in problems_by_standing(own, view, saved=saved).items()
        for problem in found
        if problem.severity != "info"
    )
