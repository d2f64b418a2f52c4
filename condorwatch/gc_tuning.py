"""One policy for Python's search for reference cycles."""

import gc

# At the usual 700 new objects between searches, they walk every live job again and again. We make
# few cycles.
THRESHOLDS = (20_000, 50, 100)


def collect_rarely() -> None:
    """Call it once the imports are done: what exists by then is never searched again."""
    gc.freeze()
    gc.set_threshold(*THRESHOLDS)
