"""Steps the clock of chosen processes, and never this machine's."""

import os
import time
from pathlib import Path


class SteppedClock:
    """Start a process with `env`. It and its Python children then see each `set` at once.

    Only `time.time` and `time.time_ns` change. Files keep their true modification times.
    """

    def __init__(self, folder):
        self._file = Path(folder) / "clock-offset"
        self._file.touch()
        self.set(0)
        paths = [str(Path(__file__).with_name("stepped_clock")), os.environ.get("PYTHONPATH")]
        self.env = {
            "TEST_CLOCK_FILE": str(self._file),
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        }

    def set(self, ahead):
        """Puts the clock that many seconds ahead of the true time, or behind it if negative."""
        self.ahead = ahead
        with self._file.open("r+b", buffering=0) as file:
            file.write(f"{ahead:<32.3f}".encode())

    def time(self):
        """What those processes see, and so what HTCondor would write in a log beside them."""
        return time.time() + self.ahead
