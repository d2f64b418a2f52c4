"""What has not been used for months is forgotten, and the rest is kept."""

import json

from benchmarks.engine_inputs import DAY, START, Site
from condorwatch.models.detectors.job_slow.limits import RUN_TIMES
from condorwatch.models.engine import Engine
from condorwatch.models.state.forgetting import UNUSED_SWEEPS, Learned, Sweep
from condorwatch.models.state.memory import MEMORY_TYPES
from condorwatch.models.state.store import Store
from condorwatch.schema.transitions import Event, Transition
from condorwatch.settings.detection import DetectionSettings


def month(number, *runs):
    """One run for each owner and name, whose job types and hosts are named after it."""
    site, at = Site(), START + number * 31 * DAY
    for owner, name in runs:
        dag = site.declare(name, at, owner, 12, f"/{number}")
        for node in range(12):
            site.job(dag, at + 400 * node, name, f"node{node}", f"{name}-host")
    transitions = site.take()
    for each in transitions:
        each.site = each.host and "a site"
    return [*transitions, Transition(at + 30 * DAY, Event.TICK)]


def stored_after(months, restart=False):
    engine, parts = Engine("ap1", DetectionSettings()), {}
    for number in range(months):
        runs = [("alice", "monthly")]
        runs += [("alice", "quarterly")] * (number % 3 == 0)
        runs += [("alice", "oneoff"), ("bob", "thesis")] * (number == 0)
        engine.process(month(number, *runs))
        parts = {name: part for name, part in (parts | engine.dump_changes()).items() if part}
        if restart:
            engine = Engine.restore("ap1", DetectionSettings(), parts)
    return parts


def test_old_work_and_hosts_leave_the_checkpoint():
    early, late = stored_after(4), stored_after(16)
    for name in (b"oneoff-host", b"thesis-host", b"oneoff/12/node1"):
        assert name in b"".join(early.values())
    assert b"oneoff" not in b"".join(late.values())
    assert b"thesis" not in b"".join(late.values())
    assert Store.load(late).owners["bob"].memory == {}


def test_every_memory_of_an_owner_can_forget():
    keys = Store.load(stored_after(1)).owners["alice"].memory
    assert len(keys) >= 6
    assert [key for key in keys if not issubclass(MEMORY_TYPES[key], Learned)] == []


def test_work_that_runs_once_a_quarter_keeps_its_history():
    owner = Store.load(stored_after(15)).owners["alice"]
    assert RUN_TIMES.of(owner).types["quarterly"].seconds.n > 4 * 12


def test_restarts_do_not_change_what_is_forgotten():
    restarted, steady = (stored_after(8, restart)["owner/alice"] for restart in (True, False))
    assert json.loads(restarted) == json.loads(steady)


def test_a_table_that_lost_its_oldest_entries_is_still_swept():
    table = {"old": 1, "newer": 2}
    Sweep(1, 0).drop_unused(table, 0)
    table = {"newest": 3}  # it was full, and its marker went with its older half
    for number in range(2, 2 + UNUSED_SWEEPS):
        Sweep(number, 0).drop_unused(table, 0)
        assert "newest" in table
    assert "newest" in Sweep(2 + UNUSED_SWEEPS, 0).drop_unused(table, 0)
    assert table == {}
