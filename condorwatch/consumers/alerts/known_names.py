"""Compares a filter with the workflows that the workers know, which alerts alone cannot tell."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from condorwatch.consumers.alerts.filters import Filter, cluster_number, is_named
from condorwatch.schema.runs import RunRow
from condorwatch.schema.status import WorkflowStatus


def with_directories(wanted: Filter) -> Filter:
    """A relative directory, such as `.`, also stands for its absolute path."""
    paths = (os.path.abspath(name) for name in wanted.workflows if os.path.isdir(name))
    return replace(wanted, directories=tuple(paths))


def with_clusters(wanted: Filter, known: Sequence[WorkflowStatus]) -> Filter:
    """A cluster's number stands for its whole workflow, whichever jobs an alert lists."""
    numbers = [name for name in wanted.workflows if cluster_number(name) is not None]
    ids = {each.id for each in known for name in numbers if has_cluster(each, name)}
    return replace(wanted, workflows=(*wanted.workflows, *sorted(ids)))


def unknown_names(wanted: Filter, known: Sequence[WorkflowStatus]) -> Iterator[str]:
    """A sentence for each value of the filter that fits no known workflow."""
    owners = {each.owner.casefold() for each in known if each.owner}
    for owner in wanted.owners:
        if owner.casefold() not in owners:
            yield f"No known workflow has the owner {owner}."
    for name in wanted.workflows:
        forms = {name, os.path.abspath(name)}
        if not any(is_named(each, forms) or has_cluster(each, name) for each in known):
            yield f"No known workflow has the name, directory, id or cluster number {name}."
    for source in sorted({*wanted.sources} - {each.source for each in known}):
        yield f"No known workflow has the source {source}."


def has_cluster(workflow: WorkflowStatus | RunRow, name: str) -> bool:
    number = cluster_number(name)
    return number is not None and any(a <= number <= b for a, b in workflow.clusters)


def fits_run(wanted: Filter, run: RunRow) -> bool:
    clusters = [name for name in wanted.workflows if has_cluster(run, name)]
    in_source = not wanted.sources or run.source in wanted.sources
    return in_source and wanted.fits_work(run.owner, run.workflow, clusters)
