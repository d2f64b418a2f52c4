"""How a long-running command logs and stops."""

import logging
import signal
import threading

from condorwatch.text import printable


class _Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))


def start_logging() -> None:
    """Logs our messages and libraries' warnings to standard error, one on each line."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("condorwatch").setLevel(logging.INFO)
    # kafka-python logs every retry as an error. We report an outage once, in our own words.
    logging.getLogger("kafka").setLevel(logging.CRITICAL)


def stop_event() -> threading.Event:
    """Set by SIGTERM or SIGINT. The same signal again ends the process at once."""
    stop = threading.Event()

    def request_stop(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        # A handler can interrupt `stop.wait` while that holds the lock which `set` needs.
        threading.Thread(target=stop.set).start()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, request_stop)
    return stop
