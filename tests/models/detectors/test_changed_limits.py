"""Limits apply to the jobs that are already there, when the settings or the owner change."""

import pytest

from condorwatch.models.engine import Engine
from condorwatch.schema.transitions import Transition
from condorwatch.settings.detection import DetectionSettings, Limit
from tests.support.script import EPOCH, Script, at

BOTH = pytest.mark.parametrize(
    ("kind", "limit", "wait"), [("job_slow", "run", 0), ("job_waiting", "queue", None)]
)


def limited(limit, seconds, owner="*"):
    return DetectionSettings(limits=(Limit(owner, **{limit: seconds}),) if seconds else ())


@BOTH
@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (None, 900, [("firing", 900)]),
        (600, 900, [("firing", 900)]),
        (2000, 900, [("firing", 900)]),
        (600, None, []),
        (100, 900, [("firing", 100), ("resolved", 100), ("firing", 900)]),
        (100, 50, [("firing", 100), ("firing", 50)]),
    ],
)
def test_a_changed_limit_applies_to_live_jobs(run, kind, limit, wait, old, new, expected):
    run.job("a", 0, wait=wait)
    engine = Engine("ap1", limited(limit, old))
    records = engine.process(run.transitions(until=300)[:-1])
    engine = Engine.restore("ap1", limited(limit, new), engine.dump_changes())
    records += engine.process([Transition(EPOCH + 3000, "tick")])
    first = {}  # later records only bring the time up to date
    for each in records:
        if each.kind == kind:
            first.setdefault((each.status, each.evidence["limit_seconds"]), at(each))
    assert list(first) == expected
    for (status, seconds), time in first.items():
        assert time == seconds or status == "resolved" or seconds < 100


@BOTH
def test_an_owner_who_is_learned_late_gets_their_limits(kind, limit, wait):
    script = Script()
    script.dag(owner=None)
    script.job("a", 0, wait=wait)
    script.dag(at=30, managed=False, owner="alice")
    limits = limited(limit, 500, "alice").limits
    (alert,) = script.alerts(kind, until=600, limits=limits)
    assert (alert.owner, at(alert)) == ("alice", 500)


def test_open_alerts_get_the_late_owner_and_keep_them():
    script = Script()
    script.dag(owner=None)
    job = script.job("a", 0)
    script.add(5, "held", job=job, diagnosis="out_of_memory")
    script.dag(at=30, managed=False, owner="alice")
    script.dag(at=60, managed=False, owner=None)
    script.add(90, "released", job=job)
    records = script.records("job_held")
    assert [(each.owner, each.status) for each in records] == [
        (None, "firing"),
        ("alice", "firing"),
        ("alice", "resolved"),
    ]
    assert len({each.id for each in records}) == 1


def test_what_the_former_owner_learned_is_stored(run):
    for n in range(10):
        run.job(f"n{n}", n, 60)
    run.job("last", 0)
    run.dag(at=100, managed=False, owner="bob")
    run.dag("next", at=200)
    run.job("long", 200, workflow="next")
    events, settings = run.transitions(until=2000), DetectionSettings()
    cut = next(index for index, each in enumerate(events) if each.time >= EPOCH + 200)
    engine = Engine("ap1", settings)
    records = engine.process(events[:cut])
    records += Engine.restore("ap1", settings, engine.dump_changes()).process(events[cut:])
    assert records == Engine("ap1", settings).process(events)
    assert ("job_slow", "alice") in {(each.kind, each.owner) for each in records}
