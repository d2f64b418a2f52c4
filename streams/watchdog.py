"""Notices that the process was frozen or is stuck, and restarts it."""

import logging
import os
import sys
import threading
import time
from typing import NoReturn

from condorwatch.settings.worker import WorkerSettings

log = logging.getLogger(__name__)

_RESTARTED = "RESTARTED_CONDORWATCH_WORKER"
FROZEN_SHARE = 0.75  # of the session time-out, which began at the last heartbeat before a freeze


class StalledError(Exception):
    """Work cannot go on in this process, though it can in a fresh one."""


def was_restarted() -> bool:
    return os.environ.get(_RESTARTED) == str(os.getpid())


class Watchdog:
    """A thread that restarts the process when a task stops reporting progress."""

    def __init__(self, settings: WorkerSettings, stop: threading.Event) -> None:
        self._settings = settings
        self._stop = stop
        self._ending = threading.Lock()
        self._last_progress: dict[str, float] = {}
        self._awake = time.time()  # the wall clock also runs while the machine is suspended

    def start(self) -> None:
        self._awake = time.time()
        threading.Thread(target=self._watch, name="watchdog", daemon=True).start()

    def progress(self, task: str) -> None:
        """From the first call until `forget`, the task must keep calling this."""
        self._last_progress[task] = time.monotonic()

    def forget(self, task: str) -> None:
        self._last_progress.pop(task, None)

    def stalled(self, share: float) -> str | None:
        """Names a task that has stood still for this share of the time that it may."""
        for task, last in list(self._last_progress.items()):
            if (idle := time.monotonic() - last) > share * self._settings.stuck_after:
                return f"{task} has made no progress for {idle:.0f} s"
        return None

    def check_lease(self) -> None:
        """After a freeze the partitions may be another worker's, so nothing more is written."""
        if (gap := time.time() - self._awake) > FROZEN_SHARE * self._settings.session_timeout:
            self.give_up(f"the process was frozen for {gap:.0f} s")

    def give_up(self, reason: str) -> NoReturn:
        """Restarts the process, which is safe because a worker may be killed at any moment."""
        self._ending.acquire()
        if self._stop.is_set():
            log.warning("Stopping without a checkpoint, because %s.", reason)
            os._exit(0)
        log.warning("Starting again from the last checkpoint, because %s.", reason)
        os.environ[_RESTARTED] = str(os.getpid())
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])

    def _watch(self) -> None:
        while True:
            now = time.time()
            self.check_lease()
            self._awake = now
            if problem := self.stalled(1):
                self.give_up(problem)
            time.sleep(0.5)
