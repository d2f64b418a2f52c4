"""Queries HTCondor through a child process, so that a slow schedd never blocks the caller."""

import os
import queue
import signal
import subprocess
import sys
import threading
from importlib.util import find_spec
from typing import Final

import msgspec
from msgspec.structs import replace

from condorwatch import clock
from condorwatch.errors import InputError
from condorwatch.producers.formats.job_ads import QueueListing
from condorwatch.producers.schedd.messages import QueueResult, Request, ScheddMessage

_CONFIGS: Final = (
    "/etc/condor/condor_config",
    "/usr/local/etc/condor_config",
    "~condor/condor_config",
)
HISTORY_OVERLAP_S: Final = 300  # a job reaches the history some time after it ends
_MAX_WAITING: Final = 1  # then the child pauses, as one message may hold the whole queue

_decoder = msgspec.json.Decoder(ScheddMessage)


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
            for line in process.stdout or ():
                if not line.endswith(b"\n") or self._closed.is_set():
                    break
                message: ScheddMessage = _decoder.decode(line)
                if isinstance(message, QueueResult):
                    message = _with_corrected_times(message)
                    self._advance_history(message)
                self._messages.put(message)
        if process.returncode == -signal.SIGALRM:
            return f"it has not answered in {self._request.timeout} s"
        return f"its client ended with status {process.returncode}"

    def _advance_history(self, result: QueueResult) -> None:
        """A child that is started again need not read the history from so far back."""
        since = self._request.history_since
        if since is not None and "history" not in result.faults:
            since = max(since, result.time - HISTORY_OVERLAP_S)
            self._request = replace(self._request, history_since=since)


def _with_corrected_times(result: QueueResult) -> QueueResult:
    """The child reads the machine's clock, as the schedd does, and that clock may have stepped."""
    now, snapshot = clock.now(), result.snapshot
    if snapshot:
        snapshot = QueueListing(
            min(clock.correct(snapshot.time), now), snapshot.ads, snapshot.complete
        )
    return replace(result, time=min(clock.correct(result.time), now), snapshot=snapshot)
