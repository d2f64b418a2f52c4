"""The Site, Workflow and Alert pages, as HTML."""

import base64
import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, tzinfo
from typing import Any, get_args
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup

from condorwatch.consumers.alerts.grouping import (
    VAGUE_CAUSES,
    AlertGroup,
    cause_in_words,
    has_expired,
    split_advice,
)
from condorwatch.consumers.dashboard import charts
from condorwatch.consumers.dashboard.search import Search, problem_terms, workflow_terms
from condorwatch.consumers.explain.timeline import Explanation
from condorwatch.consumers.freshness import Health, why_stale
from condorwatch.consumers.live_state.snapshot import View, workflow_key
from condorwatch.schema.alerts import Alert
from condorwatch.schema.status import RATE_EVENTS, RATE_WINDOWS, WorkflowStatus
from condorwatch.text import duration, plural, printable

_MOST_MARKS = 100  # alerts on a chart; more would hide the lines
_MOST_TYPES = 24  # rows of the run time chart: about a screenful
_MOST_CATEGORIES = 6  # badges that fit beside the heading
_HEALTH_ORDER = get_args(Health)


def _as_text(value: object) -> object:
    return printable(value) if type(value) is str else value


def _in_words(value: object) -> str:
    """Any value of an alert's evidence."""
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {_in_words(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(_in_words, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{round(value, 3):,.12g}" if isinstance(value, float) else str(value)


_loader = jinja2.PackageLoader("condorwatch.consumers.dashboard")
_templates = jinja2.Environment(
    loader=_loader,
    autoescape=True,
    finalize=_as_text,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_STYLE, _SCRIPT = (_loader.get_source(_templates, name)[0] for name in ("style.css", "script.js"))
_templates.globals |= {
    "style": Markup(_STYLE),
    "script": Markup(_SCRIPT),
    "problem_terms": problem_terms,
    "workflow_terms": workflow_terms,
    "workflow_key": workflow_key,
}
_templates.tests["expired"] = has_expired
_templates.filters |= {
    "advice": split_advice,
    "cause": cause_in_words,
    "duration": duration,
    "in_words": _in_words,
    "number": "{:,}".format,
    "plural": plural,
}


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


# Only our own style sheet and script apply, and they can load nothing.
POLICY = (
    f"default-src 'none'; style-src {_digest(_STYLE)}; script-src {_digest(_SCRIPT)}; "
    "img-src data:; base-uri 'none'; form-action 'self'"
)


class Pages:
    """The pages of one view. Their links are relative, so a proxy may put them under any path."""

    saved = False
    home = "./"

    def __init__(self, view: View, zone: tzinfo | None) -> None:
        self.view = view
        self.now = datetime.now(UTC)
        self._zone = zone

    def site(self, search: Search) -> str:
        view = self.view
        problems, workflows = view.problems, view.ranked
        resolved = _one_by_one(each for each in view.over if search or each.severity != "info")
        if search:
            problems = [each for each in problems if search.fits(problem_terms(view, each))]
            resolved = [each for each in resolved if search.fits(problem_terms(view, each))]
            workflows = [each for each in workflows if search.fits(workflow_terms(view, each))]
        sources = [(each, view.health[each.source]) for each in view.sources]
        health = Counter(health for _, health in sources)
        return self._render(
            "site.html",
            search=search,
            problems=problems,
            resolved=resolved,
            workflows=workflows,
            sources=sorted(sources, key=lambda each: _HEALTH_ORDER.index(each[1])),
            categories=Counter(_category(problem.root) for problem in view.serious).most_common(
                _MOST_CATEGORIES
            ),
            health=health,
            verdict=self._verdict(health),
            severities=Counter(problem.severity for problem in view.problems),
            states=Counter(workflow.state for workflow in view.ranked),
            owners=sorted({workflow.owner for workflow in view.ranked if workflow.owner}),
        )

    def _verdict(self, health: Counter[Health]) -> str:
        """The headline. A served page says "All is well" only if its data is current."""
        view, serious = self.view, len(self.view.serious)
        if view.workers == "absent":
            return "No worker is running"
        if serious:
            return f"{plural(serious, 'problem')} {'needs' if serious == 1 else 'need'} attention"
        unheard, behind = health["parked"] + health["silent"], health["behind"]
        if not self.saved and (count := unheard or behind):
            state = "not reporting" if unheard else "behind"
            return f"{plural(count, 'source')} {'is' if count == 1 else 'are'} {state}"
        if not view.workflows and not view.sources:
            return "Nothing to show yet"
        doubtful = view.notices or health["unknown"] or (view.may_miss_problems and not self.saved)
        return "All is well" if view.went_well and not doubtful else "No open problem is known"

    def why_stale(self, alert: Alert) -> str:
        return "" if self.saved else why_stale(alert, self.view.health)

    def workflow(self, workflow: WorkflowStatus) -> str:
        view, key = self.view, (workflow.source, workflow.id)
        firing = [alert for alert in view.firing if workflow_key(alert) == key]
        resolved = [alert for alert in view.resolved if workflow_key(alert) == key]
        marked = [
            (alert, self.alert_link(alert) or self.home)
            for alert in (firing + resolved)[:_MOST_MARKS]
        ]
        plots = []
        if rates := charts.windowed_rates(workflow):
            for events, height in ((RATE_EVENTS[:3], 250), (RATE_EVENTS[3:], 190)):
                if seen := [event for event in events if any(rates.by_event[event])]:
                    plots.append((seen, charts.rate_chart(rates, seen, marked, self._zone, height)))
        types = [each for each in workflow.types if each.recent or each.limit]
        types = sorted(types, key=lambda each: -each.finished)
        return self._render(
            "workflow.html",
            workflow=workflow,
            problems=view.problems_in(workflow),
            resolved=_one_by_one(resolved),
            health="live" if self.saved else view.health.get(workflow.source, "live"),
            parent=view.workflows.get((workflow.source, workflow.parent or "")),
            children=[each for each in view.ranked if (each.source, each.parent) == key],
            rates=rates,
            plots=plots,
            windows=RATE_WINDOWS,
            run_times=types and charts.run_time_chart(types[:_MOST_TYPES]),
            more_types=max(0, len(types) - _MOST_TYPES),
        )

    def alert(self, history: list[Alert], explanation: Explanation | None, note: str = "") -> str:
        """`note` says why there is no explanation."""
        visible = self.view.alerts
        found = explanation.related if explanation else []
        related = [
            (each.relation, visible[each.alert.id]) for each in found if each.alert.id in visible
        ]
        values = {"history": history, "explanation": explanation, "note": note, "related": related}
        return self._render("alert.html", alert=history[-1], **values)

    def refusal(self, text: str) -> str:
        return self._render("refusal.html", text=text)

    def alert_link(self, alert: Alert) -> str | None:
        return "alert?" + urlencode({"id": alert.id})

    def workflow_link(self, key: tuple[str, str] | None) -> str | None:
        if key is None or key not in self.view.workflows:
            return None
        return "workflow?" + urlencode({"source": key[0], "id": key[1]})

    def clock(self, moment: datetime, form: str = "%b %d, %H:%M:%S") -> str:
        return f"{moment.astimezone(self._zone):{form}}"

    def _render(self, template: str, **values: Any) -> str:
        return _templates.get_template(template).render(pages=self, view=self.view, **values)


def _category(alert: Alert) -> str:
    """The cause, or else the kind: what many alerts at once are counted by."""
    return alert.kind if alert.cause in VAGUE_CAUSES else str(alert.cause)


def _one_by_one(alerts: Iterable[Alert]) -> list[AlertGroup]:
    return [AlertGroup(alert, [], alert.severity) for alert in alerts]
