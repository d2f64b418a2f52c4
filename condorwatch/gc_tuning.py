"""Makes Python's garbage collector run less often."""

import gc

# At the default of 700 new objects, it visits every live job again and again, to find few cycles.
THRESHOLDS = (20_000, 50, 100)


def collect_rarely() -> None:
    """Call it once the imports are done: what exists by then is never searched again."""
    gc.freeze()
    gc.set_threshold(*THRESHOLDS)
    gc.enable()
