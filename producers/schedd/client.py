"""Queries HTCondor through a child process, so that a slow schedd never blocks the caller."""

import os
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from typing import Final

import msgspec
from msgspec.structs import replace

from condorwatch import clock
from condorwatch.errors import InputError
from condorwatch.producers.formats.job_ads import Ad, QueueListing
from condorwatch.producers.schedd.messages import QueueResult, Request, ScheddMessage, SomeAds

_CONFIGS: Final = (
    "/etc/condor/condor_config",
    "/usr/local/etc/condor_config",
    "~condor/condor_config",
)
HISTORY_OVERLAP_S: Final = 300  # a job reaches the history some time after it ends
_MAX_WAITING: Final = 1  # then the child pauses, as one message may hold the whole queue

_decoder = msgspec.json.Decoder(ScheddMessage | SomeAds)


def htcondor_is_here() -> bool:
    """Whether it is configured, and its bindings are installed. They are slow to import."""
    if (chosen := os.environ.get("CONDOR_CONFIG")) is not None:
        configured = chosen == "ONLY_ENV" or os.path.isfile(chosen)
    else:
        configured = any(os.path.isfile(os.path.expanduser(path)) for path in _CONFIGS)
    return configured and find_spec("htcondor2") is not None


def require_htcondor() -> None:
    if not htcondor_is_here():
        raise InputError(
            "HTCondor is not set up on this machine, so no logs can be discovered: "
            "name a path, or set CONDOR_CONFIG (discovery also needs the htcondor package)."
        )


class ScheddClient:
    """Keeps the child process running, and collects its messages in a thread."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._messages: queue.Queue[ScheddMessage] = queue.Queue(_MAX_WAITING)
        self._closed = threading.Event()
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        threading.Thread(target=self._run, name="discovery", daemon=True).start()

    def take(self, wait: float = 0) -> ScheddMessage | None:
        try:
            return self._messages.get(wait > 0, wait)
        except queue.Empty:
            return None

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            if self._process:
                self._process.kill()
        while self.take():
            pass  # the thread may be waiting for room

    def _run(self) -> None:
        while not self._closed.is_set():
            try:
                reason = self._listen()
            except OSError as error:
                reason = f"its client cannot be started: {error.strerror}"
            if not self._closed.is_set():
                self._messages.put(QueueResult(clock.now(), faults={"schedd": reason}))
            self._closed.wait(self._request.interval)

    def _listen(self) -> str:
        """Returns when the process has ended, and says why it did."""
        module = "condorwatch.producers.schedd.child"
        command = [sys.executable, "-P", "-m", module, msgspec.json.encode(self._request).decode()]
        with self._lock:
            if self._closed.is_set():
                return ""
            # In a session of its own it is spared Ctrl-C. It ends when its input closes.
            process = self._process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
        with process:
            while (message := _receive(process.stdout or ())) and not self._closed.is_set():
                if isinstance(message, QueueResult):
                    self._advance_history(message)
                self._messages.put(message)
                del message  # it may hold the whole queue
        if process.returncode == -signal.SIGALRM:
            return f"it has not answered in {self._request.timeout} s"
        return f"its client ended with status {process.returncode}"

    def _advance_history(self, result: QueueResult) -> None:
        """A child that is started again need not read the history from so far back."""
        since = self._request.history_since
        if since is not None and "history" not in result.faults:
            since = max(since, result.time - HISTORY_OVERLAP_S)
            self._request = replace(self._request, history_since=since)


def _receive(lines: Iterable[bytes]) -> ScheddMessage | None:
    """The next message, with the ads that were sent ahead of it. None if the child has ended."""
    queued: list[Ad] = []
    departures: list[Ad] = []
    for line in lines:
        if not line.endswith(b"\n"):
            break
        message: ScheddMessage | SomeAds = _decoder.decode(line)
        if isinstance(message, SomeAds):
            queued += _sharing_values(message.queued)
            departures += _sharing_values(message.departures)
        elif isinstance(message, QueueResult):
            return _completed(message, queued, departures)
        else:
            return message
    return None


def _sharing_values(ads: list[Ad]) -> Iterator[Ad]:
    """The jobs of a cluster agree in most attributes, and one copy of each halves their size."""
    before: Ad = {}
    for ad in ads:
        for name, value in ad.items():
            if (other := before.get(name)) == value and type(other) is type(value):
                ad[name] = other
        yield (before := ad)


def _completed(result: QueueResult, queued: list[Ad], departures: list[Ad]) -> QueueResult:
    """The child reads the machine's clock, as the schedd does, and that clock may have stepped."""
    now, snapshot = clock.now(), result.snapshot
    if snapshot:
        snapshot = QueueListing(min(clock.correct(snapshot.time), now), queued, snapshot.complete)
    time = min(clock.correct(result.time), now)
    return replace(result, time=time, snapshot=snapshot, departures=departures)
