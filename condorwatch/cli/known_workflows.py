"""Checks a command's filter against the workflows topic."""

from functools import cached_property

from condorwatch.broker.errors import RefusedError
from condorwatch.cli.main import warn
from condorwatch.consumers.alerts.filters import Filter, cluster_number
from condorwatch.consumers.alerts.known_names import unknown_names, with_clusters
from condorwatch.consumers.statuses import read_workflows
from condorwatch.settings.kafka import KafkaSettings


class FilterCheck:
    """Reads the topic at most once, and only if the filter names something."""

    def __init__(self, kafka: KafkaSettings, wanted: Filter) -> None:
        self._kafka, self._wanted = kafka, wanted

    def with_clusters(self) -> Filter:
        """The filter, with the workflows of its cluster numbers added."""
        if all(cluster_number(name) is None for name in self._wanted.workflows):
            return self._wanted
        return self._checked[0]

    def warn_of_unknown_names(self) -> bool:
        """Whether the filter names something unknown, so that an empty answer proves nothing."""
        wanted = self._wanted
        sentences = self._checked[1] if wanted.owners or wanted.workflows or wanted.sources else []
        for sentence in sentences:
            warn(sentence)
        return bool(sentences)

    @cached_property
    def _checked(self) -> tuple[Filter, list[str]]:
        try:
            known = read_workflows(self._kafka)
        except RefusedError:
            warn("This login may not read the workflows topic, so the filter was not checked.")
            return self._wanted, []
        return with_clusters(self._wanted, known), list(unknown_names(self._wanted, known))
