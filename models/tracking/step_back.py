"""Keeps workflows' deadlines coming after the source's clock went back with no `CLOCK_STEPPED`.

That happens if the shipper was not running then, or is of an earlier release.
"""

from typing import Final

from condorwatch.models.state.store import Store
from condorwatch.models.state.timers import Timers

LEAST_STEP_S: Final = 30  # a restarted shipper's first tick may be a little before its last
LONGEST_TICK_GAP_S: Final = 30  # a longer gap may be the clock being set forward again
PACE: Final = 0.9  # a clock that is ahead runs this fast, so that the source's catches up


def follow_tick(store: Store, timers: Timers, time: float) -> list[str]:
    """Moves the workflows that are ahead of a tick at `time`, and returns their ids.

    A workflow's clock never goes back. Without this it would stand still, and hold back its
    alerts, for as long as the step.
    """
    source, workflows = store.source, store.workflows
    before, source.tick = source.tick, time
    if time < before - LEAST_STEP_S:
        source.clock = time
        source.ahead = sorted(workflows)
        for each in workflows.values():
            if not each.behind:
                each.now = max(each.now, before)
                each.lead = each.now - time
        return source.ahead
    moved = [key for key in source.ahead if key in workflows]
    for key in moved:
        workflows[key].lead = max(workflows[key].now - time, 0.0)
    source.ahead = [key for key in moved if workflows[key].lead]
    passed = PACE * min(max(time - before, 0), LONGEST_TICK_GAP_S)
    for key in source.ahead:
        if (workflow := workflows.get(key)) and not workflow.behind:
            until = workflow.now + passed
            timers.fire_own(workflow, until)
            workflow.now, workflow.lead = until, until - time
    return [key for key in moved if key in workflows]
