"""What each row of the Site page can be found by."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from condorwatch.consumers.alerts.grouping import VAGUE_CAUSES, AlertGroup
from condorwatch.consumers.live_state.snapshot import View, WorkflowKey, workflow_key
from condorwatch.schema.alerts import Alert
from condorwatch.schema.status import SourceStatus, WorkflowStatus

# Evidence about other alerts and other owners, by which this alert is not to be found.
_NOT_SEARCHED = ("caused_by", "alerts", "owners")

_Subject = Alert | WorkflowStatus | SourceStatus


@dataclass
class Terms:
    """A row's tags and text. A saved file carries these, for the browser to search."""

    tags: set[str]  # "facet=value"
    subjects: Sequence[_Subject]
    batch: str | None = None  # an alert does not carry its DAG's batch name

    @cached_property
    def text(self) -> str:
        words = [self.batch, *(word for subject in self.subjects for word in _words(subject))]
        return " ".join(dict.fromkeys(filter(None, words))).lower()


class SiteTerms:
    """The terms of everything in a view."""

    def __init__(self, view: View, problems: Iterable[AlertGroup]) -> None:
        self._view = view
        self._open: dict[str, Terms] = {}
        for root, consequences, severity in problems:
            shared = {f"severity={severity}", f"cause={category(root)}"}
            self._open[root.id] = self._own_terms(root, shared)
            for each in consequences:
                self._open[each.id] = self._own_terms(each, shared, root)
        self._alerts_in: dict[WorkflowKey | None, list[Alert]] = defaultdict(list)
        for alert in view.alerts.values():
            self._alerts_in[workflow_key(alert)].append(alert)

    def of_alert(self, alert: Alert) -> Terms:
        """An open alert has the severity and the cause of the problem that it is part of."""
        if alert.id in self._open:
            return self._open[alert.id]
        return self._own_terms(alert, {f"severity={alert.severity}"})

    def of_workflow(self, workflow: WorkflowStatus) -> Terms:
        """A workflow is also found by the text of its alerts, and the tags of the open ones."""
        alerts = self._alerts_in.get((workflow.source, workflow.id), [])
        tags = {f"state={workflow.state}", f"owner={workflow.owner}", f"source={workflow.source}"}
        tags.update(*(self._open[each.id].tags for each in alerts if each.id in self._open))
        return Terms(tags, [workflow, *alerts])

    def of_source(self, source: SourceStatus) -> Terms:
        return Terms({f"source={source.source}"}, [source])

    def _own_terms(self, alert: Alert, shared: set[str], *related: _Subject) -> Terms:
        owners = [alert.owner] if alert.owner else _texts(alert.evidence.get("owners"))
        tags = {*shared, f"source={alert.source}", *(f"owner={owner}" for owner in owners)}
        if (key := workflow_key(alert)) and (workflow := self._view.workflows.get(key)):
            return Terms(tags | {f"state={workflow.state}"}, [alert, *related], workflow.batch)
        return Terms(tags, [alert, *related])


def category(alert: Alert) -> str:
    """The cause, or else the kind: what many alerts at once are counted by."""
    return alert.kind if alert.cause in VAGUE_CAUSES else str(alert.cause)


def _words(subject: _Subject) -> Iterator[str | None]:
    yield subject.source
    if isinstance(subject, WorkflowStatus):
        yield from (subject.id, subject.name, subject.path, subject.owner, subject.batch)
        yield from (each.type for each in subject.types)
    elif isinstance(subject, Alert):
        yield from (subject.id, subject.kind, subject.cause, subject.owner, subject.host)
        yield subject.summary
        yield from (name for job in subject.jobs for name in (job.job, job.node))
        if subject.workflow:
            yield from (subject.workflow.name, subject.workflow.path)
        for name, value in subject.evidence.items():
            if name not in _NOT_SEARCHED:
                yield from _texts(value)


def _texts(value: object) -> Iterator[str]:
    """Every text in a value of an alert's evidence."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _texts(item)
