"""Checks a command's filter against the workflows topic."""

from condorwatch.broker.errors import RefusedError
from condorwatch.cli.main import warn
from condorwatch.consumers.alerts.filters import Filter, cluster_number
from condorwatch.consumers.alerts.known_names import unknown_names, with_clusters
from condorwatch.consumers.statuses import read_workflows
from condorwatch.schema.status import WorkflowStatus
from condorwatch.settings.kafka import KafkaSettings


def resolve_clusters(kafka: KafkaSettings, wanted: Filter) -> Filter:
    """Adds the workflows of the cluster numbers in `wanted`. Without any, it reads nothing."""
    if all(cluster_number(name) is None for name in wanted.workflows):
        return wanted
    return with_clusters(wanted, _known(kafka) or [])


def warn_of_unknown_names(kafka: KafkaSettings, wanted: Filter) -> bool:
    """Whether the filter names something unknown, so that an empty answer proves nothing."""
    known = _known(kafka) if wanted.owners or wanted.workflows or wanted.sources else None
    sentences = [] if known is None else list(unknown_names(wanted, known))
    for sentence in sentences:
        warn(sentence)
    return bool(sentences)


def _known(kafka: KafkaSettings) -> list[WorkflowStatus] | None:
    try:
        return read_workflows(kafka)
    except RefusedError:
        warn("This login may not read the workflows topic, so the filter was not checked.")
        return None
