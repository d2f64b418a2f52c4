"""Evaluates ClassAd expressions in a child process, since users write them."""

import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from typing import Final

import msgspec

from condorwatch.caches import drop_older_half
from condorwatch.producers.classads.messages import Decide, Question, Value

_ANSWER_S: Final = 8  # the child limits its own CPU time; this is for one that is stuck otherwise
_IDLE_S: Final = 30  # an idle child takes 30 MB, and starting it again only a tenth of a second
_PENALTY: Final = 100  # an owner whose expressions fail may take 1/100 of the shipper's time
_MOST_ANSWERS: Final = 256  # kept, since many jobs are held alike
_MOST_OWNERS: Final = 10_000  # bounds the memory


class Evaluator:
    """Starts its process at the first question, and again after a pause, a hang or a crash."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._timer: threading.Timer | None = None
        self._answers: dict[bytes, list[Value] | None] = {}
        self._refused_until: dict[str | None, float] = {}  # by owner

    def ask(self, question: Question, owner: str | None) -> list[Value] | None:
        """None if there are no bindings, or an expression is invalid, hangs or crashes."""
        try:
            line = msgspec.json.encode(question) + b"\n"
        except ValueError:  # it has bytes that are not UTF-8
            return None
        with self._lock:
            if line in self._answers:
                return self._answers[line]
            began = time.monotonic()
            if began < self._refused_until.get(owner, 0) or not self._is_available():
                return None
            reply = self._exchange(line)
            if not reply:
                drop_older_half(self._refused_until, _MOST_OWNERS)
                self._refused_until[owner] = began + _PENALTY * (time.monotonic() - began)
            answer = msgspec.json.decode(reply or b"null", type=list[Value] | None)
            if isinstance(question, Decide):
                drop_older_half(self._answers, _MOST_ANSWERS)
                self._answers[line] = answer
            return answer

    def _is_available(self) -> bool:
        return self._process is not None or find_spec("classad2") is not None

    def _exchange(self, line: bytes) -> bytes:
        """Empty if the process ended without an answer."""
        try:
            process = self._process = self._process or self._start()
        except OSError:
            return b""
        assert process.stdin and process.stdout
        self._set_timer(_ANSWER_S, process.kill)
        reply = b""
        with suppress(OSError):
            process.stdin.write(line)
            process.stdin.flush()
            reply = process.stdout.readline()
        self._set_timer(_IDLE_S, self._stop_if_idle)
        if reply.endswith(b"\n"):
            return reply
        self._stop()
        self._process = None
        return b""

    def _set_timer(self, seconds: float, action: Callable[[], None]) -> None:
        """Replaces the last one."""
        if self._timer:
            self._timer.cancel()
        self._timer = threading.Timer(seconds, action)
        self._timer.daemon = True
        self._timer.start()

    def _stop_if_idle(self) -> None:
        with self._lock:
            if self._timer is threading.current_thread():
                self._stop()
                self._process = self._timer = None

    def _start(self) -> subprocess.Popen[bytes]:
        # In a session of its own it is spared Ctrl-C. It ends when its input closes.
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "condorwatch.producers.classads.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._stop = weakref.finalize(self, _end, process)
        return process


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:
        process.kill()
