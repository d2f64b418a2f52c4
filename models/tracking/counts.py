"""Keeps a workflow's counts to the present state of its latest run."""

from collections.abc import Iterable

from condorwatch.models.state.structs import FAILED, SUCCEEDED, Workflow


def count_as_earlier(workflow: Workflow, states: Iterable[str]) -> None:
    """Takes ended jobs in those states out of the counts, because their work is tried again."""
    counts = workflow.counts
    for state in states:
        workflow.earlier_attempts += 1
        if state == SUCCEEDED:
            counts.succeeded -= 1
        elif state == FAILED:
            counts.failed -= 1
        else:
            counts.removed -= 1


def start_afresh(workflow: Workflow) -> None:
    """Forgets the ended jobs. A DAG that did not succeed keeps its bad ones as earlier attempts."""
    counts = workflow.counts
    if workflow.facts.dag and workflow.outcome != SUCCEEDED:
        workflow.earlier_attempts += counts.failed + counts.removed
    else:
        workflow.earlier_attempts = 0
    counts.succeeded = counts.failed = counts.removed = 0
    workflow.done = workflow.failed = workflow.total = workflow.scripts = 0
    for failures in workflow.node_failures.values():
        failures.failures = failures.submit_failures = 0
        failures.failed = failures.listed = False
        failures.counted = []
