"""One workflow's transitions from Kafka."""

from collections.abc import Iterator

from condorwatch.broker.reader import read_topic
from condorwatch.broker.topics import Topics
from condorwatch.schema.status import WorkflowStatus
from condorwatch.schema.transitions import FUTURE_SLACK_S, Transition, decode_batch
from condorwatch.settings.kafka import KafkaSettings


class TopicFeed:
    """Each call goes on from the record at which the last one stopped."""

    def __init__(self, kafka: KafkaSettings, workflow: WorkflowStatus) -> None:
        self._kafka = kafka
        self._source, self._id = workflow.source, workflow.id
        self._since = workflow.started.timestamp() - FUTURE_SLACK_S
        self._offset = -1

    def __call__(self) -> Iterator[Transition]:
        topic, mention = Topics(self._kafka.prefix).transitions, f'"{self._id}"'.encode()
        for record in read_topic(self._kafka, topic, since=self._since, key=self._source):
            if record.offset <= self._offset:
                continue
            self._offset, sent = record.offset, record.timestamp / 1000
            self._since = sent - 1
            if mention in (record.value or b""):  # many times quicker than decoding it
                try:
                    batch = decode_batch(record.value or b"", sent)
                except ValueError:
                    continue  # the worker has reported it
                yield from (each for each in batch.transitions if each.workflow == self._id)
