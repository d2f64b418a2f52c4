"""Follows a topic that a site may lack, or that our login may not read."""

import logging
import threading
from collections.abc import Callable, Iterable

from condorwatch.broker.reader import Record, TopicReader
from condorwatch.errors import CondorwatchError
from condorwatch.settings.kafka import KafkaSettings

_RETRY_S = 3  # how soon a new topic or a new right is noticed

log = logging.getLogger(__name__)


class OptionalTopicReader(threading.Thread):
    """Hands the records to `handle`, on its own thread. After an error it reads them all again."""

    def __init__(
        self,
        kafka: KafkaSettings,
        topic: str,
        handle: Callable[[Iterable[Record]], None],
        since: float | None = None,
    ) -> None:
        super().__init__(name=topic, daemon=True)
        self._kafka, self._handle_records, self._since = kafka, handle, since
        self._stopping = threading.Event()
        self.tried = threading.Event()  # its backlog has been read, or could not be

    def run(self) -> None:
        warned = False
        while not self._stopping.is_set():
            try:
                with TopicReader(self._kafka, self.name, since=self._since) as reader:
                    self._handle_records(reader.backlog())
                    self.tried.set()
                    warned = False
                    while not self._stopping.is_set():
                        self._handle_records(reader.poll())
            except CondorwatchError as error:
                if not warned:
                    log.warning("Going on without %s until it can be read. %s", self.name, error)
                warned = True
            finally:
                self.tried.set()
            self._stopping.wait(_RETRY_S)

    def stop(self) -> None:
        self._stopping.set()
        self.join(_RETRY_S)
