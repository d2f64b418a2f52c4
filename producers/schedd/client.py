"""Hears from HTCondor without ever waiting for it."""

import os
import queue
import signal
import subprocess
import sys
import threading
from importlib.util import find_spec
from typing import Final

import msgspec

from condorwatch import clock
from condorwatch.errors import InputError
from condorwatch.producers.schedd.messages import News, QueueResult, Request

_CONFIGS: Final = (
    "/etc/condor/condor_config",
    "/usr/local/etc/condor_config",
    "~condor/condor_config",
)
HISTORY_OVERLAP_S: Final = 300  # a job is written to the history some time after it is stamped
_WAITING_NEWS: Final = 1  # then the survey pauses, as one round may hold the whole queue

_decoder = msgspec.json.Decoder(News)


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
    """Keeps the survey process running, and collects its news in a thread."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._news: queue.Queue[News] = queue.Queue(_WAITING_NEWS)
        self._closed = threading.Event()
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        threading.Thread(target=self._run, name="discovery", daemon=True).start()

    def take(self, wait: float = 0) -> News | None:
        try:
            return self._news.get(wait > 0, wait)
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
                trouble = self._listen()
            except OSError as error:
                trouble = f"its client cannot be started: {error.strerror}"
            if not self._closed.is_set():
                self._news.put(QueueResult(clock.now(), faults={"schedd": trouble}))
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
                news: News = _decoder.decode(line)
                if isinstance(news, QueueResult):
                    _correct_times(news)
                since = self._request.history_since
                if (
                    since is not None
                    and isinstance(news, QueueResult)
                    and "history" not in news.faults
                ):
                    self._request.history_since = max(since, news.time - HISTORY_OVERLAP_S)
                self._news.put(news)
        if process.returncode == -signal.SIGALRM:
            return f"it has not answered in {self._request.timeout} s"
        return f"its client ended with status {process.returncode}"


def _correct_times(news: QueueResult) -> None:
    """The survey reads the machine's clock, as the schedd does."""
    now = clock.now()
    news.time = min(clock.correct(news.time), now)
    if news.snapshot:
        news.snapshot.time = min(clock.correct(news.snapshot.time), now)
