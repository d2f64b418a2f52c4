"""The engine recognises copies as they come, and must agree with the rule that readers use."""

from collections import Counter
from itertools import combinations

import pytest

from condorwatch.models.engine import Engine
from condorwatch.schema.duplicates import MOST_TRUSTED_FIRST, SECOND_HAND, without_copies
from condorwatch.schema.status import RATE_EVENTS
from condorwatch.settings.detection import DetectionSettings

LIFE = ["submitted", "started", "evicted", "started", "held", "released", "started", "succeeded"]


@pytest.mark.parametrize("roles", list(combinations(MOST_TRUSTED_FIRST, 2)), ids="+".join)
def test_the_engine_counts_the_events_that_are_no_copies(run, roles):
    for step, event in enumerate(LIFE):
        for role in roles:
            run.add(20 * step + 4 * (role in SECOND_HAND), event, role=role, job="1.0", node="a")
    events, engine = run.transitions(), Engine("ap1", DetectionSettings())
    engine.process(events)
    (status,) = engine.take_statuses()
    counted = {event: round(60 * status.rates[event]["1h"]) for event in RATE_EVENTS}
    kept = Counter(each.event for each in without_copies(events))
    assert counted == {event: kept[event] for event in RATE_EVENTS}
    assert counted["started"] == 3
