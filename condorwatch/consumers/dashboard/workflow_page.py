"""Which alerts and job types the Workflow page lists, and which commands it offers."""

from collections import defaultdict
from collections.abc import Iterable

from condorwatch.consumers.alerts.filters import worst_first
from condorwatch.consumers.alerts.grouping import AlertGroup, by_root, has_expired, split_advice
from condorwatch.consumers.live_state.snapshot import View, workflow_key
from condorwatch.schema.alerts import Alert
from condorwatch.schema.status import WorkflowStatus


class WorkflowListing:
    """A workflow's alerts with those of its sub-DAGs, since the cause of a failure may be there."""

    def __init__(self, view: View, workflow: WorkflowStatus) -> None:
        children = defaultdict(list)
        for each in view.ranked:
            if each.source == workflow.source:
                children[each.parent].append(each)
        self.parent = view.workflows.get((workflow.source, workflow.parent or ""))
        self.children = children[workflow.id]
        family = [workflow]
        for each in family:
            family += children.pop(each.id, [])
        keys = {(each.source, each.id) for each in family}
        firing = [alert for alert in view.firing if workflow_key(alert) in keys]
        resolved = [alert for alert in view.resolved if workflow_key(alert) in keys]
        # An alert that expired was never fixed, so its advice holds until the workflow runs again.
        unfixed = [each for each in resolved if has_expired(each) and each.time >= workflow.time]
        unfixed_ids = {each.id for each in unfixed}

        self.alerts = firing + resolved
        self.problems = by_root(firing)
        self.unfixed = by_root(sorted(unfixed, key=worst_first))
        self.ended = [
            AlertGroup(each, [], each.severity) for each in resolved if each.id not in unfixed_ids
        ]
        offered = {split_advice(each).command for each in firing + unfixed}
        self.rerun = None if workflow.rerun in offered else workflow.rerun
        self.measured_types = [each for each in workflow.types if each.usage]


def with_new_commands(root: Alert, consequences: Iterable[Alert]) -> list[Alert]:
    """The consequences whose advice has a command that no earlier alert of the problem has."""
    first = {split_advice(root).command: root, "": root}
    for each in consequences:
        first.setdefault(split_advice(each).command, each)
    return [each for each in first.values() if each is not root]
