"""Python loads this at its start if `SteppedClock.env` is set: it shifts the time of day."""

import os
import time

_descriptor = os.open(os.environ["TEST_CLOCK_FILE"], os.O_RDONLY)
_true_time = time.time


def _stepped_time():
    return _true_time() + float(os.pread(_descriptor, 32, 0))


time.time = _stepped_time
time.time_ns = lambda: int(_stepped_time() * 1e9)

if _lasting := os.environ.get("TEST_CLOCK_LASTING_S"):  # so that a test need not wait for minutes
    from condorwatch import clock

    clock.LASTING_S = float(_lasting)
