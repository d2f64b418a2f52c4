"""Groups and describes alerts for people, for the terminal and the pages alike."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from condorwatch.consumers.explain.timeline import causes_of
from condorwatch.schema.alerts import SEVERITY_RANK, Alert, Severity

VAGUE_CAUSES = (None, "other", "exit_code")
_LONGEST_CHAIN = 20  # of causes; real chains are far shorter, so a longer one is a cycle


class AlertGroup(NamedTuple):
    """An alert that is a root cause, with the alerts that it led to."""

    root: Alert
    consequences: list[Alert]
    severity: Severity  # the worst among them


class AdviceParts(NamedTuple):
    """An alert's advice, split around the command in it."""

    before: str
    command: str
    after: str


def by_root(alerts: Sequence[Alert]) -> list[AlertGroup]:
    """Each root cause with its consequences. `alerts` come worst first, and so do these."""
    by_id = {alert.id: alert for alert in alerts}
    groups: dict[str, list[Alert]] = defaultdict(list)
    for alert in alerts:
        groups[_root(alert, by_id)].append(alert)
    problems = [
        AlertGroup(by_id[root], [alert for alert in group if alert.id != root], group[0].severity)
        for root, group in groups.items()
    ]
    # At equal severity, what is wrong with the site comes before what it does to one workflow.
    return sorted(
        problems,
        key=lambda each: (
            -SEVERITY_RANK[each.severity],
            each.root.workflow is not None,
            -each.root.count,
        ),
    )


def _root(alert: Alert, by_id: dict[str, Alert]) -> str:
    root = alert
    for _ in range(_LONGEST_CHAIN):
        causes = [cause for cause in causes_of(root) if cause in by_id]
        if not causes:
            return root.id
        root = by_id[causes[0]]
    return alert.id  # the causes go round in a circle


def level_of(alert: Alert) -> str:
    return "resolved" if alert.status == "resolved" else alert.severity


def place_of(alert: Alert) -> str:
    return alert.workflow.name if alert.workflow else alert.source


def cut(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def has_expired(alert: Alert) -> bool:
    """Whether it was closed because of its age, without being fixed."""
    return alert.evidence.get("resolution") == "expired"


def split_advice(alert: Alert) -> AdviceParts:
    """The advice around its command. The text is not searched: a file's name could fake one."""
    command = alert.evidence.get("command")
    if not isinstance(command, str) or not command or command not in alert.advice:
        return AdviceParts(alert.advice, "", "")
    before, _, after = alert.advice.rpartition(command)
    return AdviceParts(before.rstrip(), command, after.lstrip(" .;,"))


def cause_in_words(alert: Alert) -> str:
    outlook = {True: "a retry would fail again", False: "a retry may succeed", None: None}
    parts = (alert.cause and alert.cause.replace("_", " "), outlook[alert.permanent])
    return "; ".join(filter(None, parts))
