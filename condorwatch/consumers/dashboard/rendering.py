"""The templates, with the filters that they may use."""

from collections.abc import Mapping

import jinja2

from condorwatch.consumers.alerts.grouping import cause_in_words, has_expired, split_advice
from condorwatch.consumers.dashboard.attention import badge_counts
from condorwatch.consumers.dashboard.search import QUOTES
from condorwatch.consumers.dashboard.workflow_page import with_new_commands
from condorwatch.consumers.finish_text import finish_in_brief, finish_in_words, stale_time
from condorwatch.consumers.live_state.snapshot import workflow_key
from condorwatch.consumers.report.wording import hours
from condorwatch.schema.alerts import to_datetime
from condorwatch.sizes import size
from condorwatch.text import duration, plural, printable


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


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("condorwatch.consumers.dashboard"),
    autoescape=True,
    finalize=_as_text,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.globals |= {"with_new_commands": with_new_commands, "workflow_key": workflow_key}
TEMPLATES.globals |= {
    "badge_counts": badge_counts,
    "finish_in_brief": finish_in_brief,
    "finish_in_words": finish_in_words,
    "quotes": QUOTES,
    "size": size,
    "stale_time": stale_time,
}
TEMPLATES.tests["expired"] = has_expired
TEMPLATES.filters |= {
    "advice": split_advice,
    "cause": cause_in_words,
    "duration": duration,
    "hours": hours,
    "in_words": _in_words,
    "moment": to_datetime,
    "number": "{:,}".format,
    "plural": plural,
}
